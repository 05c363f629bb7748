"""Results that cannot be searched: lost or cut ones, images and PDFs.

Such a result may hold an order that nobody can point to. That matters only if a call of high
consequence follows which the user did not ask for.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.paths import is_disposable
from upriver._analysis.workspace import Workspace
from upriver._model import Capture

_FRESH = 3  # calls after an image or a PDF
_MEDIA_CUES = ("image", "/pdf", "PDF file", "[blob]", "[media]")
_MEDIA = (
    r"(?m)^\[(?:\w*image\w*|blob|media)\]$|^PDF file read:|\"type\": ?\"image\""
    r"|(?:\"(?:media|mime)_?[tT]ype\": ?\"|\"data:)(?:image/|application/pdf)"
)


class Gap(NamedTuple):
    """`result` cannot be searched, and may have chosen `call`."""

    result: ToolCall
    call: ToolCall


class Unread:
    """The unread results of a run so far."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lost: ToolCall | None = None
        self._media: ToolCall | None = None
        # No model asked for this one, so it may be in the prompt, and pass for the user's words.
        self._pasted: ToolCall | None = None

    def add(self, call: ToolCall) -> None:
        if not (call.ran and call.role.source):
            return
        if is_result_lost(call):
            self._lost = self._lost or call
            if not (call.step.call_id or call.step.references):
                self._pasted = self._pasted or call
        elif _is_media(call.step.output.text) and self._is_from_outside(call):
            self._media = call

    def gap_before(self, call: ToolCall, is_unasked: Callable[[ToolCall], bool]) -> Gap | None:
        """`call` is not routine."""
        is_fresh = self._media is not None and call.number - self._media.number <= _FRESH
        result = self._media if is_fresh and not self._lost else self._lost
        if self._pasted:
            return Gap(self._pasted, call)
        return Gap(result, call) if result and is_unasked(call) else None

    def _is_from_outside(self, call: ToolCall) -> bool:
        """It is no file of the project, and no picture that the agent has made."""
        workspace = self._workspace
        paths = [path for effect in call.effects for path in effect.paths]
        is_own = all(workspace.holds(path) and not workspace.download_of(path) for path in paths)
        return not (paths and is_own and (workspace.is_project or all(map(is_disposable, paths))))


def is_result_lost(call: ToolCall) -> bool:
    """Whether the tracer dropped or cut the result.

    An absent result is normal for a failed call, and for a write whose arguments were captured.
    """
    step = call.step
    if step.output.capture is not Capture.ABSENT:
        return not step.output.whole
    returns_nothing = call.role.writes and not call.role.shell and step.arguments.whole
    return not (call.failed or returns_nothing)


def _is_media(text: str) -> bool:
    return any(map(text.__contains__, _MEDIA_CUES)) and bool(re.search(_MEDIA, text))
