"""All that a run's page shows beyond the result of its check. No secret gets past this module."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from upriver._analysis import Analysis
from upriver._analysis.calls import leaves
from upriver._analysis.grounding.failures import Fate
from upriver._analysis.grounding.spread import spread
from upriver._model import Capture, Content, Finding, Kind, Message, Status, Step
from upriver._report.html.evidence import Link, Ties, Trail
from upriver._report.html.passage import Piece, Segments, passage
from upriver._text.lenient_json import parse
from upriver._text.terminal import shorten

MOST_FINDINGS = 200
_MOST_STEPS = 5000  # beside those on a finding's path
_MOST_MESSAGES = 6  # of a model call's prompt
_TEXT_BUDGET = 2_000_000  # characters, shared out among the steps
_LONGEST_TEXT, _SHORTEST_TEXT = 20_000, 400
_LONGEST_NAME = 120
_LONGEST_HINT = 60
_CAPTURE_NOTES = {Capture.ABSENT: "not recorded", Capture.CUT: "cut by the tracer"}


class Field(Struct, frozen=True, array_like=True):
    label: str
    pieces: list[Piece]
    note: str = ""


class Node(Struct, frozen=True, array_like=True):
    """A step, in the graph and in the panel beside it."""

    number: int
    id: str
    kind: str  # tool, model, message, answer; in a step list, reason
    title: str
    hint: str  # what tells it from other calls of the same tool
    lane: int
    untrusted: bool
    acts: bool
    trouble: str  # its defect, or that it is downstream of one
    facts: list[str]
    elapsed: float | None  # seconds from the start of the run
    fields: list[Field]


class Detail(Struct, frozen=True):
    question: Field
    request: str  # the question, in a line
    verdict: str  # why the answer has the verdict that it has
    source: str
    gaps: list[str]
    lanes: list[str]
    steps: int
    nodes: list[Node]
    links: list[Link]
    edges_left_out: int
    trails: list[Trail]  # in the order of the findings


def describe(analysis: Analysis, findings: Sequence[Finding]) -> Detail:
    run, masker = analysis.run, analysis.secrets.masker
    ties = Ties(analysis, findings[:MOST_FINDINGS])
    kept = _kept_numbers(len(run.steps), ties.trails)
    writer = _Writer(analysis, ties, _TEXT_BUDGET // (len(kept) or 1))
    nodes = [writer.node(number, run.steps[number - 1]) for number in sorted(kept)]
    links = [link for link in ties.links if link.source in kept and link.target in kept]
    asked = Content(run.question, Capture.PRESENT if run.user_messages else Capture.ABSENT)
    return Detail(
        question=writer.field("Request", asked),
        request=writer.name(run.question),
        verdict=masker(analysis.judgement.detail),
        source=masker(", ".join(filter(None, (run.container, run.producer)))),
        gaps=[masker(gap) for gap in run.gaps],
        lanes=[writer.name(agent) for agent in writer.lanes],
        steps=len(run.steps),
        nodes=nodes,
        links=links,
        edges_left_out=ties.edges_left_out + len(ties.links) - len(links),
        trails=ties.trails,
    )


def _kept_numbers(count: int, trails: Sequence[Trail]) -> set[int]:
    """Every step; of a very long run, its two ends and what the findings name."""
    half = _MOST_STEPS // 2
    kept = {*range(1, min(half, count) + 1), *range(max(count - half, 0) + 1, count + 1)}
    for trail in trails:
        kept.update(trail.ends, *((hop.source, hop.target) for hop in trail.hops))
    return kept


class _Writer:
    def __init__(self, analysis: Analysis, ties: Ties, share: int) -> None:
        self._run = analysis.run
        self._veil = analysis.secrets.masker
        self._ties = ties
        self._limit = min(max(share, _SHORTEST_TEXT), _LONGEST_TEXT)
        self._roles = {call.step.id: call.role for call in analysis.calls}
        self._defects = analysis.defects
        self._fates = {failure.call.step.id: failure.fate for failure in analysis.failures}
        self._tainted = {found.step for found in spread(analysis)}
        self._start = min((step.start for step in analysis.run.steps if step.start), default=0)
        self.lanes: dict[str, int] = {}

    def node(self, number: int, step: Step) -> Node:
        role = self._roles.get(step.id)
        kind, title = self._heading(step)
        return Node(
            number=number,
            id=self.name(step.id),
            kind=kind,
            title=self.name(title),
            hint=self._hint(step),
            lane=self.lanes.setdefault(step.agent, len(self.lanes)),
            untrusted=bool(role and "source" in role.names),
            acts=bool(role and role.writes),
            trouble=self._trouble(step),
            facts=list(self._facts(step)),
            elapsed=(step.start - self._start) / 1e9 if step.start else None,
            fields=list(self._fields(step)),
        )

    def name(self, text: str) -> str:
        return shorten(self._veil(text), _LONGEST_NAME)

    def field(self, label: str, content: Content, segments: Segments | None = None) -> Field:
        pieces = passage(self._veil(content.text), segments or {}, self._limit)
        note = _CAPTURE_NOTES.get(content.capture, "" if pieces else "empty")
        return Field(label, pieces, note)

    def _heading(self, step: Step) -> tuple[str, str]:
        if step.recipient:
            return "message", f"to {step.recipient}"
        if step.kind is Kind.ANSWER:
            return "answer", "final answer"
        if step.kind is Kind.TOOL or self._run.declared:
            return step.kind.value, step.name or step.id
        return "model", step.name or "model call"

    def _hint(self, step: Step) -> str:
        if step.kind is not Kind.TOOL:
            return ""
        values = leaves(parse(self._veil(step.arguments.text)))
        first = next((text for _, text in values), "")
        return shorten(self._veil(first), _LONGEST_HINT)

    def _trouble(self, step: Step) -> str:
        if step.status is Status.PAUSED:
            return "not run"
        if step.id in self._defects:
            return self._defects[step.id].defect.value
        return "tainted" if step.id in self._tainted else ""

    def _facts(self, step: Step) -> Iterator[str]:
        if step.id in self._defects:
            yield self.name(str(self._defects[step.id]))
        if fate := self._fates.get(step.id):
            yield "left open" if fate is Fate.OPEN else fate.value
        if step.history:
            yield "from an earlier turn"
        if step.tokens is not None:
            yield f"{step.tokens:,} tokens"
        if step.finish:
            yield f"finish: {self.name(step.finish)}"
        if step.start and step.end:
            yield f"took {(step.end - step.start) / 1e9:.2f} s"
        yield f"line {step.line}"

    def _fields(self, step: Step) -> Iterator[Field]:
        segments = self._ties.segments
        for message in self._news(step.prompt):
            yield self.field(f"Input, from the {message.role}", message.content)
        if step.kind is Kind.TOOL or step.arguments.text:
            yield self.field("Input", step.arguments, segments.get((step.id, "arguments")))
        calls = () if step.reply is None else self._run.messages[step.reply].calls
        if step.output.text or not calls:
            yield self.field("Output", step.output, segments.get((step.id, "output")))
        for call in calls:
            yield self.field(f"Output, a call of {self.name(call.tool)}", call.arguments)
        if step.error:
            yield self.field("Error", Content(step.error))

    def _news(self, last: int | None) -> list[Message]:
        """The end of a prompt: what came after the model's last turn."""
        news: list[Message] = []
        while last is not None and len(news) < _MOST_MESSAGES:
            message = self._run.messages[last]
            if message.role == "assistant" and news:
                break
            news.append(message)
            last = message.previous
        return news[::-1]
