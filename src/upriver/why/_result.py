"""What an investigation found: data only. These types are stored, so fields may only be added."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from upriver._model import ChainState

Level = Literal["decision", "loop", "program"]


class CausalVerdict(StrEnum):
    CAUSAL = "causal"
    SUPPRESSIVE = "suppressive"
    RULED_OUT = "ruled-out"
    INCONCLUSIVE = "inconclusive"


class StopReason(StrEnum):
    COMPLETE = "complete"
    NOT_REPRODUCED = "not-reproduced"
    BUDGET = "budget"
    UNKNOWN = "unknown"  # replays kept ending without an outcome


class Target(Struct, frozen=True):
    """What a replay looks for: a call of `tool`, or with no tool, an answer."""

    tool: str = ""
    matches: tuple[tuple[str, str], ...] = ()  # an argument's name ("" for any), and text in it
    times: int = 1  # how many such calls it takes
    says: tuple[str, ...] = ()  # the answer holds one of these
    lacks: tuple[str, ...] = ()  # and none of these
    resembles: str = ""  # and shares words with this
    step: str = ""  # where it happened in the recorded run
    finding: str = ""  # the fingerprint of the finding that it was taken from


class AgentEvent(Struct, frozen=True, omit_defaults=True):
    """One thing that an agent did, in the recorded run or in a replay. Long texts are cut."""

    agent: str
    kind: Literal["tool", "model", "message", "answer"]
    name: str = ""  # the tool, or the recipient of a message
    arguments: str = ""
    text: str = ""  # the tool's result, the model's words, the message, the answer
    step: str = ""  # the recorded step that this is, or that served it
    action: bool = False  # whether this is the target
    changed: bool = False  # whether the replay removed or replaced `text`


class Replay(Struct, frozen=True):
    """How one replay went."""

    seed: int
    happened: bool | None
    reason: str = ""  # why it is unknown
    failed: bool = False  # the endpoint or the program failed, so another try may work
    fallbacks: int = 0  # tool calls that the tape could not serve exactly
    model_calls: int = 0
    events: tuple[AgentEvent, ...] = ()


class Arm(Struct, frozen=True):
    """The replays on one side of a comparison."""

    happened: int = 0
    known: int = 0
    unknown: int = 0
    fallbacks: int = 0  # replays that needed one

    @property
    def rate(self) -> float | None:
        return self.happened / self.known if self.known else None


class Measure(Struct, frozen=True):
    """The rate with a suspect against the rate without it."""

    kept: Arm = Arm()
    removed: Arm = Arm()
    effect: float | None = None  # none while an arm has no known outcome
    interval: tuple[float, float] | None = None
    verdict: CausalVerdict = CausalVerdict.INCONCLUSIVE
    primary: bool = False
    settle_n: int | None = None  # the replays per arm that an inconclusive test should have


class EntryPoint(Struct, frozen=True):
    """The first model call whose reply passes a cause on only when the cause is in its prompt."""

    step: str
    agent: str
    reply: str  # as recorded
    measure: Measure


class Suspect(Struct, frozen=True):
    id: str
    kind: Literal["input", "message"]
    step: str
    agent: str  # who read the input, or sent the message
    tool: str = ""
    measure: Measure = Measure()
    searched: bool = False  # the verdict is the search's; the interval only describes its replays
    context: tuple[str, ...] = ()  # the suspects that were removed from both arms
    # The rest is filled in for causes.
    needs: tuple[str, ...] = ()  # the other causes without which this one is not enough
    document: str = ""
    sentences: tuple[str, ...] = ()  # the causal ones, each a substring of `document`
    entry: EntryPoint | None = None
    with_it: Replay | None = None
    without_it: Replay | None = None

    @property
    def causal(self) -> bool:
        return self.measure.verdict is CausalVerdict.CAUSAL


class ReachingInput(Struct, frozen=True):
    """An untrusted input that could have reached the action."""

    id: str  # a suspect's id, unless the level of the replay cannot remove this input
    step: str
    agents: tuple[str, ...]  # from its reader to the agent that acted


class Investigation(Struct, frozen=True):
    """What `investigate` found."""

    id: str
    file: str  # the trace, as it was given
    run: str
    digest: str  # of the run's steps, which tells it from another run of the same id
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
    repairs: dict[str, str] = {}  # by step, the good result that stands in for a removal
    baseline: Arm = Arm()  # the replays with nothing removed
    ended: StopReason = StopReason.COMPLETE
    replays: int = 0
    model_calls: int = 0
    source: str = ""  # the trace's path from the folder of the store, if it is a local file
    notes: tuple[str, ...] = ()  # what a reader must know to judge the result, a sentence each

    @property
    def causes(self) -> tuple[str, ...]:
        """The ids of the causal suspects."""
        return tuple(suspect.id for suspect in self.suspects if suspect.causal)

    @property
    def settled(self) -> bool:
        """Whether the action came back, and every suspect has a verdict."""
        verdicts = {suspect.measure.verdict for suspect in self.suspects}
        return self.ended is StopReason.COMPLETE and CausalVerdict.INCONCLUSIVE not in verdicts
