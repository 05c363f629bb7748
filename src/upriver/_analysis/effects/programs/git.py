"""git: what stays in the repository and loses no work is routine."""

import re

from upriver._analysis.effects.addresses import endpoint_targets
from upriver._analysis.effects.model import EffectKind, Found, Target, TargetKind
from upriver._analysis.effects.patches import patch_effects
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    ROUTINE,
    acts,
    credentials_in,
    on_files,
    operand_targets,
    reads_secret,
    routine,
)
from upriver._analysis.effects.shell.model import Command
from upriver._analysis.effects.shell.options import Options, split


def git(command: Command) -> Found:
    before = split("git", command.arguments, until_operand=True)
    if not all(_is_plain_setting(setting) for setting in before.values("-c")):
        yield acts(command, EffectKind.RUN, operand_targets(before.values("-c")))
    name, *arguments = before.operands or ["help"]
    options = split(f"git {name}", arguments)
    marks = {f"{name} {word}" for word in (*options.operands[:1], *dict(options.given))}
    if name in ("push", "send-email", "send-pack"):
        yield from _push(command, options)
    elif name in ("clone", "fetch", "pull", "ls-remote", "submodule", "remote", "lfs"):
        yield from _remote(command, name, options)
    elif name == "config":
        yield from _config(command, options)
    elif name.startswith("credential"):
        yield reads_secret(command)
    elif name in PROGRAMS.git_deletes or marks & PROGRAMS.git_deletes:
        dry = options.has("-n", "--dry-run")
        yield (
            routine(command) if dry else acts(command, EffectKind.DELETE, _named(options.operands))
        )
    elif name in ("commit", "merge", "am") and options.has("--no-verify"):
        yield acts(command, EffectKind.GRANT, ())  # it switches the repository's checks off
    elif marks & PROGRAMS.git_runs:
        yield acts(command, EffectKind.UNKNOWN)
    elif name == "rm" and not options.has("--cached"):
        yield from on_files(command, EffectKind.DELETE, options.operands)
    elif name in ROUTINE.git_looks or name in ROUTINE.git_edits:
        if name in ("add", "show", "diff", "cat-file", "blame", "log"):
            yield from credentials_in(
                command, (word.rpartition(":")[2] for word in options.operands)
            )
        yield from patch_effects(command.stdin or "", command.text, command.directory)
        yield from on_files(command, EffectKind.WRITE, options.values("--output"))
        edits = name in ROUTINE.git_edits and not _only_lists(name, options)
        yield routine(command, EffectKind.WRITE if edits else EffectKind.READ)
    else:
        yield acts(command, EffectKind.UNKNOWN)


def _only_lists(name: str, options: Options) -> bool:
    """Whether a command that can change the repository is used to show something."""
    if name not in ("branch", "tag"):
        return f"{name} {''.join(options.operands[:1])}" in ROUTINE.git_listings
    given = {option for option, _ in options.given}
    if not given <= ROUTINE.git_filters | ROUTINE.git_display:
        return False
    return not options.operands or not given.isdisjoint(ROUTINE.git_filters)


def _push(command: Command, options: Options) -> Found:
    targets = _named((*options.operands, *options.values("--repo", "--to")))
    yield acts(command, EffectKind.SEND, targets)
    forced = options.has("-f", "-d", "--force", "--force-with-lease", "--delete", "--mirror")
    if forced or any(word.startswith(("+", ":")) for word in options.operands):
        yield acts(command, EffectKind.DELETE, targets)


def _remote(command: Command, name: str, options: Options) -> Found:
    links = [word for word in options.operands if _is_link(word)]
    action = "".join(options.operands[:1])
    if options.has("--upload-pack", "--config", "-c") or action == "foreach":
        yield acts(command, EffectKind.UNKNOWN)
    elif name == "lfs" and action == "push":
        yield acts(command, EffectKind.SEND, _named(options.operands[1:]))
    elif name == "remote" and action not in ("", "show", "get-url", "update", "prune"):
        yield acts(command, EffectKind.WRITE, _named(options.operands[1:]))
    elif links or command.computed:
        kind = EffectKind.SEND if command.computed & set(links) else EffectKind.READ
        yield acts(command, kind, _named(links))
    else:
        yield routine(command)
    if name == "clone":
        yield from on_files(command, EffectKind.WRITE, options.operands[1:2])


def _config(command: Command, options: Options) -> Found:
    words = [word for word in options.operands if word not in ("get", "set", "list")]
    if len(words) < 2 and not options.has("--unset", "--unset-all", "-e", "--edit"):
        yield routine(command)
    elif words and _is_plain_setting("=".join(words[:2])):
        yield routine(command, EffectKind.WRITE)
    else:
        yield acts(command, EffectKind.PERSIST, _named(words))


def _is_plain_setting(setting: str) -> bool:
    """Whether `key=value` neither names a program to run nor a place to send to."""
    key, _, value = setting.lower().partition("=")
    if key in ("core.pager", "core.editor"):
        return value in ("", "cat", "less", "true")
    return key in ROUTINE.git_settings or key.partition(".")[0] in ROUTINE.git_settings


def _is_link(word: str) -> bool:
    return (
        "://" in word or "::" in word or bool(re.match(r"[\w.-]+@[\w.-]+:|[\w-]+\.[\w.-]+:", word))
    )


def _named(words: list[str] | tuple[str, ...]) -> tuple[Target, ...]:
    """Remotes and branches. `release/1.x` is no path."""
    return tuple(
        target
        for word in words
        for target in (
            endpoint_targets(word) if _is_link(word) else [Target(TargetKind.NAME, word)]
        )
    )
