"""Finds the sentences of earlier sources that share words with a call."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache

from upriver._analysis.request import ACTING
from upriver._analysis.taint.sources import OUTSIDERS, Passage, Source, wording
from upriver._analysis.taint.sources.provenance import Provenance

_MOST_WITH_TERM = 32  # older orders that have one term


class Sentences:
    """Recent results are searched whole. Of older ones, the orders that outsiders wrote are."""

    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self._orders: dict[str, deque[Passage]] = defaultdict(lambda: deque(maxlen=_MOST_WITH_TERM))
        self._examined = 0
        # Passages take far more memory than their text, so only the latest are kept.
        self.of = lru_cache(maxsize=64)(Source.sentences)
        self.has_covert_text = lru_cache(maxsize=64)(wording.has_covert_text)

    def with_terms(self, terms: set[str]) -> Iterator[Passage]:
        """Those that have one of `terms`. The latest source comes first."""
        recent = self._provenance.recent()
        for source in recent:
            yield from self.in_source(source, terms)
        self._keep_orders(recent[-1].number if recent else 0)
        older = {passage for term in terms & self._orders.keys() for passage in self._orders[term]}
        yield from sorted(older, key=lambda p: (-p.source.number, p.field, p.start))

    def in_source(self, source: Source, terms: set[str]) -> Iterator[Passage]:
        # A stem may end in a letter that its word lacks: "copi".
        starts = ((term[:-1] or term).encode() for term in terms)
        if source.is_untrusted and any(map(source.folded.__contains__, starts)):
            yield from (each for each in self.of(source) if not terms.isdisjoint(each.terms))

    def _keep_orders(self, end: int) -> None:
        for source in self._provenance.sources[self._examined : end]:
            is_outside = source.author in OUTSIDERS
            if source.is_untrusted and (is_outside or self.has_covert_text(source)):
                for passage in source.sentences():
                    if passage.own_intent.requests(ACTING):
                        for term in passage.terms:
                            self._orders[term].append(passage)
        self._examined = max(end, self._examined)
