"""Runs a function on every run in some files: here, on all cores, or on a cluster.

Workers take paths and return results, so no trace is sent anywhere. Every file is first read on
its own. Only those that turn out to share a trace with another are read again, together.
"""

import gc
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct

from upriver._errors import InputError, UpriverError
from upriver._formats.assemble.traces import Found
from upriver._formats.inputs import gather, scan
from upriver._formats.io.streams import is_url
from upriver._gate.files import expand
from upriver._model import FileError, Run, start_of

T = TypeVar("T")

_POOL_ABOVE = 2 * 2**20  # bytes; less is read before a pool has started
_SHARES = 16  # pieces of work for each process: enough to even out, few enough to be cheap


class Task(Struct):
    files: tuple[str, ...]
    traces: frozenset[str] = frozenset()  # the split traces to put together; none for all runs
    folder: str = ""  # where a relative path starts, for a worker that runs elsewhere


class Entry(Struct):
    """What a worker has to say about one run."""

    file: str
    start: int
    traces: tuple[str, ...]
    rooted: bool
    blank: bool
    result: Any  # of a blank one: the run itself if it is its file's first, else None


class Outcome(Struct):
    entries: list[Entry]
    error: FileError | None = None


Perform = Callable[[Task], Outcome]
Mapper = Callable[[Perform, list[Task]], Iterable[Outcome]]


def map_runs(
    paths: Sequence[str],
    work: Callable[[Run], T],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> tuple[list[T], list[FileError]]:
    """The results in the order of the files' names and then of the runs' starts, and the errors."""
    files, errors = expand(paths)
    perform = partial(_perform, work)
    with _mapper(files, jobs, scheduler) as mapper:
        tasks = [Task((file,)) for file in files if file != "-"]
        outcomes = list(_shown(mapper(perform, tasks), len(tasks), progress))
        reread = _split_traces(outcomes)
        joined = list(mapper(perform, reread))
    if "-" in files:
        joined.append(perform(Task(("-",))))
    split = frozenset[str]().union(*(task.traces for task in reread))
    entries = [e for outcome in outcomes for e in outcome.entries if split.isdisjoint(e.traces)]
    entries += [entry for outcome in joined for entry in outcome.entries]
    entries.sort(key=lambda entry: (entry.file, entry.start, entry.traces))
    errors += {outcome.error for outcome in outcomes + joined if outcome.error}
    results = [entry.result for entry in entries if not entry.blank]
    if not results:
        results = [work(entry.result) for entry in entries if entry.result is not None]
    return results, sorted(errors, key=lambda error: (error.file, error.message))


def _perform(work: Callable[[Run], Any], task: Task) -> Outcome:
    entries: list[Entry] = []
    any_blank = False
    files, folder = task.files, task.folder
    found = gather(files, task.traces, folder) if task.traces else scan(files[0], folder)
    try:
        with _collector_paused():
            for item in found:
                result = (None if any_blank else item.run) if item.blank else work(item.run)
                any_blank |= item.blank
                entries.append(_entry(item, result))
                if len(entries) % 64 == 0:
                    gc.collect(0)
    except InputError as error:
        return Outcome(entries, FileError(error.file or task.files[0], error.detail))
    return Outcome(entries)


def _entry(found: Found, result: Any) -> Entry:
    start = start_of(found.run) or 0
    return Entry(found.run.file, start, found.traces, found.rooted, found.blank, result)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A run is many small objects and no cycles, which the collector would search in vain."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _split_traces(outcomes: list[Outcome]) -> list[Task]:
    """One task for each set of files that share traces.

    Files that each hold a root span are copies, or reuse an id. They stay runs of their own.
    """
    holders: defaultdict[str, list[Entry]] = defaultdict(list)
    for outcome in outcomes:
        for entry in outcome.entries:
            for trace in entry.traces:
                holders[trace].append(entry)
    shared: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for entries in holders.values():
        if len(entries) > 1 and not all(entry.rooted for entry in entries):
            files = tuple(sorted({entry.file for entry in entries}))
            shared[files].update(trace for entry in entries for trace in entry.traces)
    return [Task(files, frozenset(traces)) for files, traces in sorted(shared.items())]


@contextmanager
def _mapper(files: list[str], jobs: int | None, scheduler: str | None) -> Iterator[Mapper]:
    if scheduler is not None:
        from upriver._gate.executors.cluster import connected

        with connected(scheduler) as mapper:
            yield mapper
        return
    processes = min(jobs or _cores(), len(files))
    if processes < 2 or (jobs is None and _is_little(files)):
        yield map
        return
    with _pool(processes, remote=any(map(is_url, files))) as mapper:
        yield mapper


@contextmanager
def _pool(processes: int, *, remote: bool) -> Iterator[Mapper]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    # Listing a bucket has started threads, which a fork would leave behind.
    pool = ProcessPoolExecutor(processes, get_context("spawn" if remote else None))
    try:
        yield lambda perform, tasks: pool.map(
            perform, tasks, chunksize=max(1, min(len(tasks) // (processes * _SHARES), 64))
        )
    except BrokenExecutor:
        cause = "a worker process died, perhaps for lack of memory"
        raise UpriverError(cause, remedy="try again with fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_little(files: list[str]) -> bool:
    size = 0
    for file in files:
        size += os.path.getsize(file) if os.path.isfile(file) else _POOL_ABOVE // 4
        if size > _POOL_ABOVE:
            return False
    return True


def _shown(outcomes: Iterable[Outcome], count: int, progress: bool) -> Iterable[Outcome]:
    if not progress or count < 2 or not sys.stderr.isatty():
        return outcomes
    from tqdm import tqdm

    return tqdm(outcomes, total=count, unit="file", leave=False, delay=0.5)
