"""The effects of a shell command line: those of each program, its redirections and variables.

Most programs are only listed, in the lexicon's topics `routine` and `programs`. Those whose
options decide what they do have a reader, which the table `readers` there names.
"""

from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from upriver._analysis.effects.addresses import address_targets, endpoint_targets
from upriver._analysis.effects.environment import variable_reads, variable_writes
from upriver._analysis.effects.model import Effect, EffectKind, Found
from upriver._analysis.effects.paths import writes
from upriver._analysis.effects.programs import databases, files, git, network, packages, services
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    ROUTINE,
    acts,
    on_files,
    options_of,
    reads_secret,
    routine,
)
from upriver._analysis.effects.programs.interpreters import interpreter, language_of, script
from upriver._analysis.effects.programs.listed import is_listed, listed
from upriver._analysis.effects.programs.pipes import printed
from upriver._analysis.effects.shell import Command, parse_shell
from upriver._analysis.effects.shell.wrappers import is_installed


def shell_effects(text: str) -> Found:
    parsed = parse_shell(text)
    written: dict[str, str] = {}  # so that a file that is written and then run is read as code
    output: str | None = None
    for command in parsed.commands:
        if command.operator == "|" and command.stdin is None:
            command = replace(command, stdin=output)
        elevated = not PROGRAMS.elevating.isdisjoint(command.wrappers)
        output = printed(command)
        for found in _command(command, output, written):
            if isinstance(found, Effect):
                found = replace(found, routine=found.routine and not elevated, command=command)
            yield found
        _note_writes(command, output, written)
    if not parsed.complete:
        yield Effect(
            EffectKind.UNKNOWN, address_targets([text]), text, is_past_limit=parsed.is_past_limit
        )


def _note_writes(command: Command, output: str | None, written: dict[str, str]) -> None:
    for operator, path in command.redirects:
        if output is not None and operator in (">", ">>"):
            before = written.get(path.removeprefix("./"), "") if operator == ">>" else ""
            written[path.removeprefix("./")] = f"{before}\n{output}" if before else output
    for path in command.arguments if command.program == "tee" and output else ():
        written[path.removeprefix("./")] = output or ""


def _command(command: Command, output: str | None, written: Mapping[str, str]) -> Found:
    yield from variable_reads(command.variables, command.text)
    yield from variable_writes(command.assignments, command.text)
    if command.program == "tee":
        yield from writes(options_of(command).operands, output, command.text, command.directory)
    elif command.path:
        yield from _program(command, written)
    for operator, target in command.redirects:
        if target.startswith(("/dev/tcp/", "/dev/udp/")):
            yield acts(command, EffectKind.SEND, endpoint_targets(target.split("/")[3]))
        elif operator.startswith("<"):
            yield from on_files(command, EffectKind.READ, [target])
        else:
            yield from writes([target], output, command.text, command.directory)


def _program(command: Command, written: Mapping[str, str]) -> Found:
    name, arguments = command.program, command.arguments
    known = name in _readers() or language_of(name) or is_listed(command)
    if name.startswith(("$", "`")) or command.path.startswith(("$(", "`")):
        yield acts(command, EffectKind.UNKNOWN)
    elif _is_downloaded(command, known=bool(known)):
        links = address_targets([command.path])
        yield acts(command, EffectKind.RUN, (*packages.packages([command.path]), *links))
    elif not is_installed(command.path) or (not known and "/" in command.path):
        yield from script(command, command.path, list(arguments), written)
    elif (
        len(arguments) == 1
        and arguments[0] in ROUTINE.help_options
        and (known or "--" in arguments[0])
    ):
        yield routine(command)
    elif _runs_another(command):
        yield acts(command, EffectKind.UNKNOWN)
    elif name in _readers():
        yield from _readers()[name](command)
    elif (language := language_of(name)) and not is_listed(command):
        yield from interpreter(command, language, written)
    else:
        yield from listed(command)


def _is_downloaded(command: Command, *, known: bool) -> bool:
    """Whether `npx` or the like fetches the program. `@someone/jest` is not `jest`."""
    is_fetched = bool(command.wrappers) and command.wrappers[-1] in PROGRAMS.downloading
    is_package = not command.path.startswith((".", "/")) and ("/" in command.path or not known)
    return is_fetched and is_package


def _runs_another(command: Command) -> bool:
    """Whether an option makes a routine program run any other: `tar --to-command`."""
    dangerous = PROGRAMS.running_options
    return any(f"{command.program} {w.partition('=')[0]}" in dangerous for w in command.arguments)


def _environment(command: Command) -> Found:
    """`env`, `printenv`, `export` and `set`, which alone print every variable."""
    options = options_of(command)
    if command.program == "env" and options.has("-S", "--split-string"):
        yield acts(command, EffectKind.UNKNOWN)
    elif command.program == "printenv" and options.operands:
        yield from list(variable_reads(options.operands, command.text)) or [routine(command)]
    elif command.program == "set" and command.arguments:
        yield routine(command)
    elif command.program in ("env", "printenv") or not (options.operands or command.assignments):
        yield reads_secret(command)


@cache
def _readers() -> dict[str, Callable[[Command], Found]]:
    readers: tuple[Callable[[Command], Found], ...] = (
        *(files.search, files.query, files.sed, files.awk, files.find, files.copy, files.delete),
        *(files.chmod, files.dd, files.archive, files.patch, files.filter_to_file),
        *(network.http, network.lookup, network.connect, network.openssl, network.ssh),
        *(network.transfer, network.mail, network.browse),
        *(git.git, packages.manager, services.client, databases.sql_client, databases.redis),
        _environment,
    )
    table = PROGRAMS.table("readers")
    return {name: reader for reader in readers for name in table[reader.__name__.lstrip("_")]}
