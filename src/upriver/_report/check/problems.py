"""A report as a flat list of problems, for the CI systems that want one entry for each.

A check fails exactly when `gates` is true for one of them. Their text is masked and safe to print.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from upriver._gate.gate import FILTERED_EMPTY, Gate, Report
from upriver._model import FileError, RunResult, Severity
from upriver._report.check.findings import describe
from upriver._secrets.masker import mask
from upriver._text.terminal import inert
from upriver._text.urls import without_credentials

TRACE = "trace"  # the topic of a problem with the input, which no detector reports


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
    """Every problem of `report`. Those that fail the check come first."""
    found = [problem for run in report.runs for problem in in_run(run, report.gate)]
    return sorted([*found, *unread(report)], key=lambda problem: not problem.gates)


def in_run(run: RunResult, gate: Gate, *, verbose: bool = False) -> Iterator[Problem]:
    """The problems of one run: a broken chain, findings, and detectors that could not check it."""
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
    """A problem for each file that could not be read, or one if the input held no run."""
    for error in report.errors:
        lines = (plain(f"could not read {describe_error(error)}"),)
        yield Problem("unread", TRACE, True, lines, error.file)
    if report.is_filtered_empty:
        yield Problem("unchecked", TRACE, not report.gate.allow_unknown, (FILTERED_EMPTY,), "")
    elif not report.runs and not report.errors:
        yield Problem("unread", TRACE, True, ("the input holds no run",), "")


def describe_error(error: FileError) -> str:
    return without_credentials(f"{error.file}: {error.message}")


def plain(text: str) -> str:
    """`text` with secrets masked, and safe to print in a terminal or a CI log."""
    return inert(mask(text))
