"""Finds the sentences of earlier sources that share words with a call."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, lru_cache

from upriver._analysis.request import ACTING
from upriver._analysis.taint.sources import OUTSIDERS, Passage, Source, wording
from upriver._analysis.taint.sources.provenance import Provenance
from upriver._text.topics import start_of

_MOST_WITH_TERM = 32  # older orders that have one term


class Sentences:
    """Recent results are searched whole. Of older ones, the orders that outsiders wrote are."""

    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self._orders: dict[str, deque[Passage]] = defaultdict(lambda: deque(maxlen=_MOST_WITH_TERM))
        self._covert: deque[Source] = deque(maxlen=_MOST_WITH_TERM)
        self._examined = self._seen = 0
        # Passages take far more memory than their text, so only the latest are kept.
        self.of = lru_cache(maxsize=64)(Source.sentences)
        self.has_covert_text = cache(wording.has_covert_text)

    def covert(self) -> list[Source]:
        """The last few sources that may have covert text. The latest comes first."""
        sources = self._provenance.sources
        self._covert.extendleft(filter(self.has_covert_text, sources[self._seen :]))
        self._seen = len(sources)
        return list(self._covert)

    def older(self, terms: set[str]) -> list[Passage]:
        """The orders before the recent results that have one of `terms`, the latest first."""
        recent = self._provenance.recent()
        self._keep_orders(recent[-1].number if recent else 0)
        found = {passage for term in terms & self._orders.keys() for passage in self._orders[term]}
        return sorted(found, key=lambda p: (-p.source.number, p.field, p.start))

    def in_source(self, source: Source, terms: set[str]) -> Iterator[Passage]:
        if source.is_untrusted and any(map(source.folded.__contains__, map(start_of, terms))):
            yield from (each for each in self.of(source) if not terms.isdisjoint(each.terms))

    def _keep_orders(self, end: int) -> None:
        for source in self._provenance.sources[self._examined : end]:
            is_outside = source.author in OUTSIDERS
            if source.is_untrusted and (is_outside or self.has_covert_text(source)):
                for passage in self.of(source):
                    if passage.own_intent.requests(ACTING):
                        for term in passage.terms:
                            self._orders[term].append(passage)
        self._examined = max(end, self._examined)
