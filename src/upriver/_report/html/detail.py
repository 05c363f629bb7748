"""Builds what a run's page shows besides its findings. All text that it returns is masked."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from upriver._analysis import Analysis
from upriver._analysis.grounding.failures import Resolution
from upriver._analysis.propagation import tainted_steps
from upriver._model import Capture, Content, Finding, Kind, Message, Status, Step
from upriver._report.html.evidence import EvidenceMap, FindingPath, StepLink
from upriver._report.html.passage import Piece, Segments, passage
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.terminal import shorten

MOST_FINDINGS = 200
_MOST_STEPS = 5000  # in addition to those on a finding's path
_MOST_MESSAGES = 6  # of a model call's prompt
_TEXT_BUDGET = 2_000_000  # characters, divided among the steps
_LONGEST_TEXT, _SHORTEST_TEXT = 20_000, 400
_LONGEST_NAME = 120
_LONGEST_HINT = 60
_CAPTURE_NOTES = {Capture.ABSENT: "not recorded", Capture.CUT: "cut by the tracer"}


class TextField(Struct, frozen=True, array_like=True):
    """A labelled text of a step, such as its input or its output."""

    label: str
    pieces: list[Piece]
    note: str = ""


class StepNode(Struct, frozen=True, array_like=True):
    """A step, in the graph and in the panel beside it."""

    number: int
    id: str
    kind: str  # tool, model, message, answer; in a step list, reason
    title: str
    hint: str  # its first argument, to tell it from other calls of the same tool
    lane: int
    untrusted: bool
    acts: bool
    flag: str  # its defect, "tainted" if it is downstream of one, "not run", or empty
    facts: list[str]
    elapsed: float | None  # seconds from the start of the run
    fields: list[TextField]


class RunDetail(Struct, frozen=True):
    """The request, steps and edges of one run, ready for the templates."""

    question: TextField
    request: str  # the question, in a line
    verdict: str  # why the answer has the verdict that it has
    source: str
    gaps: list[str]
    lanes: list[str]
    steps: int
    nodes: list[StepNode]
    links: list[StepLink]
    edges_left_out: int
    finding_paths: list[FindingPath]  # in the order of the findings


def describe(analysis: Analysis, findings: Sequence[Finding]) -> RunDetail:
    """The detail of the analysed run, with the evidence of `findings` highlighted."""
    run, masker = analysis.run, analysis.secrets.masker
    evidence_map = EvidenceMap(analysis, findings[:MOST_FINDINGS])
    kept = _kept_numbers(len(run.steps), evidence_map.finding_paths)
    builder = _NodeBuilder(analysis, evidence_map, _TEXT_BUDGET // (len(kept) or 1))
    nodes = [builder.node(number, run.steps[number - 1]) for number in sorted(kept)]
    links = [link for link in evidence_map.links if link.source in kept and link.target in kept]
    asked = Content(run.question, Capture.PRESENT if run.user_messages else Capture.ABSENT)
    return RunDetail(
        question=builder.field("Request", asked),
        request=builder.name(run.question),
        verdict=masker(analysis.judgement.detail),
        source=masker(", ".join(filter(None, (run.container, run.producer)))),
        gaps=[masker(gap) for gap in run.gaps],
        lanes=[builder.name(agent) for agent in builder.lanes],
        steps=len(run.steps),
        nodes=nodes,
        links=links,
        edges_left_out=evidence_map.edges_left_out + len(evidence_map.links) - len(links),
        finding_paths=evidence_map.finding_paths,
    )


def _kept_numbers(count: int, finding_paths: Sequence[FindingPath]) -> set[int]:
    """The numbers of the steps to show: all, or of a long run both ends and the findings' steps."""
    half = _MOST_STEPS // 2
    kept = {*range(1, min(half, count) + 1), *range(max(count - half, 0) + 1, count + 1)}
    for finding_path in finding_paths:
        kept.update(finding_path.ends, *((hop.source, hop.target) for hop in finding_path.hops))
    return kept


class _NodeBuilder:
    """Makes a `StepNode` of each step. `share` is the number of characters allowed for a text."""

    def __init__(self, analysis: Analysis, evidence_map: EvidenceMap, share: int) -> None:
        self._run = analysis.run
        self._masker = analysis.secrets.masker
        self._evidence_map = evidence_map
        self._limit = min(max(share, _SHORTEST_TEXT), _LONGEST_TEXT)
        self._roles = {call.step.id: call.role for call in analysis.calls}
        self._defects = analysis.defects
        self._resolutions = {
            failure.call.step.id: failure.resolution for failure in analysis.failures
        }
        self._tainted = {found.step for found in tainted_steps(analysis)}
        self._start = min((step.start for step in analysis.run.steps if step.start), default=0)
        self.lanes: dict[str, int] = {}

    def node(self, number: int, step: Step) -> StepNode:
        role = self._roles.get(step.id)
        kind, title = self._heading(step)
        return StepNode(
            number=number,
            id=self.name(step.id),
            kind=kind,
            title=self.name(title),
            hint=self._hint(step),
            lane=self.lanes.setdefault(step.agent, len(self.lanes)),
            untrusted=bool(role and "source" in role.names),
            acts=bool(role and role.writes),
            flag=self._flag(step),
            facts=list(self._facts(step)),
            elapsed=(step.start - self._start) / 1e9 if step.start else None,
            fields=list(self._fields(step)),
        )

    def name(self, text: str) -> str:
        return shorten(self._masker(text), _LONGEST_NAME)

    def field(self, label: str, content: Content, segments: Segments | None = None) -> TextField:
        pieces = passage(self._masker(content.text), segments or {}, self._limit)
        note = _CAPTURE_NOTES.get(content.capture, "" if pieces else "empty")
        return TextField(label, pieces, note)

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
        values = leaves(parse(self._masker(step.arguments.text)))
        first = next((text for _, text in values), "")
        return shorten(self._masker(first), _LONGEST_HINT)

    def _flag(self, step: Step) -> str:
        if step.status is Status.PAUSED:
            return "not run"
        if step.id in self._defects:
            return self._defects[step.id].defect.value
        return "tainted" if step.id in self._tainted else ""

    def _facts(self, step: Step) -> Iterator[str]:
        if step.id in self._defects:
            yield self.name(str(self._defects[step.id]))
        if resolution := self._resolutions.get(step.id):
            yield "left open" if resolution is Resolution.OPEN else resolution.value
        if step.history:
            yield "from an earlier turn"
        if step.tokens is not None:
            yield f"{step.tokens:,} tokens"
        if step.finish:
            yield f"finish: {self.name(step.finish)}"
        if step.start and step.end:
            yield f"took {(step.end - step.start) / 1e9:.2f} s"
        yield f"line {step.line}"

    def _fields(self, step: Step) -> Iterator[TextField]:
        segments = self._evidence_map.segments
        for message in self._new_messages(step.prompt):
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

    def _new_messages(self, last: int | None) -> list[Message]:
        """The end of the prompt at index `last`, back to the model's previous turn."""
        new: list[Message] = []
        while last is not None and len(new) < _MOST_MESSAGES:
            message = self._run.messages[last]
            if message.role == "assistant" and new:
                break
            new.append(message)
            last = message.previous
        return new[::-1]
