"""What the server keeps of a session between events. Each part is used only if it still holds."""

import threading
from functools import lru_cache
from io import BytesIO

from upriver._formats.io.documents import JsonDocument, Unreadable, documents
from upriver._model import Run
from upriver._policy import Policy
from upriver.guard._grader import Grader

_MOST_SESSIONS = 4
_MOST_POLICIES = 2  # as many as one call is graded with


class Memory:
    """Hold `lock` while you use it, or a grader from it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._graders: list[tuple[Policy, Grader]] = []
        self._lines = b""  # the start of the transcript, with one document on each line
        self._documents: list[JsonDocument] = []

    def grader(self, run: Run, policy: Policy) -> Grader:
        """A grader for `run`, which has the earlier steps already if they are unchanged."""
        for known, grader in self._graders:
            if known == policy:
                grader.follow(run)
                return grader
        self._graders = [(policy, Grader(run, policy)), *self._graders][:_MOST_POLICIES]
        return self._graders[0][1]

    def forget_graders(self) -> None:
        self._graders = []

    def documents(self, lines: bytes) -> list[JsonDocument | Unreadable]:
        """The documents in `lines`. If these only add whole records, the rest is not parsed."""
        if not lines.startswith(self._lines):
            self._lines, self._documents = b"", []
        rest = lines[len(self._lines) :]
        new = [each for each in documents(BytesIO(rest)) if isinstance(each, JsonDocument)]
        if [each.line for each in new] != list(range(1, rest.count(b"\n") + 1)):
            return list(documents(BytesIO(lines)))
        before = len(self._documents)
        self._documents += [JsonDocument(each.value, before + each.line) for each in new]
        self._lines = lines
        return list(self._documents)


@lru_cache(_MOST_SESSIONS)
def memory_of(session: str) -> Memory:
    return Memory()
