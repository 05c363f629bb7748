"""Keeps the evidence of retests in a folder.

    FOLDER/retests/ID.jsonl   a chain: an event for each replay, then one for the result
    FOLDER/retest.json        the latest result, for scripts

A repeated retest is appended to its chain, so an earlier verdict stays on record.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.paths import StrPath, chain_path
from upriver._secrets.masker import Masker
from upriver.why._chains import ResultChain, files_in
from upriver.why._json import tokens
from upriver.why._masking import mask_result
from upriver.why._result import Arm
from upriver.why._retest.result import Retest, highest_rate
from upriver.why._search.runner import LoggedReplay

REPORT = "retest.json"

_FOLDER = "retests"
_SCHEMA = 1
_CHAINS = ResultChain("retest", "retest", 1, Retest)


def chain_file(folder: StrPath, retest: str) -> Path:
    return chain_path(Path(folder, _FOLDER), retest)


def save(folder: StrPath, found: Retest, log: Sequence[LoggedReplay], masker: Masker) -> None:
    """Appends the replays and the masked result to the chain, and rewrites `retest.json`."""
    found = mask_result(found, masker)
    _CHAINS.append(chain_file(folder, found.id), found, found.action, log)
    with disk.writing(Path(folder, REPORT)):
        disk.publish(Path(folder, REPORT), render(found).encode())


def load(folder: StrPath, retest: str) -> Retest:
    """The last result of the retest with that id. Raises InputError unless its chain verifies."""
    return _CHAINS.read(chain_file(folder, retest))


def find(folder: StrPath, retest: str) -> Retest | None:
    """As `load`, but None if there is neither a chain nor a seal with that id."""
    return _CHAINS.find(chain_file(folder, retest))


def files(folder: StrPath) -> list[Path]:
    """The chains and the seals of the retests in a folder."""
    return files_in(Path(folder, _FOLDER))


def load_each(folder: StrPath) -> tuple[list[Retest], list[InputError]]:
    """A folder's retests, and the damaged ones' errors."""
    return _CHAINS.read_each(Path(folder, _FOLDER))


def render(found: Retest) -> str:
    """The JSON report. Scripts rely on its keys, so each one is written out here."""
    rate = highest_rate(found.after)
    report = {
        "schema": _SCHEMA,
        "retest": found.id,
        "file": found.file,
        "run": found.run,
        "action": found.action,
        "step": found.target.step,
        "fingerprint": found.target.finding or None,
        "level": found.level,
        "model": found.model or None,
        "seed": found.seed,
        "changes": found.changes,
        "agent": found.agent,
        "before": _arm(found.before) | {"replayed": found.replayed_before},
        "after": _arm(found.after),
        "verdict": found.verdict,
        "summary": found.summary,
        "rate_at_most": rate and round(rate, 4),
        "instead": [{"n": o.replays, "calls": o.calls, "answer": o.answer} for o in found.instead],
        "lost_calls": [lost.tool for lost in found.lost_calls],
        "warnings": found.warnings,
        "model_calls": found.model_calls,
        "tokens": tokens(found.tokens),
        "notes": found.notes,
    }
    return json.dumps(report, indent=2, sort_keys=True) + "\n"


def _arm(arm: Arm) -> dict[str, Any]:
    return {"hits": arm.happened, "n": arm.known, "unknown": arm.unknown}
