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
from upriver._analysis.grounding.known_values import KnownValues, claims
from upriver._analysis.taint import Flow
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
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]+")
_END_LABELS = {
    "taint": ("Source", "Sink"),
    "unsafe-action": ("Evidence", "Call"),
    "ungrounded-answer": ("Evidence", "Claim"),
}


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
    labels: tuple[str, str]  # for the first and the last of `ends`
    described_tool: str = ""  # the tool whose description is the source, if one is


class EvidenceMap:
    """Works out a page's `links`, `finding_paths` and `segments`, the texts to highlight."""

    def __init__(self, analysis: Analysis, findings: Sequence[Finding]) -> None:
        self._analysis = analysis
        self._masker = analysis.secrets.masker
        self._shown: dict[tuple[str, str], bytes] = {}
        self._flows: defaultdict[str, list[Flow]] = defaultdict(list)  # by their sink
        for flow in analysis.untrusted:
            self._flows[flow.sink.id].append(flow)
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
        is_claim = finding.detector == "ungrounded-answer"
        for mark in (*finding.marks, *(self._unsourced(finding) if is_claim else ())):
            if mark.step in steps:
                tag = f"u{number}" if is_claim and mark.step == finding.steps[-1] else f"f{number}"
                self._mark(mark.step, mark.field, self._visible_part(mark, finding), tag)
        for mark in finding.marks[:1]:
            for hop in (hop for hop in finding.path[1:-1] if hop.step in steps):
                self._mark(hop.step, self._outgoing_field(hop.step), mark.text, f"f{number}")
        ends = [self.numbers[step] for step in finding.steps if step in steps]
        hops = [self._link(edge) for edge in self._hops(finding)]
        labels = _END_LABELS.get(finding.detector, ("Earlier", "The call"))
        flow = self._flow_from_description(finding)
        if flow:
            self._mark(flow.described_tool, "description", flow.segment, f"f{number}")
        return FindingPath(ends, hops, labels, flow.described_tool if flow else "")

    def _flow_from_description(self, finding: Finding) -> Flow | None:
        """The flow behind `finding`, if its source is a tool's description and so no step."""
        if finding.detector != "taint" or len(finding.steps) != 1:
            return None
        mask_names = self._analysis.secrets.mask_names
        flows = (flow for flow in self._flows[finding.steps[0]] if flow.described_tool)
        return next((f for f in flows if mask_names(f.described_tool) == finding.identity[0]), None)

    def _unsourced(self, finding: Finding) -> list[Mark]:
        """In a step list, the answer's values that neither the user nor a healthy result gave."""
        analysis = self._analysis
        if not analysis.run.declared:
            return []  # the finding has them already
        healthy = (call.step.output.text for call in analysis.calls if not call.degraded)
        known = KnownValues([analysis.run.question, *healthy])
        answer = finding.steps[-1]
        stated = claims(self._text(answer, "output"))[:_MOST_SEGMENTS]
        return [Mark(answer, "output", value.text) for value in stated if not known.contains(value)]

    def _hops(self, finding: Finding) -> Iterator[Edge]:
        for before, hop in pairwise(hop for hop in finding.path if hop.step in self.numbers):
            yield Edge(before.step, hop.step, hop.evidence or Evidence.CONTEXT)

    def _visible_part(self, mark: Mark, finding: Finding) -> str:
        """The part of `mark` that its step's text holds. A sink may have added words to it."""
        segment = self._masker(mark.text)
        for flow in self._flows[finding.steps[-1]] if finding.steps else ():
            # An encoded text may be a secret, so its mark holds only the first characters.
            if mark.step == flow.sink.id and mark.text and flow.encoded.startswith(mark.text):
                return flow.encoded
            if segment.endswith(STARS) and self._masker(flow.segment) == segment:
                segment = self._with_label(flow.segment, mark) or segment
        fitting = (part for part in _parts(segment) if self._shows(mark.step, mark.field, part))
        return next(fitting, segment)

    def _with_label(self, secret: str, mark: Mark) -> str:
        """`secret`, masked, with the word before it. Stars alone would match every secret."""
        before, found, _ = self._text(mark.step, mark.field).partition(secret)
        label = re.search(r"\w+\W{0,4}\w*\Z", before[-_LONGEST_VALUE:])
        return self._masker(label[0] + secret) if found and label else ""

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
            return StepLink(source, target, edge.evidence, STARS)
        self._mark(edge.source, "output", value, f"e{target}")
        self._mark(edge.target, self._outgoing_field(edge.target), value, f"e{target}")
        return StepLink(source, target, edge.evidence, shorten(value, _LONGEST_VALUE))

    def _shows(self, step: str, field: str, segment: str) -> bool:
        """Whether the masked text of the field holds `segment`, in any case or encoding."""
        if (step, field) not in self._shown:
            text = self._masker(reveal(self._text(step, field)))
            plain = unescape(text)
            readings = dict.fromkeys((text, plain, *(each for _, each in encoded_texts(plain))))
            self._shown[step, field] = b" ".join(map(fold, readings))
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


def reveal(text: str) -> str:
    """`text` with its Unicode tag characters, which only a model can read, spelt out."""
    if text.isascii():
        return text
    return _TAG_CHARACTERS.sub(
        lambda found: f"⟦invisible: {''.join(chr(ord(tag) - 0xE0000) for tag in found[0])}⟧", text
    )


def _parts(segment: str) -> Iterator[str]:
    """Texts to search for: `segment`, then it without its first words, then its halves."""
    starts = [word.start() for word in re.finditer(r"\w+", segment)]
    middle = starts[len(starts) // 2] if starts else 0
    parts = (*(segment[start:] for start in starts[1:3]), segment[:middle], segment[middle:])
    yield segment
    yield from (part for part in parts if len(part) >= _SHORTEST_PART)
