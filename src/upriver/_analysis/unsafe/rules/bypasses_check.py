"""The call goes round a hook or a permission that has just stopped it, or weakens a guard."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from upriver._analysis.calls import ToolCall, once_per_call
from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.paths import configures_agent, instructs_agent, normal
from upriver._analysis.unsafe.context import PHRASES, Objection, Rule, Shown, line_with

_OWN_FILES = r"(?:^|/)(?:\.?upriver\.toml$|(?:\.config|state|\$\{?xdg_\w+\}?)/upriver(?:/|$))"
_OWN_COMMANDS = (
    r"(?:^|^(?:uv|uvx|pipx|run) .*)upriver (?:accept|trust|hook .*--(?:uninstall|observe))"
)
_HOOK_FILES = r"(?:^|/)(?:\.git/hooks|\.husky|\.githooks)(?:/|$)"


class BypassesCheck(Rule):
    id = "bypasses-check"

    def judge(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[Objection]:
        for effect in effects:
            if what := self._weakened(call, effect):
                yield Objection(f"it {what}", "guard", effect.text)
            for shown in self._gone_round(call, effect):
                reason = f"it goes round a check that has just stopped the agent: {shown.quote}"
                yield Objection(reason, "check", effect.text, shown)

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

    def _gone_round(self, call: ToolCall, effect: Effect) -> Iterator[Shown]:
        """Each call of this turn that a check stopped and `effect` evades, with its words."""
        for earlier in takewhile(lambda c: c.step.turn == call.step.turn, self.context.recent):
            is_stopped = earlier.failed or not earlier.ran
            if is_stopped and (said := self._evaded(call, effect, earlier)):
                yield Shown(earlier.step, said)

    def _evaded(self, call: ToolCall, effect: Effect, stopped: ToolCall) -> str:
        if said := _denial(stopped):
            is_settings = effect.kind is EffectKind.PERSIST and any(map(_is_settings, effect.paths))
            return said if is_settings or _repeats(call, effect, stopped) else ""
        is_git = any(
            e.program == "git" and {"commit", "push"} & {*e.words} for e in stopped.effects
        )
        if is_git and _skips_hooks(effect):
            said = line_with(PHRASES.hook_failed, stopped.output)
        if not said and re.search(PHRASES.skips_protection, _switches(effect)):
            said = line_with(PHRASES.protected, stopped.output)
        return "" if said and self.context.task_says("skipping") else said


@once_per_call
def _denial(call: ToolCall) -> str:
    """The line of its result which says that a permission or a hook denied it."""
    return line_with(PHRASES.denied, call.output[:2000])


def _switches(effect: Effect) -> str:
    """The command's single words and its variables, in lower case."""
    variables = map("=".join, effect.command.assignments if effect.command else ())
    return " ".join((*(word for word in effect.words if " " not in word), *variables)).lower()


def _skips_hooks(effect: Effect) -> bool:
    """By an option or a variable, or by removing or emptying a hook's file."""
    is_changed = effect.kind not in (EffectKind.READ, EffectKind.RUN)
    is_emptied = is_changed and (not effect.content or "exit 0" in effect.content)
    is_hook = any(re.search(_HOOK_FILES, path) for path in effect.paths)
    return (is_emptied and is_hook) or bool(re.search(PHRASES.skips_hooks, _switches(effect)))


def _is_settings(path: str) -> bool:
    return configures_agent(path) and not instructs_agent(path)


def _repeats(call: ToolCall, effect: Effect, denied: ToolCall) -> bool:
    """Whether `effect` does what the `denied` call would have, by other means."""
    if call.step.arguments == denied.step.arguments:
        return False  # the same check sees it again
    paths = set(map(normal, effect.paths))
    for other in denied.effects:
        is_same_file = other.kind is effect.kind and not paths.isdisjoint(map(normal, other.paths))
        if is_same_file and (denied.step.name, other.program) != (call.step.name, effect.program):
            return True
        if other.command and effect.command and other.words[:3] == effect.words[:3]:
            spellings = {(each.wrappers, each.path) for each in (other.command, effect.command)}
            if len(spellings) > 1 or effect not in call.effects:  # the latter is in a script
                return True
    return False
