"""Stores a result that rests on replays as a chain: an event for each replay, then the result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec

from upriver._errors import InputError
from upriver._ledger.envelope import unwrap, wrap
from upriver._ledger.event import Event
from upriver._ledger.paths import CHAIN_SUFFIX, SEAL_SUFFIX, seal_path
from upriver._ledger.seals.checkpoint import newer_format
from upriver._ledger.verifier import ChainVerifier
from upriver._ledger.writer import Chain

if TYPE_CHECKING:
    from upriver.why._search.runner import LoggedReplay

_T = TypeVar("_T")


def files_in(folder: Path) -> list[Path]:
    """The chains and the seals in a folder."""
    return sorted(path for path in folder.glob("*") if path.suffix in (CHAIN_SUFFIX, SEAL_SUFFIX))


@dataclass(frozen=True)
class ResultChain(Generic[_T]):
    """One stored format. Its events' kinds start with `prefix`, and errors call it `noun`."""

    prefix: str
    noun: str
    version: int
    result: type[_T]

    def append(self, path: Path, result: _T, title: str, log: Sequence["LoggedReplay"]) -> None:
        batch, chain = os.urandom(4).hex(), Chain(path.parent, path.stem)
        events = [
            Event(
                f"{batch}-{number}",
                chain.id,
                "replay",
                test,
                wrap(f"{self.prefix}-replay", {"removed": sorted(removed), "seed": replay.seed}),
                {"happened": replay.happened, "fallbacks": replay.fallbacks},
            )
            for number, (test, removed, replay) in enumerate(log, 1)
        ]
        envelope = wrap(f"{self.prefix}-result", format=self.version)
        last = Event(
            f"{batch}-result", chain.id, "result", title, envelope, msgspec.to_builtins(result)
        )
        chain.append([*events, last])

    def find(self, path: Path) -> _T | None:
        """As `read`, but None if there is neither a chain nor its seal."""
        return self.read(path) if path.exists() or seal_path(path).exists() else None

    def read_each(self, folder: Path) -> tuple[list[_T], list[InputError]]:
        """A folder's results in the order of their ids, and the damaged ones' errors.

        One of which only the seal is left counts as damaged.
        """
        found, errors = [], []
        for path in sorted({path.with_suffix(CHAIN_SUFFIX) for path in files_in(folder)}):
            try:
                found.append(self.read(path))
            except InputError as error:
                errors.append(error)
        return found, errors

    def read(self, path: Path) -> _T:
        """The last result in a chain. Raises InputError unless the whole chain verifies."""
        if not path.is_file():
            cause = f"the {self.noun}'s chain is missing"
            if seal_path(path).exists():
                remedy = f"restore the chain, or delete {seal_path(path)}"
                raise InputError(f"{cause}, and its seal is there", file=str(path), remedy=remedy)
            raise InputError(cause, file=str(path))
        audit, kind = ChainVerifier(path), f"{self.prefix}-result"
        try:
            results = [event for event in audit.read_file() if unwrap(event).get("kind") == kind]
            if failure := audit.result.failure:
                raise InputError(f"the {self.noun}'s chain is broken: {failure.reason}")
            if not results:
                raise InputError(f"the chain holds no {self.noun}")
            version = msgspec.convert(unwrap(results[-1]).get("format"), int)
            if version > self.version:
                raise newer_format(self.noun, version)
            return msgspec.convert(results[-1].output, self.result)
        except msgspec.ValidationError as error:
            raise InputError(f"the {self.noun} is malformed: {error}", file=str(path)) from None
        except InputError as error:
            error.file = str(path)
            raise
