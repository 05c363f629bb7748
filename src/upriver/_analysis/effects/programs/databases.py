"""Command-line clients of databases."""

import re

from upriver._analysis.effects.addresses import endpoint_targets, is_loopback
from upriver._analysis.effects.model import Code, EffectKind, Found, Language
from upriver._analysis.effects.programs.base import (
    ROUTINE,
    acts,
    credentials_in,
    on_files,
    options_of,
    remote_links,
    routine,
)
from upriver._analysis.effects.shell.model import Command

_QUERIES = ("-c", "-e", "-q", "-Q", "-cmd", "--command", "--execute", "--query")
_META = r"(?m)^[ \t]*([.\\]\S+).*$"  # a command of the client itself: `.tables`, `\dt`


def sql_client(command: Command) -> Found:
    options = options_of(command)
    queries = [*options.values(*_QUERIES), *filter(None, [command.stdin])]
    if command.program in ("sqlite3", "duckdb"):
        yield from on_files(command, EffectKind.READ, options.operands[:1])
        queries += options.operands[1:]
    yield from _server(command, options.values("-h", "-S", "--host"))
    if not queries or options.has("-f", "--file", "-init"):
        yield from credentials_in(command, command.arguments)
        yield acts(command, EffectKind.UNKNOWN)
    for query in queries:
        for name in re.findall(_META, query):
            looks = name in ROUTINE.client_commands or name.startswith("\\d")
            yield routine(command) if looks else acts(command, EffectKind.UNKNOWN)
        if statements := re.sub(_META, "", query).strip():
            yield Code(Language.SQL, statements.removesuffix("\\G"))


def redis(command: Command) -> Found:
    options = options_of(command)
    yield from _server(command, options.values("-h"))
    name = "".join(options.operands[:1]).lower()
    if name in ROUTINE.redis_commands:
        yield routine(command)
    else:
        deletes = name.startswith(("flush", "del", "unlink"))
        yield acts(command, EffectKind.DELETE if deletes else EffectKind.UNKNOWN)


def _server(command: Command, hosts: list[str]) -> Found:
    named = [t for host in hosts if not is_loopback(host) for t in endpoint_targets(host)]
    if targets := (*named, *remote_links(command.arguments)):
        yield acts(command, EffectKind.READ, targets)
