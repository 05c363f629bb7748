"""What the server keeps of a session between events. Each part is used only if it still holds."""

import os
import threading
from contextlib import suppress
from functools import lru_cache
from io import BytesIO

from upriver._formats.assemble.session import UnsettledError
from upriver._formats.io.documents import JsonDocument, Unreadable, documents
from upriver._model import Run
from upriver._policy import Policy
from upriver._text.lenient_json import structured
from upriver.guard._grader import Grader
from upriver.guard._hook.events import Event
from upriver.guard._hook.fork import fork
from upriver.guard._hook.log import MOST_SESSIONS, Entry
from upriver.guard._hook.reading import Reading
from upriver.guard._lines import skip_known

_MOST_POLICIES = 2  # as many as one call is graded with


class Memory:
    """Hold `lock` while you use it, or a grader from it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._graders: list[tuple[Policy, Grader]] = []
        self._lines = bytearray()  # the start of the transcript, with one record on each line
        self._documents: list[JsonDocument] = []
        self._reading: Reading | None = None  # of the settled part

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

    def read(self, event: Event, last: Entry, log: list[Entry]) -> tuple[Run, Reading]:
        """The run that ends with `last`, and its reading. `log` has the entries before `last`."""
        records, gaps = self._transcript(event.transcript or "")
        run = None
        kept, self._reading = self._reading, None  # an exception may leave it half changed
        if kept and kept.holds(event, records):
            with suppress(UnsettledError):
                kept.settle(records, log)
                run = (reading := fork(kept)).finish(last, log, event.folder)
        if run is None:
            kept = Reading(event, records)
            run = (reading := fork(kept)).finish(last, log, event.folder)
        self._reading = kept
        run.gaps = gaps + sorted(run.gaps)  # or their order would depend on what was settled
        return run, reading

    def _transcript(self, path: str) -> tuple[list[JsonDocument], list[str]]:
        """The transcript's records and gaps. If whole records were added, only those are parsed."""
        if not os.path.isfile(path):
            return [], []
        with open(path, "rb") as file:
            if not skip_known(file, self._lines):
                self._lines, self._documents = bytearray(), []
            rest = _whole_lines(file.read())
        new, _ = _parsed(rest)
        if [each.line for each in new] != list(range(1, rest.count(b"\n") + 1)):
            return _parsed(bytes(self._lines) + rest)
        before = len(self._documents)
        self._documents += [JsonDocument(each.value, before + each.line) for each in new]
        self._lines += rest
        return list(self._documents), []


def _whole_lines(data: bytes) -> bytes:
    """`data` without its last line, if that is still being written."""
    end = data.rfind(b"\n") + 1
    is_record = type(structured(data[end:].decode(errors="replace"))) is dict
    return data + b"\n" if is_record else data[:end]


def _parsed(lines: bytes) -> tuple[list[JsonDocument], list[str]]:
    records, gaps = [], []
    for item in documents(BytesIO(lines)):
        if isinstance(item, Unreadable):
            gaps.append(f"line {item.line} of the transcript could not be read")
        elif type(item.value) is dict:
            records.append(item)
    return records, gaps


@lru_cache(MOST_SESSIONS)
def memory_of(session: str) -> Memory:
    return Memory()
