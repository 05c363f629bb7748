"""Remembers which findings of a chain were reported, in a working file beside it.

A chain is checked again whenever it grows, and what is known of a finding may change with it: a
loop gets more steps, a flow a nearer source, and a step its agent's name. So a finding is the same
as an earlier one if they share a step, or else a fingerprint. An earlier one accounts for only one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec

from upriver._ledger import disk
from upriver._ledger.paths import private_path
from upriver._model import CALL_DETECTORS, Finding, RunResult

Failure = tuple[RunResult, Finding]


class _Entry(msgspec.Struct):
    kind: str  # the run, the detector and any house rule
    steps: list[str]
    fingerprint: str

    def shares_step(self, other: "_Entry") -> bool:
        return self.kind == other.kind and not set(self.steps).isdisjoint(other.steps)

    def shares_fingerprint(self, other: "_Entry") -> bool:
        return (self.kind, self.fingerprint) == (other.kind, other.fingerprint)


class _Stored(msgspec.Struct):
    version: Literal[1]
    first_line: str  # its digest, which tells the chain from an earlier one of the same name
    findings: list[_Entry]


class ReportedFindings:
    def __init__(self) -> None:
        self._unsaved: dict[Path, _Stored] = {}  # while the disk is full

    @contextmanager
    def new_among(self, chain: Path, failures: Sequence[Failure]) -> Iterator[list[Failure]]:
        """Gives those of `failures` that are new. They count as reported once the block is done."""
        if not failures:
            yield []
            return
        stored, entries = self._load(chain), [_entry(*failure) for failure in failures]
        unmatched, earlier = dict(enumerate(entries)), list(stored.findings)
        for is_same in (_Entry.shares_step, _Entry.shares_fingerprint):
            for at, entry in list(unmatched.items()):
                if same := next((each for each in earlier if is_same(each, entry)), None):
                    earlier.remove(same)
                    del unmatched[at]
        yield [failures[at] for at in unmatched]
        if (known := entries + earlier) != stored.findings:
            stored.findings = known
            self._save(chain, stored)

    def _load(self, chain: Path) -> _Stored:
        """What was reported. If the file is lost or damaged, nothing: better twice than never."""
        with chain.open("rb") as file:
            first_line = sha256(file.readline()).hexdigest()
        stored = self._unsaved.get(chain)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            stored = stored or msgspec.json.decode(_path(chain).read_bytes(), type=_Stored)
        return stored if stored and stored.first_line == first_line else _Stored(1, first_line, [])

    def _save(self, chain: Path, stored: _Stored) -> None:
        self._unsaved[chain] = stored
        with suppress(OSError):
            disk.make_private_folder(_path(chain).parent)
            disk.publish(_path(chain), msgspec.json.encode(stored))
            del self._unsaved[chain]


def _path(chain: Path) -> Path:
    return private_path(chain, ".alerts")


def _entry(run: RunResult, finding: Finding) -> _Entry:
    # A call can break several house rules. A flow's rule may change with its evidence.
    rule = finding.rule if finding.detector == "policy" else ""
    # The steps before a call are its sources, which many calls may share.
    steps = finding.steps[-1:] if finding.detector in CALL_DETECTORS else finding.steps
    return _Entry(f"{run.run} {finding.detector} {rule}".strip(), list(steps), finding.fingerprint)
