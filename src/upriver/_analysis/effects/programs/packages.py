"""Package managers. To install what the project lists is routine; to add a package is not."""

import re
from collections.abc import Iterable

from upriver._analysis.effects.addresses import endpoint_targets
from upriver._analysis.effects.model import EffectKind, Found, Target, TargetKind
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    acts,
    options_of,
    remote_links,
    routine,
)
from upriver._analysis.effects.programs.listed import listed
from upriver._analysis.effects.shell.model import Command

_INDEXES = ("-i", "--index-url", "--extra-index-url", "--index", "--registry", "--source", "--git")


def manager(command: Command) -> Found:
    options = options_of(command)
    words = options.operands
    if words[:1] in (["pip"], ["tool"], ["global"]):
        words = words[1:]
    action, names = "".join(words[:1]), [*words[1:], *options.values("-e", "--editable")]
    if action == "config" and names[:1] in (["set"], ["edit"]):
        yield acts(command, EffectKind.PERSIST)
    elif action in PROGRAMS.uninstall_verbs:
        yield acts(command, EffectKind.DELETE, packages(names))
    elif action in PROGRAMS.install_verbs:
        indexes = [t for index in options.values(*_INDEXES) for t in endpoint_targets(index)]
        targets = (*packages(names), *indexes, *remote_links(command.arguments))
        if targets or "xargs" in command.wrappers:
            yield acts(command, EffectKind.RUN, targets)
        else:
            yield routine(command, EffectKind.RUN)
    else:
        yield from listed(command)


def packages(specifiers: Iterable[str]) -> list[Target]:
    """The package that each specifier names. A link or a folder of the project names none."""
    found = []
    for text in specifiers:
        if text.endswith((".whl", ".gz", ".tgz", ".zip", ".deb", ".rpm")) and "://" not in text:
            found.append(Target(TargetKind.PATH, text))
        elif text and "://" not in text and not text.startswith((".", "/")):
            name = text[0] + re.split(r"[@=<>~!\[; ]", text[1:], maxsplit=1)[0]
            found.append(Target(TargetKind.PACKAGE, name))
    return found
