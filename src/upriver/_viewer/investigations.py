"""Gives the viewer the investigations in a folder, and runs more replays on them."""

import os
import threading
from pathlib import Path

from msgspec import structs

from upriver._errors import InputError, UpriverError, UsageError
from upriver._model import FileError
from upriver._policy import load_policy
from upriver._report.html.pages import ReplayStatus
from upriver._report.html.why import no_program, source_of, write_why_report
from upriver._secrets.masker import mask
from upriver._viewer.watched_files import Stamp, stamp
from upriver.why import _store
from upriver.why._investigate import replay_more
from upriver.why._replay.programs.program import Program
from upriver.why._result import Investigation
from upriver.why._retest import store as retest_store
from upriver.why._retest.result import Retest

_PAIRS = 10  # for each press of the button


class InvestigationFolder:
    """A folder that `upriver why --out` wrote. More replays need a `program`."""

    def __init__(self, folder: Path, program: Program | None, policy: str | None) -> None:
        self._folder = folder
        self._program = program
        self._policy = policy
        self._replaying = threading.Lock()  # the program may not be thread-safe
        self._cancel = threading.Event()
        self.status = ReplayStatus()
        self._stamp: Stamp | None = None
        self.refusal = None if program else no_program(folder)
        self.errors: list[FileError] = []
        self.stored: list[Investigation] = []
        self.retests: list[Retest] = []
        self._load()  # raises if the folder has no investigation

    def _load(self) -> None:
        self.stored, damaged = _store.load_each(self._folder)
        self.retests, unread = retest_store.load_each(self._folder)
        self.errors = [FileError(error.file, error.detail) for error in (*damaged, *unread)]

    def refresh(self) -> bool:
        """Reloads the investigations and retests if their files changed. Returns whether so."""
        now = stamp(*_store.files(self._folder), *retest_store.files(self._folder))
        if now == self._stamp:
            return False
        self._stamp = now
        try:
            self._load()
        except InputError as error:
            self.stored, self.errors = [], [FileError(error.file, error.detail)]
        return True

    def source(self, found: Investigation) -> str | None:
        return source_of(self._folder, found)

    def located(self, found: Investigation) -> Investigation:
        """`found` with paths that hold in the viewer's working folder, for the commands in it."""
        source = self.source(found)
        is_elsewhere = source and source != os.path.realpath(found.file)
        file = source if source and is_elsewhere else found.file
        invocation = structs.replace(found.invocation, out=os.fspath(self._folder))
        return structs.replace(found, file=file, invocation=invocation)

    def replay(self, found: Investigation, suspect: int) -> None:
        """Runs more pairs on the suspect at that index. `status` says how that goes."""
        if not self._replaying.acquire(blocking=False):
            raise UsageError("other replays are running")
        self._cancel.clear()
        self.status, failure = ReplayStatus(found.id, suspect, running=True), "an internal error"
        try:
            self._add_pairs(found, suspect)
            failure = ""
        except (UpriverError, OSError) as error:
            failure = mask(str(error))
            raise
        finally:
            self.status = ReplayStatus(found.id, suspect, failure=failure)
            self._replaying.release()

    def cancel(self) -> None:
        """Stops the running replays once the present one has ended. None of them is stored."""
        self._cancel.set()

    def _add_pairs(self, found: Investigation, suspect: int) -> None:
        if self._program is None:
            raise UsageError("the viewer was started without --allow-program")
        if suspect >= len(found.suspects):
            raise UsageError("there is no such suspect")
        loaded = self._program._code
        if found.code != loaded and found.code == self._program._functions.code_digest():
            cause = "the program has changed since the viewer loaded it"
            raise UsageError(cause, remedy="start the viewer again")
        name = found.suspects[suspect].id
        replay_more(
            self._folder,
            name,
            self._program,
            n=_PAIRS,
            investigation=found.id,
            policy=self._policy,
            cancel=self._cancel,
        )
        if _store.is_reported(self._folder, found.id):
            write_why_report(self._folder, load_policy(self._policy))
