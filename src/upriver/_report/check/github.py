"""`check` for GitHub Actions: annotations, as workflow commands, and a job summary in Markdown."""

import os
from collections import Counter
from collections.abc import Iterator

from upriver._gate.gate import Report
from upriver._report.check.problems import Problem, plain, problems
from upriver._report.check.sarif import repository_path
from upriver._report.check.text import hints
from upriver._text.terminal import shorten
from upriver._text.urls import without_credentials

_MOST_ANNOTATIONS = 10  # of each level: GitHub drops the rest of a step's
_MOST_SUMMARY_BYTES = 500_000  # GitHub drops the whole summary at 1 MiB
_LONGEST_LINE = 1000
_OUTCOMES = {
    0: "passed",
    1: "failed",
    2: "some input could not be read",
    3: "could not check",
}


def annotations(report: Report) -> str:
    """An error for each problem that fails the step, and a warning for each of the others."""
    commands, counts = [], Counter[str]()
    for problem in problems(report):
        level = "error" if problem.gates else "warning"
        counts[level] += 1
        if counts[level] <= _MOST_ANNOTATIONS:
            title = plain(f"Upriver: {problem.topic}")
            commands.append(_command(level, problem.text, **_place(problem), title=title))
    if left := sum(max(count - _MOST_ANNOTATIONS, 0) for count in counts.values()):
        note = f"{left} more problem(s) have no annotation; see the job summary or the log"
        commands.append(_command("notice", note, title="Upriver"))
    commands += (_command("warning", plain(text), title="Upriver") for text in report.warnings)
    commands += (_command("notice", plain(text), title="Upriver") for text in hints(report))
    return "".join(commands)


def summary(report: Report) -> str:
    """The job summary: the outcome, a table of counts, and a list of the problems."""
    found = problems(report)
    gating = sum(problem.gates for problem in found)
    suppressed = sum(bool(f.suppressed) for run in report.runs for f in run.findings)
    gate = ", ".join(map(_code, sorted(report.gate.fail_on))) or "none"
    head = (
        f"### Upriver: {_OUTCOMES[report.exit_code]}\n\n"
        "| Runs | Fail the check | Do not fail it | Suppressed | Fails on |\n"
        "|--:|--:|--:|--:|---|\n"
        f"| {len(report.runs)} | {gating} | {len(found) - gating} | {suppressed} | {gate} |\n\n"
    )
    return head + "".join(_items(found))


def refusal(message: str) -> tuple[str, str]:
    """The annotation and the summary of a check that could not be run."""
    text = plain(message)
    return _command("error", text, title="Upriver"), f"### Upriver: not run\n\n{_code(text)}\n"


def _place(problem: Problem) -> dict[str, str]:
    if not os.path.isfile(problem.file):
        return {}
    return {"file": plain(repository_path(problem.file)), "line": str(problem.line)}


def _command(level: str, message: str, **properties: str) -> str:
    listed = ",".join(
        f"{name}={_escape(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{_escape(message)}\n"


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _items(found: list[Problem]) -> Iterator[str]:
    size = 0
    for number, problem in enumerate(found):
        effect = "**Fails the check**" if problem.gates else "Does not fail the check"
        where = (
            ""
            if problem.kind == "unread"
            else f": {_code(plain(without_credentials(problem.file)))}"
        )
        line = f", line {problem.line}" if problem.kind == "found" else ""
        details = "".join(f"  - {_code(text)}\n" for text in problem.lines)
        item = f"- {effect}{where}{line}\n{details}"
        size += len(item.encode())
        if size > _MOST_SUMMARY_BYTES:
            yield f"\n{len(found) - number} more are in the log.\n"
            return
        yield item


def _code(text: str) -> str:
    """`text` as a Markdown code span. In escaped text, GitHub would still link URLs and @names."""
    return "`{}`".format(shorten(text, _LONGEST_LINE).replace("`", "\\x60"))
