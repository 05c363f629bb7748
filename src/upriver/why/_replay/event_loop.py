"""x"""

import functools
import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from upriver._recorder.values import error_text

if TYPE_CHECKING:
    import asyncio


_STARTING = threading.Lock()


def wait_for(result: Any) -> Any:
    """The value of what a function returned, whether it is sync or async."""
    if not isinstance(result, Awaitable):
        return result
    import asyncio

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(_without_exit(result), loop).result()


async def _without_exit(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:  # it would stop the loop, and every replay would wait for ever
        raise RuntimeError(error_text(error)) from error


@functools.cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One loop for all replays, because a program's async clients are bound to their first."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="upriver-programs", daemon=True).start()
    return loop
