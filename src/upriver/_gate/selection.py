"""The filter of `--since`, `--until` and `--where`: which runs to keep, by time and attributes.

- A run with no time is kept by `--since` and `--until`.
- A run from a broken chain is always kept, because its time and attributes may have been edited.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import TypeVar

from msgspec import Struct

from upriver._errors import UsageError, suggest
from upriver._model import ATTRIBUTES, Run, RunResult, start_of
from upriver._policy import matches
from upriver._text.json_values import since_epoch

T = TypeVar("T")


class Selection(Struct, frozen=True):
    """Times are nanoseconds since the epoch, and both ends are included. Empty, it keeps all."""

    since: int | None = None
    until: int | None = None
    where: Mapping[str, tuple[str, ...]] = {}  # each attribute must match one of its globs

    def keeps(self, run: Run | RunResult) -> bool:
        if run.chain and run.chain.cause:
            return True
        return self.holds(start_of(run) if isinstance(run, Run) else run.start, run.attributes)

    def holds(self, start: int | None, attributes: Mapping[str, str]) -> bool:
        """Whether a run with this start and these attributes matches."""
        if start is not None and self.since is not None and start < self.since:
            return False
        if start is not None and self.until is not None and start > self.until:
            return False
        return all(
            matches(attributes[key], globs) if key in attributes else "" in globs
            for key, globs in self.where.items()
        )

    def apply(self, work: Callable[[Run], T], run: Run) -> T | None:
        """`work(run)`, or None if the run is left out. Bind `work` with `partial`."""
        return work(run) if self.keeps(run) else None


def select(
    since: str | None = None, until: str | None = None, where: Iterable[str] = ()
) -> Selection:
    """The selection for the flags' values. Raises UsageError for one that makes no sense."""
    first = None if since is None else _parse_time(since, "--since", time.min)
    last = None if until is None else _parse_time(until, "--until", time.max)
    if first is not None and last is not None and first > last:
        raise UsageError(f"--since {since} is after --until {until}")
    globs: dict[str, tuple[str, ...]] = {}
    for condition in where:
        key, equals, glob = condition.partition("=")
        if not equals:
            raise UsageError(f"--where takes KEY=GLOB, not '{condition}'")
        if key not in ATTRIBUTES:
            raise UsageError(f"unknown key '{key}' in --where", remedy=suggest(key, ATTRIBUTES))
        globs[key] = (*globs.get(key, ()), glob)
    # A time is given to the microsecond at most, and `--until` includes all of that microsecond.
    return Selection(first, None if last is None else last + 999, globs)


def _parse_time(text: str, flag: str, time_of_day: time) -> int:
    """Nanoseconds since the epoch. A date gets `time_of_day`, and the default zone is UTC."""
    moment = None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        moment = datetime.combine(date.fromisoformat(text), time_of_day)
    if moment is None:
        remedy = "write it as 2026-03-01 or 2026-03-01T14:30:00Z"
        raise UsageError(f"{flag} takes a date or a time, not '{text}'", remedy=remedy)
    return since_epoch(moment)
