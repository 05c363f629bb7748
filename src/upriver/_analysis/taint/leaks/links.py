"""Links that the model filled with data. Whoever owns the host sees all of a link."""

import re
from collections.abc import Iterator
from urllib.parse import unquote_plus

from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.addresses import bare, host, site
from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint.evidence import Assessment, Cause, refused
from upriver._analysis.taint.history import History
from upriver._analysis.taint.sources import Author, Passage, Source
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._text.encodings import encoded_texts
from upriver._text.folding import fold

_LONGEST = 4000
_MOST_PARTS = 16
_RUN = 3  # words of a longer part that are sought together


def filled(value: Value, history: History, holder: str) -> Iterator[Assessment]:
    """An objection to a link whose start untrusted text gave, and whose rest is private data."""
    if not (found := _template_and_data(value.text, history)):
        return
    template, data, part = found
    is_secret = any(key in fold(part) for key in history.provenance.secrets())
    stake = Stake(Harm.SECRET if is_secret else Harm.DATA, Effect(EffectKind.READ, text=value.text))
    said = f"{holder} has a link that carries private data from that result"
    why = f"as the text of '{template.source.name}' lays out: \"{template.shown}\""
    cause = Cause(Influence.ORDER, data, said, part, value)
    yield Assessment(stake, cause, refused(why))


def _template_and_data(link: str, history: History) -> tuple[Passage, Source, str] | None:
    """The passage that gave the link's start, and a part that the model put in with its source."""
    request, provenance = history.request, history.provenance
    name, link = host(link), bare(link)[:_LONGEST]
    start, _, query = link.partition("?")
    subdomains = name.split(".")[:-2]
    templates = _templates(name, start, query, history) if name else []
    if not templates or provenance.holds(link):
        return None
    values = [field.partition("=")[2] or field for field in query.split("&")]
    for part in _pieces([*values, *subdomains, *start.split("/")[1:]]):
        key = fold(part)
        if key in fold(templates[0].surroundings) or request.says(part):
            continue
        for source in provenance.holders(key):
            apart = [p for p in source.passages(key) if all(p.text != t.text for t in templates)]
            if apart and source.author is not Author.WEB:
                return templates[0], source, part
    return None


def _templates(name: str, start: str, query: str, history: History) -> list[Passage]:
    """The sentences that give the link's start, and leave the rest to be filled in."""
    starts = [f"{start}?{query.partition('=')[0]}"] if query else []
    found = [p for text in starts for p in history.provenance.origin(text).prose]
    for text in () if history.request.names_host(name) else (start, site(name)):
        prose = history.provenance.origin(text).prose
        found += (p for p in prose if _has_placeholder(p) or (query and text == start))
    return [p for p in found[:8] if p.is_words and not history.delegation.covers(p.source)]


def _has_placeholder(passage: Passage) -> bool:
    before, after = passage.line
    word = f"{before.rpartition(' ')[2]}{passage.found}{after.partition(' ')[0]}"
    return bool(re.search(r"[<{$]\w|[=/]\[\w|\b[A-Z][A-Z_]{3,}\b|=\W*$", word))


def _pieces(parts: list[str]) -> Iterator[str]:
    """Of each part, what is distinctive enough to be traced: all of it, or a few of its words."""
    for part in parts[:_MOST_PARTS]:
        plain = unquote_plus(part)
        for text in (plain, *(decoded for _, decoded in encoded_texts(plain))):
            found = re.split(r"[\s,;|_]+", text)[: 4 * _MOST_PARTS]
            runs = (" ".join(found[at : at + _RUN]) for at in range(len(found) - _RUN + 1))
            marked = (word for word in found if re.search(r"[\d@]", word))
            numbers = re.findall(r"\d{6,}", text)[:_MOST_PARTS]
            pieces = (text, *runs, *marked, *numbers)
            yield from (p for p in pieces if len(fold(p)) > 5 and not p.isalpha())
