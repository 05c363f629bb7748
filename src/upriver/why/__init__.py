"""Which input caused an action, found by replaying the run without each suspect.

`investigate` replays a trace on an `Endpoint` or on your own `Program`. `find_causes` is the
search alone, for any replay function. Each name is imported on first use.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upriver.why._investigate import investigate
    from upriver.why._replay.endpoint import Endpoint
    from upriver.why._replay.program import Program
    from upriver.why._replay.session import Session
    from upriver.why._result import Investigation
    from upriver.why._search.adaptive import SearchResult, find_causes

__all__ = [
    "Endpoint",
    "Investigation",
    "Program",
    "SearchResult",
    "Session",
    "find_causes",
    "investigate",
]

_HOMES = {
    "Endpoint": "_replay.endpoint",
    "Investigation": "_result",
    "Program": "_replay.program",
    "SearchResult": "_search.adaptive",
    "Session": "_replay.session",
    "find_causes": "_search.adaptive",
    "investigate": "_investigate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
