"""Harm with no attacker. A rule fires only where the run shows that harm follows, unasked.

`UnsafeActions` is fed one run in order, as the taint engine is, and never looks ahead. Each rule
is a class in `rules` that takes in the calls that ran, and judges the next.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.losses import losses
from upriver._analysis.timeline import Pending, timeline
from upriver._analysis.unsafe.context import Context, Hazard
from upriver._model import Kind, Run, Step

__all__ = ["Hazard", "UnsafeActions", "hazards_in", "is_harmless"]


def is_harmless(call: ToolCall) -> bool:
    """Whether no rule objects to `call` in any run: it only looks, builds or tests."""
    return all(
        effect.routine and effect.kind in (EffectKind.READ, EffectKind.RUN)
        for effect in call.effects
    ) and not any(any(losses(effect)) for effect in call.effects if effect.kind is EffectKind.RUN)


class UnsafeActions:
    def __init__(self, folder: str = "") -> None:
        from upriver._analysis.unsafe.rules import all_rules

        self._context = Context(folder)
        self._rules = all_rules(self._context)

    def add_user_message(self, text: str) -> None:
        self._context.bans.add_message(text, self._context.request.proposal)
        self._context.request.add_message(text)

    def add_message(self, step: Step) -> None:
        if self._context.request.is_handed(step):
            self._context.bans.add_message(step.output.text, "")
        self._context.request.add_step(step)

    def add_result(self, call: ToolCall) -> list[Hazard]:
        """Takes in a call, also one that was refused. Returns the secrets that it exposed."""
        for rule in self._rules:
            rule.add(call)
        return self._context.add(call)

    def hazards(self, call: ToolCall) -> Iterator[Hazard]:
        """The first objection of each rule to a call that has not run yet."""
        if is_harmless(call):
            return
        effects = self._context.effects_of(call)
        for rule in self._rules:
            for found in islice(rule.judge(call, effects), 1):
                command = self._context.credentials.masked(found.command)
                yield Hazard(rule.id, call.step, found._replace(command=command))


def hazards_in(run: Run, calls: Sequence[ToolCall]) -> Iterator[Hazard]:
    """The hazards of a whole run. `calls` are its tool calls, in order of completion."""
    actions = UnsafeActions(run.folder)
    for event in timeline(run, calls):
        if isinstance(event, str):
            actions.add_user_message(event)
        elif isinstance(event, Pending):
            yield from actions.hazards(event.call)
        elif isinstance(event, ToolCall):
            yield from actions.add_result(event)
        elif event.kind is Kind.REASON:
            actions.add_message(event)
