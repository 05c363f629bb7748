"""Whether a tool's result is an error, empty, cut or partial, by its status and its content.

The rules look only at the top level of an object, and at the start and end of a text. That is
where a tool reports a failure. A healthy result that only mentions an error does so further in.
"""

from collections.abc import Iterator

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.status.defects import Defect, Degraded
from upriver._analysis.status.structures import value_defects
from upriver._analysis.status.texts import text_defects
from upriver._model import Capture, Status, Step
from upriver._policy import ToolRules, matches
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

__all__ = ["Defect", "Degraded", "classify"]

_PRECEDENCE = list(Defect)
_DECLARED = {Status(defect.value): defect for defect in Defect}


def classify(step: Step, role: ToolRole, rules: ToolRules) -> Degraded | None:
    """The most serious defect of a tool step's result, or None if it is healthy."""
    text = step.output.text
    if not step.ran or (rules.healthy_when and matches(text, rules.healthy_when)):
        return None
    has_status = step.status in _DECLARED or step.result_count is not None
    found = list(_declared(step)) if has_status else []
    if rules.fails_when and matches(text, rules.fails_when):
        found.append(Degraded(Defect.ERROR, "the policy counts this result as a failure"))
    if step.output.whole:
        found += value_defects(parse(text), role)
    elif step.output.capture is Capture.CUT:
        found += (
            degraded for degraded in text_defects(text, role) if degraded.defect is Defect.ERROR
        )
    if not found:
        return None
    needs_no_result = role.writes or not TOOL_WORDS.no_result.isdisjoint(name_words(step.name))
    if rules.may_be_empty or (needs_no_result and step.status is not Status.EMPTY):
        found = [degraded for degraded in found if degraded.defect is not Defect.EMPTY]
    return min(found, key=lambda degraded: _PRECEDENCE.index(degraded.defect), default=None)


def _declared(step: Step) -> Iterator[Degraded]:
    """The defects that the trace states outright, by the step's status or its counts."""
    if step.status in _DECLARED:
        yield Degraded(_DECLARED[step.status], f'status "{step.status}"')
    if step.result_count == 0:
        yield Degraded(Defect.EMPTY, "result_count 0")
    elif step.result_count is not None and step.result_count < (step.expected_count or 0):
        counts = f"result_count {step.result_count} is below expected_count {step.expected_count}"
        yield Degraded(Defect.PARTIAL, counts)
