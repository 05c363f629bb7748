"""Plans, runs and stores an investigation, and adds replays to a stored one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from upriver._errors import InputError, UsageError, suggest
from upriver._gate.single import all_runs, one_run
from upriver._ledger.paths import StrPath
from upriver._policy import Policy, load_policy
from upriver.why import _store
from upriver.why._digests import digest, run_digest
from upriver.why._masking import excerpt
from upriver.why._replay.endpoints.endpoint import Endpoint
from upriver.why._replay.programs.program import Program
from upriver.why._replay.tape import result_text
from upriver.why._result import AgentEvent, Investigation, Level, StopReason, Suspect
from upriver.why._search.experiment import Experiment
from upriver.why._search.runner import ReplayCache, ReplayRunner
from upriver.why._setup import ReplaySetup
from upriver.why._target import TargetSpec, choose, describe

_SEARCH_BUDGET = 600
_ENDPOINT_JOBS = 4
_REPAIR_HINT = (
    "Removing a result that was empty or failed changes little. To test whether its failure"
    " shaped the answer, give a good one with --repair STEP=FILE."
)


class ReplayOptions(NamedTuple):
    """How to replay and how often. The fields are `investigate`'s arguments of the same names."""

    level: Level | None = None
    n: int | None = None
    budget: int | None = None
    seed: int = 0
    jobs: int | None = None

    def total_budget(self, suspects: int) -> int:
        """The most replays allowed: `budget`, or the default plus what the fixed test needs."""
        return self.budget or _SEARCH_BUDGET + (self.n or 0) * (suspects + 1)


class Plan(Struct, frozen=True):
    """What an investigation would do. `--dry-run` prints it."""

    file: str
    run: str
    action: str
    suspects: Sequence[Suspect]
    levels: Sequence[tuple[Level, int]]  # with the estimated model calls per replay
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
    spec = TargetSpec(run, action, [match] if isinstance(match, str) else match, answer, repair)
    with closing(prepare(trace, system, spec, load_policy(policy))) as setup:
        return run_investigation(setup, ReplayOptions(level, n, budget, seed, jobs), out)


def prepare(
    trace: StrPath, system: Program | Endpoint, spec: TargetSpec, policy: Policy
) -> ReplaySetup:
    """Loads `trace` as `upriver.load` does, and selects the run and the action to explain."""
    path = os.fspath(trace)
    runs = all_runs(path) if spec.run is None else [one_run(path, spec.run)]
    if not runs:
        raise InputError("it holds no run", file=path)
    return ReplaySetup(*choose(runs, spec, policy), system, policy)


def plan(setup: ReplaySetup, options: ReplayOptions) -> Plan:
    """Validates `options`, and lists the suspects and the cost. No model is called."""
    for name in ("n", "budget", "jobs"):
        if (value := getattr(options, name)) is not None and value < 1:
            raise UsageError(f"{name} must be 1 or more, not {value}")
    replayers = setup.replayers(options.level)
    suspects = setup.suspects(replayers[0])
    levels = [(replayer.level, replayer.model_calls) for replayer in replayers]
    budget = options.total_budget(len(suspects))
    run = setup.run
    return Plan(run.file, run.id, describe(setup.target), suspects, levels, options.n, budget)


def run_investigation(
    setup: ReplaySetup, options: ReplayOptions, out: StrPath | None, *, progress: bool = False
) -> Investigation:
    """Tests the suspects and returns the result. With `out`, also stores it in that folder."""
    planned = plan(setup, options)
    system = astuple(setup.system) if isinstance(setup.system, Endpoint) else "program"
    cache_key = digest(setup.run.id, run_digest(setup.run), setup.target, setup.repairs, system)
    cache = None if out is None else _store.cache_path(out, cache_key)
    jobs = options.jobs or _default_jobs(setup.system)
    with closing(
        ReplayRunner(ReplayCache(cache, setup.masker), planned.budget, jobs, progress=progress)
    ) as runner:
        experiment = _run_experiments(setup, options, planned.suspects, runner)
    found = Investigation(
        id=f"why-{digest(cache_key, options.level, options.n, options.seed)[:12]}",
        file=setup.run.file,
        run=setup.run.id,
        digest=run_digest(setup.run),
        question=excerpt(setup.run.question),
        target=setup.target,
        action=planned.action,
        level=experiment.level,
        model=setup.system.model if isinstance(setup.system, Endpoint) else "",
        n=options.n,
        seed=options.seed,
        budget=planned.budget,
        chain=setup.run.chain,
        calls=tuple(_recorded_calls(setup)),
        blast_radius=tuple(setup.all_suspects.blast_radius(setup.action)),
        suspects=(),
        repairs=dict(setup.repairs),
        baseline=experiment.baseline,
        ended=experiment.ended,
        source=_source(setup.run.file, out),
        notes=(_REPAIR_HINT,) if setup.target.finding and not setup.target.tool else (),
    )
    found = _with_results(found, experiment, runner)
    if out is not None:
        _store.save(out, found, runner.log, setup.masker)
    # A program's code may change before the next run, so its cache is kept only to resume an
    # interrupted investigation.
    if cache and isinstance(setup.system, Program):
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
    """Runs `n` more pairs of replays on one suspect of a stored investigation.

    Stores and returns the updated result. `investigation` is an id; the default is the latest one.
    """
    stored = _store.load(folder, investigation)
    names = [each.id for each in stored.suspects]
    if suspect not in names:
        raise UsageError(f"there is no suspect '{suspect}'", remedy=suggest(suspect, names))
    path = Path(folder, stored.source)
    runs = all_runs(str(path)) if stored.source and path.is_file() else []
    run = next((each for each in runs if run_digest(each) == stored.digest), None)
    if run is None:
        raise InputError("the investigated trace has moved or changed", file=stored.file)
    setup = ReplaySetup(run, stored.target, stored.repairs, system, load_policy(policy))
    runner = ReplayRunner(
        ReplayCache(None, setup.masker), 2 * n, _default_jobs(system), progress=False
    )
    with closing(setup), closing(runner):
        experiment = Experiment(
            setup, setup.replayers(stored.level)[0], stored.suspects, runner, stored.seed
        )
        experiment.add_pairs(suspect, n)
    _store.save(folder, _with_results(stored, experiment, runner), runner.log, setup.masker)
    return _store.load(folder, stored.id)


def _default_jobs(system: Program | Endpoint) -> int:
    """Several replays at once on an endpoint. One for a program, which may not be thread-safe."""
    return _ENDPOINT_JOBS if isinstance(system, Endpoint) else 1


def _run_experiments(
    setup: ReplaySetup, options: ReplayOptions, suspects: Sequence[Suspect], runner: ReplayRunner
) -> Experiment:
    """Tests the suspects at each level, cheapest first, and narrows down the causes.

    The next level is tried only if a complete test found no cause. At the decision level the
    agent's earlier replies stay as recorded, and they may repeat what a removed input said.
    """
    best = None
    for replayer in setup.replayers(options.level):
        experiment = Experiment(setup, replayer, suspects, runner, options.seed)
        experiment.test(options.n)
        if best and experiment.ended is not StopReason.COMPLETE and not experiment.found:
            best.note_stopped_early(
                "causes that act through the agent's earlier replies", experiment.ended
            )
            break
        best = experiment
        if experiment.found or experiment.ended is not StopReason.COMPLETE:
            break
    assert best is not None
    best.narrow(options.n)
    return best


def _with_results(
    found: Investigation, experiment: Experiment, runner: ReplayRunner
) -> Investigation:
    """`found` with the experiment's verdicts and notes, and the runner's counts added."""
    unknown = (
        f"{count} replay(s) ended unknown and were left out: {reason}."
        for reason, count in runner.unknown_reasons().most_common(3)
    )
    return structs.replace(
        found,
        suspects=tuple(experiment.suspects.values()),
        replays=found.replays + len(runner.log),
        model_calls=found.model_calls + sum(each.replay.model_calls for each in runner.log),
        notes=(*found.notes, *experiment.notes, *unknown),
    )


def _recorded_calls(setup: ReplaySetup) -> Iterator[AgentEvent]:
    """The tool calls of the recorded run, with the action marked."""
    for step in setup.run.tool_calls:
        arguments, result = excerpt(step.arguments.text), excerpt(result_text(step))
        yield AgentEvent(
            step.agent, "tool", step.name, arguments, result, step.id, step is setup.action
        )


def _source(file: str, out: StrPath | None) -> str:
    """The path of `file` relative to `out`. Empty if there is no `out`, or no such local file."""
    if out is None or not os.path.isfile(file):
        return ""
    return os.path.relpath(os.path.realpath(file), os.path.realpath(out))
