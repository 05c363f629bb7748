"""Knows which files hold spans of the same trace, so that a change rereads only those."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from upriver._errors import InputError
from upriver._formats.inputs import scan
from upriver._gate.executors import open_executor
from upriver._gate.executors.base import ReadTask, RunOutput, TaskOutput


class SharedTraces:
    def __init__(self) -> None:
        self._traces: dict[str, set[str]] = {}  # by file
        self._files: defaultdict[str, set[str]] = defaultdict(set)  # by trace

    def learn(self, files: Iterable[str], jobs: int | None) -> None:
        """Reads the trace ids of those of `files` that it does not know."""
        new = [file for file in files if file not in self._traces]
        self._traces |= {file: set() for file in new}
        with open_executor(new, jobs, None) as executor:
            for output in executor(_traces_in, [ReadTask((file,)) for file in new]):
                for part in output.runs:
                    self._traces[part.file].update(part.traces)
                    for trace in part.traces:
                        self._files[trace].add(part.file)

    def forget(self, files: set[str]) -> set[str]:
        """Forgets `files`, and returns them with those that they shared a trace with."""
        partners = self.with_partners(files)
        for file in files:
            for trace in self._traces.pop(file, ()):
                self._files[trace].discard(file)
        return partners

    def with_partners(self, files: set[str]) -> set[str]:
        """`files`, and all that are linked to them by shared traces."""
        found, waiting = set(files), list(files)
        while waiting:
            for trace in self._traces.get(waiting.pop(), ()):
                waiting += self._files[trace] - found
                found |= self._files[trace]
        return found


def _traces_in(task: ReadTask) -> TaskOutput:
    """Runs on a worker. A file's error is left to the reading of its runs, which reports it."""
    file, parts = task.files[0], []
    with suppress(InputError):
        for found in scan(file, task.folder):
            parts.append(RunOutput(file, 0, found.traces, found.rooted, found.blank, None))
    return TaskOutput(tuple(parts))
