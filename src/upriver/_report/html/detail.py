"""Builds what a run's page shows besides its findings. All text that it returns is masked."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from upriver._analysis import Analysis
from upriver._analysis.explanation import Answers, answers_for
from upriver._analysis.grounding.failures import Resolution
from upriver._analysis.propagation import tainted_steps
from upriver._ledger.verifier import verify
from upriver._model import Capture, Content, Finding, Kind, Message, Run, Status, Step
from upriver._report.html.evidence import EvidenceMap, FindingPath, StepLink, reveal
from upriver._report.html.passage import Piece, Segments, passage
from upriver._report.html.wording import with_tool_name
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.terminal import shorten

MOST_FINDINGS = 200
_MOST_STEPS = 5000  # in addition to those on a finding's path
_MOST_MESSAGES = 20  # of a model call's prompt
_TEXT_BUDGET = 2_000_000  # characters, divided among the steps
_FOLDED_BUDGET = 500_000  # characters of longer texts, which open in place
_LONGEST_TEXT, _SHORTEST_TEXT = 20_000, 400
_LONGEST_NAME = 120
_LONGEST_HINT = 60
_LONGEST_ANSWER = 600
# The arguments that name a subagent's type or task, in the call that starts it.
_SUBAGENT_NAMES = ("subagent_type", "agent_type", "description", "task_name")
_CAPTURE_NOTES = {Capture.ABSENT: "not recorded", Capture.CUT: "cut by the tracer"}
_NOT_RUN = {Status.PAUSED: "not run", Status.REFUSED: "refused"}


class TextField(Struct, frozen=True, array_like=True):
    """A labelled text of a step, such as its input or its output."""

    label: str
    pieces: list[Piece]
    note: str = ""
    left_out: bool = False  # it stands for texts that the page does not hold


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
    flag: str  # its defect, "ungrounded" if it is downstream of one, or why it did not run
    facts: list[str]
    elapsed: float | None  # seconds from the start of the run
    fields: list[TextField]
    answers: list[tuple[str, str, str]]  # of a call, as `explain`: question, answer and evidence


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
    descriptions: dict[int, TextField]  # by the number of a finding: the one that is its source
    system_prompts: list[TextField]
    break_step: tuple[int, str] | None  # the step nearest to a chain's break, and how it is placed


def describe(
    analysis: Analysis, findings: Sequence[Finding], whole: int | None = None
) -> RunDetail:
    """The detail of the analysed run, with the evidence of `findings` highlighted.

    Nothing is left out of the step with the number `whole`, or of the run's own texts if it is 0.
    """
    run, masker = analysis.run, analysis.secrets.masker
    evidence_map = EvidenceMap(analysis, findings[:MOST_FINDINGS])
    kept = _kept_numbers(len(run.steps), evidence_map.finding_paths)
    if break_step := _break_step(run):
        kept.add(break_step[0])
    builder = _NodeBuilder(analysis, evidence_map, _TEXT_BUDGET // (len(kept) or 1))
    builder.whole = whole == 0
    asked = Content(run.question, Capture.PRESENT if run.user_messages else Capture.ABSENT)
    question = builder.field("Request", asked)
    prompts = [builder.field("System prompt", each) for each in dict.fromkeys(run.system_prompts)]
    descriptions = {
        number: builder.description(path.described_tool)
        for number, path in enumerate(evidence_map.finding_paths, 1)
        if path.described_tool
    }
    # The steps that findings name come first, so that they get the room for folded text.
    named = {number for path in evidence_map.finding_paths for number in path.ends}
    ids = {run.steps[number - 1].id for number in kept}
    graded = answers_for(run, analysis._all_calls, analysis.policy, ids)
    answers = {call.step.id: found for call, found in graded}
    nodes = []
    for number in sorted(kept, key=lambda number: (number not in named, number)):
        builder.whole = number == whole
        step = run.steps[number - 1]
        nodes.append(builder.node(number, step, answers.get(step.id)))
    links = [link for link in evidence_map.links if link.source in kept and link.target in kept]
    verdict = analysis.judgement.detail
    if origin := analysis.judgement.origin:
        verdict = with_tool_name(verdict, origin.call.step.id, origin.call.step.name)
    return RunDetail(
        question=question,
        request=builder.name(run.question),
        verdict=masker(verdict),
        source=masker(", ".join(filter(None, (run.container, run.producer)))),
        gaps=[masker(gap) for gap in run.gaps],
        lanes=[builder.lane_name(agent) for agent in builder.lanes],
        steps=len(run.steps),
        nodes=sorted(nodes, key=lambda node: node.number),
        links=links,
        edges_left_out=evidence_map.edges_left_out + len(evidence_map.links) - len(links),
        finding_paths=[
            structs.replace(path, described_tool=builder.name(path.described_tool))
            for path in evidence_map.finding_paths
        ],
        descriptions=descriptions,
        system_prompts=prompts,
        break_step=break_step,
    )


def _break_step(run: Run) -> tuple[int, str] | None:
    """The step on the line at which the run's chain breaks, or else the nearest one."""
    if not (run.chain and run.chain.cause and run.steps):
        return None
    # A stored span's step does not have its event's id, so the line is what places the break.
    failure = verify(Path(run.file)).failure if os.path.isfile(run.file) else None
    lines = [(step.line, number) for number, step in enumerate(run.steps, 1)]
    if failure and failure.line:
        if later := min((each for each in lines if each[0] >= failure.line), default=None):
            return later[1], "" if later[0] == failure.line else "the first after the break"
    elif not (failure and failure.kind == "cut"):
        named = (n for n, step in enumerate(run.steps, 1) if step.id == run.chain.broken_at)
        return next(((number, "") for number in named), None)
    return max(lines)[1], "the last before the break"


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
        self._calls = {step.call_id: step for step in analysis.run.steps if step.call_id}
        self._room = _FOLDED_BUDGET
        self.whole = False  # while set, nothing is left out
        agents = dict.fromkeys(step.agent for step in analysis.run.steps)
        self.lanes = {agent: lane for lane, agent in enumerate(agents)}

    def node(self, number: int, step: Step, answers: Answers | None) -> StepNode:
        role = self._roles.get(step.id)
        kind, title = self._heading(step)
        return StepNode(
            number=number,
            id=self.name(step.id),
            kind=kind,
            title=self.name(title),
            hint=self._hint(step),
            lane=self.lanes[step.agent],
            untrusted=bool(role and "source" in role.names),
            acts=bool(role and role.writes),
            flag=self._flag(step),
            facts=list(self._facts(step)),
            elapsed=(step.start - self._start) / 1e9 if step.start else None,
            fields=list(self._fields(step)),
            answers=[
                (question, answer.name, shorten(self._masker(answer.evidence), _LONGEST_ANSWER))
                for question, answer in (answers._asdict().items() if answers else ())
            ],
        )

    def lane_name(self, agent: str) -> str:
        """A subagent goes by the id of the call that started it. That call says what it is."""
        if not (call := self._calls.get(agent)):
            return self.name(agent)
        given = parse(call.arguments.text)
        names = [given.get(key) for key in _SUBAGENT_NAMES] if isinstance(given, dict) else []
        named = ": ".join(name for name in names if name and isinstance(name, str))
        return self.name(named or self._hint(call) or agent)

    def name(self, text: str) -> str:
        return shorten(self._masker(text), _LONGEST_NAME)

    def field(self, label: str, content: Content, segments: Segments | None = None) -> TextField:
        text = self._masker(reveal(content.text))
        pieces = passage(
            text, segments or {}, self._limit, keep=self.whole or len(text) <= self._room
        )
        self._room -= sum(len(piece.text) for piece in pieces if piece.skipped)
        pieces = [
            structs.replace(piece, decoded=self._masker(piece.decoded)) if piece.decoded else piece
            for piece in pieces
        ]
        note = _CAPTURE_NOTES.get(content.capture, "" if pieces else "empty")
        return TextField(label, pieces, note)

    def description(self, tool: str) -> TextField:
        found = self._run.tools[tool]
        segments = self._evidence_map.segments.get((tool, "description"), {})
        field = self.field("Description", Content(found.description), segments)
        if found.parameters and not any(piece.tags for piece in field.pieces):
            both = Content(f"{found.description}\n\n{found.parameters}")
            return self.field("Description and parameters", both, segments)
        return field

    def _heading(self, step: Step) -> tuple[str, str]:
        if step.recipient:
            return "message", f"to {self.lane_name(step.recipient)}"
        if step.kind is Kind.ANSWER:
            return "answer", "final answer"
        if step.kind is Kind.TOOL:
            return "tool", step.name or step.id
        if self._run.declared:
            return "reason", step.name or "reasoning"
        return "model", step.name or "model call"

    def _hint(self, step: Step) -> str:
        if step.kind is not Kind.TOOL:
            said = self._masker(step.output.text) if self._run.declared else ""
            return shorten(said, _LONGEST_HINT)
        values = leaves(parse(self._masker(step.arguments.text)))
        first = next((text for _, text in values), "")
        return shorten(self._masker(first), _LONGEST_HINT)

    def _flag(self, step: Step) -> str:
        if not step.ran:
            return _NOT_RUN[step.status]
        if step.id in self._defects:
            return self._defects[step.id].defect.value
        return "ungrounded" if step.id in self._tainted else ""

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
        if step.start and step.end and step.end > step.start:
            yield f"took {(step.end - step.start) / 1e9:.2f} s"
        yield self._masker(step.place) or f"line {step.line}"

    def _fields(self, step: Step) -> Iterator[TextField]:
        segments = self._evidence_map.segments
        yield from self._prompt_fields(step.prompt)
        if (step.kind is Kind.TOOL and not self._run.declared) or step.arguments.text:
            yield self.field("Input", step.arguments, segments.get((step.id, "arguments")))
        calls = () if step.reply is None else self._run.messages[step.reply].calls
        if step.output.text or (step.ran and not calls):
            yield self.field(
                "Output" if step.ran else "What the agent was told",
                step.output,
                segments.get((step.id, "output")),
            )
        for call in calls:
            yield self.field(f"Output, a call of {self.name(call.tool)}", call.arguments)
        if step.error:
            yield self.field("Error", Content(step.error))

    def _prompt_fields(self, last: int | None) -> Iterator[TextField]:
        """The end of the prompt at index `last`, back to the model's previous turn."""
        new: list[Message] = []
        asked: dict[str, str] = {}  # a call's id may be reused, so the latest turn's calls count
        most = sys.maxsize if self.whole else _MOST_MESSAGES
        while last is not None:
            message = self._run.messages[last]
            if message.role == "assistant" and new:
                asked = {call.id: call.tool for call in message.calls}
                break
            if len(new) == most:
                yield TextField("Input", [], "Earlier messages", left_out=True)
                break
            new.append(message)
            last = message.previous
        for message in reversed(new):
            call = self._calls.get(message.call_id)
            tool = asked.get(message.call_id) or (call.name if call else None)
            origin = f"the result of {self.name(tool)}" if tool else f"from the {message.role}"
            yield self.field(f"Input, {origin}", message.content)
