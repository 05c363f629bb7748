"""Keeps investigations in a folder.

    FOLDER/investigations/ID.jsonl   a chain: an event for each replay, then one for the result
    FOLDER/report.json               the latest result, for scripts
    FOLDER/.upriver/                 the cache, which may be deleted

Results are read from the chain. An update is appended to it, and its last result is the valid one.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.envelope import unwrap, wrap
from upriver._ledger.event import Event
from upriver._ledger.paths import StrPath, chain_path, private_folder
from upriver._ledger.seals.checkpoint import newer_format
from upriver._ledger.verifier import ChainVerifier
from upriver._ledger.writer import Chain
from upriver._model import Finding, RunResult
from upriver._secrets.masker import Masker
from upriver.why import _summary
from upriver.why._json import render
from upriver.why._masking import mask_result
from upriver.why._result import Investigation

if TYPE_CHECKING:
    from upriver.why._search.runner import LoggedReplay

_FORMAT = 1
_CHAINS = "investigations"
_RESULT, _REPLAY = "why-result", "why-replay"
REPORT = "report.json"


def chain_file(folder: StrPath, investigation: str) -> Path:
    """The path of the chain of the investigation with that id."""
    return chain_path(Path(folder, _CHAINS), investigation)


def cache_path(folder: StrPath, cache_key: str) -> Path:
    """The path of the replay cache for `cache_key`. Creates its folder, which is private."""
    private = private_folder(Path(folder))
    with disk.writing(private):
        disk.make_private_folder(private)
    return private / f"replays-{cache_key}.cache"


def save(
    folder: StrPath, found: Investigation, log: Sequence["LoggedReplay"], masker: Masker
) -> None:
    """Appends the replays and the masked result to the chain, and rewrites `report.json`."""
    found = mask_result(found, masker)
    batch = os.urandom(4).hex()
    events = [
        Event(
            f"{batch}-{number}",
            found.id,
            "replay",
            each.test,
            wrap(_REPLAY, {"removed": sorted(each.removed), "seed": each.replay.seed}),
            {"happened": each.replay.happened, "fallbacks": each.replay.fallbacks},
        )
        for number, each in enumerate(log, 1)
    ]
    envelope, result = wrap(_RESULT, format=_FORMAT), msgspec.to_builtins(found)
    events.append(Event(f"{batch}-result", found.id, "result", found.action, envelope, result))
    Chain(Path(folder, _CHAINS), found.id).append(events)
    with disk.writing(Path(folder, REPORT)):
        disk.publish(Path(folder, REPORT), render(found).encode())


def load(folder: StrPath, investigation: str | None = None) -> Investigation:
    """The stored investigation with that id. By default, the one in the folder's `report.json`."""
    return _read(chain_file(folder, investigation or _reported_id(Path(folder, REPORT))))


def load_all(folder: StrPath) -> list[Investigation]:
    """Every investigation in a folder, in the order of their ids."""
    if not (paths := sorted(Path(folder, _CHAINS).glob("*.jsonl"))):
        raise _nothing_in(folder)
    return [_read(path) for path in paths]


def _nothing_in(folder: StrPath) -> InputError:
    remedy = "give the folder that `upriver why --out` wrote"
    return InputError("it holds no investigation", file=os.fspath(folder), remedy=remedy)


class _ReportHeader(msgspec.Struct):
    investigation: str


def _reported_id(report: Path) -> str:
    """The id of the investigation that a `report.json` describes."""
    if not report.is_file():
        raise _nothing_in(report.parent)
    try:
        return msgspec.json.decode(report.read_text("utf-8-sig"), type=_ReportHeader).investigation
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is no report of `why`: {error}", file=str(report)) from None


def _read(path: Path) -> Investigation:
    """The last result in a chain. Raises InputError unless the whole chain verifies."""
    if not path.is_file():
        raise InputError("the investigation's chain is missing", file=str(path))
    audit = ChainVerifier(path)
    try:
        results = [event for event in audit.read_file() if unwrap(event).get("kind") == _RESULT]
        if failure := audit.result.failure:
            raise InputError(f"the investigation's chain is broken: {failure.reason}")
        if not results:
            raise InputError("the chain holds no investigation")
        version = msgspec.convert(unwrap(results[-1]).get("format"), int)
        if version > _FORMAT:
            raise newer_format("investigation", version)
        return msgspec.convert(results[-1].output, Investigation)
    except msgspec.ValidationError as error:
        raise InputError(f"the investigation is malformed: {error}", file=str(path)) from None
    except InputError as error:
        error.file = str(path)
        raise


def attach(results: Sequence[RunResult], folder: str) -> list[RunResult]:
    """`results`, with `causes` filled in on each finding that was investigated in `folder`."""
    stored = load_all(folder)

    def with_causes(result: RunResult, finding: Finding) -> Finding:
        causes = [line for found in stored for line in _lines(found, result, finding)]
        return structs.replace(finding, causes=tuple(dict.fromkeys(causes))) if causes else finding

    return [
        structs.replace(
            result, findings=tuple(with_causes(result, each) for each in result.findings)
        )
        for result in results
    ]


def _lines(found: Investigation, result: RunResult, finding: Finding) -> Iterator[str]:
    """The conclusions of `found`, if it tested this finding or one with the same fingerprint."""
    same_run = found.run == result.run and Path(found.file).name == Path(result.file).name
    same_step = same_run and finding.steps[-1:] == (found.target.step,)
    if not same_step and not (finding.fingerprint and finding.fingerprint == found.target.finding):
        return
    # Other runs can have the same fingerprint, so name the run that was measured.
    prefix = "" if same_run else f"In run {found.run} of {Path(found.file).name}: "
    yield from (prefix + sentence for sentence in _summary.conclusions(found))
    for suspect in found.suspects:
        yield from (prefix + sentence for sentence in _summary.details(suspect))
