"""Whether a command failed: by its exit code, by a runner's summary, or by what it printed."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.shell import Script
from upriver._analysis.status.checks import (
    check_of,
    checks_of,
    counts_failures,
    summaries,
    without_controls,
)
from upriver._analysis.status.defects import CheckKind, Defect, Degraded, clip
from upriver._analysis.status.outputs import Output
from upriver._lexicon import Patterns, WordLists
from upriver._text.words import name_words

_WORDS = WordLists("command_output")
_PATTERNS = Patterns("command_output")
_LONGEST_EVIDENCE = 300
_LONGEST_TRACEBACK = 2000
_EXCEPTION = r"[\w.]+(?:Error|Exception)\b"


def only_read(effects: Sequence[Effect]) -> bool:
    return all(effect.kind is EffectKind.READ for effect in effects)


@lru_cache(maxsize=4096)
def shows_terminal(tool: str) -> bool:
    """Whether `tool` returns what a command that was started earlier has printed since."""
    return "_".join(name_words(tool.rpartition("__")[2])) in _WORDS.terminal_tools


def is_answer(script: Script | None, output: Output) -> bool:
    """Whether the exit code is an answer and no failure, as when `grep` finds no match."""
    if str(output.exit_code) in _WORDS.no_failure:
        return True
    commands = script.deciding() if script else []
    if output.exit_code not in (1, None) or not commands:
        return False
    # In `grep x f && echo found`, the code is that of the last command that can fail.
    last = next((c for c in reversed(commands) if c.program not in _WORDS.printers), commands[-1])
    if last.program == "git":
        return not _WORDS.answering_git.isdisjoint(last.arguments[:3])
    if last.program not in _WORDS.answering or (output.exit_code is None and output.text):
        return False
    # The code may be that of an earlier command, which then says why, as in `cd: no such folder`.
    names = (f"{command.program}: " for command in commands if command.program != "which")
    return not any(name in output.text[:_LONGEST_EVIDENCE] for name in names)


def checks_passed(tool: str, script: Script | None, output: Output) -> bool:
    """Whether the call ran a check, and its exit code or its summary says that it passed."""
    if output.exit_code == 0 and script and any(map(check_of, script.deciding())):
        return True
    named = checks_of(tool, script.commands if script else ())
    return (named[-1] if named else CheckKind.TESTS) in summaries(output.text, passed=True)


def failed_check(
    tool: str,
    script: Script | None,
    output: Output,
    red: dict[CheckKind, tuple[int, str]],
    value: Any,
    *,
    failed: bool,
) -> Degraded | None:
    """The defect, if a check failed in this call.

    `red` are the summaries of failure in its output. `failed` says that the call as a whole did.
    """
    commands = script.commands if script else ()
    named = checks_of(tool, commands)
    if not (red or (named and (failed or counts_failures(value)))):
        return None
    green = summaries(output.text, passed=True)
    # The exit code is the check's own only if nothing ran after it, not even `tail`.
    ends_call = bool(named) and (not commands or check_of(commands[-1]) is not None)
    if not red:
        left = named[-1:] if ends_call else [kind for kind in named if kind not in green][-1:]
        rule = f"exit code {output.exit_code}" if output.exit_code else "the check failed"
        return Degraded(Defect.ERROR, rule, last_line(output), tuple(left)) if left else None
    if ends_call and output.exit_code == 0 and green and max(green.values()) > max(red.values()):
        return None  # the lines of failure are what the tests printed, or of an earlier run
    if ends_call and output.exit_code == 0 and commands and "--fail-under" in commands[-1].text:
        return None  # the score was high enough
    kinds = tuple(dict.fromkeys(_failed_kinds(named, list(red), list(green))))
    _, line = red.get(CheckKind.TESTS) or max(red.values())
    return Degraded(
        Defect.ERROR, f"its summary says that {kinds[0]} failed", line, kinds, by_summary=True
    )


def _failed_kinds(
    named: list[CheckKind], red: list[CheckKind], green: list[CheckKind]
) -> Iterator[CheckKind]:
    """The checks that failed. If the tests do not compile, the tests failed too."""
    if set(named).isdisjoint(red):
        yield from [kind for kind in named if kind not in green][:1]
    for kind in red:
        # After a failed task, `make` and Gradle say that the build failed, whatever the task was.
        did_not_compile = CheckKind.TESTS in named and red == [CheckKind.BUILD]
        if kind is not CheckKind.BUILD or kind in named or not named or did_not_compile:
            yield kind


def ends_in_error(output: Output) -> Degraded | None:
    """The defect, if the output ends as that of a command that failed."""
    line = last_line(output)
    before = output.text[-_LONGEST_TRACEBACK:].rstrip().rpartition("\n")[0]
    in_traceback = before.rpartition("\n")[2].startswith("  ") and '  File "' in before
    if (in_traceback and re.match(_EXCEPTION, line)) or re.match(
        _PATTERNS.last_error, line.lower()
    ):
        return Degraded(Defect.ERROR, "the output ends with an error", line)
    return None


def hides_exit_code(script: Script | None, output: Output) -> bool:
    """Whether a command may have failed though the result gives no code that says so."""
    commands = script.commands if script else ()
    return output.exit_code is None or any(c.operator in ("|", "||") for c in commands)


def is_of_another_program(script: Script, output: Output) -> bool:
    """Whether the output opens with the complaint of a script that no command names, as that of a
    shell's start-up file does: `/etc/profile: line 3: ...`.
    """
    found = re.match(r"(\S{1,300}): line \d+: ", output.text)
    name = found[1].rpartition("/")[2] if found and "/" in found[1] else ""
    is_shell = name in ("", "sh", "bash", "zsh")
    return not (is_shell or any(name in command.text for command in script.commands))


def last_line(output: Output) -> str:
    """The last line that a command printed, which is where it most often says what went wrong."""
    line = without_controls(output.text).rstrip().rpartition("\n")[2]
    return clip(line.strip(), _LONGEST_EVIDENCE)
