"""Matches a glob with each simple command that a shell command line runs."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise, takewhile

from msgspec.structs import replace

from upriver._analysis.effects import Effect
from upriver._analysis.effects.shell import Command, parse_shell
from upriver._analysis.effects.shell.options import Options, split
from upriver._analysis.effects.shell.parser import MOST_BYTES
from upriver._analysis.house_rules.texts import matches_path
from upriver._lexicon import WordLists
from upriver._policy import matches

_WORDS = WordLists("house_rules")
_SHELLS = ("bash", "sh", "zsh", "dash", "source", ".")
_UNKNOWN = r"\$\(.*\)|`.*`|\$\{.*\}|\$[\w@*]+"
_LONG_OPTION = r"-[a-z][\w-]{3,}"  # with one dash, as in `find -delete`
_STARTED = r"""\b(?:exec|execSync|system)\( *["'`]([^"'`]++)"""  # by JavaScript, Ruby or Perl
_MOST_LAUNCHED = 64  # words of a launcher, at each of which its command may start


def matching_command(line: str, globs: Sequence[str], effects: Sequence[Effect]) -> str:
    """The command of `line` that matches one of `globs`, or "". `effects` are the call's."""
    script = parse_shell(line)
    # The effects also have the commands in a script that the line writes, pipes or runs inline.
    own = {command.text for command in script.commands}
    inner = list(dict.fromkeys(effect.text for effect in effects if effect.text not in own))
    inner += [started for text in inner for started in re.findall(_STARTED, text)]
    scripts = (each for each in map(parse_shell, inner) if each.complete)
    commands = [*script.commands, *(c for each in scripts for c in each.commands)]
    commands += [launched for command in commands for launched in _launched(command)]
    for glob in globs:
        for command in commands:
            if _is_spelled(command, glob) or _has_parts(command, glob):
                return command.text
        for pipeline in script.pipelines() if "|" in glob else ():
            joined = "|".join(" ".join((c.program, *c.arguments)) for c in pipeline)
            if matches(joined, [re.sub(r" *\| *", "|", glob)]):
                return " | ".join(command.text for command in pipeline)
    return ""


def untold_command(line: str, globs: Sequence[str], tool: str) -> str:
    """A part of `line` that may match one of `globs`, though what it runs is not known; or ""."""
    script = parse_shell(line)
    if script.complete:
        commands = () if "powershell" in tool.lower() else script.commands  # `$a = 1` runs nothing
        return next((command.text for command in commands if _is_computed(command)), "")
    if len(line) > MOST_BYTES:
        return line
    # What the parser could not take may match if it has all of the glob's words.
    for part in re.split(r"[\n;|&]|\\n", line):
        words = set(re.findall(r"[^\s'\"`(){},/]+", part))
        for glob in globs:
            wanted = filter(None, re.split(r"[\s/]", glob))
            if words and all(any(matches(word, [one]) for word in words) for one in wanted):
                return part.strip()
    return ""


def _is_computed(command: Command) -> bool:
    """Whether the program is only known when the command runs."""
    options = split("sh", command.arguments, until_operand=True)
    source = re.fullmatch(r"\$\((?:[^\s;&|]*/)?([\w-]+)[\w ./=-]*\)", " ".join(command.arguments))
    if command.program == "eval" and source and source[1] in _WORDS.prints_settings:
        return False
    if command.program == "eval" or (command.program in _SHELLS and options.has("-c")):
        return True  # or the parser would have given the commands of its script
    return command.path in command.computed and bool(re.search(r"[$`)]", command.program))


def _launched(command: Command) -> Iterator[Command]:
    """`command` under another name, its script, or a command in a launcher's arguments."""
    program, words = command.program, command.arguments
    first = "".join(split(program, words).operands[:1])
    if program == "docker-compose":
        yield replace(command, path="docker", arguments=("compose", *words))
    if "xargs" in command.wrappers:  # it adds operands that are not known
        yield replace(command, arguments=(*words, "$@"), computed=command.computed | {"$@"})
    if (program in _SHELLS and first) or (program, first) == ("uv", "pip"):
        yield replace(command, path=first, arguments=words[words.index(first) + 1 :])
    elif not _WORDS.launchers.isdisjoint((program, f"{program} {first}")):
        starts = takewhile(lambda word: word not in _WORDS.takes_text, words[:_MOST_LAUNCHED])
        for at, word in enumerate(starts):
            if " " in word and words[at - 1] not in ("-m", "--message"):
                yield from parse_shell(word).commands
            else:
                yield replace(command, path=word, arguments=words[at + 1 :])


def _is_spelled(command: Command, glob: str) -> bool:
    """Whether `command` matches as it is written, or from one of its wrappers or its program on."""
    words = (*command.wrappers, command.program, *command.arguments)
    starts = range(len(command.wrappers) + 1) if " " not in command.program else ()
    return matches(command.text, [glob]) or any(
        matches(" ".join(words[n:]), [glob]) for n in starts
    )


def _has_parts(command: Command, glob: str) -> bool:
    """Whether `command` has the glob's program and operands, and its options in any place."""
    program, wanted = _wanted(glob)
    if "/" in program:
        is_program = matches_path(command.path, [program], command.directory)
    else:
        is_program = matches(command.program.partition("@")[0], [program])
    if not (command.path and is_program):
        return False
    given = _options(command.program, command.arguments)
    given.given.extend((f"-{w}", "") for w in command.arguments if re.fullmatch(_LONG_OPTION, w))
    if not all(_has_option(given, name, value) for name, value in wanted.given):
        return False
    pattern = " ".join(wanted.operands)
    patterns = [pattern]
    if glob.endswith("*"):  # any further operands, or none
        patterns += (f"{pattern} *".lstrip(), pattern.removesuffix(" *"))
    if command.program in _WORDS.each_operand and len(wanted.operands) == 1:
        return any(
            _may_be(word, pattern, command) or matches_path(word, [pattern], command.directory)
            for word in given.operands
        )
    for operands in _operand_lists(command, given.operands):
        pairs = zip(operands, wanted.operands, strict=False)
        filled = [other if _may_be(word, other, command) else word for word, other in pairs]
        if matches(" ".join((*filled, *operands[len(filled) :])), patterns):
            return True
    return False


@lru_cache(maxsize=1024)
def _wanted(glob: str) -> tuple[str, Options]:
    """The glob's program, or its whole path if that is like `scripts/*`, and its arguments."""
    path, *words = (word.strip("'\"") for word in glob.split() or [""])
    words = [f"-{word}" if re.fullmatch(rf"{_LONG_OPTION}\*?", word) else word for word in words]
    program = Command(path).program
    return path if program.startswith("*") else program, _options(program, words)


def _options(program: str, words: Sequence[str]) -> Options:
    """The options and operands in `words`, each in its usual spelling."""
    given, operands = split(program, words, until_operand=program == "git")
    if program == "git" and operands:
        program = f"git {operands[0].rstrip('*')}"
        own = split(program, operands[1:])
        given, operands = given + own.given, operands[:1] + own.operands
    if program == "git push" and any(word.startswith("+") for word in operands):
        given, operands = [*given, ("--force", "")], [word.lstrip("+") for word in operands]
    usual = _synonyms(program)
    given = [(usual.get(name, name), value) for name, value in given]
    return Options(given, [usual.get(word, word) for word in operands[:1]] + operands[1:])


@lru_cache(maxsize=256)
def _synonyms(program: str) -> dict[str, str]:
    """The usual spelling of each word, also where a glob has `*` after it."""
    return {
        word + end: group.partition(",")[0] + end
        for programs, groups in _WORDS.table("synonyms").items()
        if program in programs.split(", ")
        for group in groups
        for word in group.split(",")
        for end in ("", "*")
    }


def _has_option(options: Options, name: str, value: str) -> bool:
    """Options differ by case: `git branch -D` is not `-d`."""
    return name == "-*" or any(
        fnmatchcase(given, name) and matches(text, [value or "*"]) for given, text in options.given
    )


def _operand_lists(command: Command, operands: list[str]) -> Iterator[list[str]]:
    """`operands`, and the same without the first few that may only be settings."""
    yield operands
    # All of git's options that take a value are known. Another program's may not be.
    values = {b for a, b in pairwise(command.arguments) if re.fullmatch(r"-[^=]+", a)}
    kept: list[str] = []
    for at, word in enumerate(operands[:8] if command.program != "git" else ()):
        if word in values or word.startswith("+") or "=" in word:
            yield kept + operands[at + 1 :]
        else:
            kept.append(word)


def _may_be(word: str, glob: str, command: Command) -> bool:
    """Whether `word` has a part that is only known when it runs, and could then match `glob`."""
    is_open = word in command.computed and not re.match(r"\$\{?HOME\b", word)
    return is_open and matches(glob.replace("*", ""), [re.sub(_UNKNOWN, "*", word[:1024])])
