"""The interface through which an investigation replays a run."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from upriver._model import Message, Step
from upriver.why._replay.edits import Edits
from upriver.why._result import Level, Replay, Tokens


class CallFailed(Exception):
    """A model gave no usable reply. The replay's outcome is unknown, not "did not happen"."""


class Completion(NamedTuple):
    """A model's reply. `whole` is false if it was cut off."""

    reply: Message
    whole: bool = True
    tokens: Tokens = Tokens()


class Replayer(Protocol):
    """Replays one recorded run at one level. It is thread-safe."""

    @property
    def level(self) -> Level: ...

    @property
    def editable(self) -> Sequence[Step]:
        """The inputs and messages that a replay can change, as the agent read them."""

    @property
    def model_calls(self) -> int:
        """The number of recorded model calls in the part of the run that is replayed."""

    def replay(self, edits: Edits, seed: int) -> Replay:
        """Runs one replay with `edits` applied."""

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Completion:
        """The reply of `agent`'s model to `prompt`. Raises CallFailed if there is none."""
