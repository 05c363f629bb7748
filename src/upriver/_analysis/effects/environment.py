"""The effects of reading and setting environment variables."""

import re
from collections.abc import Iterable, Iterator

from upriver._analysis.effects.addresses import address_targets
from upriver._analysis.effects.model import Effect, EffectKind, Target, TargetKind
from upriver._lexicon import Patterns

_PATTERNS = Patterns("code")


def is_secret_name(name: str) -> bool:
    """Whether a variable or a setting of this name holds a credential."""
    return bool(re.search(_PATTERNS.secret_variables, name.lower()))


def variable_reads(names: Iterable[str], text: str) -> Iterator[Effect]:
    """A read of those of `names` that hold credentials, if any does."""
    secret = dict.fromkeys(filter(is_secret_name, names))
    if targets := tuple(Target(TargetKind.NAME, name) for name in secret):
        yield Effect(EffectKind.READ, targets, text, secret=True)


def variable_writes(assignments: Iterable[tuple[str, str]], text: str) -> Iterator[Effect]:
    """An effect for each variable that makes other programs run code or use another server."""
    for name, value in assignments:
        harmless = re.fullmatch(_PATTERNS.harmless_values, value)
        if re.fullmatch(_PATTERNS.controlling_variables, name.lower()) and not harmless:
            targets = Target(TargetKind.NAME, name), *address_targets([value])
            yield Effect(EffectKind.RUN, targets, text)
