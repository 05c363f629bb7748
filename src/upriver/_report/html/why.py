"""An investigation on a page, and the report that `why` leaves in its folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec
from markupsafe import Markup

from upriver._errors import InputError
from upriver._flow import Flow
from upriver._formats import read
from upriver._ledger import disk
from upriver._model import Run
from upriver._policy import Policy
from upriver._report.html.detail import describe
from upriver._report.html.listing import keys_of, seal_state
from upriver._report.html.markup import document, fill
from upriver._report.html.pages import DEFAULT_GATE, checked, run_page
from upriver._report.html.passage import Piece, passage
from upriver._report.html.veil import Veil, texts_of
from upriver.why import _store, _words
from upriver.why._case import run_digest
from upriver.why._edits import leaves, map_strings
from upriver.why._result import Ending, Investigation, Level, Ruling, Suspect

REPORT = "report.html"

_LONGEST_DOCUMENT = 3000
_IN_A_FILE = "A report runs nothing. For more replays, open its folder with"
_NO_PROGRAM = "The viewer was given no program, so it imports none. For more replays, start it with"
_COMMAND = "upriver view --why DIR --allow-program MOD:ATTR"


class Refusal(NamedTuple):
    """Why the page cannot start replays, and the command that can."""

    reason: str
    command: str


class Study(NamedTuple):
    """An investigation, as the templates take it."""

    found: Investigation
    numbers: Mapping[str, int]  # of the steps on the page, by id; none if the trace has changed
    refusal: Refusal | None
    words = _words

    def marked_document(self, suspect: Suspect) -> list[Piece]:
        segments = {sentence: ["cause"] for sentence in suspect.sentences}
        return passage(suspect.document, segments, _LONGEST_DOCUMENT)

    def plain(self, text: str) -> list[Piece]:
        return passage(text, {}, _LONGEST_DOCUMENT)


def write_why_report(folder: Path, policy: Policy | None = None) -> Path:
    """Writes the page of the folder's latest investigation, and returns its path."""
    found = _store.load(folder)
    key = next(keys_of([(found.file, found.run)]))
    run = _investigated_run(folder, found)
    page = why_page(key, run, [found], policy or Policy(), Refusal(_IN_A_FILE, _COMMAND))
    headlines = _words.conclusions(_study(found, run, Veil(texts_of(run or Run(""))), None).found)
    text = document(served=False, listing=None, pages={key: page}, headlines=headlines)
    path = Path(folder, REPORT)
    with disk.writing(path):
        disk.publish(path, text.encode())
    return path


def source_of(folder: Path, found: Investigation) -> Path | None:
    """The investigated trace, if it is still there."""
    path = Path(folder, found.source)
    return path if found.source and os.path.isfile(path) else None


def without_program() -> Refusal:
    return Refusal(_NO_PROGRAM, _COMMAND)


def why_page(
    key: str,
    run: Run | None,
    investigations: Sequence[Investigation],
    policy: Policy,
    refusal: Refusal | None,
    *,
    show_secrets: bool = False,
) -> Markup:
    """A run's page with its investigations; or those alone, if the run is not to be had."""
    texts = texts_of(run) if run else set(leaves(msgspec.to_builtins(investigations)))
    veil = Veil(texts, lifted=show_secrets)
    studies = [_study(found, run, veil, refusal) for found in investigations]
    if run is None:
        chain = studies[0].found.chain
        return fill("orphan.html", key=key, studies=studies, chain=chain, seal=seal_state(chain))
    flow = Flow(run, policy, show_secrets=show_secrets)
    result = checked(flow, veil)
    detail = describe(flow, result.findings, veil)
    tested = investigations[0].target.finding if investigations else ""
    return run_page(key, result, detail, DEFAULT_GATE, studies=studies, tested=tested)


def _study(found: Investigation, run: Run | None, veil: Veil, refusal: Refusal | None) -> Study:
    steps = run.steps if run and run_digest(run) == found.digest else []
    if found.level != "program":
        reason = "These replays ran on an endpoint, which a page never calls. For more, use"
        refusal = Refusal(reason, "upriver why TRACE --endpoint URL --model NAME --n N")
    elif not steps:
        reason = "The trace has moved or changed since. To investigate it again, use"
        refusal = Refusal(reason, "upriver why TRACE --allow-program MOD:ATTR")
    numbers = {veil(step.id): number for number, step in enumerate(steps, 1)}
    return Study(_veiled(found, veil), numbers, refusal)


def _veiled(found: Investigation, veil: Veil) -> Investigation:
    """Its texts without secrets. The words that its types prescribe stay, whatever the secrets."""
    fixed = {*Ruling, *Ending, *get_args(Level), "message", "answer", found.id}
    plain = map_strings(msgspec.to_builtins(found), lambda t: t if t in fixed else veil(t))
    return msgspec.convert(plain, Investigation)


def _investigated_run(folder: Path, found: Investigation) -> Run | None:
    """The run of that id, if the very one is gone: a broken chain is news for the page."""
    path = source_of(folder, found)
    try:
        runs = list(read(str(path))) if path else []
    except InputError:
        return None
    same = [run for run in runs if run_digest(run) == found.digest]
    run = next(iter(same or [run for run in runs if run.id == found.run]), None)
    if run:
        run.file = found.file  # as it was given, so that the report is the same from any folder
    return run
