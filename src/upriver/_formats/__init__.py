"""Turns trace files into `Run`s. The format is found from the content, never from the name.

The pipeline, in order:

1. `io` turns a path into bytes, and the bytes into JSON documents.
2. `containers` recognise each document's format, and yield its spans or its whole runs.
3. `dialects` say what each span's attributes mean: a model call, a tool call or neither.
4. `assemble` orders the calls, pairs them with their results and builds the run.

`reader.py` drives steps 1 and 2 for one input. `inputs.py` has the entry points. A container of
messages has no spans, so it calls `assemble.builder` itself.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upriver._formats.inputs import read, read_bytes, read_chain

__all__ = ["read", "read_bytes", "read_chain"]


def __getattr__(name: str) -> Any:
    """The entry points load every container, which the guard does not need for a routine call."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module("upriver._formats.inputs"), name)
