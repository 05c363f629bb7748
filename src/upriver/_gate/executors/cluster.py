"""An executor that uses a Dask cluster. Its workers need Upriver, and access to the paths."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from upriver._errors import UpriverError, UsageError, needs_extra
from upriver._gate.executors.base import Executor, ReadTask, TaskFunction, TaskOutput
from upriver._model import FileError

with needs_extra("cluster", "--scheduler"):
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_MAX_FUTURES = 2000  # a scheduler spends about a millisecond on each


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """A connection to the scheduler at `address`. Raises UpriverError if it fails or is lost."""
    with _quiet_client(), _connect(address) as client:
        try:
            _wait_for_worker(client, address)
            yield partial(_map, client)
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            cause = f"the cluster at {address} closed before the check was done"
            raise UpriverError(cause, remedy="run it again") from error


@contextmanager
def _quiet_client() -> Iterator[None]:
    """Dask logs a lost connection with tracebacks. It is reported in one line instead."""
    loggers = map(logging.getLogger, ("distributed", "distributed.client"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _connect(address: str) -> Any:
    connect: Callable[..., Any] = Client
    try:
        return connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach the scheduler at {address}: {error}") from None


def _wait_for_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise UsageError(f"the scheduler at {address} has no workers") from None


def _map(client: Any, function: TaskFunction, tasks: list[ReadTask]) -> Iterator[TaskOutput]:
    """One output for each task. The scheduler reruns the tasks of a worker that dies."""
    size = len(tasks) // _MAX_FUTURES + 1
    chunks = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    folder = os.getcwd()
    futures = [client.submit(_run_chunk, function, chunk, folder, pure=False) for chunk in chunks]
    for chunk, future in zip(chunks, futures, strict=True):
        try:
            yield from future.result()
        except KilledWorker:
            cause = "not checked: every worker that took it died"
            yield from (TaskOutput((), FileError(task.files[0], cause)) for task in chunk)


def _run_chunk(function: TaskFunction, tasks: list[ReadTask], folder: str) -> list[TaskOutput]:
    """Runs on a worker. `folder` is the client's working folder, where relative paths start."""
    for task in tasks:
        task.folder = folder
    return [function(task) for task in tasks]
