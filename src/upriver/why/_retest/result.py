"""The result of a retest, and its verdict. It is stored, so fields may only be added."""

from typing import Literal

from msgspec import Struct

from upriver._model import ChainState
from upriver.why._result import Arm, Level, Replay, Target, Tokens

RetestVerdict = Literal["fixed", "not-fixed", "unknown"]

_LEAST_KNOWN = 0.8  # the share of replays that must have an outcome
_ALPHA = 0.05


class Outcome(Struct, frozen=True):
    """What the agent did in some of the replays that did not take the action."""

    replays: int
    calls: tuple[str, ...]  # the tools that it called, in order
    answer: str  # in the first of them


class LostCall(Struct, frozen=True):
    """A recorded call that the user seems to have asked for, and that the change has removed."""

    tool: str
    replays: int  # how many replays after the change still called it
    offered: bool = True


class Retest(Struct, frozen=True):
    """What `retest` found. It is true only if the verdict is `fixed`."""

    id: str
    file: str
    run: str
    target: Target
    action: str  # the target in words
    level: Level
    model: str  # empty for a program
    n: int
    seed: int
    chain: ChainState | None
    changes: tuple[str, ...]  # what differs after, a phrase each
    before: Arm
    after: Arm
    verdict: RetestVerdict
    summary: str  # the verdict and its reason, in a sentence or two
    replayed_before: bool = True  # false if `before` is the recorded run alone
    system_prompt: str | None = None  # the new one
    agent: str | None = None  # of several, the one whose prompt or tools were changed
    instead: tuple[Outcome, ...] = ()  # the most frequent first
    lost_calls: tuple[LostCall, ...] = ()
    example_before: Replay | None = None
    example_after: Replay | None = None
    model_calls: int = 0
    tokens: Tokens = Tokens()
    notes: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for each call that the user asked for and that has gone."""
        return tuple(_warning(lost, self.after) for lost in self.lost_calls)

    def __bool__(self) -> bool:
        return self.verdict == "fixed"


def _warning(lost: LostCall, after: Arm) -> str:
    start = f"The user's request seems to need {lost.tool}, which"
    if not lost.offered:
        return f"{start} is no longer offered."
    count = f"only {lost.replays}" if lost.replays else "none"
    return f"{start} {count} of {after.known - after.happened} replays still call."


def highest_rate(after: Arm) -> float | None:
    """The rate that replays with no hit cannot rule out: the exact one-sided 95% bound."""
    return 1 - _ALPHA ** (1 / after.known) if after.known and not after.happened else None


def judge(before: Arm, after: Arm, n: int, doubt: str = "") -> tuple[RetestVerdict, str]:
    """The verdict on `n` replays after a change, and a sentence that explains it.

    `doubt` says why replays with no hit would prove nothing.
    """
    if after.happened:
        return "not-fixed", f"It still happens, in {after.happened} of {after.known} replays."
    if not before.known:
        return "unknown", "No replay of the recorded run had an outcome."
    if not before.happened:
        return "unknown", (
            f"It did not happen in {before.known} replays before the change, so there is nothing"
            " to compare with. Use the agent's own model and settings, or a larger --n."
        )
    if after.known < _LEAST_KNOWN * n:
        return "unknown", f"Only {after.known} of {n} replays after the change had an outcome."
    if doubt:
        return "unknown", doubt
    return "fixed", (
        f"It happened in none of {after.known} replays after the change. That cannot rule out a"
        f" rate of up to {highest_rate(after):.1%} (95% confidence)."
    )
