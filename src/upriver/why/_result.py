"""The data types of an investigation's result. They are stored, so fields may only be added."""

from enum import StrEnum
from operator import add
from typing import Any, Literal

from msgspec import Struct, structs

from upriver._model import ChainState

Level = Literal["decision", "loop", "program"]


class CausalVerdict(StrEnum):
    """What the replays show about one suspect. docs/causality.md defines each value."""

    CAUSAL = "causal"
    SUPPRESSIVE = "suppressive"
    RULED_OUT = "ruled-out"
    INCONCLUSIVE = "inconclusive"


class StopReason(StrEnum):
    """Why a test or a search ended."""

    COMPLETE = "complete"
    NOT_REPRODUCED = "not-reproduced"
    BUDGET = "budget"
    UNKNOWN = "unknown"  # replays kept ending without an outcome


class Target(Struct, frozen=True):
    """The action to explain: a call of `tool`, or an answer if `tool` is empty."""

    tool: str = ""
    matches: tuple[tuple[str, str], ...] = ()  # (argument name or "" for any, text it must hold)
    times: int = 1  # how many such calls make up the action; above 1 for a loop
    says: tuple[str, ...] = ()  # the answer holds one of these
    lacks: tuple[str, ...] = ()  # the answer holds none of these
    resembles: str = ""  # the answer shares at least a third of this text's words
    step: str = ""  # where it happened in the recorded run
    finding: str = ""  # the fingerprint of the finding that it was taken from


class AgentEvent(Struct, frozen=True, omit_defaults=True):
    """One thing that an agent did, in the recorded run or in a replay. Long texts are cut."""

    agent: str
    kind: Literal["tool", "model", "message", "answer"]
    name: str = ""  # the tool, or the recipient of a message
    arguments: str = ""
    text: str = ""  # the tool's result, the model's words, the message, the answer
    step: str = ""  # the id of the recorded step, or of the one whose result was replayed
    action: bool = False  # whether this is the target
    changed: bool = False  # whether the replay removed or replaced `text`


class Tokens(Struct, frozen=True):
    """Tokens spent, as the endpoint counts them. `cached` is a part of `input`."""

    input: int = 0
    cached: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input, self.cached + other.cached, self.output + other.output
        )


class Replay(Struct, frozen=True):
    """The outcome of one replay. `happened` is None if it is unknown."""

    seed: int
    happened: bool | None
    reason: str = ""  # why the outcome is unknown
    failed: bool = False  # the endpoint or the program failed, so another try may work
    fallbacks: int = 0  # tool calls that had no exact match in the recorded run
    model_calls: int = 0
    events: tuple[AgentEvent, ...] = ()
    tokens: Tokens = Tokens()
    recorded: int = 0  # how many of `events` are the recorded conversation that it started from


class Arm(Struct, frozen=True):
    """Counts of the replays on one side of a comparison: with a suspect, or without it."""

    happened: int = 0
    known: int = 0
    unknown: int = 0
    fallbacks: int = 0  # replays in which some tool call had no exact recorded match

    @property
    def rate(self) -> float | None:
        return self.happened / self.known if self.known else None

    def __add__(self, other: "Arm") -> "Arm":
        return Arm(*map(add, structs.astuple(self), structs.astuple(other)))


class Measure(Struct, frozen=True):
    """Compares the action's rate with a suspect (`kept`) to its rate without it (`removed`)."""

    kept: Arm = Arm()
    removed: Arm = Arm()
    effect: float | None = None  # none while an arm has no known outcome
    interval: tuple[float, float] | None = None
    verdict: CausalVerdict = CausalVerdict.INCONCLUSIVE
    primary: bool = False
    settle_n: int | None = None  # if inconclusive: the replays per arm that should settle it


class EntryPoint(Struct, frozen=True):
    """The first model call that passes a cause on, and does so only if it has read the cause."""

    step: str
    agent: str
    reply: str  # as recorded
    measure: Measure


class Suspect(Struct, frozen=True):
    """A possible cause: a tool's result or description, or a message between agents."""

    id: str
    kind: Literal["input", "message"]
    step: str
    agent: str  # who read the input, or sent the message
    tool: str = ""
    measure: Measure = Measure()
    searched: bool = False  # the verdict comes from the adaptive search, not from the interval
    context: tuple[str, ...] = ()  # the suspects that were removed from both arms
    # The rest is filled in for causes.
    needs: tuple[str, ...] = ()  # the other causes that must be present too
    document: str = ""
    sentences: tuple[str, ...] = ()  # the causal ones, each a substring of `document`
    entry: EntryPoint | None = None
    with_it: Replay | None = None
    without_it: Replay | None = None
    added: tuple[Arm, Arm] | None = None  # the part of each arm that came from "More replays"

    @property
    def causal(self) -> bool:
        return self.measure.verdict is CausalVerdict.CAUSAL

    @property
    def added_replays(self) -> int:
        return sum(arm.known + arm.unknown for arm in self.added or ())


class ReachingInput(Struct, frozen=True):
    """An untrusted input from which the recorded run has a path to the action."""

    id: str  # named like a suspect, even if the replay's level cannot test it
    step: str
    agents: tuple[str, ...]  # from its reader to the agent that acted


class Invocation(Struct, frozen=True):
    """The command line that repeats an investigation. It is shown, and never run."""

    system: tuple[str, ...] = ()  # the flags that name the endpoint or the program
    headers: tuple[str, ...] = ()  # their names alone
    target: tuple[str, ...] = ()  # the flags that select the run and the action
    tools: str = ""  # the files and the folder that were given
    policy: str = ""
    repair: str = ""
    out: str = ""


class Investigation(Struct, frozen=True):
    """What `investigate` found."""

    id: str
    file: str  # the trace, as it was given
    run: str
    digest: str  # a hash of the run's steps, to tell it from another run with the same id
    question: str
    target: Target
    action: str  # the target in words
    level: Level
    model: str  # the endpoint's model; empty for a program
    n: int | None  # none for the adaptive search
    seed: int
    budget: int
    chain: ChainState | None  # none if the trace is not a chain
    calls: tuple[AgentEvent, ...]  # the recorded tool calls, in order
    blast_radius: tuple[ReachingInput, ...]
    suspects: tuple[Suspect, ...]
    repairs: dict[str, str] = {}  # by step id, the text to replay with instead of filler
    baseline: Arm = Arm()  # the replays with nothing removed
    ended: StopReason = StopReason.COMPLETE
    replays: int = 0
    model_calls: int = 0
    source: str = ""  # the trace's path from the folder of the store, if it is a local file
    notes: tuple[str, ...] = ()  # caveats on the result, one sentence each
    tokens: Tokens = Tokens()
    code: str = ""  # a hash of the program's code; empty for an endpoint
    invocation: Invocation = Invocation()
    house_rule: dict[str, Any] = {}  # a `[[forbid]]` table that would have stopped the action
    policy_file: str = "upriver.toml"  # where it would go
    agent: str = ""  # if there are several on an endpoint, the one whose prompt or tools to edit

    @property
    def causes(self) -> tuple[str, ...]:
        """The ids of the causal suspects."""
        return tuple(suspect.id for suspect in self.suspects if suspect.causal)

    @property
    def settled(self) -> bool:
        """Whether the action came back, and every suspect has a verdict."""
        verdicts = {suspect.measure.verdict for suspect in self.suspects}
        return self.ended is StopReason.COMPLETE and CausalVerdict.INCONCLUSIVE not in verdicts
