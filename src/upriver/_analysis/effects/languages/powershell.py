"""The effects of PowerShell, as far as it is cmdlets and programs joined by `;` and `|`."""

import re
import shlex

from upriver._analysis.effects.addresses import address_targets
from upriver._analysis.effects.environment import variable_reads
from upriver._analysis.effects.model import Code, Effect, EffectKind, Found, Language
from upriver._analysis.effects.paths import file_effects
from upriver._lexicon import Patterns

_PATTERNS = Patterns("code")
_TOKEN = r"""'[^']*+'|"[^"]*+"|\d?>&\d|[;|&\n(){}]|>>?|[^\s;|&(){}>]+"""
_FILE_KINDS = {"reads": EffectKind.READ, "writes": EffectKind.WRITE, "deletes": EffectKind.DELETE}


def powershell_effects(text: str) -> Found:
    yield from variable_reads(re.findall(r"(?i)\$env:(\w+)", text), text)
    words: list[str] = []
    for token in (*re.findall(_TOKEN, text), ";"):
        if token.startswith('"') and "$(" in token:
            yield Effect(EffectKind.UNKNOWN, address_targets([token]), text)
        if token not in ";|&\n(){}":
            words.append(token)
        elif words:
            yield from _statement(words[2:] if words[1:2] == ["="] and words[2:] else words)
            words = []


def _statement(tokens: list[str]) -> Found:
    text = " ".join(tokens)
    name, *words = (token.strip("'\"") for token in tokens)
    written = [words[at + 1] for at, word in enumerate(words[:-1]) if word in (">", ">>")]
    yield from file_effects(EffectKind.WRITE, written, text)
    operands = [word for word in words if not word.startswith(("-", ">"))]
    table = _PATTERNS.table("cmdlets")
    key = next((key for key, names in table.items() if re.fullmatch(names, name.lower())), "")
    if key == "looks" and any(word.lower().startswith("env:") for word in words):
        yield Effect(EffectKind.READ, text=text, secret=True)
    elif key == "looks":
        yield Effect(EffectKind.READ, text=text, routine=True)
    elif key in _FILE_KINDS:
        kind = _FILE_KINDS[key]
        bare = Effect(kind, text=text, routine=kind is EffectKind.READ)
        yield from list(file_effects(kind, operands, text)) or [bare]
    elif key == "fetches":
        sends = re.search(r"(?i) -(?:body|infile|form|method +p)|\$", text)
        yield Effect(EffectKind.SEND if sends else EffectKind.READ, address_targets(words), text)
    elif key:
        yield Effect(EffectKind(key), address_targets(words), text)
    else:
        yield Code(Language.SHELL, shlex.join((name, *words)))
