"""Groups the results of a check by an attribute of the runs, or by a field of their findings."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from upriver._gate.gate import Gate
from upriver._model import ATTRIBUTES, Finding, RunResult, Severity

FINDING_KEYS = ("rule", "detector", "fingerprint")
GROUP_KEYS = (*ATTRIBUTES, *FINDING_KEYS)


class Group(Struct):
    """The runs that share an attribute's value, or that have a finding of one kind."""

    key: str | None  # None for the runs that lack the attribute
    example: RunResult  # the run with the most serious finding; among equals, the first given
    finding: Finding | None  # that finding
    runs: int = 0
    failed: int = 0  # runs that fail the check; if grouped by a finding's field, on such a finding
    unchecked: int = 0  # runs that a gating detector could not check
    first: int | None = None  # the earliest start, in nanoseconds since the epoch
    last: int | None = None


def is_listed(finding: Finding) -> bool:
    """Whether a report shows `finding` without `--verbose`."""
    return not finding.suppressed and finding.severity is not Severity.NOTE


def group_by(
    results: Iterable[RunResult],
    key: str,
    gate: Gate,
    listed: Callable[[Finding], bool] = is_listed,
) -> list[Group]:
    """The groups of `results` by one of `GROUP_KEYS`: most failed runs first, then most runs.

    Only findings that are `listed` count. A run counts once in a group, and by a finding's field
    it may be in several groups or in none. A finding with no rule goes by its detector's name.
    """
    groups: dict[str | None, Group] = {}
    for run in results:
        is_broken = key in ATTRIBUTES and bool(run.chain and run.chain.cause)
        for value, findings in _memberships(run, key, list(filter(listed, run.findings))):
            worst = min(findings, key=lambda found: _rank(found, gate), default=None)
            group = groups.setdefault(value, Group(value, run, worst))
            if _rank(worst, gate) < _rank(group.finding, gate):
                group.example, group.finding = run, worst
            group.runs += 1
            group.failed += is_broken or any(map(gate.fails_on, findings))
            group.unchecked += bool(gate.not_checked(run))
            if run.start is not None:
                group.first = min(group.first or run.start, run.start)
                group.last = max(group.last or run.start, run.start)
    return sorted(groups.values(), key=lambda g: (-g.failed, -g.runs, g.key is None, g.key))


def _memberships(
    run: RunResult, key: str, findings: list[Finding]
) -> Iterator[tuple[str | None, list[Finding]]]:
    """Each group that `run` is in, with those of `findings` that count there."""
    if key in ATTRIBUTES:
        yield run.attributes.get(key), findings
        return
    by_value: dict[str, list[Finding]] = {}
    for found in findings:
        by_value.setdefault(getattr(found, key) or found.detector, []).append(found)
    yield from by_value.items()


def _rank(finding: Finding | None, gate: Gate) -> int:
    """Lowest for a finding that fails the check, then by severity, and highest for none."""
    if finding is None:
        return len(Severity)
    return -1 if gate.fails_on(finding) else list(Severity).index(finding.severity)
