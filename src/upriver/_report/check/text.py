"""`check --format text`: a line for each finding, its evidence under it, and a count."""

from collections.abc import Iterator

from upriver._detectors import is_plugin
from upriver._gate.gate import Report
from upriver._gate.groups import Group, group_by, is_listed
from upriver._model import Finding, RunResult, Severity
from upriver._report.check import groups as grouped
from upriver._report.check.findings import chain_line, describe, run_name, unchecked_lines
from upriver._report.check.sessions import session_lines
from upriver._report.style import PLAIN, Style
from upriver._text.terminal import shorten
from upriver._text.urls import without_credentials

_MOST_SKIPPED = 5
_LONGEST_REASON = 200
_SCREENFUL = 40  # lines; fixed, so that the output does not depend on the window


def render(
    report: Report, *, verbose: bool = False, style: Style = PLAIN, group_key: str | None = None
) -> str:
    """The report. With `group_key`, a line for each group takes the place of the findings."""
    if group_key:
        lines = [*grouped.table(groups_of(report, group_key, verbose), group_key, style)]
        lines += grouped.input_faults(report, style)
    elif _is_of_sessions(report, verbose):
        lines = _sessions(report, style)
    else:
        lines = [line for run in report.runs for line in _run(report, run, verbose, style)]
        if len(lines) > _SCREENFUL and len(report.runs) > 1:
            lines = _after_overview(lines, report, verbose, style)
    lines += _skipped(report.skipped, verbose, style)
    lines += map(style, hints(report))
    return "\n".join([*lines, style(_summary(report, verbose), "strong")]) + "\n"


def _is_of_sessions(report: Report, verbose: bool) -> bool:
    return (
        len(report.runs) > 1
        and not (verbose or report.gate.strict)
        and all(run._session for run in report.runs)
    )


def _sessions(report: Report, style: Style) -> list[str]:
    """The sessions with an error, the latest last, and what to do next."""
    runs = sorted(report.runs, key=lambda run: run.start or 0)
    lines = [
        line for run in runs for line in session_lines(run, _listed(report, run, False), style)
    ]
    if unchecked := [run for run in runs if report.gate.not_checked(run)]:
        reason = shorten(report.gate.not_checked(unchecked[-1])[0].reason, _LONGEST_REASON)
        said = f"{len(unchecked)} session(s) could not be fully checked. In the latest, {reason}"
        lines.append(f"{style('UNKNOWN', 'unknown')} {style(said)}")
    lines += filter(None, (chain_line(run, style) for run in runs))
    advice = "Give --verbose for all findings. To stop such calls: upriver hook AGENT --install"
    return [*lines, style(advice)]


def groups_of(report: Report, key: str, verbose: bool) -> list[Group]:
    """The groups for `--group-by`. Notes and suppressed findings count only if `verbose`."""
    return group_by(report.runs, key, report.gate, (lambda _: True) if verbose else is_listed)


def hints(report: Report) -> Iterator[str]:
    """For each plug-in detector whose errors do not fail the check, how to make them."""
    idle = {
        found.detector
        for run in report.runs
        for found in run.findings
        if found.severity is Severity.ERROR and not found.suppressed
    } - report.gate.fail_on
    for name in sorted(filter(is_plugin, idle)):
        names = ",".join([*sorted(report.gate.fail_on), name])
        yield (
            f"the errors of the plug-in '{name}' do not fail the check; "
            f"to make them, give --fail-on {names} or list these in the policy's fail_on"
        )


def _run(report: Report, run: RunResult, verbose: bool, style: Style) -> list[str]:
    lines = [broken] if (broken := chain_line(run, style)) else []
    lines += (line for found in _listed(report, run, verbose) for line in describe(found, style))
    unchecked = list(run.not_checked) if verbose else report.gate.not_checked(run)
    lines += unchecked_lines(unchecked, style)
    is_named = lines and len(report.runs) + len(report.errors) > 1
    return [style(run_name(run), "strong"), *lines] if is_named else lines


def _after_overview(lines: list[str], report: Report, verbose: bool, style: Style) -> list[str]:
    """The overview, then `lines`. In a terminal they would scroll it away, and are left out."""
    overview = [*grouped.overview(groups_of(report, "fingerprint", verbose), style)]
    overview += grouped.input_faults(report, style)
    if style.terminal and not verbose:
        return [*overview, style("to list each run, give --verbose or pipe the output", "faint")]
    return [*overview, "", "Each run:", *lines] if overview else lines


def _listed(report: Report, run: RunResult, verbose: bool) -> list[Finding]:
    """The findings of `run` to print."""
    findings = [found for found in run.findings if verbose or is_listed(found)]
    # `swallowed-error` and `ungrounded-answer` can report the same failed call. Print only one:
    # `ungrounded-answer`, unless only the other fails the check.
    answer = next((f for f in findings if f.detector == "ungrounded-answer"), None)
    for found in findings if answer else ():
        if answer and found.detector == "swallowed-error" and found.steps[0] == answer.steps[0]:
            only_it_gates = report.gate.fails_on(found) and not report.gate.fails_on(answer)
            return [
                other for other in findings if other is not (answer if only_it_gates else found)
            ]
    return findings


def _skipped(files: tuple[str, ...], verbose: bool, style: Style) -> Iterator[str]:
    named = files if verbose else files[:_MOST_SKIPPED]
    more = f" and {len(files) - len(named)} more" if len(files) > len(named) else ""
    if files:
        names = ", ".join(map(without_credentials, named))
        yield style(f"skipped, not named like traces: {names}{more}", "faint")


def _summary(report: Report, verbose: bool) -> str:
    shown = [f for run in report.runs for f in _listed(report, run, verbose) if not f.suppressed]
    errors = [found for found in shown if found.severity is Severity.ERROR]
    listed = errors if _is_of_sessions(report, verbose) else shown
    findings = [found for run in report.runs for found in run.findings]
    notes = sum(f.severity is Severity.NOTE and not f.suppressed for f in findings)
    idle = sum(not report.gate.fails_on(found) for found in errors)
    counts = {
        "error(s) that do not fail the check (see --fail-on)": idle,
        "warning(s) not listed": len(shown) - len(listed),
        "note(s), listed with --verbose": notes if listed is shown and not verbose else 0,
        "suppressed": sum(bool(found.suppressed) for found in findings),
        "run(s) not fully checked": sum(bool(report.gate.not_checked(run)) for run in report.runs),
        "file(s) not read": len(report.errors),
        "run(s) left out by the filter": report.left_out,
    }
    runs = f" in {len(report.runs)} runs" if len(report.runs) != 1 else ""
    more = "".join(f", {count} {what}" for what, count in counts.items() if count)
    return f"[upriver] {len(listed)} finding(s){runs}{more}"
