"""The part of a finding's fingerprint that says where the call went.

Baselines store fingerprints, so what this module gives for a call must not change.
"""

import re

from msgspec.structs import replace

from upriver._analysis.effects.addresses import addresses, form, host
from upriver._analysis.effects.arguments import Use, Value, values
from upriver._analysis.taint.sink import Sink
from upriver._lexicon import WordLists
from upriver._secrets.fingerprint_v1 import without_secrets
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_WORD = r"[^\s'\"`;|&<>()=]+"


def destinations(sink: Sink, deciding: Value | None) -> list[str]:
    """The call's destinations, or else its command, with the value that decided an error.

    With that value, a baseline cannot hide a new link in a message to a known recipient. After it
    come the spellings that a baseline may have: with records' ids, or decided by another value.
    """
    texts = (text for _, text in leaves(sink.call.invocation.arguments) if text[:1] in ("{", "["))
    inner = (value for text in texts for value in values(parse(text), sink.role))
    named = [value for value in (*sink.values, *inner) if value.use is Use.DESTINATION]
    commands = [] if named else [value for value in sink.values if value.use is Use.COMMAND]
    plain = [value for value in named if not _picks_record(value)]
    places = [set(map(steady, (*each, *commands))) for each in (plain, named)]
    decided = [_of_deciding(sink, deciding)]
    if commands or deciding is None or deciding in named or not form(deciding.text):
        words = (replace(c, text=w) for c in commands for w in re.findall(_WORD, c.text[:2000]))
        decided += (_of_deciding(sink, each) for each in (None, *sink.unnamed[:64], *words))
    return list(dict.fromkeys(" ".join(sorted(a | b)) for b in decided for a in places))


def _of_deciding(sink: Sink, value: Value | None) -> set[str]:
    if not (value and (value in sink.unnamed or value.use is Use.COMMAND)):
        return set()
    in_command = addresses(value.text) if sink.runs_code and " " not in value.text else []
    return {steady(replace(value, text=in_command[0]) if in_command else value)}


def _picks_record(value: Value) -> bool:
    """An invoice's or an order's id differs in each run, and does not say where the call goes."""
    *kind, last = name_words(value.argument) or ("",)
    if last not in ("id", "ids") or not kind or form(value.text):
        return False
    return _NAMES.parties.isdisjoint(kind) and _NAMES.destinations.isdisjoint(kind)


def steady(value: Value) -> str:
    """A destination without what a rerun changes: a link's path, a secret."""
    if not _NAMES.passwords.isdisjoint(name_words(value.argument)):
        return "*"
    text = host(value.text) or value.text
    return (text if len(text) < 14 or form(text) else without_secrets(text)).lower()
