"""Stores the messages of a run as a prefix tree, so that a repeated history is kept once."""

from collections.abc import Iterable

from msgspec import structs

from upriver._model import Message


class MessagePool:
    """Adds to `messages`, which is a `Run.messages`. Not thread-safe."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self._indexes = {message: index for index, message in enumerate(messages)}

    def add(self, message: Message) -> int:
        """The index of `message`. It is stored unless an equal one, `previous` included, is."""
        index = self._indexes.setdefault(message, len(self._messages))
        if index == len(self._messages):
            self._messages.append(message)
        return index

    def extend(self, messages: Iterable[Message], previous: int | None) -> int | None:
        """Adds `messages` as a conversation that follows `previous`. Returns its last index."""
        for message in messages:
            previous = self.add(structs.replace(message, previous=previous))
        return previous
