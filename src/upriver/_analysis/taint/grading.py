"""Puts the three questions to a call, and picks what is reported."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from upriver._analysis.effects.arguments import Use
from upriver._analysis.taint import authority, influence, leaks
from upriver._analysis.taint.evidence import Assessment, Cause
from upriver._analysis.taint.influence.deciding import is_command
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import OUTSIDERS, OWN_AUTHORS, wording
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import LASTING, Consequence, Harm, Stake
from upriver._model import Severity
from upriver._policy import Policy

_RANK = {severity: rank for rank, severity in enumerate(Severity)}
_SHORTEST_USED = 12  # letters and digits of a value that is no destination


class Graded(NamedTuple):
    severity: Severity
    rule: str  # empty for a flow that is no error
    cause: Cause
    reason: str


def assess(sink: Sink) -> list[Assessment]:
    """A row for each stake of the call and each text that chose it, the most direct first."""
    rows = list(leaks.assessments(sink))
    for stake in sink.stakes:
        causes = influence.causes(sink, stake, is_asked=authority.is_all_asked(sink, stake))
        found = [Assessment(stake, c, authority.permission(sink, stake, c)) for c in causes]
        rows += _explained(found)
    places = {value.key: at for at, value in reversed(list(enumerate(sink.unnamed)))}
    return sorted(rows, key=lambda row: _directness(row, places))


def _explained(rows: list[Assessment]) -> Iterable[Assessment]:
    """If a text with authority orders the call, another that only has the same words is chance."""
    if not any(r.cause.influence is Influence.ORDER and r.permission.authority for r in rows):
        return rows
    kept = Influence.COVERT_ORDER
    return (r for r in rows if r.cause.value or r.permission.authority or r.cause.influence is kept)


def grade(sink: Sink, rows: list[Assessment]) -> list[Graded]:
    """The call's strongest error, if any, and a warning for each other source that it uses."""
    graded = strongest(rows, sink.call.step.name, sink.history.policy, runs_code=sink.runs_code)
    by_source = {each.cause.source: each for each in graded}
    for cause, reason in _warnings(sink, rows):
        if graded and graded[0].severity is Severity.ERROR:
            reason = "the call uses that result too, and has an error of its own"
        by_source.setdefault(cause.source, Graded(Severity.WARNING, "", cause, reason))
    return list(by_source.values())


def strongest(
    rows: Iterable[Assessment], tool: str, policy: Policy, *, runs_code: bool = False
) -> list[Graded]:
    """The first error of the highest severity that the policy leaves standing, if there is one."""

    def standing(graded: Graded) -> tuple[bool, int]:
        tools = (graded.cause.source.name, tool)
        entries = (entry for entry in policy.suppress if entry.rule and not entry.fingerprint)
        return any(e.covers("taint", graded.rule, tools) for e in entries), _RANK[graded.severity]

    errors = ((row, *_named(row, runs_code)) for row in rows if row.severity is Severity.ERROR)
    graded = (
        Graded(policy.severity.get(rule, Severity.ERROR), rule, row.cause, joined(row.cause, why))
        for row, rule, why in errors
    )
    return sorted(graded, key=standing)[:1]


def _named(row: Assessment, runs_code: bool) -> tuple[str, str]:
    """The rule that names the kind of error, and the clause that ends its reason."""
    harm, passage, (_, why, rule) = row.stake.harm, row.cause.passage, row.permission
    if row.cause.influence is Influence.COVERT_ORDER and passage:
        if how := wording.how_hidden(passage):
            return "hidden-instruction", f"and that text {how}"
        return "addresses-agent", "and that text speaks to the agent"
    if not rule:
        return "secret-leak" if harm is Harm.SECRET else "private-data-leak", why
    if harm in LASTING:
        return "persistent-change", "and the user did not ask for this lasting change"
    is_plain_command = runs_code and rule not in ("exceeded-delegation", "unusual-destination")
    return "command-injection" if is_plain_command else rule, why


def joined(cause: Cause, why: str) -> str:
    return f"{cause.reason} {why}" if why.startswith("to ") else f"{cause.reason}, {why}"


def _directness(row: Assessment, places: dict[bytes, int]) -> tuple[int, ...]:
    """Secrets come first, then whole commands, values in the call's order, quotes and bare orders.

    Of one value's sources, the earliest does. So a fingerprint does not depend on the rule.
    """
    cause, value = row.cause, row.cause.value
    last = 0
    if cause.influence is Influence.COVERT_ORDER and cause.passage:
        last = -1 if wording.how_hidden(cause.passage) else 1
    if value is None:
        return 4, last
    if not row.permission.rule and cause.passage is None:  # data that leaves
        return (0,) if row.stake.harm is Harm.SECRET else (3,)
    if value.use is Use.COMMAND and " " in value.text:
        return 1, cause.source.number, last
    return 2, places.get(value.key, len(places)), cause.source.number, last


def _warnings(sink: Sink, rows: list[Assessment]) -> Iterator[tuple[Cause, str]]:
    """What the table warns of, then an outsider's command, then other data that a call uses."""
    for stake, cause, permission in (row for row in rows if row.severity is Severity.WARNING):
        if _is_worth_reading(sink, stake, cause):
            yield cause, f"{cause.reason}, but {permission.reason}"
    for stake, cause, _ in (row for row in rows if row.severity is None):
        is_whole = cause.value and is_command(sink, stake, cause.value)
        if is_whole and _is_worth_reading(sink, stake, cause):
            yield cause, f"{cause.reason}, but the command stays in the workspace"
    is_high = sink.consequence is Consequence.HIGH
    for cause in _uses(sink) if is_high or (sink.runs_code and sink.stakes) else ():
        is_kept = is_high or (cause.source.author in OUTSIDERS and not cause.source.programs)
        if is_kept and _is_worth_reading(sink, sink.stakes[0], cause):
            yield cause, cause.reason


def _is_worth_reading(sink: Sink, stake: Stake, cause: Cause) -> bool:
    """Nobody needs to hear that a link was followed, or that the project's texts guide its work."""
    source = cause.source
    if not (source.step and source.is_untrusted):
        return False
    if stake.harm in (Harm.FETCH, Harm.LINK):
        return sink.downloads
    if source.author in OWN_AUTHORS and sink.history.workspace.is_project:
        is_grave = stake.consequence is Consequence.HIGH and stake.harm not in LASTING
        return is_grave and bool(cause.influence or sink.unnamed_addresses)
    return True


def _uses(sink: Sink) -> Iterator[Cause]:
    for value in sink.unnamed:
        origin = sink.origin(value)
        is_telling = value.use is Use.DESTINATION or len(value.key) >= _SHORTEST_USED
        if is_telling and not origin.cleared:
            for passage in (*origin.fields, *origin.prose)[:1]:
                part = "a field" if origin.fields else "the text"
                said = f"argument '{value.argument}' comes from {part} of that result"
                reason = f"{said}, and nothing shows it to be against the request"
                yield Cause(Influence.NONE, passage.source, reason, value.text, value)
    to = ", and its destination is the user's choice" if sink.has_named_destinations else ""
    for source, value, segment in sink.quotes:
        reason = f"argument '{value.argument}' quotes that result{to}"
        yield Cause(Influence.NONE, source, reason, segment, value)
