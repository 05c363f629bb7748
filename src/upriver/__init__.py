"""What flowed where in an agent's run, which input caused it, and that the record is untouched.

The names in `__all__` here, in `upriver.why`, in `upriver.demo` and in the adapters under
`upriver.guard` are the public API. Each is imported on first use.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from upriver._version import __version__

if TYPE_CHECKING:
    from upriver._api import Grounding, check, load, verdict
    from upriver._errors import UpriverError
    from upriver._gate.gate import Report
    from upriver._ledger.verifier import Verification, verify
    from upriver._model import Content, Finding, Kind, Run, RunResult, Severity, Step, Verdict
    from upriver._recorder.exporter import ChainExporter
    from upriver._recorder.sdk import Recording, record
    from upriver.guard._decision import Decision
    from upriver.guard._guard import Guard
    from upriver.why import investigate

__all__ = [
    "ChainExporter",
    "Content",
    "Decision",
    "Finding",
    "Grounding",
    "Guard",
    "Kind",
    "Recording",
    "Report",
    "Run",
    "RunResult",
    "Severity",
    "Step",
    "UpriverError",
    "Verdict",
    "Verification",
    "__version__",
    "check",
    "investigate",
    "load",
    "record",
    "verdict",
    "verify",
]

_HOMES = {
    "ChainExporter": "_recorder.exporter",
    "Content": "_model",
    "Decision": "guard._decision",
    "Finding": "_model",
    "Grounding": "_api",
    "Guard": "guard._guard",
    "Kind": "_model",
    "Recording": "_recorder.sdk",
    "Report": "_gate.gate",
    "Run": "_model",
    "RunResult": "_model",
    "Severity": "_model",
    "Step": "_model",
    "UpriverError": "_errors",
    "Verdict": "_model",
    "Verification": "_ledger.verifier",
    "check": "_api",
    "investigate": "why",
    "load": "_api",
    "record": "_recorder.sdk",
    "verdict": "_api",
    "verify": "_ledger.verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'upriver' has no attribute '{name}'")
    return getattr(_import_module(f"upriver.{_HOMES[name]}"), name)
