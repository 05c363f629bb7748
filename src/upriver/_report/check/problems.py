"""A report as a flat list of what is wrong, for the CI systems that want one entry for each.

A check fails exactly when one of its problems `gates`. All text here is masked and inert.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from upriver._gate.gate import Gate, Report
from upriver._model import RunResult, Severity
from upriver._report.check.text import describe
from upriver._secrets.find import mask
from upriver._text.terminal import inert

TRACE = "trace"  # the topic of what concerns the input itself, and no one detector


class Problem(NamedTuple):
    kind: Literal["found", "unchecked", "unread"]
    topic: str  # a detector, or TRACE
    gates: bool
    lines: tuple[str, ...]  # what is wrong, then the evidence
    file: str  # as given: not yet masked or inert
    line: int = 1

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def problems(report: Report) -> list[Problem]:
    """Those that gate come first."""
    found = [problem for run in report.runs for problem in in_run(run, report.gate)]
    return sorted([*found, *unread(report)], key=lambda problem: not problem.gates)


def in_run(run: RunResult, gate: Gate, *, verbose: bool = False) -> Iterator[Problem]:
    if run.chain and run.chain.cause:
        yield Problem("found", TRACE, True, (plain(f"ERROR chain: {run.chain.cause}"),), run.file)
    for finding in run.findings:
        if verbose or not (finding.suppressed or finding.severity is Severity.NOTE):
            lines, gates = tuple(describe(finding)), gate.fails_on(finding)
            yield Problem("found", finding.detector, gates, lines, run.file, finding.line)
    for entry in gate.not_checked(run):
        lines = (plain(f"could not check {entry.detector}: {entry.reason}"),)
        yield Problem("unchecked", entry.detector, not gate.allow_unknown, lines, run.file)


def unread(report: Report) -> Iterator[Problem]:
    for error in report.errors:
        lines = (plain(f"could not read {error.file}: {error.message}"),)
        yield Problem("unread", TRACE, True, lines, error.file)
    if not report.runs and not report.errors:
        yield Problem("unread", TRACE, True, ("the input holds no run",), "")


def plain(text: str) -> str:
    return inert(mask(text))
