"""The grouped parts of `check`'s text: the table of `--group-by`, and a long report's overview."""

from collections import defaultdict
from collections.abc import Iterator

from upriver._gate.gate import Report
from upriver._gate.groups import FINDING_KEYS, Group
from upriver._model import RunResult, iso_time
from upriver._report.check.findings import chain_line, describe, run_name, unchecked_lines
from upriver._report.style import Style
from upriver._text.terminal import inert, shorten
from upriver._text.urls import without_credentials

_MOST_GROUPS = 10
_MOST_RUNS = 5
_WIDEST_KEY = 40  # a longer key is printed whole, and does not widen the other rows
_LONGEST_MESSAGE = 100


def table(groups: list[Group], key: str, style: Style) -> Iterator[str]:
    """A heading, and a line for each group."""
    if not groups:
        return
    rows = [(key, "runs", "failed", "unchecked", "first seen", "last seen", "example")]
    rows += (_row(group, key) for group in groups)
    widths = [min(max(map(len, column)), _WIDEST_KEY) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = (
            cell.rjust(width) if 1 <= at <= 3 else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield style("  ".join(cells).rstrip(), "" if number else "strong")


def _row(group: Group, key: str) -> tuple[str, str, str, str, str, str, str]:
    example = _example(group.example) if group.finding else ""
    if group.finding and key in FINDING_KEYS:
        message = shorten(group.finding.message, _LONGEST_MESSAGE)
        example = f"{group.finding.detector}: {message}, in {example}"
    return (
        "(none)" if group.key is None else inert(group.key),
        str(group.runs),
        str(group.failed),
        str(group.unchecked),
        iso_time(group.first) or "-",
        iso_time(group.last) or "-",
        example,
    )


def _example(run: RunResult) -> str:
    """Where to find `run`. The receiver names a chain after its run, so the file may be enough."""
    return without_credentials(run.file) if run.file.endswith(f"{run.run}.jsonl") else run_name(run)


def overview(groups: list[Group], style: Style) -> Iterator[str]:
    """The first groups by fingerprint, each with its count, its times and one example."""
    for group in groups[:_MOST_GROUPS]:
        assert group.finding
        failed = f"{group.failed} failed" if group.failed else "does not fail the check"
        first, last = iso_time(group.first), iso_time(group.last)
        seen = f", first {first}, last {last}" if first and last else ""
        yield style(f"{group.runs} run(s), {failed}{seen}, fingerprint {group.key}", "strong")
        yield from (f"  {line}" for line in describe(group.finding, style))
        yield style(f"    example: {_example(group.example)}")
    if (more := len(groups) - _MOST_GROUPS) > 0:
        yield style(f"and {more} more; --group-by fingerprint lists all", "faint")


def input_faults(report: Report, style: Style) -> Iterator[str]:
    """The broken chains and the runs that could not be checked, which no group of findings has."""
    broken = [run for run in report.runs if run.chain and run.chain.cause]
    for run in broken[:_MOST_RUNS]:
        yield f"{chain_line(run, style)} {style(_example(run), 'faint')}"
    if len(broken) > _MOST_RUNS:
        yield style(f"and {len(broken) - _MOST_RUNS} more run(s) in broken chains", "faint")
    unchecked: defaultdict[str, list[RunResult]] = defaultdict(list)
    for run in report.runs:
        if not (run.chain and run.chain.cause):
            for line in unchecked_lines(report.gate.not_checked(run), style):
                unchecked[line].append(run)
    for line, runs in sorted(unchecked.items(), key=lambda item: -len(item[1]))[:_MOST_RUNS]:
        yield line
        yield style(f"  in {len(runs)} run(s), such as {_example(runs[0])}")
    if len(unchecked) > _MOST_RUNS:
        yield style(f"and {len(unchecked) - _MOST_RUNS} more reason(s) for not checking", "faint")
