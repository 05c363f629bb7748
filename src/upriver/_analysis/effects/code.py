"""The effects of a command, a query or a script, with those of the code inside it."""

import re
from functools import lru_cache
from textwrap import dedent

from upriver._analysis.effects.model import Code, Effect, EffectKind, Found, Language

MOST_CHARACTERS = 200_000  # of one call's code, with that inside it
MOST_LEVELS = 6  # of code inside code, such as SQL in a shell command in Python


@lru_cache(maxsize=2048)
def code_effects(code: Code) -> tuple[Effect, ...]:
    """The effects of running `code`, in order. What passes a limit is UNKNOWN."""
    effects: list[Effect] = []
    _expand(code, 1, MOST_CHARACTERS, effects)
    return tuple(dict.fromkeys(effects))


def _expand(code: Code, level: int, left: int, effects: list[Effect]) -> int:
    """Adds the effects of `code` to `effects`. Returns how many characters may still be read."""
    left -= len(code.text)
    if left < 0 or level > MOST_LEVELS:
        effects.append(Effect(EffectKind.UNKNOWN, text=code.text, is_past_limit=True))
        return left
    for found in _read(code):
        if isinstance(found, Code):
            left = _expand(found, level + 1, left, effects)
        else:
            effects.append(found)
    return left


def _read(code: Code) -> Found:
    if code.language is Language.SHELL:
        from upriver._analysis.effects.programs import shell_effects

        return shell_effects(code.text)
    if code.language is Language.POWERSHELL:
        from upriver._analysis.effects.languages.powershell import powershell_effects

        return powershell_effects(code.text)
    if code.language is Language.PYTHON:
        from upriver._analysis.effects.languages.python import python_effects

        return python_effects(code.text)
    if code.language is Language.SQL:
        from upriver._analysis.effects.languages.sql import sql_effects

        return sql_effects(code.text)
    from upriver._analysis.effects.languages.scripts import script_effects

    return script_effects(code.text)


def code_of_file(path: str, text: str) -> Code:
    """`text` as code, where it is all or a part of the script or the task file `path`."""
    if path.endswith(".py") or "python" in text.lstrip().partition("\n")[0][:40]:
        return Code(Language.PYTHON, dedent(text))
    if re.search(r"\.(?:[cm]?[jt]sx?|rb|rake|php|pl|go|rs|java|kts?|gradle)$", path):
        return Code(Language.SCRIPT, text)
    if re.search(r"\.(?:json|toml|ya?ml|ini)$", path):  # a task's command is the value of a key
        lines = re.findall(r"""(?m)^[ \t-]*+(?:"?[\w:.-]+"? *[:=] +)?(["']?)(.*?)\1,? *$""", text)
        return Code(Language.SHELL, "\n".join(line.replace('\\"', '"') for _, line in lines))
    return Code(Language.SHELL, re.sub(r"(?m)^\t[@-]*", "", text))
