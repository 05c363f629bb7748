"""A run as the readers hand it on."""

from msgspec import Struct

from upriver._model import Run


class AssembledRun(Struct):
    """A run, with what the gate needs to join a trace that is spread over several files."""

    run: Run
    traces: tuple[str, ...] = ()  # the ids of the traces that it was made from
    rooted: bool = True  # whether a span with no parent was among them
    blank: bool = False  # it has spans, but no step


def passed_through(run: Run) -> AssembledRun:
    # A receiver gives every trace a chain, those with no step too.
    is_blank = not run.steps and run.chain is not None and not run.chain.cause
    return AssembledRun(run, blank=is_blank)
