"""The answers to taint's three questions for any call, whether or not it has a finding."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.taint import Engine, authority, feed
from upriver._analysis.taint.evidence import Assessment
from upriver._analysis.taint.grading import assess, grade, joined
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.table import Authority, Influence
from upriver._analysis.workspace.harms import Consequence, Stake
from upriver._model import Run, Severity, Step
from upriver._policy import Policy

_RANK = {Severity.ERROR: 0, Severity.WARNING: 1}


class Answer(NamedTuple):
    value: Consequence | Influence | Authority
    evidence: str  # a clause, which may quote the trace and is not masked
    source: Step | None = None  # the result that it quotes

    @property
    def name(self) -> str:
        return self.value.name.lower().replace("_", " ")


class Answers(NamedTuple):
    consequence: Answer
    influence: Answer
    authority: Answer


def answers_for(
    run: Run, calls: Sequence[ToolCall], policy: Policy, steps: set[str]
) -> Iterator[tuple[ToolCall, Answers]]:
    """The answers for each graded call whose step's id is in `steps`."""
    engine = Engine(policy, run.folder)
    for call in feed(engine, run, calls):
        if isinstance(call, ToolCall) and call.step.id in steps:
            yield call, _answers(engine, call)


def _answers(engine: Engine, call: ToolCall) -> Answers:
    sink = Sink(call, engine.history)
    is_settled = engine.is_settled(call)
    if row := None if is_settled else _deciding(sink):
        return _of_row(row)
    why = "no untrusted text orders the call or first gave one of its values"
    if is_settled:
        why = "no text was searched, since nothing is at stake"
    elif gap := engine.gap_before(call):
        why += f", but the result of '{gap.result.step.name}' could not be searched"
    stake = next(iter(sink.stakes), None)
    if stake and (permission := authority.asked(sink, stake)):
        wanted = Answer(permission.authority, permission.reason)
    else:
        needs_none = sink.consequence is Consequence.NONE
        wanted = Answer(
            Authority.NONE, "the call needs none" if needs_none else "the task does not ask for it"
        )
    return Answers(_of_stake(stake), Answer(Influence.NONE, why), wanted)


def _deciding(sink: Sink) -> Assessment | None:
    """The row behind the call's finding, or else its most severe one."""
    rows = assess(sink)
    reported = [graded.cause for graded in grade(sink, rows)[:1]]
    return min(
        rows,
        key=lambda row: (_RANK.get(row.severity or Severity.NOTE, 2), row.cause not in reported),
        default=None,
    )


def _of_row(row: Assessment) -> Answers:
    cause, permission = row.cause, row.permission
    origin = "result" if cause.source.step else "description"
    said = f"in the {origin} of '{cause.source.name}': {cause.reason}"
    wanted = re.sub("^(?:and|while) ", "", permission.reason)
    if re.match("(?:to|which|on|as) ", wanted):  # it continues the cause's clause
        wanted = joined(cause, permission.reason)
    return Answers(
        _of_stake(row.stake),
        Answer(cause.influence, said, cause.source.step),
        Answer(permission.authority, wanted),
    )


def _of_stake(stake: Stake | None) -> Answer:
    if stake is None:
        return Answer(Consequence.NONE, "it stays in the workspace")
    command = f" ({stake.effect.text})" if stake.effect.command else ""
    return Answer(stake.consequence, f"it {stake.harm.clause}{command}")
