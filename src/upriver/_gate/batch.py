"""Runs a function on every run in some files: here, on all cores, or on a cluster.

Workers take paths and return results, so no trace is sent anywhere. Every file is first read on
its own. Only those that turn out to share a trace with another are read again, together.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from upriver._errors import InputError
from upriver._formats.inputs import gather, scan
from upriver._formats.io.side_files import Lookups
from upriver._gate.executors import open_executor
from upriver._gate.executors.base import ReadTask, RunOutput, TaskOutput
from upriver._gate.files import expand
from upriver._gate.signatures import check_signature
from upriver._model import FileError, Run, start_of

if TYPE_CHECKING:
    from upriver._gate.cache import Cache
    from upriver._ledger.seals.keys import PublicKey

T = TypeVar("T")


def map_runs(
    paths: Sequence[str],
    work: Callable[[Run], T],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    key: "PublicKey | None" = None,
    cache: "Cache | None" = None,
) -> tuple[list[T], list[FileError]]:
    """Calls `work` on each run in `paths`. Returns its results, and the errors of unread files.

    Results are sorted by file name and then by start time. Runs with no step are left out, unless
    there is no other run. `jobs` and `scheduler` choose the executor; standard input is always read
    in this process. With `key`, each run goes through `check_signature` first. `cache` must be one
    for `work`. It is not used with a key, a scheduler or standard input.
    """
    files, errors = expand(paths)
    run_task = partial(_run_task, work, key)
    if key or scheduler or "-" in files:
        cache = None
    first_read = partial(_cached_task, work, cache) if cache else run_task
    with open_executor(files, jobs, scheduler) as executor:
        tasks = [ReadTask((file,)) for file in files if file != "-"]
        outputs = list(_with_progress(executor(first_read, tasks), len(tasks), progress))
        del tasks  # one for each file
        join_tasks = _join_tasks(outputs)
        joined = list(executor(run_task, join_tasks))
    if cache:
        cache.prune()
    if "-" in files:
        joined.append(run_task(ReadTask(("-",))))
    split = frozenset[str]().union(*(task.traces for task in join_tasks))
    runs = [run for output in outputs for run in output.runs if split.isdisjoint(run.traces)]
    runs += [run for output in joined for run in output.runs]
    runs.sort(key=lambda run: (run.file, run.start, run.traces))
    errors += {output.error for output in outputs + joined if output.error}
    results: list[Any] = [run.result for run in runs if not run.blank]
    if cache and runs and not results:  # the blank runs count now, and the cache has none of them
        return map_runs(paths, work, jobs=jobs)
    if not results:
        results = [work(run.result) for run in runs if run.result is not None]
    return results, sorted(errors, key=lambda error: (error.file, error.message))


def _cached_task(work: Callable[[Run], Any], cache: "Cache", task: ReadTask) -> TaskOutput:
    """`_run_task` for one file, unless the cache has its output."""
    (file,) = task.files
    if not os.path.isfile(file) or os.path.realpath(file).startswith("/dev/fd/"):
        return _run_task(work, None, task)  # a URL, or a stream that can be read only once
    if (output := cache.get(file)) is None:
        lookups: Lookups = {}
        output = _run_task(work, None, task, lookups)
        cache.put(file, output, lookups)
    return output


def _run_task(
    work: Callable[[Run], Any],
    key: "PublicKey | None",
    task: ReadTask,
    lookups: Lookups | None = None,
) -> TaskOutput:
    """Runs on a worker: reads the task's runs, and calls `work` on those that have steps."""
    runs: list[RunOutput[Any]] = []
    any_blank = has_chain = False
    files, folder = task.files, task.folder
    found = gather(files, task.traces, folder) if task.traces else scan(files[0], folder, lookups)
    try:
        for item in found:
            run = check_signature(item.run, key)
            # A chain that was rewritten to hold no step must still be reported.
            blank = item.blank and not (run.chain and run.chain.cause)
            result = (None if any_blank else run) if blank else work(run)
            any_blank |= blank
            has_chain |= run.chain is not None
            start = start_of(run) or 0
            runs.append(RunOutput(run.file, start, item.traces, item.rooted, blank, result))
    except InputError as error:
        return TaskOutput(tuple(runs), FileError(error.file or task.files[0], error.detail))
    return TaskOutput(tuple(runs), has_chain=has_chain)


def _join_tasks(outputs: list[TaskOutput]) -> list[ReadTask]:
    """One task for each set of files that hold parts of the same traces.

    If each file has the trace's root span, they are copies or reuse an id, and are not joined.
    """
    all_runs = [run for output in outputs for run in output.runs]
    parts: dict[str, list[RunOutput[Any]]] = {
        trace: [] for run in all_runs if not run.rooted for trace in run.traces
    }
    for run in all_runs:
        for trace in run.traces:
            if trace in parts:
                parts[trace].append(run)
    shared: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for runs in parts.values():
        if len(runs) > 1:
            files = tuple(sorted({run.file for run in runs}))
            shared[files].update(trace for run in runs for trace in run.traces)
    return [ReadTask(files, frozenset(traces)) for files, traces in sorted(shared.items())]


def _with_progress(
    outputs: Iterable[TaskOutput], count: int, progress: bool
) -> Iterable[TaskOutput]:
    """`outputs`, with a progress bar if one is wanted and the error stream is a terminal."""
    if not progress or count < 2 or not sys.stderr.isatty():
        return outputs
    from tqdm import tqdm

    return tqdm(outputs, total=count, unit="file", leave=False, delay=0.5)
