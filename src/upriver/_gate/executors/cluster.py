"""Runs a batch on a Dask cluster. Its workers need Upriver, and access to the paths."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from upriver._errors import UsageError, needs_extra
from upriver._model import FileError

if TYPE_CHECKING:
    from upriver._gate.batch import Mapper, Outcome, Perform, Task

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_MAX_TASKS = 2000  # a scheduler spends about a millisecond on each


@contextmanager
def connected(address: str) -> Iterator["Mapper"]:
    with needs_extra("cluster", "--scheduler"):
        import distributed

    connect: Callable[..., Any] = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach the scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError(f"the scheduler at {address} has no workers") from None
        yield lambda perform, tasks: _map(client, perform, tasks)


def _map(client: Any, perform: "Perform", tasks: list["Task"]) -> Iterator["Outcome"]:
    """The scheduler runs again whatever a lost worker had, so each outcome comes just once."""
    from distributed import KilledWorker

    from upriver._gate.batch import Outcome

    size = len(tasks) // _MAX_TASKS + 1
    shares = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    futures = [client.submit(_share, perform, share, os.getcwd(), pure=False) for share in shares]
    for share, future in zip(shares, futures, strict=True):
        try:
            yield from future.result()
        except KilledWorker:
            cause = "not checked: every worker that took it died"
            yield from (Outcome([], FileError(task.files[0], cause)) for task in share)


def _share(perform: "Perform", tasks: list["Task"], folder: str) -> list["Outcome"]:
    for task in tasks:
        task.folder = folder
    return [perform(task) for task in tasks]
