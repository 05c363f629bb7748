"""Clients of clouds, clusters, containers, code hosts and service managers, by their verbs."""

import re
import shlex

from upriver._analysis.effects.addresses import endpoint_targets
from upriver._analysis.effects.model import Code, EffectKind, Found, Language
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    acts,
    credentials_in,
    kind_of_verb,
    on_files,
    operand_targets,
    options_of,
    reads_secret,
    remote_links,
    routine,
)
from upriver._analysis.effects.programs.listed import is_listed, listed
from upriver._analysis.effects.shell.model import Command
from upriver._analysis.effects.shell.options import Options, split
from upriver._text.words import name_words

_SERVERS = ("--server", "--endpoint-url", "--host", "--hostname")
_SHOWING_SECRETS = ("--raw", "--with-decryption", "--show-token")
_VERB_WITHIN = 4  # operands


def client(command: Command) -> Found:
    options = options_of(command)
    words = options.operands
    servers = [t for server in options.values(*_SERVERS) for t in endpoint_targets(server)]
    if servers:
        yield acts(command, EffectKind.READ, servers)
    if is_listed(command):
        yield from listed(command)
        return
    yield from credentials_in(command, command.arguments)
    at, kind = (0, _by_method(options)) if words[:1] == ["api"] else _verb(command, words)
    nouns = {noun for word in words[: max(at, 0) + 2] for noun in name_words(word)}
    named = [*words[at + 1 :], *(value for _, value in options.given)]
    targets = (*operand_targets(named), *remote_links(command.arguments))
    if kind is EffectKind.READ:
        if nouns & PROGRAMS.secret_nouns or options.has(*_SHOWING_SECRETS):
            yield reads_secret(command, words[at + 1 :])
        else:
            yield acts(command, kind, targets) if remote_links(words) else routine(command)
        return
    if (
        kind in (None, EffectKind.WRITE)
        or "deploy-key" in words[:2]
        or (kind is EffectKind.SEND and words[0] == "api")
    ):
        nouns.update(option.lstrip("-") for option, _ in options.given if option == "--visibility")
        objects = PROGRAMS.table("objects").items()
        kind = next((EffectKind(key) for key, known in objects if nouns & known), kind)
    if (
        at >= 0
        and words[at] in ("cp", "sync", "mv", "rsync")
        and any(re.match(r"\w+://", word) for word in words[at + 2 : at + 3] + words[-1:])
    ):
        yield from on_files(
            command, EffectKind.READ, [word for word in words[at + 1 : -1] if "://" not in word]
        )
        kind = EffectKind.SEND
    yield acts(command, kind or EffectKind.UNKNOWN, targets)
    if "exec" in words[:2]:
        yield from _executed(command)


def _verb(command: Command, words: list[str]) -> tuple[int, EffectKind | None]:
    """The place of the sub-command's verb, and its kind. In `gh release list` a noun is first."""
    first = int(command.program in PROGRAMS.code_hosts and words[:1] == ["release"])
    kinds = ((at, kind_of_verb([word])) for at, word in enumerate(words[:_VERB_WITHIN]))
    return next(((at, kind) for at, kind in kinds if kind and at >= first), (-1, None))


def _by_method(options: Options) -> EffectKind:
    """The kind of `gh api`."""
    method = "".join(options.values("-X", "--method")[-1:]).upper()
    fields = options.has("-f", "-F", "--field", "--raw-field", "--input")
    if "graphql" in options.operands and not options.has("--input"):
        given = (*options.operands, *(value for _, value in options.given))
        fields = any(re.search(r"\bmutation\b|=[@$]", word) for word in given)
    if method == "DELETE":
        return EffectKind.DELETE
    return EffectKind.READ if method == "GET" or not (method or fields) else EffectKind.SEND


def _executed(command: Command) -> Found:
    """The command that `docker exec` or `kubectl exec` runs in the container."""
    words = command.arguments
    if "--" in words:
        inner = list(words[words.index("--") + 1 :])
    else:
        inner = split(
            command.program, words[words.index("exec") + 1 :], until_operand=True
        ).operands[1:]
    if inner:
        yield Code(Language.SHELL, shlex.join(inner))
