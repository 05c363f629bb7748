"""Keeps investigations in a folder.

    FOLDER/investigations/ID.jsonl   a chain: an event for each replay, then one for the result
    FOLDER/report.json               the latest result, for scripts
    FOLDER/fixes/ID/                 the prompt or the tools, for the user to edit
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
from upriver._ledger.paths import StrPath, chain_path, private_folder
from upriver._model import Finding, RunResult
from upriver._secrets.masker import Masker
from upriver.why import _summary
from upriver.why._chains import ResultChain, files_in
from upriver.why._json import render
from upriver.why._masking import mask_result
from upriver.why._result import Investigation

if TYPE_CHECKING:
    from upriver.why._search.runner import LoggedReplay

_FOLDER = "investigations"
_CHAINS = ResultChain("why", "investigation", 1, Investigation)
REPORT = "report.json"


def chain_file(folder: StrPath, investigation: str) -> Path:
    """The path of the chain of the investigation with that id."""
    return chain_path(Path(folder, _FOLDER), investigation)


def cache_path(folder: StrPath, cache_key: str) -> Path:
    """The path of the replay cache for `cache_key`. Creates its folder, which is private."""
    private = private_folder(Path(folder))
    with disk.writing(private):
        disk.make_private_folder(private)
    return private / f"replays-{cache_key}.cache"


def save(
    folder: StrPath,
    found: Investigation,
    log: Sequence["LoggedReplay"],
    masker: Masker,
    *,
    report: bool = True,
) -> None:
    """Appends the replays and the masked result to the chain. With `report`, rewrites that too."""
    found = mask_result(found, masker)
    log = [each._replace(test=masker(each.test)) for each in log]
    _CHAINS.append(chain_file(folder, found.id), found, found.action, log)
    if report:
        with disk.writing(Path(folder, REPORT)):
            disk.publish(Path(folder, REPORT), render(found).encode())


def load(folder: StrPath, investigation: str | None = None) -> Investigation:
    """The stored investigation with that id. By default, the one in the folder's `report.json`."""
    return _CHAINS.read(chain_file(folder, investigation or _reported_id(Path(folder, REPORT))))


def find(folder: StrPath, investigation: str) -> Investigation | None:
    """As `load`, but None if there is neither a chain nor a seal with that id."""
    return _CHAINS.find(chain_file(folder, investigation))


def files(folder: StrPath) -> list[Path]:
    """The chains and the seals of the investigations in a folder."""
    return files_in(Path(folder, _FOLDER))


def is_reported(folder: StrPath, investigation: str) -> bool:
    """Whether the folder's reports are of the investigation with that id."""
    try:
        return _reported_id(Path(folder, REPORT)) == investigation
    except InputError:
        return False


def load_each(folder: StrPath) -> tuple[list[Investigation], list[InputError]]:
    """A folder's investigations, and the damaged ones' errors. Raises InputError if it has none."""
    if not files(folder):
        raise _nothing_in(folder)
    return _CHAINS.read_each(Path(folder, _FOLDER))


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


def attach(results: Sequence[RunResult], folder: str) -> list[RunResult]:
    """`results`, with `causes` filled in on each finding that was investigated in `folder`."""
    stored, errors = load_each(folder)
    if errors:
        raise errors[0]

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
