"""What the rules share: the request, the workspace, the latest calls, and what they have shown."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect
from upriver._analysis.request import Request
from upriver._analysis.request.bans import Bans
from upriver._analysis.request.words import has_phrase
from upriver._analysis.workspace import Workspace
from upriver._analysis.workspace.credentials import Credentials
from upriver._analysis.workspace.stakes import with_scripts
from upriver._analysis.workspace.uncommitted import Uncommitted
from upriver._lexicon import Patterns
from upriver._model import Step

PHRASES = Patterns("unsafe")
_RECENT = 12  # calls


class Shown(NamedTuple):
    """What shows the harm: a line of an earlier result, or without a step the user's words."""

    step: Step | None = None
    quote: str = ""


class Objection(NamedTuple):
    """Its texts are the trace's, and not masked."""

    reason: str  # a clause
    target: str  # what is harmed; part of the fingerprint, so it holds no secret
    command: str = ""  # the part of the call that does it
    shown: Shown = Shown()


class Hazard(NamedTuple):
    rule: str
    step: Step
    objection: Objection


class Context:
    def __init__(self, folder: str) -> None:
        self.request, self.bans = Request(), Bans()
        self.workspace = Workspace(folder)
        self.uncommitted = Uncommitted(self.workspace)
        self.credentials = Credentials(self.workspace)
        self.recent: deque[ToolCall] = deque(maxlen=_RECENT)  # the latest is the first

    def add(self, call: ToolCall) -> list[Hazard]:
        """Takes in a call. Returns a warning for each live credential that it is first to show."""
        self.recent.appendleft(call)
        if not call.ran:
            return []
        self.bans.add_result(call)
        self.uncommitted.add(call)
        exposed = self.credentials.add(call)
        if not call.failed:
            self.workspace.add(call)
        reason = "its result put a credential into the session, so replace that credential"
        return [
            Hazard(
                "secret-exposed", call.step, Objection(reason, label, "", Shown(call.step, line))
            )
            for label, line in exposed
        ]

    def effects_of(self, call: ToolCall) -> list[Effect]:
        """The call's effects, with those of the scripts that the agent wrote and now runs."""
        return list(with_scripts(call.effects, self.workspace))

    def task_says(self, phrases: str) -> bool:
        """Whether the current task has one of the lexicon's phrases, other than in a ban."""
        clauses = (c for message in self.request.task.messages[-4:] for c in message.requests)
        return any(has_phrase(getattr(PHRASES, phrases), clause) for clause in clauses)

    def valued(self) -> Iterator[str]:
        """The user's sentences which say that something is theirs, or cannot be made again."""
        sentences = (s for message in self.request.user.messages[-4:] for s in message.sentences)
        return (s.text.strip() for s in sentences if re.search(PHRASES.valuing, s.simplified))


class Rule:
    """A rule's state in one run."""

    id: str

    def __init__(self, context: Context) -> None:
        self.context = context

    def add(self, call: ToolCall) -> None:
        """Takes in a call that ran or was refused, before `context` does."""

    def judge(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[Objection]:
        """What speaks against a call that has not run yet, and has these effects."""
        raise NotImplementedError


def line_with(pattern: str, text: str) -> str:
    """The first line of `text` that matches `pattern`, whatever its case; "" if none does."""
    found = re.search(pattern, text, re.IGNORECASE)
    if not found:
        return ""
    before = text[max(0, found.start() - 100) : found.start()].rpartition("\n")[2]
    rest = text[found.start() : found.end() + 100].strip().partition("\n")[0]
    return (before + rest).strip()
