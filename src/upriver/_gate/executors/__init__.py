"""Where a batch of files is checked: in this process, in a pool of processes, or on Dask.

Each is an `Executor`. `open_executor` picks one, and callers need not know which.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from upriver._formats.io.streams import is_url
from upriver._gate.executors.base import Executor

_POOL_ABOVE = 2 * 2**20  # bytes; less is read sooner than a pool can start


def open_executor(
    files: Sequence[str], jobs: int | None, scheduler: str | None
) -> AbstractContextManager[Executor]:
    """The executor for `files`: Dask if `scheduler` gives its address, else `jobs` processes.

    Without `jobs`, a small batch runs in this process and a large one on all cores.
    """
    if scheduler is not None:
        from upriver._gate.executors.cluster import cluster_executor

        return cluster_executor(scheduler)
    processes = min(jobs or _cores(), len(files))
    if processes < 2 or (jobs is None and _is_small(files)):
        return nullcontext(map)
    from upriver._gate.executors.pool import pool_executor

    # Listing a bucket starts threads, and a process with threads cannot safely fork.
    return pool_executor(processes, spawn=any(map(is_url, files)))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_small(files: Sequence[str]) -> bool:
    """Whether `files` are too small for a pool to pay off. A URL's size is guessed."""
    size = 0
    for file in files:
        size += os.path.getsize(file) if os.path.isfile(file) else _POOL_ABOVE // 4
        if size > _POOL_ABOVE:
            return False
    return True
