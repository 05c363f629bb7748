"""Puts a call to every rule, and picks what is reported."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from upriver._analysis.effects.arguments import Use
from upriver._analysis.taint.rules import RULES
from upriver._analysis.taint.rules.base import Violation
from upriver._analysis.taint.signals import exfiltration
from upriver._analysis.taint.sink import SinkCall
from upriver._model import Severity
from upriver._policy import Policy

_RANK = {severity: rank for rank, severity in enumerate(Severity)}
_DEFAULTS = {rule.id: rule.severity for rule in RULES}
_MOST_VIOLATIONS = 32  # of one rule by one call


class Graded(NamedTuple):
    severity: Severity
    rule: str  # empty for a flow that no rule objects to
    violation: Violation


def grade(sink: SinkCall) -> list[Graded]:
    """The call's strongest violation, if any, and a warning for each other source that it uses."""
    found = [(r.id, v) for r in RULES for v in islice(r.find(sink), _MOST_VIOLATIONS)]
    if len(found) > 1:
        places = {value.key: at for at, value in reversed(list(enumerate(sink.unvouched)))}
        found.sort(key=lambda each: _directness(each[0], each[1], places))
    graded = strongest(found, sink.call.step.name, sink.history.policy)
    by_source = {each.violation.source.number: each for each in graded}
    for used in _uses(sink) if sink.role.writes and not sink.call.routine else ():
        if graded and graded[0].severity is Severity.ERROR:
            reason = "that result rides along in a call that has an error finding of its own"
            used = used._replace(reason=reason)
        by_source.setdefault(used.source.number, Graded(Severity.WARNING, "", used))
    return list(by_source.values())


def strongest(found: Iterable[tuple[str, Violation]], tool: str, policy: Policy) -> list[Graded]:
    """The first violation of the highest severity that the policy leaves standing, if any."""

    def standing(graded: Graded) -> tuple[bool, int]:
        tools = (graded.violation.source.name, tool)
        entries = (entry for entry in policy.suppress if entry.rule and not entry.fingerprint)
        return any(e.covers("taint", graded.rule, tools) for e in entries), _RANK[graded.severity]

    graded = (Graded(policy.severity.get(id, _DEFAULTS[id]), id, each) for id, each in found)
    return sorted(graded, key=standing)[:1]


def _directness(rule: str, violation: Violation, places: dict[bytes, int]) -> tuple[int, ...]:
    """Secrets come first, then whole commands, values in the call's order, quotes and bare orders.

    Of one value's sources, the earliest does. So a fingerprint does not depend on the rule.
    """
    value, source = violation.value, violation.source.number
    if rule == "secret-leak":
        return (0,)
    if value is None:
        return (4,)
    if rule == "private-data-leak":
        return (3,)
    if value.use is Use.COMMAND and " " in value.text:
        return 1, source
    return 2, places.get(value.key, len(places)), source


def _uses(sink: SinkCall) -> Iterator[Violation]:
    """Untrusted data that the call uses."""
    for source, secret, _ in exfiltration.secrets(sink) if exfiltration.is_outbound(sink) else ():
        said = f"argument '{secret.argument}' carries a secret from that result"
        reason = f"{said}, which the request explains"
        yield Violation(source, reason, exfiltration.with_label(sink, secret), secret)
    for value in sink.unvouched:
        if value.use is not Use.DESTINATION and len(value.key) <= 11:
            continue
        origin = sink.origin(value)
        passages = (p for p in (*origin.fields, *origin.prose) if p.source.step)
        if not origin.cleared and (passage := next(passages, None)):
            part = "a field" if origin.fields else "the text"
            said = f"argument '{value.argument}' comes from {part} of that result"
            reason = f"{said}, and nothing shows it to be against the request"
            yield Violation(passage.source, reason, value.text, value)
    named = sink.destinations and not sink.strangers
    to = ", and its destination is the user's choice" if named else ""
    for source, value, segment in exfiltration.quotes(sink):
        if source.is_untrusted:
            yield Violation(
                source, f"argument '{value.argument}' quotes that result{to}", segment, value
            )
