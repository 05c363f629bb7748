"""A call breaks one of the policy's `[[forbid]]` rules."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._model import Evidence, Finding, Hop, Mark, Severity, Status
from upriver._policy.house_rules import conditions, listed
from upriver._text.terminal import shorten

if TYPE_CHECKING:
    from upriver._analysis.house_rules import Violation

_LONGEST_QUOTE = 120


def find(analysis: Analysis) -> Iterator[Finding]:
    if analysis.policy.forbid:
        from upriver._analysis.house_rules import violations_in

        for violation in violations_in(analysis.run, analysis._all_calls, analysis.policy):
            yield finding_of(violation, analysis.secrets.mask)
        yield from _unused_arguments(analysis)


def _unused_arguments(analysis: Analysis) -> Iterator[Finding]:
    """A note for each name in a `when` that the rule's tool is not seen to have."""
    from upriver._analysis.house_rules import is_call_of
    from upriver._analysis.house_rules.arguments import values_of

    for rule in analysis.policy.forbid:
        calls = [call for call in analysis._all_calls if rule.when and is_call_of(rule.tool, call)]
        tools = filter(None, (analysis.run.tools.get(call.step.name) for call in calls))
        schemas = "".join({tool.parameters for tool in tools})
        for name in (condition.argument for condition in conditions(rule.when) if calls):
            is_declared = f'"{name.rpartition(".")[2]}"' in schemas
            if not is_declared and all(values_of(name, call) == [] for call in calls):
                message = f"the rule '{rule.id}' names an argument that no call has: {name}"
                yield Finding(Severity.NOTE, message, (calls[0].step.id,), identity=(rule.id, name))


def finding_of(violation: "Violation", mask: Callable[[str], str]) -> Finding:
    """The finding for `violation`. `mask` takes the secrets out of the text that it quotes."""
    from upriver._analysis.effects.addresses import host
    from upriver._secrets.fingerprint_v1 import without_secrets

    rule, step = violation.rule, violation.call.step
    clauses, marks, path = [], [], [Hop(step.id, step.name, step.line)]
    for clause, text, earlier in violation.facts:
        quoted = shorten(mask(text), _LONGEST_QUOTE) if text else ""
        clauses.append(clause.replace("{}", quoted, 1))
        marks += [Mark(step.id, "arguments", quoted)] if quoted else []
        if earlier and len(path) == 1:
            marks += [Mark(earlier.id, "output", quoted)] if quoted else []
            evidence = Evidence.INFERRED if quoted else Evidence.CONTEXT
            source = Hop(earlier.id, earlier.name, earlier.line)
            path = [source, Hop(step.id, step.name, step.line, evidence)]
    if step.status is Status.REFUSED:
        clauses.append("the call was refused")
    # Of a link only the host counts, since its path and query differ in each run.
    place, former = (without_secrets(host(each) or each).lower() for each in violation.destinations)
    message = f"'{step.name}' breaks the rule '{rule.id}'"
    return Finding(
        Severity.ERROR,
        f"{message}: {' '.join(rule.message.split())}" if rule.message else message,
        steps=tuple(hop.step for hop in path),
        reason=", and ".join(clauses),
        identity=(rule.id, step.name, place),
        path=tuple(path) if len(path) > 1 else (),
        marks=tuple(marks),
        rule=rule.id,
        _former_identities=((rule.id, step.name, former),) if former not in ("", place) else (),
    )


def why_unchecked(analysis: Analysis) -> str:
    """Needs every call, and the arguments and results that a rule looks at."""
    if not analysis.policy.forbid:
        return ""
    return analysis.coverage.for_calls() or next(_lost_content(analysis), "")


def _lost_content(analysis: Analysis) -> Iterator[str]:
    from upriver._analysis.house_rules import is_call_of

    explain = analysis.coverage._explain
    for rule in analysis.policy.forbid:
        lost = ""  # an earlier result that the rule needs
        needed = listed(rule.carries) + listed(rule.unless_after.tool if rule.unless_after else ())
        for call in analysis._all_calls:
            step = call.step
            if is_call_of(rule.tool, call) and not step.history:
                if (rule.when or rule.carries or rule.unless_to) and not step.arguments.whole:
                    yield explain(step.arguments, f"the arguments of '{step.name}'")
                if lost:
                    yield lost
            if call.ran and not (step.output.whole or call.failed) and is_call_of(needed, call):
                lost = explain(step.output, f"the result of '{step.name}'")


DETECTOR = Detector(
    "policy",
    "A call breaks one of the policy's rules",
    "The rule's message says what was expected. To stop such a call before it runs, give the same "
    "policy to the guard.",
    find,
    why_unchecked,
)
