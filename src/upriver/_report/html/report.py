"""`check --format html`: one file that lists every run and has the pages of the worst."""

import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from markupsafe import Markup

from upriver._analysis import Analysis
from upriver._gate.gate import Report
from upriver._ledger.paths import seal_path
from upriver._model import Run, RunResult
from upriver._policy import Policy
from upriver._report.html.detail import RunDetail, describe
from upriver._report.html.listing import RunRow, RunText, keys_of, row_of, text_of
from upriver._report.html.lost_chains import lost_chain
from upriver._report.html.markup import document
from upriver._report.html.pages import checked, list_page, run_page

_PAGES_BUDGET = 12_000_000  # characters: with the list, still small enough to attach to a mail


class PackedRun(msgspec.Struct, frozen=True):
    """A run's result and its compressed `RunDetail`. A batch holds thousands of them in memory."""

    result: RunResult
    text: RunText
    packed: bytes


def pack_run(run: Run, policy: Policy, show_secrets: bool = False) -> PackedRun:
    """Runs on a worker: checks `run`, and builds what its page needs."""
    analysis = Analysis(run, policy, show_secrets=show_secrets)
    result = checked(analysis)
    # Unlike msgspec, `json` can encode the lone surrogates that a trace may hold.
    detail = json.dumps(msgspec.to_builtins(describe(analysis, result.findings)))
    return PackedRun(result, text_of(analysis), zlib.compress(detail.encode(), 1))


def render(report: Report, pages: Sequence[PackedRun]) -> str:
    """The HTML file. `pages` are in the order of `report.runs`.

    The findings are taken from `report`, since a baseline may have changed them.
    """
    lost = [pack_run(lost_chain(file), Policy()) for file in _lost_chains(report)]
    results = [*report.runs, *(page.result for page in lost)]
    keys = keys_of((result.file, result.run) for result in results)
    pages = [*pages, *lost]
    runs = zip(keys, results, pages, strict=True)
    rows = [row_of(key, result, page.text, report.gate) for key, result, page in runs]
    bodies = _worst_first(report, rows, results, pages)
    alone = len(rows) == 1 and not report.errors
    left_out = len(rows) - len(bodies)
    listing = (
        None
        if alone
        else list_page(
            rows,
            report.runs,
            report.errors,
            report.gate,
            report=report,
            left_out=left_out,
            filtered_out=report.left_out,
        )
    )
    headlines = [row.headline for row in sorted(rows, key=lambda row: row.rank) if row.headline]
    return document(served=False, listing=listing, pages=bodies, headlines=headlines)


def _lost_chains(report: Report) -> list[str]:
    """The files that have a seal and gave no run, being unreadable or not there."""
    unread = {error.file for error in report.errors if error.file.endswith(".jsonl")}
    sealed = {file for file in unread if os.path.isfile(seal_path(Path(file)))}
    return sorted(sealed - {result.file for result in report.runs})


def _worst_first(
    report: Report, rows: Sequence[RunRow], results: Sequence[RunResult], pages: Sequence[PackedRun]
) -> dict[str, Markup]:
    """The runs' pages by key, the worst run first, until the size budget is used up."""
    bodies, room = {}, _PAGES_BUDGET
    unread = {error.file: error.message for error in report.errors}
    runs = zip(rows, results, pages, strict=True)
    for row, result, page in sorted(runs, key=lambda each: each[0].rank):
        if room <= 0:
            break
        detail = msgspec.convert(json.loads(zlib.decompress(page.packed)), RunDetail, str_keys=True)
        bodies[row.key] = run_page(
            row.key, result, detail, report.gate, unread=unread.get(result.file, "")
        )
        room -= len(bodies[row.key])
    return bodies
