"""The evidence on a run's page: edges, the path of each finding, and the text to highlight.

Steps are numbered from 1. Each highlight has a tag: `f2` for the second finding, `u2` for a claim
that the second finding calls unsupported, and `e7` for an inferred edge into step 7.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from upriver._analysis import Analysis
from upriver._analysis.graph import Edge
from upriver._model import Evidence, Finding, Kind, Mark
from upriver._secrets.masker import STARS
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.terminal import shorten

_MOST_EDGES = 12  # into one step, the strongest first; a long chat has every result in each prompt
_MOST_SEGMENTS = 40  # highlighted in one text; the most severe finding's come first
_LONGEST_SEGMENT = 2000
_LONGEST_VALUE = 80
_SHORTEST_PART = 12
_ENCODED_MARK = 8  # the length of the mark of an encoded text: the start of its token


class StepLink(Struct, frozen=True, array_like=True):
    """An edge between two step numbers, with the value that flowed along it."""

    source: int
    target: int
    evidence: Evidence
    value: str = ""


class FindingPath(Struct, frozen=True):
    """The steps and edges of one finding in the graph."""

    ends: list[int]  # the steps that it names
    hops: list[StepLink]


class EvidenceMap:
    """Works out a page's `links`, `finding_paths` and `segments`, the texts to highlight."""

    def __init__(self, analysis: Analysis, findings: Sequence[Finding]) -> None:
        self._analysis = analysis
        self._masker = analysis.secrets.masker
        self._shown: dict[tuple[str, str], bytes] = {}
        self.numbers = {step.id: number for number, step in enumerate(analysis.run.steps, 1)}
        self.segments: defaultdict[tuple[str, str], dict[str, list[str]]] = defaultdict(dict)
        self.finding_paths = [
            self._finding_path(number, found) for number, found in enumerate(findings, 1)
        ]
        edges, self.edges_left_out = self._strongest_edges(findings)
        self.links = [self._link(edge) for edge in edges]

    def _finding_path(self, number: int, finding: Finding) -> FindingPath:
        """The path of `finding`. Also highlights its marks, in the steps on the way too."""
        steps = self._analysis.steps
        for mark in (mark for mark in finding.marks if mark.step in steps):
            is_claim = finding.detector == "ungrounded-answer" and mark.step == finding.steps[-1]
            unsupported = is_claim or steps[mark.step].kind is Kind.ANSWER
            tag = f"u{number}" if unsupported else f"f{number}"
            self._mark(mark.step, mark.field, self._visible_part(mark), tag)
        for mark in finding.marks[:1]:
            for hop in (hop for hop in finding.path[1:-1] if hop.step in steps):
                self._mark(hop.step, self._outgoing_field(hop.step), mark.text, f"f{number}")
        ends = [self.numbers[step] for step in finding.steps if step in steps]
        return FindingPath(ends, [self._link(edge) for edge in self._hops(finding)])

    def _hops(self, finding: Finding) -> Iterator[Edge]:
        for before, hop in pairwise(hop for hop in finding.path if hop.step in self.numbers):
            yield Edge(before.step, hop.step, hop.evidence or Evidence.CONTEXT)

    def _visible_part(self, mark: Mark) -> str:
        """The part of `mark` that its step's text holds. A sink may have added words to it."""
        if len(mark.text) == _ENCODED_MARK:
            for token, _ in encoded_texts(self._text(mark.step, mark.field)):
                if token.startswith(mark.text):
                    return token
        segment = self._masker(mark.text)
        fitting = (part for part in _parts(segment) if self._shows(mark.step, mark.field, part))
        return next(fitting, segment)

    def _strongest_edges(self, findings: Sequence[Finding]) -> tuple[list[Edge], int]:
        """The edges to draw, and how many more there are."""
        edges = {edge[:2]: edge for edge in self._analysis.graph.edges}
        for edge in (edge for finding in findings for edge in self._hops(finding)):
            if edge.evidence is Evidence.CONTEXT:
                edges.setdefault(edge[:2], edge)
        into: Counter[str] = Counter()
        kept = []
        for edge in edges.values():
            into[edge.target] += 1
            if into[edge.target] <= _MOST_EDGES:
                kept.append(edge)
        return kept, len(edges) - len(kept)

    def _link(self, edge: Edge) -> StepLink:
        source, target = self.numbers[edge.source], self.numbers[edge.target]
        if not edge.value:
            return StepLink(source, target, edge.evidence)
        value = self._masker(edge.value)
        # The value may be a piece of a secret, so it is shown only if the masked step has it too.
        if not self._shows(edge.target, self._outgoing_field(edge.target), value):
            value = STARS
        self._mark(edge.source, "output", value, f"e{target}")
        self._mark(edge.target, self._outgoing_field(edge.target), value, f"e{target}")
        return StepLink(source, target, edge.evidence, shorten(value, _LONGEST_VALUE))

    def _shows(self, step: str, field: str, segment: str) -> bool:
        """Whether the masked text of the field holds `segment`, ignoring case and escapes."""
        if (step, field) not in self._shown:
            text = self._masker(self._text(step, field))
            self._shown[step, field] = fold(text) + b" " + fold(unescape(text))
        return all(fold(part) in self._shown[step, field] for part in segment.split(STARS))

    def _text(self, step: str, field: str) -> str:
        found = self._analysis.steps[step]
        return (found.arguments if field == "arguments" else found.output).text

    def _outgoing_field(self, step: str) -> str:
        """The field through which a step passes data on: "arguments" or "output"."""
        is_call = self._analysis.steps[step].kind is Kind.TOOL and not self._analysis.run.declared
        return "arguments" if is_call else "output"

    def _mark(self, step: str, field: str, text: str, tag: str) -> None:
        segments = self.segments[step, field]
        segment = self._masker(text)[:_LONGEST_SEGMENT]
        if segment in segments or len(segments) < _MOST_SEGMENTS:
            segments.setdefault(segment, []).append(tag)


def _parts(segment: str) -> Iterator[str]:
    """Texts to search for: `segment`, then it without its first words, then its halves."""
    starts = [word.start() for word in re.finditer(r"\w+", segment)]
    middle = starts[len(starts) // 2] if starts else 0
    parts = (*(segment[start:] for start in starts[1:3]), segment[:middle], segment[middle:])
    yield segment
    yield from (part for part in parts if len(part) >= _SHORTEST_PART)
