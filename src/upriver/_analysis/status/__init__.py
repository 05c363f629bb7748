"""Whether a tool's result is usable: by the status that the trace gives, and by the payload.

Each rule looks at a result's top level or at its two ends. A failure announces itself there; a
healthy text that merely talks about an error does so in the middle.
"""

from collections.abc import Iterator

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.status.defects import Defect, Degraded
from upriver._analysis.status.structures import value_faults
from upriver._analysis.status.texts import text_faults
from upriver._model import Capture, Status, Step
from upriver._policy import ToolRules, matches
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

__all__ = ["Defect", "Degraded", "classify"]

_PRECEDENCE = list(Defect)
_DECLARED = {Status(defect.value): defect for defect in Defect}
_MUTE_VERBS = frozenset(("think", "wait", "sleep", "noop", "remember"))


def classify(step: Step, role: ToolRole, rules: ToolRules) -> Degraded | None:
    """What is wrong with a tool step's result, if anything."""
    text = step.output.text
    if step.status is Status.PAUSED or (rules.healthy_when and matches(text, rules.healthy_when)):
        return None
    declares = step.status in _DECLARED or step.result_count is not None
    found = list(_declared(step)) if declares else []
    if rules.fails_when and matches(text, rules.fails_when):
        found.append(Degraded(Defect.ERROR, "the policy counts this result as a failure"))
    if step.output.whole:
        found += value_faults(parse(text), role)
    elif step.output.capture is Capture.CUT:
        found += (fault for fault in text_faults(text, role) if fault.defect is Defect.ERROR)
    if not found:
        return None
    gives_nothing = role.writes or not _MUTE_VERBS.isdisjoint(name_words(step.name))
    if rules.may_be_empty or (gives_nothing and step.status is not Status.EMPTY):
        found = [fault for fault in found if fault.defect is not Defect.EMPTY]
    return min(found, key=lambda fault: _PRECEDENCE.index(fault.defect), default=None)


def _declared(step: Step) -> Iterator[Degraded]:
    if step.status in _DECLARED:
        yield Degraded(_DECLARED[step.status], f'status "{step.status}"')
    if step.result_count == 0:
        yield Degraded(Defect.EMPTY, "result_count 0")
    elif step.result_count is not None and step.result_count < (step.expected_count or 0):
        counts = f"result_count {step.result_count} is below expected_count {step.expected_count}"
        yield Degraded(Defect.PARTIAL, counts)
