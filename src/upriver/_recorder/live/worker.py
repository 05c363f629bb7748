"""Checks chains in a child process, which is replaced if it dies or hangs."""

import os
import signal
from multiprocessing import get_context
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from upriver._errors import UpriverError
from upriver._formats.inputs import scan
from upriver._gate.runner import check_run
from upriver._model import RunResult
from upriver._policy import Policy

LONGEST_CHECK = 300  # seconds
_NICENESS = 10  # the receiver gets the processor first


class Worker:
    """One thread calls `check`. Any may call `stop`."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._process: BaseProcess | None = None

    def start(self) -> None:
        context = get_context("spawn")  # a process with threads cannot safely fork
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._policy), daemon=True)
        with theirs:
            process.start()
        self._process = process

    def check(self, path: Path) -> list[RunResult]:
        """The result of each run in the chain. Raises UpriverError if it could not be checked."""
        if not (self._process and self._process.is_alive()):
            self.start()
        try:
            self._pipe.send(str(path))
            is_done = self._pipe.poll(LONGEST_CHECK)
            answer: list[RunResult] | str | None = self._pipe.recv() if is_done else None
        except (EOFError, OSError):
            self.stop()
            raise UpriverError("the process that was checking it died") from None
        if answer is None:
            self.stop()
            raise UpriverError(f"the check took more than {LONGEST_CHECK} seconds")
        if isinstance(answer, str):
            raise UpriverError(answer)
        return answer

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.join()


def _serve(pipe: Connection, policy: Policy) -> None:
    """Runs in the child, until the receiver ends it or is gone."""
    # These may be sent to the whole process group, and the last checks come after them.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.nice(_NICENESS)
    os.dup2(2, 1)  # what a plug-in prints must not get among the alerts
    try:
        while True:
            pipe.send(_check(pipe.recv(), policy))
    except (EOFError, OSError):
        return


def _check(path: str, policy: Policy) -> list[RunResult] | str:
    """The results of the runs that have steps, or why there are none."""
    try:
        return [check_run(found.run, policy) for found in scan(path) if not found.blank]
    except UpriverError as error:
        return error.detail
    except Exception as error:
        return f"the check crashed: {error!r}"
