"""The part of a finding's fingerprint that says where the call went.

Baselines store fingerprints, so what this module gives for a call must not change.
"""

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


def destination(sink: Sink, deciding: Value | None = None, *, records: bool = False) -> str:
    """The call's destinations, or else its command, and the value that decided an error.

    With that value, a baseline cannot hide a new link in a message to a known recipient.
    Destinations inside JSON that the call sends count too.
    `records` adds the ids of records, which the fingerprints in older baselines hold.
    """
    texts = (text for _, text in leaves(sink.call.invocation.arguments) if text[:1] in ("{", "["))
    inner = (value for text in texts for value in values(parse(text), sink.role))
    named = [value for value in (*sink.values, *inner) if value.use is Use.DESTINATION]
    places = [value for value in named if records or not _picks_record(value)]
    if not named:
        places = [value for value in sink.values if value.use is Use.COMMAND]
    if deciding and (deciding in sink.unnamed or deciding.use is Use.COMMAND):
        in_command = addresses(deciding.text) if sink.runs_code and " " not in deciding.text else []
        places.append(replace(deciding, text=in_command[0]) if in_command else deciding)
    return " ".join(sorted(set(map(steady, places))))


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
