"""Which input caused an action, found by replaying the run without each suspect.

`investigate` replays a trace on an `Endpoint` or on your own `Program`, and `retest` tells whether
a change has fixed it. `find_causes` is the search alone, for any replay function. Each name is
imported on first use.

`_investigate` takes a trace through the private modules in this order:

    _target     selects the run and the action to explain
    _suspects   lists the inputs and messages that came before the action
    _setup      builds the replayers for the endpoint or the program
    _search     decides which replays to run, and gives each suspect a verdict
    _replay     runs one replay
    _result     holds the outcome, which `_summary` and `_json` format and `_store` saves

`_next_steps` writes the commands to run afterwards. `_retest` and `_diff` are those commands.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upriver.why._investigate import investigate
    from upriver.why._replay.endpoints.endpoint import Endpoint
    from upriver.why._replay.programs.program import Program
    from upriver.why._replay.programs.session import Session
    from upriver.why._result import Investigation
    from upriver.why._retest.result import Retest
    from upriver.why._retest.running import retest
    from upriver.why._search.adaptive import SearchResult, find_causes

__all__ = [
    "Endpoint",
    "Investigation",
    "Program",
    "Retest",
    "SearchResult",
    "Session",
    "find_causes",
    "investigate",
    "retest",
]

_HOMES = {
    "Endpoint": "_replay.endpoints.endpoint",
    "Investigation": "_result",
    "Program": "_replay.programs.program",
    "Retest": "_retest.result",
    "SearchResult": "_search.adaptive",
    "Session": "_replay.programs.session",
    "find_causes": "_search.adaptive",
    "investigate": "_investigate",
    "retest": "_retest.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
