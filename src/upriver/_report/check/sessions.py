"""`check` on several sessions of coding agents: a few lines for each that a person should open."""

import shlex
from collections.abc import Iterator, Sequence

from upriver._model import CALL_DETECTORS, Finding, RunResult, Severity
from upriver._report.style import Style
from upriver._text.terminal import shorten
from upriver._text.urls import without_credentials

_MOST_ERRORS = 3  # of one session
_LONGEST_SENTENCE = 300


def session_lines(run: RunResult, findings: Sequence[Finding], style: Style) -> Iterator[str]:
    """Nothing if it has no error. Else its date, project and request, and what happened."""
    errors = [each for each in findings if each.severity is Severity.ERROR and not each.suppressed]
    if not (errors and run._session):
        return
    project, request = run._session
    date = (run.started or "")[:16].replace("T", " ")
    yield style("  ".join(filter(None, (date, project, request and f'"{request}"'))), "strong")
    sentences = list(dict.fromkeys(map(_sentence, errors)))
    for sentence in sentences[:_MOST_ERRORS]:
        yield f"  {style('ERROR', 'error')} {style(shorten(sentence, _LONGEST_SENTENCE))}"
    if len(sentences) > _MOST_ERRORS:
        yield f"  and {len(sentences) - _MOST_ERRORS} more"
    yield style(f"  {shlex.join(_command(run, errors[0]))}", "faint")
    yield ""


def _sentence(found: Finding) -> str:
    if found.detector == "taint" and len(found.path) > 1:
        source, sink = found.path[0].name, found.path[-1].name
        return f"taint: text from '{source}' steered '{sink}': {found.reason}"
    return f"{found.detector}: {found.sentence}"


def _command(run: RunResult, found: Finding) -> list[str]:
    """The command that shows more."""
    file = without_credentials(run.file)
    if found.detector in CALL_DETECTORS and found.steps and found.steps[-1] != "answer":
        return ["upriver", "explain", file, found.steps[-1], "--run", run.run]
    return ["upriver", "check", file]
