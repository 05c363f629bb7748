"""What an investigation needs of whatever reruns the agent."""

from collections.abc import Sequence
from typing import Protocol

from upriver._model import Message, Step
from upriver.why._replay.edits import Edits
from upriver.why._result import Level, Replay


class CallFailed(Exception):
    """A model gave no usable reply. The replay is unknown, never a miss."""


class Replayer(Protocol):
    """Reruns one recorded run, at one level. Threads may share it."""

    @property
    def level(self) -> Level: ...

    @property
    def editable(self) -> Sequence[Step]:
        """The results and messages that a replay can change, as the agent read them."""

    @property
    def model_calls(self) -> int:
        """How many model calls the record made in the part that a replay reruns."""

    def replay(self, edits: Edits, seed: int) -> Replay: ...

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Message:
        """One model call's reply. Raises CallFailed if there is none."""
