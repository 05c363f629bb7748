"""An executor that uses a pool of processes on this machine."""

import gc
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

from upriver._errors import UpriverError
from upriver._gate.executors.base import Executor

_CHUNKS_PER_PROCESS = 16  # more balance the load better, fewer cost less to send
_LARGEST_CHUNK = 64  # tasks


@contextmanager
def pool_executor(processes: int, *, spawn: bool) -> Iterator[Executor]:
    """A pool of `processes` workers. With `spawn`, they start afresh and are not forked."""
    pool = ProcessPoolExecutor(
        processes,
        get_context("spawn" if spawn else None),
        initializer=gc.set_threshold,  # a worker that is not forked does not inherit it
        initargs=gc.get_threshold(),
    )
    chunks = processes * _CHUNKS_PER_PROCESS
    try:
        yield lambda function, tasks: pool.map(
            function, tasks, chunksize=max(1, min(len(tasks) // chunks, _LARGEST_CHUNK))
        )
    except BrokenExecutor as error:
        cause = "a worker process died, perhaps for lack of memory"
        raise UpriverError(cause, remedy="try again with fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)
