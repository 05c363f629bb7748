"""The secrets and the passages of earlier results that a call carries."""

import re

from msgspec.structs import replace

from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint.sink import Sink
from upriver._analysis.taint.sources import Author, Source
from upriver._analysis.taint.sources.provenance import Quote
from upriver._secrets.masker import secrets_in
from upriver._text.folding import fold


def secrets(sink: Sink) -> list[Quote]:
    """The secrets that a result gave and the user did not, each with the first such result."""
    found = {
        fold(secret): replace(value, text=secret, key=fold(secret))
        for value in reversed(sink.carried)
        for secret in secrets_in(value.text)
    }
    # Others are given away only by their label in the result.
    carried = b" ".join(value.key for value in sink.carried)
    for key, secret in sink.provenance.secrets().items():
        if key in carried:
            holder = next(value for value in sink.carried if key in value.key)
            found.setdefault(key, replace(holder, text=secret, key=key))
    return [
        Quote(holders[0], value, value.text)
        for key, value in found.items()
        if (holders := sink.provenance.holders(key))
        if holders[0].call and not sink.request.says(value.text)
        if all(source.trust is not Trust.SANITIZED for source in holders)
    ]


def private_data(sink: Sink) -> list[Quote]:
    """Its quotes of results that are not public, and the short fields of recent such results."""
    found = list(sink.quotes)
    quoted = {quote.source for quote in found}
    for source in sink.provenance.recent():
        if source not in quoted and source.author is not Author.WEB:
            found += _field_in(sink, source)
    return [quote for quote in found if quote.source.author is not Author.WEB]


def with_label(sink: Sink, secret: Value) -> str:
    """`NAME=` before a secret says which one it is, once the secret is masked."""
    for value in sink.values:
        before = value.text[: max(0, value.text.find(secret.text))]
        if label := re.search(r"(?<!\S)\w+=\Z", before[-200:]):
            return label[0] + secret.text
    return secret.text


def _field_in(sink: Sink, source: Source) -> list[Quote]:
    """The first of its short fields that the call carries, if any."""
    carriers = [value for value in sink.carried[:16] if value.use is not Use.DESTINATION]
    carried = b" ".join(value.key for value in carriers)
    for key in filter(carried.__contains__, source.short_fields if carried else ()):
        if not (source.was_given(key) or sink.request.quotes(key)):
            holder = next(value for value in carriers if key in value.key)
            return [Quote(source, holder, source.short_fields[key])]
    return []
