"""Compares runs: the first step at which they part, and the findings that came or went."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._errors import InputError, UsageError
from upriver._formats.io.streams import is_url
from upriver._gate.batch import map_runs
from upriver._gate.runner import check_analysis
from upriver._model import FileError, Finding, Kind, Run, RunResult, Severity, Step
from upriver._policy import Policy
from upriver.why._digests import digest
from upriver.why._replay.tape import canonical, result_text

_QUOTED = 2000  # characters of each part of a step that are kept to show


class StepSummary(NamedTuple):
    """A step, reduced to what is compared. Both mappings go from a part's name to its value."""

    id: str
    title: str
    digests: dict[str, str]
    texts: dict[str, str]  # masked, and cut


class RunSummary(NamedTuple):
    result: RunResult
    steps: list[StepSummary]
    setup: dict[str, str]  # a digest of each thing that the agent was started with


class Difference(NamedTuple):
    """The first steps that differ. One is None if its run has ended by then."""

    a: StepSummary | None
    b: StepSummary | None
    part: str  # step, arguments, result, message or answer


class RunPair(NamedTuple):
    """Two runs. One is None if the other has no partner."""

    a: RunResult | None
    b: RunResult | None
    first_difference: Difference | None
    setup: tuple[str, ...]  # what differs of the question, the prompt, the tools and the model
    new: tuple[Finding, ...]
    gone: tuple[Finding, ...]  # none if B lacks the run, or their detector could not check it


def compare_paths(
    a: str, b: str, policy: Policy, *, show_secrets: bool = False, jobs: int | None = None
) -> tuple[list[RunPair], list[FileError]]:
    """Compares two traces, or two folders by file name. Also returns the files' errors."""
    exist = all(os.path.exists(path) and not is_url(path) for path in (a, b))
    if exist and os.path.isdir(a) != os.path.isdir(b):
        raise UsageError("one is a folder and the other is not", remedy="give two of a kind")
    work = partial(_summarise, policy=policy, show_secrets=show_secrets)
    sides: list[defaultdict[str, list[RunSummary]]] = []
    errors: list[FileError] = []
    for path in (a, b):
        runs, unread = map_runs([path], work, jobs=jobs)
        if not runs:
            cause = unread[0].message if unread else "it holds no run"
            raise InputError(cause, file=unread[0].file if unread else path)
        errors += unread
        sides.append(defaultdict(list))
        for run in runs:
            sides[-1][_name(run.result.file, path)].append(run)
    # A file that could not be read has no runs, but its partner's findings have not come or gone.
    skipped = {_name(e.file, path) for e in errors for path in (a, b) if e.file.startswith(path)}
    names = sorted({*sides[0], *sides[1]} - skipped)
    return [_compare(*two) for n in names for two in _paired(sides[0][n], sides[1][n])], errors


def _name(file: str, root: str) -> str:
    """The name by which a file is paired. Two single files always make a pair."""
    return "" if file == root or os.path.isfile(root) else os.path.relpath(file, root)


def _paired(
    a: Sequence[RunSummary], b: Sequence[RunSummary]
) -> Iterator[tuple[RunSummary | None, RunSummary | None]]:
    """The runs of two files: by id where both have it, and the rest in their order."""
    by_id = {run.result.run: place for place, run in enumerate(b)}
    left, right = [], dict(enumerate(b))
    for run in a:
        if partner := right.pop(by_id.get(run.result.run, -1), None):
            yield run, partner
        else:
            left.append(run)
    yield from zip_longest(left, right.values())


def _compare(a: RunSummary | None, b: RunSummary | None) -> RunPair:
    was, now = _findings(a), _findings(b)
    unchecked = {each.detector for each in b.result.not_checked} if b else set()
    return RunPair(
        a.result if a else None,
        b.result if b else None,
        _first_difference(a.steps, b.steps) if a and b else None,
        tuple(name for name in a.setup if a.setup[name] != b.setup[name]) if a and b else (),
        _missing_from(was, now),
        _missing_from(now, [each for each in was if b and each.detector not in unchecked]),
    )


def _findings(run: RunSummary | None) -> list[Finding]:
    """The errors and warnings that are not suppressed."""
    found = run.result.findings if run else ()
    return [each for each in found if not each.suppressed and each.severity is not Severity.NOTE]


def _missing_from(others: Sequence[Finding], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    known = {(each.fingerprint, each.severity) for each in others}
    return tuple(each for each in findings if (each.fingerprint, each.severity) not in known)


def _first_difference(a: Sequence[StepSummary], b: Sequence[StepSummary]) -> Difference | None:
    for one, other in zip_longest(a, b):
        if one is None or other is None:
            return Difference(one, other, "step")
        for part, value in one.digests.items():
            if other.digests.get(part) != value:
                return Difference(one, other, part)
    return None


def _summarise(run: Run, policy: Policy, show_secrets: bool) -> RunSummary:
    """Runs on a worker. Model calls are left out: their wording differs between any two runs."""
    analysis = Analysis(run, policy, show_secrets=show_secrets)
    quote = partial(analysis.secrets.quote, limit=_QUOTED)
    steps = []
    for step in run.steps:
        if parts := _parts(step):
            digests = {name: digest(text) for name, text in parts.items()}
            texts = {name: quote(text) for name, text in parts.items()}
            steps.append(StepSummary(step.id, texts["step"], digests, texts))
    setup = {
        "question": digest(run.question),
        "system prompt": digest([each.text for each in run.system_prompts]),
        "tools": digest(
            sorted((t.name, t.description, canonical(t.parameters)) for t in run.tools.values())
        ),
        "model": digest(sorted({s.name for s in run.steps if s.prompt is not None})),
    }
    return RunSummary(check_analysis(analysis), steps, setup)


def _parts(step: Step) -> dict[str, str]:
    if step.kind is Kind.TOOL:
        result = result_text(step)
        return {
            "step": step.name if step.ran else f"{step.name} ({step.status})",
            "arguments": canonical(step.arguments.text),
            "result": result and canonical(result),
        }
    if step.recipient:
        return {"step": f"message to {step.recipient}", "message": step.output.text}
    return {"step": "the answer", "answer": step.output.text} if step.kind is Kind.ANSWER else {}
