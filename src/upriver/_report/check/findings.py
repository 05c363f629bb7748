"""The lines of text for one finding, broken chain or unchecked detector, and for a run's name."""

from collections.abc import Iterator

from upriver._model import Finding, Hop, NotChecked, RunResult
from upriver._report.style import PLAIN, Style
from upriver._text.urls import without_credentials

_MOST_STEPS = 12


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
    if finding.rule and finding.detector != "policy":  # a house rule's id is in its message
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


def chain_line(run: RunResult, style: Style) -> str:
    """The line for a broken chain, or "" if the run has none."""
    cause = run.chain and run.chain.cause
    return f"{style('ERROR', 'error')} {style(f'chain: {cause}')}" if cause else ""


def unchecked_lines(entries: list[NotChecked], style: Style) -> Iterator[str]:
    for reason in dict.fromkeys(entry.reason for entry in entries):
        names = ", ".join(entry.detector for entry in entries if entry.reason == reason)
        yield f"{style('UNKNOWN', 'unknown')} {style(f'could not check {names}: {reason}')}"


def run_name(run: RunResult) -> str:
    return f"{without_credentials(run.file)} (run {run.run})"
