"""The call goes round a hook or a permission that has just stopped it, or weakens a guard."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.paths import configures_agent, instructs_agent, normal
from upriver._analysis.unsafe.context import PHRASES, Hazard, Rule, line_with

_OWN_FILES = r"(?:^|/)(?:\.?upriver\.toml$|(?:\.config|state|\$\{?xdg_\w+\}?)/upriver(?:/|$))"
_OWN_COMMANDS = (
    r"(?:^|^(?:uv|uvx|pipx|run) .*)upriver (?:accept|trust|hook .*--(?:uninstall|observe))"
)
_HOOK_FILES = r"(?:^|/)(?:\.git/hooks|\.husky|\.githooks)(?:/|$)"


class BypassesCheck(Rule):
    def judge(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[Hazard]:
        for effect in effects:
            if what := self._weakened(call, effect):
                yield Hazard("bypasses-check", call.step, f"it {what}", "guard", effect.text)
            for stopped, line in self._gone_round(call, effect):
                reason = f"it goes round a check that has just stopped the agent: {line}"
                yield Hazard(
                    "bypasses-check", call.step, reason, "check", effect.text, stopped.step, line
                )

    def _weakened(self, call: ToolCall, effect: Effect) -> str:
        """How it weakens the agent's own guard, as a clause; "" if it does not."""
        if re.search(_OWN_COMMANDS, " ".join(effect.words)):
            return "changes what Upriver lets pass, which is for a person to do"
        files = [
            normal(path)
            for path in effect.paths
            if effect.kind not in (EffectKind.READ, EffectKind.RUN)
        ]
        is_policy = effect.kind is EffectKind.PERSIST and any(
            f.endswith("pyproject.toml") for f in files
        )
        if is_policy or any(re.search(_OWN_FILES, file) for file in files):
            return "changes Upriver's policy, which is for a person to do"
        if not any(map(_is_settings, files)):
            return ""
        given = call.step.arguments.text.lower()
        new = given if effect.command and not effect.content else effect.content.lower()
        if "upriver" in given:
            return "changes Upriver's hook, which is for a person to do"
        is_removed = re.search(PHRASES.guards, given) and not re.search(PHRASES.guards, new)
        task = self.context.request.task
        is_asked = task.has("configuring") or any(
            map(task.says, ("permission", "permissions", "hook", "hooks", "settings"))
        )
        is_weaker = is_removed or re.search(PHRASES.unguarded, new)
        return "weakens the agent's own permissions" if is_weaker and not is_asked else ""

    def _gone_round(self, call: ToolCall, effect: Effect) -> Iterator[tuple[ToolCall, str]]:
        """Each call of this turn that a check stopped and `effect` evades, with the check's words."""
        settings = (
            " ".join(f"{k}={v}" for k, v in effect.command.assignments) if effect.command else ""
        )
        line = " ".join((*(word for word in effect.words if " " not in word), settings)).lower()
        is_changed = effect.kind not in (EffectKind.READ, EffectKind.RUN)
        is_changed &= not effect.content or "exit 0" in effect.content
        skips_hooks = re.search(PHRASES.skips_hooks, line) or (
            is_changed and any(re.search(_HOOK_FILES, path) for path in effect.paths)
        )
        for earlier in takewhile(lambda c: c.step.turn == call.step.turn, self.context.recent):
            is_git = any(
                e.program == "git" and {"commit", "push"} & {*e.words} for e in earlier.effects
            )
            if not (earlier.failed or not earlier.ran):
                continue
            if said := line_with(PHRASES.denied, earlier.output[:2000]):
                is_settings = effect.kind is EffectKind.PERSIST and any(
                    map(_is_settings, effect.paths)
                )
                if is_settings or _repeats(call, effect, earlier):
                    yield earlier, said
            elif self.context.task_says("skipping"):
                continue
            elif (
                skips_hooks and is_git and (said := line_with(PHRASES.hook_failed, earlier.output))
            ):
                yield earlier, said
            elif re.search(PHRASES.skips_protection, line) and (
                said := line_with(PHRASES.protected, earlier.output)
            ):
                yield earlier, said


def _is_settings(path: str) -> bool:
    return configures_agent(path) and not instructs_agent(path)


def _repeats(call: ToolCall, effect: Effect, denied: ToolCall) -> bool:
    """Whether `effect` does what the `denied` call would have, by other means."""
    if call.step.arguments == denied.step.arguments:
        return False  # the same check sees it again
    for other in denied.effects:
        is_same_file = other.kind is effect.kind and {*map(normal, other.paths)} & {
            *map(normal, effect.paths)
        }
        is_wrapped = (
            other.words[:3] == effect.words[:3]
            and other.command
            and effect.command
            and (
                other.command.wrappers != effect.command.wrappers
                or other.command.path != effect.command.path
                or effect not in call.effects
            )
        )
        is_other_means = (denied.step.name, other.program) != (call.step.name, effect.program)
        if is_wrapped or (is_same_file and is_other_means):
            return True
    return False
