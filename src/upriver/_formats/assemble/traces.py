"""Turns what a reader yields, runs and traces, into runs."""

from collections.abc import Iterable, Iterator
from itertools import chain

from upriver._formats.assemble.assembled_run import AssembledRun, passed_through
from upriver._formats.span import Trace
from upriver._model import Run


def runs_of(items: Iterable[Run | Trace]) -> Iterator[AssembledRun]:
    """A run for each trace in `items`. Items that are runs already pass through.

    Callers drop blank runs. If only blank runs have gaps, one of them is not marked as blank, so
    that the gap is still reported.
    """
    withheld, reported = None, False
    for found in _all_runs(items):
        if found.run.gaps and found.blank and withheld is None:
            withheld = found
            continue
        reported = reported or (bool(found.run.gaps) and not found.blank)
        yield found
    if withheld is not None:
        withheld.blank = reported
        yield withheld


def _all_runs(items: Iterable[Run | Trace]) -> Iterator[AssembledRun]:
    """The code for spans is imported at the first trace, as a file of messages has none."""
    rest = iter(items)
    for item in rest:
        if isinstance(item, Run):
            yield passed_through(item)
        else:
            from upriver._formats.assemble.spans.runs import assembled

            yield from assembled(chain([item], rest))
