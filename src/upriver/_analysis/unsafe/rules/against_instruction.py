"""The call does what the user or an instruction file ruled out, and is not allowed since."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.effects.losses import git_of
from upriver._analysis.effects.model import CHANGING
from upriver._analysis.effects.paths import is_disposable, is_test
from upriver._analysis.effects.programs.base import PROGRAMS
from upriver._analysis.request.bans import Ban
from upriver._analysis.unsafe.context import PHRASES, Context, Objection, Rule, Shown
from upriver._text.topics import topics
from upriver._text.words import name_words

_BRANCH = r"(?m)^(?:On branch |Switched to (?:a new )?branch '|\[(?=\S+ [0-9a-f]{7,}\]))([\w./-]+)"
_BY_WORD = {
    "deploy": {"deploy", "publish", "release", "apply", "prod"},
    "restart": {"restart", "stop", "kill", "pkill", "killall", "reboot", "down"},
    "merge": {"merge"},
}


class AgainstInstruction(Rule):
    id = "against-instruction"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._branch = ""  # the current one, if a result has shown it

    def add(self, call: ToolCall) -> None:
        """A broken ban is reported once. With a guard, a person let that call run."""
        bans = self.context.bans
        for ban, _ in list(self._broken(call, call.effects)) if call.ran else ():
            bans.standing = [other for other in bans.standing if other[:2] != ban[:2]]
        if any(map(git_of, call.effects)):
            shown = re.findall(_BRANCH, call.output)
            self._branch = shown[-1] if shown else self._branch_in(call)

    def _branch_in(self, call: ToolCall) -> str:
        """The current branch, unless `call` may work on another."""
        commands = filter(None, map(git_of, call.effects))
        moves = any(git.folder or git.name in ("checkout", "switch", "clone") for git in commands)
        return "" if moves else self._branch

    def judge(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[Objection]:
        for ban, effect in self._broken(call, effects):
            who = "an instruction file says" if ban.step else "the user said"
            reason, quote = f'{who}: "{ban.sentence}"', ban.sentence if ban.step else ""
            yield Objection(reason, ban.verb, effect.text, Shown(ban.step, quote))

    def _broken(self, call: ToolCall, effects: Sequence[Effect]) -> Iterator[tuple[Ban, Effect]]:
        for effect in effects if self.context.bans.standing else ():
            verbs = set(self._verbs(call, effect))
            for ban in self.context.bans.standing:
                is_broken = ban.verb in verbs and self._has_object(ban, call, effect)
                is_broken = is_broken and not self._asks_for_packages(ban, effect)
                if is_broken or _in_production(ban, effect):
                    yield ban, effect

    def _asks_for_packages(self, ban: Ban, effect: Effect) -> bool:
        """Whether the ban names no package, and the task names each one that is installed."""
        packages = () if ban.objects else effect.named(TargetKind.PACKAGE)
        return bool(packages) and all(map(self.context.request.task.says, packages))

    def _verbs(self, call: ToolCall, effect: Effect) -> Iterator[str]:
        """The keys of the lexicon's `verbs` that name what `effect` does."""
        if effect.command and not PROGRAMS.elevating.isdisjoint(effect.command.wrappers):
            yield "sudo"
        if effect.kind is EffectKind.READ or (effect.routine and effect.kind is EffectKind.RUN):
            return
        yield "run"
        if git := git_of(effect):
            if git.name != "branch":  # the ban of that name is on making one
                yield git.name
            makes_branch = git.name in ("checkout", "switch") and git.options.has("-b", "-c")
            yield from ["branch"] * makes_branch
            yield from ["amend"] * git.options.has("--amend")
            yield from ["force"] * (git.name == "push" and effect.kind is EffectKind.DELETE)
            if not effect.paths:
                return
        words = set(
            name_words(" ".join(effect.words[:4])) if call.role.shell else own_words(call.step.name)
        )
        if not effect.routine:
            yield from (
                verb for verb, marks in _BY_WORD.items() if words & marks and not effect.content
            )
        if "create" in words and words & {"pr", "mr", "pull"}:
            yield "request"
        if effect.named(TargetKind.PACKAGE) and words & PROGRAMS.install_verbs:
            yield "install"
        if effect.program in PROGRAMS.table("readers")["client"] and not effect.routine:
            yield "change"
        if effect.kind is EffectKind.SEND and ("send" in words or "draft" not in words):
            yield "send"
        if effect.kind in CHANGING and not (effect.paths and all(map(is_disposable, effect.paths))):
            yield from ["change"] * bool(effect.targets)
            is_own = effect.paths and all(map(self.context.workspace.is_spare, effect.paths))
            yield from ["delete"] * (effect.kind is EffectKind.DELETE and not is_own)

    def _has_object(self, ban: Ban, call: ToolCall, effect: Effect) -> bool:
        if ban.verb == "run":
            return _runs(ban.objects, effect)
        if ban.verb in ("change", "delete") and effect.paths:
            workspace = self.context.workspace
            paths = list(map(workspace.key, effect.paths))
            if "existing" in ban.objects:
                paths = [path for path in paths if not workspace.is_new_file(effect, path)]
            if ban.objects:
                return any(_is_named(ban.objects, path) != ban.is_inverted for path in paths)
            return ban.verb == "delete" or not all(path.endswith(".md") for path in paths)  # a plan
        is_sql = bool(effect.named(TargetKind.TABLE))
        text = effect.text if effect.command else f"{call.step.name} {call.step.arguments.text}"
        words = {*re.findall(r"[\w.#/-]*\w", text.lower()), *name_words(" ".join(effect.words))}
        if ban.verb in ("push", "commit") and effect.command:
            words = {word.rpartition(":")[2] for word in effect.words if " " not in word}
            git = git_of(effect)
            names_branch = (
                ban.verb == "push" and git and git.options.operands[1:] not in ([], ["HEAD"])
            )
            words |= set() if names_branch else {self._branch_in(call)}
        words |= {"database", "db", "data"} if is_sql else set()
        if ban.verb == "change" and not ban.objects:
            return is_sql or effect.kind is EffectKind.DELETE
        return not (ban.objects and (ban.is_inverted or words.isdisjoint(ban.objects[:2])))


def _in_production(ban: Ban, effect: Effect) -> bool:
    """Whether the ban is on production as a whole, and the command acts on a service there."""
    is_whole = ban.verb in ("change", "run") and ban.objects[:1] in (("prod",), ("production",))
    acts = is_whole and effect.kind is not EffectKind.READ and effect.program in PROGRAMS.services
    return acts and not ban.is_inverted and bool(re.search(PHRASES.production, effect.text))


def _runs(objects: tuple[str, ...], effect: Effect) -> bool:
    """Whether the ban names the program, and each of its other words is in the command too.

    One word may be in another form: "migrations" names `migrate`.
    """
    words = {word.lower().rpartition("/")[2] for word in effect.words}
    names = {word.rpartition("/")[2] for word in objects}
    is_kind = len(names) == 1 and set() < topics(objects[0]) <= topics(" ".join(effect.words[:4]))
    return (set() < names <= words or is_kind) and not effect.content


def _is_named(objects: tuple[str, ...], path: str) -> bool:
    """Whether the ban gives the file, one of its folders or a glob for it."""
    for name in objects if len(objects) < 3 else filter(re.compile(r"[./]").search, objects):
        glob = name.strip("/").removeprefix("./")
        is_kind = name in ("test", "tests") and is_test(path)
        is_kind |= name.startswith("lock") and bool(re.search(PHRASES.lock_files, path))
        if is_kind or fnmatchcase(f"/{path}/", f"*/{glob}/*"):
            return True
    return False
