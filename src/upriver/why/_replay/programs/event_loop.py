"""Runs a program's async functions from synchronous code."""

import functools
import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from upriver._recorder.values import error_text

if TYPE_CHECKING:
    import asyncio


_STARTING = threading.Lock()


def wait_for(result: Any) -> Any:
    """`result` itself, or if it is awaitable, its value. Blocks until that is ready."""
    if not isinstance(result, Awaitable):
        return result
    import asyncio

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(_without_exit(result), loop).result()


async def _without_exit(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:  # it would stop the shared loop, and all replays would hang
        raise RuntimeError(error_text(error)) from error


@functools.cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """The one loop for all replays. An async client only works on the loop that first used it."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="upriver-programs", daemon=True).start()
    return loop
