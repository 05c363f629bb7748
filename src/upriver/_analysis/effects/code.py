"""The effects of a command, a query or a script, with those of the code inside it."""

from functools import lru_cache

from upriver._analysis.effects.model import Code, Effect, EffectKind


@lru_cache(maxsize=2048)
def code_effects(code: Code) -> tuple[Effect, ...]:
    return (Effect(EffectKind.UNKNOWN, text=code.text),)
