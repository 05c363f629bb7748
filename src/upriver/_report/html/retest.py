"""Writes the page of a retest."""

from pathlib import Path

from upriver._ledger import disk
from upriver._report.html.listing import keys_of
from upriver._report.html.markup import document, fill
from upriver.why import _summary
from upriver.why._retest import store

REPORT = "retest.html"


def write_retest_report(folder: Path, retest: str) -> Path:
    """Writes the page of the stored retest with that id, and returns its path."""
    found = store.load(folder, retest)
    key = next(keys_of([(found.file, found.id)]))
    evidence = store.chain_file(folder, found.id).relative_to(folder).as_posix()
    page = fill("retest.html", key=key, found=found, summary=_summary, evidence=evidence)
    headlines = [f"{found.verdict}: {found.summary}", *found.warnings]
    text = document(served=False, listing=None, pages={key: page}, headlines=headlines)
    path = Path(folder, REPORT)
    with disk.writing(path):
        disk.publish(path, text.encode())
    return path
