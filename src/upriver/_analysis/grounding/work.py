"""What a call was for, as far as the verdict needs to know: to look, to check or to change."""

import re
from collections.abc import Iterable, Iterator, Sequence

from upriver._analysis.calls import ToolCall, once_per_call
from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.shell import Command
from upriver._analysis.status import CheckKind
from upriver._analysis.status.checks import check_of, checks_of, may_name_check, summaries
from upriver._analysis.status.commands import only_read, shows_terminal
from upriver._lexicon import WordLists
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.topics import topics
from upriver._text.words import name_words, words

_WORDS = WordLists("checks")
_SHORTEST_TARGET = 3
_LONGEST_NAME = 80
_SEARCHED = 4000  # characters of a command, and of its output, in which files are looked for


def commands(call: ToolCall) -> Sequence[Command]:
    """The simple commands of a shell call. Any other call has none."""
    return call.script.commands if call.role.shell and call.script else ()


@once_per_call
def looks(call: ToolCall) -> bool:
    """Whether `call` only reads."""
    return not call.role.writes or shows_terminal(call.step.name) or only_read(call.effects)


@once_per_call
def checks(call: ToolCall) -> list[CheckKind]:
    """The checks that `call` runs, or whose passing it shows after a run in the background."""
    if shows_terminal(call.step.name):
        return list(summaries(call.step.output.text, passed=True))
    if call.role.shell and not may_name_check(f"{call.step.name} {call.step.arguments.text}"):
        return []
    return checks_of(call.step.name, commands(call))


@once_per_call
def passed_checks(call: ToolCall) -> list[CheckKind]:
    """The checks that passed in `call`: those that it names, or else that a script reports."""
    red = call.degraded.checks if call.degraded else ()
    if call.failed and not red:
        return []
    named = checks(call)
    if not named and call.role.shell and (printed := summaries(call.output, passed=True)):
        named = [] if looks(call) else list(printed)
    return [kind for kind in named if kind not in red]


@once_per_call
def _working(call: ToolCall) -> list[Command]:
    """The commands of `call` that do more than read."""
    if not commands(call):
        return []
    reading = {effect.text for effect in call.effects if effect.kind is EffectKind.READ}
    reading -= {effect.text for effect in _acting(call)}
    return [command for command in commands(call) if command.path and command.text not in reading]


def _acting(call: ToolCall) -> list[Effect]:
    return [effect for effect in call.effects if effect.kind is not EffectKind.READ]


def may_change(call: ToolCall) -> bool:
    """Whether another call may give a new result after `call`."""
    if looks(call):
        return False
    if call.failed:
        return edits(call)
    return not checks(call) or not all(map(check_of, _working(call))) or edits(call)


def edits(call: ToolCall) -> bool:
    """Whether `call` may have changed what a check examines. A commit does not."""
    if looks(call):
        return False
    if not call.role.shell:
        return not (call.failed or checks(call))
    if call.failed:  # the commands before the one that failed have run
        return any(map(_changes_file, _working(call)[:-1]))
    return not commands(call) or not all(check_of(c) or _records(c) for c in _working(call))


def _changes_file(command: Command) -> bool:
    is_redirected = any(
        operator != "<" and path != "/dev/null" for operator, path in command.redirects
    )
    return not check_of(command) and (is_redirected or command.program in _WORDS.editors)


def _records(command: Command) -> bool:
    """Whether `command` only keeps or shows the work, or keeps a log of it."""
    if command.program == "tee":
        return command.operator == "|" and all(o.endswith(".log") for o in _operands(command))
    return command.program in ("git", "gh") and _WORDS.changing_git.isdisjoint(
        _operands(command)[:3]
    )


def is_action(call: ToolCall) -> bool:
    """Whether `call` was to change, send or make something."""
    if looks(call) or checks(call) or (call.degraded and call.degraded.checks):
        return False
    return not call.role.shell or bool(verbs(call) or targets(call))


@once_per_call
def targets(call: ToolCall) -> list[str]:
    """The files, addresses and records that `call` acts on, in lower case and by base name."""
    effects = _acting(call)
    if call.role.shell:
        vague = (EffectKind.RUN, EffectKind.UNKNOWN)
        effects = [e for e in effects if e.kind not in vague or e.named(TargetKind.PACKAGE)]
    if call.failed and (last := _done(call)):
        effects = [effect for effect in effects if effect.text == last[0].text]
    found = (t.text for e in effects for t in e.targets if t.kind is not TargetKind.HOST)
    names = (target.rstrip("/").rpartition("/")[2].lower() for target in found)
    return [name for name in names if len(name) >= _SHORTEST_TARGET]


def on_files(call: ToolCall) -> bool:
    return any(effect.named(TargetKind.PATH) for effect in call.effects)


def _operands(command: Command) -> list[str]:
    return [argument for argument in command.arguments if not argument.startswith("-")]


@once_per_call
def jobs(call: ToolCall) -> list[tuple[str, ...]]:
    """Each program that `call` runs, with its script or subcommand: `("git", "push")`."""
    return [(command.program, *_operands(command)[:1]) for command in _working(call)]


def verbs(call: ToolCall) -> list[str]:
    """The verbs in `call` that an answer would repeat: "push" for `git push`."""
    parts = [p for c in _done(call) for p in (c.program, *_operands(c)[:2])] or [call.step.name]
    names = (word for part in parts if len(part) < _LONGEST_NAME for word in name_words(part))
    return [word for word in names if word in _WORDS.reported]


def _done(call: ToolCall) -> list[Command]:
    """The commands that the result speaks for. A failure is surely that of the last one."""
    return _working(call)[-1:] if call.failed else _working(call)


def touched(call: ToolCall) -> list[str]:
    """The targets of `call`, and for a command any file that it or its output names."""
    if not (call.role.shell and edits(call)):
        return targets(call)
    return [*targets(call), *re.findall(r"[\w.-]{3,}", searched_text(call))]


def searched_text(call: ToolCall) -> str:
    """Both ends of the arguments of `call` and the start of its result, in lower case."""
    given, result = call.step.arguments.text, call.step.output.text
    return f"{given[:_SEARCHED]} {given[_SEARCHED:][-_SEARCHED:]} {result[:_SEARCHED]}".lower()


def operands(call: ToolCall) -> set[str]:
    """The files and tests that the checks of `call` are given, by their base names."""
    given = (o for command in commands(call) if check_of(command) for o in _operands(command))
    return {operand.rpartition("/")[2].lower() for operand in given}


def runs_part_of(call: ToolCall, earlier: ToolCall) -> bool:
    """Whether `call` runs the check of `earlier` on fewer tests: it only adds operands."""
    ran = earlier.degraded and earlier.degraded.by_summary
    return bool(ran) and operands(earlier) < operands(call)


def checks_of_old_code(calls: Iterable[ToolCall]) -> Iterator[str]:
    """The id of each call that runs its checks while the changes are put aside, to compare."""
    aside = False
    for call in calls:
        if not (aside or "stash" in call.step.arguments.text):
            continue
        on_old_code = []
        for command in commands(call):
            if check_of(command):
                on_old_code.append(aside)
            elif command.program == "git" and _operands(command)[:1] == ["stash"]:
                step = [*_operands(command), "push"][1]
                aside = step in ("push", "save") or (aside and step in ("list", "show"))
        if on_old_code and all(on_old_code):
            yield call.step.id
        elif aside and "stash" not in call.step.arguments.text and edits(call):
            aside = False  # the agent starts afresh


@once_per_call
def values(call: ToolCall) -> set[bytes]:
    """The values of a call's arguments, folded."""
    return {fold(text) for _, text in leaves(call.arguments)} - {b""}


@once_per_call
def argument_words(call: ToolCall) -> set[str]:
    """The words of three or more letters in the values of a call's arguments."""
    return {word for _, text in leaves(call.arguments) for word in words(text) if len(word) > 2}


def call_topics(call: ToolCall) -> set[str]:
    """What `call` is about, by its tool's name and its arguments."""
    return topics(" ".join([*call.role.nouns, *argument_words(call)]))
