"""An investigation from start to end: plan it, run it, store it, and add to it later."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from upriver._errors import InputError, UsageError, suggest
from upriver._ledger.paths import StrPath
from upriver._policy import Policy, load_policy
from upriver.why import _store
from upriver.why._case import Case, read_runs, run_digest
from upriver.why._replay.endpoint import Endpoint
from upriver.why._replay.program import Program
from upriver.why._replay.runner import Cache, ReplayRunner, digest
from upriver.why._replay.tape import result_text
from upriver.why._replay.watch import excerpt
from upriver.why._result import Ending, Event, Investigation, Level, Suspect
from upriver.why._search.experiment import Study
from upriver.why._target import Wish, choose, describe

_SEARCH_BUDGET = 600
_ENDPOINT_JOBS = 4
_SILENT_FAILURE = (
    "Removing a result that was empty or failed changes little. To test whether its failure"
    " shaped the answer, give a good one with --repair STEP=FILE."
)


class Spending(NamedTuple):
    level: Level | None = None
    n: int | None = None
    budget: int | None = None
    seed: int = 0
    jobs: int | None = None

    def limit(self, suspects: int) -> int:
        return self.budget or _SEARCH_BUDGET + (self.n or 0) * (suspects + 1)


class Plan(Struct, frozen=True):
    """What an investigation would do."""

    file: str
    run: str
    action: str
    suspects: Sequence[Suspect]
    levels: Sequence[tuple[Level, int]]  # each with the model calls that a replay takes, about
    n: int | None
    budget: int


def investigate(
    trace: str | os.PathLike[str],
    system: Program | Endpoint,
    *,
    run: str | None = None,
    action: str | None = None,
    match: Sequence[str] = (),
    answer: str | None = None,
    repair: tuple[str, str] | None = None,
    level: Level | None = None,
    n: int | None = None,
    budget: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    policy: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Investigation:
    """Replays a recorded run on `system` without each suspect, to find what caused an action.

    The action is the trace's worst finding, unless `action` names a tool, with `match` for text
    in its arguments, or `answer` gives text in the answer. `repair` is a step and a good result
    for it. `n` asks for the fixed test in place of the adaptive search, and `budget` limits the
    replays. With `out`, the result is stored in that folder. No tool is ever run.
    """
    wish = Wish(run, action, [match] if isinstance(match, str) else match, answer, repair)
    with closing(open_case(trace, system, wish, load_policy(policy))) as case:
        return conduct(case, Spending(level, n, budget, seed, jobs), out)


def open_case(trace: StrPath, system: Program | Endpoint, wish: Wish, policy: Policy) -> Case:
    return Case(*choose(read_runs(os.fspath(trace), wish.run), wish, policy), system, policy)


def plan(case: Case, spending: Spending) -> Plan:
    for name in ("n", "budget", "jobs"):
        if (value := getattr(spending, name)) is not None and value < 1:
            raise UsageError(f"{name} must be 1 or more, not {value}")
    stages = case.stages(spending.level)
    suspects = case.suspects(stages[0])
    levels = [(stage.level, stage.model_calls) for stage in stages]
    budget = spending.limit(len(suspects))
    run = case.run
    return Plan(run.file, run.id, describe(case.target), suspects, levels, spending.n, budget)


def conduct(
    case: Case, spending: Spending, out: StrPath | None, *, progress: bool = False
) -> Investigation:
    """Runs the investigation, and stores it if there is a folder for it."""
    planned = plan(case, spending)
    system = astuple(case.system) if isinstance(case.system, Endpoint) else "program"
    subject = digest(case.run.id, run_digest(case.run), case.target, case.repairs, system)
    cache = None if out is None else _store.cache_path(out, subject)
    jobs = spending.jobs or _default_jobs(case.system)
    with closing(ReplayRunner(Cache(cache), planned.budget, jobs, progress=progress)) as lab:
        study = _study(case, spending, planned.suspects, lab)
    found = Investigation(
        id=f"why-{digest(subject, spending.level, spending.n, spending.seed)[:12]}",
        file=case.run.file,
        run=case.run.id,
        digest=run_digest(case.run),
        question=excerpt(case.run.question),
        target=case.target,
        action=planned.action,
        level=study.level,
        model=case.system.model if isinstance(case.system, Endpoint) else "",
        n=spending.n,
        seed=spending.seed,
        budget=planned.budget,
        chain=case.run.chain,
        calls=tuple(_recorded_calls(case)),
        blast_radius=tuple(case.lineup.blast_radius(case.action)),
        suspects=(),
        repairs=dict(case.repairs),
        baseline=study.baseline,
        ended=study.ended,
        source=_source(case.run.file, out),
        notes=(_SILENT_FAILURE,) if case.target.finding and not case.target.tool else (),
    )
    found = _with_results(found, study, lab)
    if out is not None:
        _store.save(out, found, lab.log)
    # A program's code can change unseen, so its replays serve only to resume.
    if cache and isinstance(case.system, Program):
        cache.unlink(missing_ok=True)
    return found


def replay_more(
    folder: StrPath,
    suspect: str,
    system: Program | Endpoint,
    *,
    n: int = 10,
    investigation: str | None = None,
    policy: StrPath | None = None,
) -> Investigation:
    """Runs n more pairs on one suspect of a stored investigation, and stores the update."""
    stored = _store.load(folder, investigation)
    names = [each.id for each in stored.suspects]
    if suspect not in names:
        raise UsageError(f"there is no suspect '{suspect}'", remedy=suggest(suspect, names))
    path = Path(folder, stored.source)
    runs = read_runs(str(path)) if stored.source and path.is_file() else []
    run = next((each for each in runs if run_digest(each) == stored.digest), None)
    if run is None:
        raise InputError("the investigated trace has moved or changed", file=stored.file)
    case = Case(run, stored.target, stored.repairs, system, load_policy(policy))
    lab = ReplayRunner(Cache(None), 2 * n, _default_jobs(system), progress=False)
    with closing(case), closing(lab):
        study = Study(case, case.stages(stored.level)[0], stored.suspects, lab, stored.seed)
        study.more(suspect, n)
    _store.save(folder, _with_results(stored, study, lab), lab.log)
    return _store.load(folder, stored.id)


def _default_jobs(system: Program | Endpoint) -> int:
    """Nothing says that a user's program is safe to run in several threads."""
    return _ENDPOINT_JOBS if isinstance(system, Endpoint) else 1


def _study(case: Case, spending: Spending, suspects: Sequence[Suspect], lab: ReplayRunner) -> Study:
    """Goes a level deeper if every suspect looks innocent: an earlier reply may relay a cause."""
    best = None
    for stage in case.stages(spending.level):
        study = Study(case, stage, suspects, lab, spending.seed)
        study.test(spending.n)
        if best and study.ended is not Ending.COMPLETE and not study.found:
            best.note_cut_short("causes that act through the agent's earlier replies", study.ended)
            break
        best = study
        if study.found or study.ended is not Ending.COMPLETE:
            break
    assert best is not None
    best.narrow(spending.n)
    return best


def _with_results(found: Investigation, study: Study, lab: ReplayRunner) -> Investigation:
    unknown = (
        f"{count} replay(s) ended unknown and were left out: {reason}."
        for reason, count in lab.unknown_reasons().most_common(3)
    )
    return structs.replace(
        found,
        suspects=tuple(study.suspects.values()),
        replays=found.replays + len(lab.log),
        model_calls=found.model_calls + sum(each.replay.model_calls for each in lab.log),
        notes=(*found.notes, *study.notes, *unknown),
    )


def _recorded_calls(case: Case) -> Iterator[Event]:
    for step in case.run.tool_calls:
        arguments, result = excerpt(step.arguments.text), excerpt(result_text(step))
        yield Event(step.agent, "tool", step.name, arguments, result, step.id, step is case.action)


def _source(file: str, out: StrPath | None) -> str:
    if out is None or not os.path.isfile(file):
        return ""
    return os.path.relpath(os.path.realpath(file), os.path.realpath(out))
