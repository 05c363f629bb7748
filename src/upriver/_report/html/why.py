"""Renders investigations as HTML, for the viewer and for the `report.html` that `why` writes."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from upriver._analysis import Analysis
from upriver._errors import InputError
from upriver._gate.gate import gate_on
from upriver._gate.single import all_runs
from upriver._ledger import disk
from upriver._ledger.paths import seal_path
from upriver._model import Run
from upriver._policy import Policy
from upriver._report.html.detail import describe
from upriver._report.html.listing import keys_of
from upriver._report.html.markup import document, fill
from upriver._report.html.pages import ReplayStatus, checked, run_page
from upriver._report.html.passage import Piece, passage
from upriver._secrets.masker import Masker
from upriver._secrets.run_secrets import texts_of
from upriver._text.json_leaves import leaf_texts
from upriver.why import _store, _summary
from upriver.why._digests import run_digest
from upriver.why._masking import mask_result
from upriver.why._next_steps import NextStep, command, next_steps
from upriver.why._result import Investigation
from upriver.why._retest import store as retest_store
from upriver.why._retest.result import Retest

REPORT = "report.html"

_LONGEST_TEXT = 3000


class ReplayUnavailable(NamedTuple):
    """Why a page cannot start more replays, and a command that can."""

    reason: str
    command: str


def no_program(folder: Path) -> ReplayUnavailable:
    """For a viewer on `folder` that was started without `--allow-program`."""
    reason = "The viewer was given no program to run. For more replays, start"
    return ReplayUnavailable(reason, _view_command(folder))


def _view_command(folder: Path) -> str:
    """The start of the command. `InvestigationView` adds the program, which it knows."""
    return shlex.join(["upriver", "view", "--why", os.fspath(folder)])


class InvestigationView:
    """What `why.html` shows: the masked investigation, and the step numbers for its links."""

    summary = _summary

    def __init__(
        self,
        found: Investigation,
        run: Run | None,
        masker: Masker,
        refusal: ReplayUnavailable | None,
        replays: ReplayStatus | None,
        retests: Sequence[Retest],
    ) -> None:
        self.replays = replays
        self.retests = [mask_result(each, masker) for each in retests if _tests(each, found)]
        steps = run.steps if run and run_digest(run) == found.digest else []
        self.found = mask_result(found, masker)
        self.numbers = {masker(step.id): number for number, step in enumerate(steps, 1)}
        self.next_steps = list(next_steps(self.found))
        if found.baseline.happened and not any(
            "upriver retest" in s.command for s in self.next_steps
        ):
            change = () if found.level == "program" else ("--system", "FILE")
            retest = command(self.found, "retest", *change)
            self.next_steps.append(NextStep("Once you have a fix, prove it:", retest))
        self.refusal = refusal
        if not steps:
            reason = "The trace has moved or changed since. To investigate it anew, run"
            self.refusal = ReplayUnavailable(reason, command(self.found, "why"))
        elif found.level != "program":
            reason = "These replays ran on an endpoint, which a page never calls. For more, run"
            more = command(self.found, "why", "--n", str(2 * (found.n or 10)))
            self.refusal = ReplayUnavailable(reason, more)
        elif refusal:
            program = self.found.invocation.system or ("--allow-program", "MODULE:ATTRIBUTE")
            self.refusal = refusal._replace(command=f"{refusal.command} {shlex.join(program)}")

    def marked(self, text: str, sentences: Sequence[str]) -> list[Piece]:
        """`text` in pieces, with `sentences` highlighted."""
        return passage(text, dict.fromkeys(sentences, ("cause",)), _LONGEST_TEXT)


def _tests(retest: Retest, found: Investigation) -> bool:
    """Whether both are of one action in one run. The trace may have been named from two folders."""
    tested, *names = (Path(f).parts[::-1] for f in (retest.file, found.file, found.source) if f)
    is_same_file = any(
        all(a == b or ".." in (a, b) for a, b in zip(tested, name, strict=False)) for name in names
    )
    is_same_action = retest.target.step == found.target.step
    return is_same_file and retest.run == found.run and is_same_action


def write_why_report(folder: Path, policy: Policy | None = None) -> Path:
    """Writes the page of the folder's latest investigation, and returns its path."""
    found = _store.load(folder)
    key = next(keys_of([(found.file, found.run)]))
    run = _investigated_run(folder, found)
    reason = "A report runs nothing. For more replays, open its folder with"
    # The folder as it was given, so that the page is the same wherever the folder has moved.
    refusal = ReplayUnavailable(reason, _view_command(Path(found.invocation.out or folder)))
    retests, _ = retest_store.load_each(folder)
    page = why_page(key, run, [found], policy or Policy(), refusal, retests=retests)
    headlines = list(map(Masker(texts_of(run) if run else ()), _summary.conclusions(found)))
    text = document(served=False, listing=None, pages={key: page}, headlines=headlines)
    path = Path(folder, REPORT)
    with disk.writing(path):
        disk.publish(path, text.encode())
    return path


def source_of(folder: Path, found: Investigation) -> str | None:
    """The path of the investigated trace, if it or its seal is still there."""
    path = os.path.join(folder, found.source)
    is_there = found.source and (os.path.isfile(path) or seal_path(Path(path)).is_file())
    return os.path.realpath(path) if is_there else None


def why_page(
    key: str,
    run: Run | None,
    investigations: Sequence[Investigation],
    policy: Policy,
    refusal: ReplayUnavailable | None,
    *,
    show_secrets: bool = False,
    whole: int | None = None,
    unread: str = "",
    objections: Sequence[object] = (),
    replays: ReplayStatus | None = None,
    retests: Sequence[Retest] = (),
) -> Markup:
    """The page of `run` with its investigations. If `run` is None, the investigations alone."""
    if run is None:
        masker = Masker(leaf_texts(msgspec.to_builtins(investigations)), show_secrets=show_secrets)
        views = [
            InvestigationView(found, None, masker, refusal, replays, retests)
            for found in investigations
        ]
        return fill("orphan.html", key=key, investigations=views)
    analysis = Analysis(run, policy, show_secrets=show_secrets)
    views = [
        InvestigationView(found, run, analysis.secrets.masker, refusal, replays, retests)
        for found in investigations
    ]
    result = checked(analysis)
    detail = describe(analysis, result.findings, whole)
    tested = investigations[0].target.finding if investigations else ""
    return run_page(
        key,
        result,
        detail,
        gate_on(None, policy),
        investigations=views,
        objections=objections,
        tested=tested,
        unread=unread,
    )


def _investigated_run(folder: Path, found: Investigation) -> Run | None:
    """The investigated run, or None if it cannot be read.

    If it has changed, the run with the same id is returned, so that the page shows a chain that has
    broken since.
    """
    path = source_of(folder, found)
    try:
        runs = all_runs(path) if path else []
    except InputError:
        return None  # the page then says that the trace has moved or changed
    same = [run for run in runs if run_digest(run) == found.digest]
    run = next(iter(same or [run for run in runs if run.id == found.run]), None)
    if run:
        run.file = found.file  # as it was given, so that the report is the same from any folder
    return run
