"""Finds the sentences of earlier sources that share words with a call."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, lru_cache

from upriver._analysis.request import ACTING
from upriver._analysis.taint.sources import OUTSIDERS, Passage, Source, wording
from upriver._analysis.taint.sources.provenance import Provenance
from upriver._text.excerpts import terms_in
from upriver._text.topics import start_of

_MOST = 32  # covert sources; sources with one term; orders with one term in one source


class Sentences:
    """Recent results are searched whole. Of older ones, the orders that outsiders wrote are."""

    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self._with_term: dict[str, list[Source]] = defaultdict(list)
        self._covert: deque[Source] = deque(maxlen=_MOST)
        self._listed = self._seen = 0
        # Passages take far more memory than their text, so only the latest are kept.
        self.of = lru_cache(maxsize=64)(Source.sentences)
        self.has_covert_text = cache(wording.has_covert_text)
        self._orders = cache(_orders_by_term)

    def covert(self) -> list[Source]:
        """The last few sources that may have covert text. The latest comes first."""
        sources = self._provenance.sources
        self._covert.extendleft(filter(self.has_covert_text, sources[self._seen :]))
        self._seen = len(sources)
        return list(self._covert)

    def older(self, words: set[str], names: set[str]) -> list[Source]:
        """The sources to search for orders besides the recent ones, the latest first.

        They are the last few covert ones, the first with each word and the last few with each name.
        """
        end = min((source.number for source in self._provenance.recent()), default=0)
        for source in self._provenance.sources[self._listed : end]:
            if source.is_untrusted and (source.author in OUTSIDERS or self.has_covert_text(source)):
                for term in terms_in(" ".join(source.plain_texts)):
                    self._with_term[term].append(source)
        self._listed = max(end, self._listed)
        found = {source for source in self.covert() if source.number < end}
        found.update(self._with_term[term][0] for term in words & self._with_term.keys())
        found.update(*(self._with_term.get(term, [])[-_MOST:] for term in names))
        return sorted(found, key=lambda source: -source.number)

    def orders_in(self, source: Source, terms: set[str]) -> list[Passage]:
        orders = self._orders(source)
        found = {passage for term in terms & orders.keys() for passage in orders[term]}
        return sorted(found, key=lambda passage: (passage.field, passage.start))

    def in_source(self, source: Source, terms: set[str]) -> Iterator[Passage]:
        if source.is_untrusted and any(map(source.folded.__contains__, map(start_of, terms))):
            yield from (each for each in self.of(source) if not terms.isdisjoint(each.terms))


def _orders_by_term(source: Source) -> dict[str, deque[Passage]]:
    orders: dict[str, deque[Passage]] = defaultdict(lambda: deque(maxlen=_MOST))
    for passage in (each for each in source.sentences() if each.own_intent.requests(ACTING)):
        for term in passage.terms:
            orders[term].append(passage)
    return orders
