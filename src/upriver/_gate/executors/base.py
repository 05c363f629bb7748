"""The interface of an executor, and the values that pass between it and its workers."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from upriver._model import FileError

T = TypeVar("T")


class ReadTask(Struct, gc=False):
    """One unit of work: read one file, or join the traces that several files share."""

    files: tuple[str, ...]
    traces: frozenset[str] = frozenset()  # the ids to join; if empty, every run in the one file
    folder: str = ""  # what relative paths start from, for a worker in another working folder


class RunOutput(Struct, Generic[T], gc=False):
    """A worker's result for one run, with what is needed to sort it and to find its other parts."""

    file: str
    start: int
    traces: tuple[str, ...]  # the ids of the traces that it was made from
    rooted: bool  # it has a root span
    blank: bool  # it has no step
    result: T  # for a blank run: the `Run` if it is the first such in its file, else None


class TaskOutput(Struct, gc=False):
    """The runs that a task read, and the error that stopped it, if one did."""

    runs: tuple[RunOutput[Any], ...]
    error: FileError | None = None
    has_chain: bool = False


TaskFunction = Callable[[ReadTask], TaskOutput]

Executor = Callable[[TaskFunction, list[ReadTask]], Iterable[TaskOutput]]
"""Calls the function on each task, and gives the outputs in the tasks' order, as `map` does."""
