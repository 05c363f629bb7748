from pathlib import Path
from typing import NamedTuple

import pytest

from upriver._ledger.event import Event
from upriver._ledger.sealer import seal
from upriver._ledger.seals.keys import keygen
from upriver._ledger.writer import Chain


class Sealed(NamedTuple):
    path: Path
    private: Path
    public: Path

    @property
    def lines(self):
        return self.path.read_bytes().splitlines(keepends=True)


@pytest.fixture
def events():
    """Makes events of the chain `c` with the given ids."""

    def make(*ids, **fields):
        fields = {"input": {"q": "é", "n": 1.5}, "output": {"ok": True}, **fields}
        return [Event(str(name), "c", "tool_call", "search", **fields) for name in ids]

    return make


@pytest.fixture
def sealed(tmp_path, events):
    """chains/c.jsonl with the events e1 to e5, sealed with the key `k`."""
    chain = Chain(tmp_path / "chains", "c")
    chain.append(events(*(f"e{number}" for number in range(1, 6))))
    private, public = keygen(tmp_path / "k")
    seal(chain.path, key=private)
    return Sealed(chain.path, private, public)
