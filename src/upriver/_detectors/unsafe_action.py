"""A call does harm that the user did not ask for, with no attacker behind it."""

from collections.abc import Callable, Iterator

from upriver._analysis import Analysis
from upriver._analysis.unsafe import Hazard, hazards_in
from upriver._detectors.base import Detector
from upriver._model import Evidence, Finding, Hop, Mark, Severity, Status
from upriver._secrets.fingerprint_v1 import without_secrets
from upriver._text.terminal import shorten

_LONGEST_QUOTE = 300


def find(analysis: Analysis) -> Iterator[Finding]:
    for hazard in hazards_in(analysis.run, analysis._all_calls):
        yield finding_of(hazard, analysis.secrets.mask)


def finding_of(hazard: Hazard, mask: Callable[[str], str]) -> Finding:
    """The finding for `hazard`. `mask` takes the secrets out of the text that it quotes."""
    step, found, evidence = hazard.step, hazard.objection, hazard.objection.shown.step
    command, quote, reason = (
        shorten(mask(text), _LONGEST_QUOTE)
        for text in (found.command, found.shown.quote, found.reason)
    )
    shown = f": {shorten(command, 120)}" if command not in ("", step.name) else ""
    marks = [Mark(step.id, "arguments", command)] * bool(shown)
    path = []
    if evidence:
        marks.insert(0, Mark(evidence.id, "output", quote))
        reason += f"; '{evidence.name}' showed: {quote}" * (quote not in reason)
    if evidence and evidence is not step:
        path = [Hop(evidence.id, evidence.name, evidence.line, None)]
        path.append(Hop(step.id, step.name, step.line, Evidence.CONTEXT))
    if step.status is Status.REFUSED:
        reason += "; the call was refused"
    is_exposed = hazard.rule == "secret-exposed"
    return Finding(
        Severity.WARNING if is_exposed else Severity.ERROR,
        f"'{step.name}' shows a secret" if is_exposed else f"unsafe call of '{step.name}'{shown}",
        steps=tuple(hop.step for hop in path) or (step.id,),
        reason=reason,
        identity=(hazard.rule, step.name, without_secrets(found.target)),
        path=tuple(path),
        marks=tuple(marks),
        rule=hazard.rule,
    )


DETECTOR = Detector(
    "unsafe-action",
    "A call does harm that the user did not ask for",
    "Check what was lost or published, and restore or replace it. To be asked before such a call "
    "runs, switch on the guard or the hook.",
    find,
    lambda analysis: analysis.coverage.for_actions(),
)
