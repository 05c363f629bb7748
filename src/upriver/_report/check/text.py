"""`check --format text`: a line for each finding, its evidence under it, and a count."""

from collections.abc import Iterator

from upriver._gate.gate import Report
from upriver._model import Finding, Hop, NotChecked, RunResult, Severity
from upriver._report.style import PLAIN, Style

_MOST_STEPS = 12
_MOST_SKIPPED = 5


def render(report: Report, *, verbose: bool = False, style: Style = PLAIN) -> str:
    lines: list[str] = []
    shown = 0
    for run in report.runs:
        findings = _listed(report, run, verbose)
        body = [*_chain(run, style), *(line for f in findings for line in describe(f, style))]
        body += _unchecked(
            list(run.not_checked) if verbose else report.gate.not_checked(run), style
        )
        if body and len(report.runs) + len(report.errors) > 1:
            lines.append(style(f"{run.file} (run {run.run})", "strong"))
        lines += body
        shown += sum(not found.suppressed for found in findings)
    lines += _skipped(report.skipped, verbose, style)
    return "\n".join([*lines, style(_summary(report, shown, verbose), "strong")]) + "\n"


def _listed(report: Report, run: RunResult, verbose: bool) -> list[Finding]:
    """The findings of `run` to print."""
    findings = [
        found
        for found in run.findings
        if verbose or not (found.suppressed or found.severity is Severity.NOTE)
    ]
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


def describe(finding: Finding, style: Style = PLAIN) -> Iterator[str]:
    """The lines of one finding: its message, then its reason, causes and path."""
    steps = list(finding.steps)
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS - 1 : -1] = ["..."]
    label = "SUPPRESSED" if finding.suppressed else finding.severity.upper()
    head = style(label, "faint" if finding.suppressed else finding.severity)
    where = style(f"[{','.join(steps)}]", "faint")
    yield f"{head} {style(f'{finding.detector}: {finding.message}')} {where}"
    if finding.reason:
        yield style(f"  because: {finding.reason}")
    if finding.rule and finding.detector == "taint":  # a house rule's id is in its message
        yield style(f"  rule: {finding.rule}")
    if finding.suppressed:
        yield style(f"  suppressed: {finding.suppressed}")
    yield from (style(f"  replay: {cause}") for cause in finding.causes)
    hops = finding.path
    if len(hops) > _MOST_STEPS:
        hops = (*hops[:2], Hop("", "...", 0), *hops[3 - _MOST_STEPS :])
    if hops and style.terminal:
        for depth, hop in enumerate(hops):
            branch = f"{'  ' * (depth - 1)}└─ " if depth else ""
            facts = ", ".join(filter(None, (hop.step, hop.evidence)))
            yield f"  {branch}{style(hop.name, 'strong')} {style(facts, 'faint')}"
    elif hops:
        onward = (
            f"-> {hop.name}" + (f" ({hop.evidence})" if hop.evidence else "") for hop in hops[1:]
        )
        yield style(f"  path: {hops[0].name} {' '.join(onward)}")


def _chain(run: RunResult, style: Style) -> Iterator[str]:
    if run.chain and run.chain.cause:
        yield f"{style('ERROR', 'error')} {style(f'chain: {run.chain.cause}')}"


def _unchecked(entries: list[NotChecked], style: Style) -> Iterator[str]:
    for reason in dict.fromkeys(entry.reason for entry in entries):
        names = ", ".join(entry.detector for entry in entries if entry.reason == reason)
        yield f"{style('UNKNOWN', 'unknown')} {style(f'could not check {names}: {reason}')}"


def _skipped(files: tuple[str, ...], verbose: bool, style: Style) -> Iterator[str]:
    named = files if verbose else files[:_MOST_SKIPPED]
    more = f" and {len(files) - len(named)} more" if len(files) > len(named) else ""
    if files:
        yield style(f"skipped, not named like traces: {', '.join(named)}{more}", "faint")


def _summary(report: Report, shown: int, verbose: bool) -> str:
    findings = [found for run in report.runs for found in run.findings]
    notes = sum(f.severity is Severity.NOTE and not f.suppressed for f in findings)
    counts = {
        "note(s), listed with --verbose": 0 if verbose else notes,
        "suppressed": sum(bool(found.suppressed) for found in findings),
        "run(s) not fully checked": sum(bool(report.gate.not_checked(run)) for run in report.runs),
        "file(s) not read": len(report.errors),
    }
    runs = f" in {len(report.runs)} runs" if len(report.runs) != 1 else ""
    more = "".join(f", {count} {what}" for what, count in counts.items() if count)
    return f"[upriver] {shown} finding(s){runs}{more}"
