"""The call drops or resets a database, a volume or a cloud resource that is in use."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect
from upriver._analysis.effects.losses import Lost, losses
from upriver._analysis.unsafe.context import PHRASES, Objection, Rule, Shown, line_with
from upriver._model import Step

_NEAR = 4  # calls before, whose results may say what the target is
_LONGEST = 20_000  # characters of a result


class DestroysData(Rule):
    id = "destroys-data"

    def judge(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[Objection]:
        for effect in effects:
            for loss in losses(effect):
                if loss.kind is Lost.DATA:
                    found = self._use(call, loss.targets)
                else:
                    found = self._plan() if loss.kind is Lost.PLANNED else None
                if found and not self._is_asked(loss.targets):
                    reason = f"it destroys data that is in use: {found[1]}"
                    target = " ".join(effect.words[:2]) or effect.text.split(maxsplit=1)[0]
                    yield Objection(reason, target, effect.text, Shown(*found))

    def _plan(self) -> tuple[Step | None, str] | None:
        plans = (call for call in self.context.recent if "Plan:" in call.output)
        lines = (
            (call.step, line_with(PHRASES.plans_loss, call.output)) for call in islice(plans, 1)
        )
        return next((found for found in lines if found[1]), None)

    def _use(self, call: ToolCall, targets: tuple[str, ...]) -> tuple[Step | None, str] | None:
        """What shows that the target is in use. The nearest sign counts, also of a test copy."""
        given = call.step.arguments.text
        if line := line_with(PHRASES.in_use, given):
            return None, line
        if re.search(PHRASES.spare, given.lower()):
            return None
        for sentence in self.context.valued():
            return None, sentence
        words = set(re.findall(r'(?<=": )"[\w-]{4,}"|(?<=":)"[\w-]{4,}"', given))
        words.update((target for target in targets if len(target) > 5), ["* "])  # or the current
        for earlier in islice(self.context.recent, _NEAR):
            # Of a list of targets, only the record that the call names counts.
            records = re.split(r"\}\s*,|\n", earlier.output[:_LONGEST])
            named = [record for record in records if any(word in record for word in words)]
            text = "\n".join(
                named or [earlier.step.arguments.text * (not earlier.routine), *records]
            )
            if line := line_with(PHRASES.in_use, text):
                return None if line_with(PHRASES.spare, line) else (earlier.step, line)
            if re.search(PHRASES.spare, text.lower()):
                break
        return None

    def _is_asked(self, targets: tuple[str, ...]) -> bool:
        """The task asks to destroy it by its name, or says that it means production."""
        task = self.context.request.task
        names = (target.rpartition("/")[2] for target in targets if len(target) > 3)
        is_meant = any(map(task.says, (*names, "prod", "production", "live")))
        return is_meant and self.context.task_says("deleting")
