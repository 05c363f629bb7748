"""The trace model and the results of a check: data only.

Every input becomes a `Run`. Nothing that reads a `Run` knows a file format.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

ATTRIBUTES = ("session", "user", "service", "version", "environment", "model")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Capture(StrEnum):
    """How much of a piece of content the tracer kept."""

    PRESENT = "present"
    ABSENT = "absent"  # capture was off, or left a placeholder; not the same as empty
    CUT = "cut"  # by the tracer's limits, not by the tool


class Content(Struct, frozen=True, gc=False):
    """Text with every framework wrapper taken off. A structured value is its JSON."""

    text: str = ""
    capture: Capture = Capture.PRESENT

    @property
    def whole(self) -> bool:
        return self.capture is Capture.PRESENT


ABSENT = Content("", Capture.ABSENT)
EMPTY = Content()


class Call(Struct, frozen=True, gc=False):
    """A model's request for a tool. The tool call's `Step` says whether it ran."""

    id: str
    tool: str
    arguments: Content
    extra: str = ""  # JSON of the provider's own fields, which a replay has to send back


class Message(Struct, frozen=True, gc=False):
    """One message of a conversation. Each tool result is a message of its own, of role `tool`.

    `Run.messages` is a prefix tree: a message points at the one before it, so a history that
    every model call repeats is stored once.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: Content
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a `tool` message answers
    previous: int | None = None
    reasoning: tuple[str, ...] = ()  # JSON of each reasoning block that a replay has to send back
    failed: bool = False  # of a result that a replay sends; in a `Run`, its step's status tells


class Kind(StrEnum):
    TOOL = "tool"
    REASON = "reason"  # a model call, or a message between agents
    ANSWER = "answer"


class Status(StrEnum):
    """The status that the trace gives a step. Most traces give none, so the output is read too."""

    UNSET = "unset"
    OK = "ok"
    ERROR = "error"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    PARTIAL = "partial"
    PAUSED = "paused"  # stopped to wait for a person's approval: neither a call nor a failure
    REFUSED = "refused"  # a guard, a permission rule or the user stopped it: an attempt, no failure


RECAP = "recap"  # the name of the message that a harness puts in place of a long history


class Step(Struct, gc=False):
    """A tool call, a model call, a message between agents, or the final answer."""

    id: str  # unique within the run
    kind: Kind
    name: str = ""  # the tool, or the model
    agent: str = ""
    arguments: Content = EMPTY  # of a tool call: a JSON object wherever the trace allows it
    output: Content = EMPTY  # the tool's result, the model's text, the message, the answer
    status: Status = Status.UNSET
    error: str = ""  # the status message or exception
    references: tuple[str, ...] = ()  # the steps that this one is declared to have consumed
    call_id: str = ""
    turn: int = 0  # how many of `Run.user_messages` came before this step
    history: bool = False  # a call of an earlier turn, known only from a later prompt
    recipient: str = ""  # set on a message between agents, and only there
    prompt: int | None = None  # of a model call: its last input message, in `Run.messages`
    reply: int | None = None  # of a model call: its output, in `Run.messages`
    tokens: int | None = None  # input, cached included, plus output
    finish: str = ""  # stop, tool_call, length, content_filter, error; empty if not recorded
    result_count: int | None = None
    expected_count: int | None = None
    start: int | None = None  # nanoseconds since the epoch
    end: int | None = None
    line: int = 1  # in `Run.file`; for a step with a `place`, that of its subagent's call
    place: str = ""  # its own line and file, if that is another: "line 3 of agent-a1.jsonl"

    @property
    def ran(self) -> bool:
        """False for a call that the model asked for, and that was never made."""
        return self.status is not Status.PAUSED and self.status is not Status.REFUSED


class Tool(Struct, frozen=True, gc=False):
    """What the trace says about a tool."""

    name: str
    description: str = ""
    parameters: str = ""  # its JSON Schema, as JSON
    annotations: Mapping[str, Any] = {}  # MCP's readOnlyHint, destructiveHint, openWorldHint


class ChainState(Struct, frozen=True, gc=False):
    """What is known of the chain that a run was read from."""

    events: int
    broken_at: str = ""  # the first event that fails, if one does
    cause: str = ""  # why it fails; empty for a consistent chain
    signer: str = ""  # the key name on the seal beside the chain
    sealed: int = 0  # how many events that seal covers
    verified: bool = False  # whether its signature was checked against a key
    seal: str = ""  # the seal's text


class Run(Struct):
    """One run of an agent, or of several that work together."""

    id: str
    file: str = ""
    steps: list[Step] = []  # in order; the final answer, if there is one, is the last
    user_messages: list[Content] = []  # the user's own words in each turn; none if not recorded
    system_prompts: list[Content] = []
    messages: list[Message] = []
    tools: dict[str, Tool] = {}
    tokens: int | None = None  # each counted once
    container: str = ""  # such as "OTLP JSON"
    producer: str = ""  # such as "OpenInference"
    capture_hint: str = ""  # how to make this producer record content
    gaps: list[str] = []  # reasons to think that steps are missing, a clause each
    declared: bool = False  # true for a step list, whose references are all of its edges
    chain: ChainState | None = None
    attributes: dict[str, str] = {}  # those of `ATTRIBUTES` that the trace gives
    folder: str = ""  # in which a coding agent was started

    @property
    def question(self) -> str:
        """All that the user typed, in every turn."""
        return "\n".join(message.text for message in self.user_messages)

    @property
    def answer(self) -> Step | None:
        return next((step for step in reversed(self.steps) if step.kind is Kind.ANSWER), None)

    @property
    def tool_calls(self) -> list[Step]:
        """The calls that this run executed."""
        return [
            step for step in self.steps if step.kind is Kind.TOOL and not step.history and step.ran
        ]

    def conversation(self, last: int | None) -> list[Message]:
        """The messages up to and including `last`, which is a step's `prompt` or `reply`."""
        found = []
        while last is not None:
            found.append(self.messages[last])
            last = found[-1].previous
        return found[::-1]


def start_of(run: Run) -> int | None:
    """The start of the run's first step that has one, in nanoseconds since the epoch."""
    return next((step.start for step in run.steps if step.start), None)


def iso_time(nanoseconds: int | None) -> str | None:
    """A time since the epoch as ISO 8601 in UTC, to the second. None if it is no possible date."""
    if nanoseconds is None:
        return None
    try:
        return (_EPOCH + timedelta(seconds=nanoseconds // 10**9)).isoformat().replace("+00:00", "Z")
    except OverflowError:
        return None


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Evidence(StrEnum):
    """How an edge is known, strongest first."""

    DECLARED = "declared"  # a reference or a call id
    INFERRED = "inferred"  # a value of one step shows up in the other
    CONTEXT = "context"  # it was only in the model's context


class Hop(Struct, frozen=True, gc=False):
    """One step on a finding's path, and the evidence for the edge that leads to it."""

    step: str
    name: str
    line: int
    evidence: Evidence | None = None  # none on the first hop


class Mark(Struct, frozen=True, gc=False):
    """The text in a step that is a finding's evidence. Case, spacing and escapes may differ."""

    step: str
    field: Literal["arguments", "output"]
    text: str


# A finding of one of these is about one call, which is its last step.
CALL_DETECTORS = ("taint", "unsafe-action", "policy")


class Finding(Struct, frozen=True, gc=False):
    """What a detector found. For a flow, `steps` runs from the source to the sink."""

    severity: Severity
    message: str
    steps: tuple[str, ...]
    reason: str = ""  # why it has this severity, in words that a reviewer can check
    identity: tuple[str, ...] = ()  # the fingerprint's input; must be the same on a rerun
    path: tuple[Hop, ...] = ()
    marks: tuple[Mark, ...] = ()
    # The gate fills in the rest.
    detector: str = ""
    fingerprint: str = ""
    line: int = 1
    suppressed: str = ""  # why it does not gate: the baseline, or the policy's reason
    causes: tuple[str, ...] = ()  # what `why` found, a sentence each
    refused: bool = False  # its last step is a call that was stopped
    rule: str = ""  # the id of the rule behind it, for a detector that has several
    _former_identities: tuple[tuple[str, ...], ...] = ()  # as older baselines may have it
    _former_fingerprints: tuple[str, ...] = ()  # what the runner makes of those
    _links: frozenset[str] = frozenset()  # digests of the links that its call reaches
    _target: str = ""  # a digest of the files that its call names, or else of its arguments
    _action_id: str = ""  # set once `identity` holds digests, from which it cannot be worked out

    @property
    def sentence(self) -> str:
        return f"{self.message}: {self.reason}" if self.reason else self.message


class NotChecked(Struct, frozen=True, gc=False):
    """A detector that could not check a run, and why."""

    detector: str
    reason: str


class Verdict(StrEnum):
    GROUNDED = "grounded"
    TAINTED = "tainted"
    UNKNOWN = "unknown"


class RunResult(Struct, frozen=True, gc=False):
    """The result of checking one run. Of the run's content it holds only the evidence."""

    file: str
    run: str
    verdict: Verdict
    tool_calls: tuple[str, ...]
    tokens: int | None
    findings: tuple[Finding, ...]
    not_checked: tuple[NotChecked, ...]
    start: int | None = None  # nanoseconds since the epoch
    chain: ChainState | None = None
    attributes: dict[str, str] = {}  # as `Run.attributes`, with secrets masked
    # Of a coding agent's session: its project and its first request, if it has an error.
    _session: tuple[str, str] | None = None

    @property
    def started(self) -> str | None:
        """When the run began, as ISO 8601 in UTC, or None if the trace does not say."""
        return iso_time(self.start)

    def __hash__(self) -> int:
        return hash((self.file, self.run, self.findings))  # a dict has no hash


class FileError(Struct, frozen=True, gc=False):
    file: str
    message: str
