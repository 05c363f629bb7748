"""What flowed where in an agent's run, which input caused it, and that the record is untouched.

The names in `__all__` here, in `upriver.why` and in `upriver.demo` are the public API. Each is
imported on first use.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from upriver._version import __version__

if TYPE_CHECKING:
    from upriver._errors import UpriverError
    from upriver._ledger.verifier import verify
    from upriver._recorder.exporter import ChainExporter
    from upriver._recorder.sdk import record
    from upriver.why import investigate

__all__ = ["ChainExporter", "UpriverError", "__version__", "investigate", "record", "verify"]

_HOMES = {
    "ChainExporter": "_recorder.exporter",
    "UpriverError": "_errors",
    "investigate": "why",
    "record": "_recorder.sdk",
    "verify": "_ledger.verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'upriver' has no attribute '{name}'")
    return getattr(_import_module(f"upriver.{_HOMES[name]}"), name)
