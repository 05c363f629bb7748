"""Plans, runs and stores an investigation, and adds replays to a stored one."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from msgspec import Struct, structs

from upriver._errors import InputError, UsageError, suggest
from upriver._gate.single import all_runs, one_run
from upriver._ledger.paths import StrPath
from upriver._model import Tool
from upriver._policy import Policy, load_policy
from upriver.why import _next_steps, _store
from upriver.why._digests import digest, run_digest
from upriver.why._masking import excerpt
from upriver.why._replay.endpoints.endpoint import Endpoint, identity
from upriver.why._replay.endpoints.replay import AgentConfig
from upriver.why._replay.endpoints.tools import read_tools
from upriver.why._replay.programs.program import Program
from upriver.why._replay.tape import result_text
from upriver.why._result import (
    AgentEvent,
    CausalVerdict,
    Investigation,
    Invocation,
    Level,
    StopReason,
    Suspect,
)
from upriver.why._search.experiment import Experiment
from upriver.why._search.runner import ReplayCache, ReplayRunner
from upriver.why._setup import ReplaySetup
from upriver.why._target import TargetSpec, choose, describe

NOT_STORED = "This result was not stored: the stored one of the same investigation got further."

_SEARCH_BUDGET = 600
_ENDPOINT_JOBS = 4
_REPAIR_HINT = (
    "Removing a result that was empty or failed changes little. To test whether its failure"
    " shaped the answer, give a good one with --repair STEP=FILE."
)


class ReplayOptions(NamedTuple):
    """How to replay and how often. The fields are `investigate`'s arguments."""

    level: Level | None = None
    n: int | None = None
    budget: int | None = None
    seed: int = 0
    jobs: int | None = None
    invocation: Invocation = Invocation()  # for the next steps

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
    tools: Sequence[Mapping[str, Any]] | None = None,
) -> Investigation:
    """Replays a recorded run on `system` without each suspect, to find what caused an action.

    The action is the trace's worst finding, unless `action` names a tool, with `match` for text
    in its arguments, or `answer` gives text in the answer. `repair` is a step and a good result
    for it. `n` asks for the fixed test in place of the adaptive search, and `budget` limits the
    replays. With `out`, the result is stored in that folder. `tools` are definitions in any API's
    shape, for a trace that lacks them. No tool is ever run.
    """
    spec = TargetSpec(run, action, [match] if isinstance(match, str) else match, answer, repair)
    given = None if tools is None else read_tools(tools)
    with closing(prepare(trace, system, spec, load_policy(policy), given)) as setup:
        files = {"policy": os.fspath(policy or ""), "out": os.fspath(out or "")}
        invocation = _next_steps.invocation_of(system, spec, **files)
        return run_investigation(
            setup, ReplayOptions(level, n, budget, seed, jobs, invocation), out
        )


def prepare(
    trace: StrPath,
    system: Program | Endpoint,
    spec: TargetSpec,
    policy: Policy,
    tools: Sequence[Tool] | None = None,
    change: AgentConfig | None = None,
) -> ReplaySetup:
    """Loads `trace` as `upriver.load` does, and selects the run and the action to explain."""
    path = os.fspath(trace)
    runs = all_runs(path) if spec.run is None else [one_run(path, spec.run)]
    if not runs:
        raise InputError("it holds no run", file=path)
    return ReplaySetup(*choose(runs, spec, policy), system, policy, tools, change)


def require_positive(**counts: int | None) -> None:
    for name, value in counts.items():
        if value is not None and value < 1:
            raise UsageError(f"{name} must be 1 or more, not {value}")


def plan(setup: ReplaySetup, options: ReplayOptions) -> Plan:
    """Validates `options`, and lists the suspects and the cost. No model is called."""
    require_positive(n=options.n, budget=options.budget, jobs=options.jobs)
    replayers = setup.replayers(options.level)
    if not (suspects := setup.suspects(replayers[-1])):
        cause = "the agent had read no input and no message before the action"
        cause = "the step to repair was not read before the action" if setup.repairs else cause
        raise UsageError(f"{cause}, so there is nothing to test", file=setup.run.file)
    levels = [(replayer.level, replayer.model_calls) for replayer in replayers]
    budget = options.total_budget(len(suspects))
    run = setup.run
    return Plan(run.file, run.id, describe(setup.target), suspects, levels, options.n, budget)


def run_investigation(
    setup: ReplaySetup, options: ReplayOptions, out: StrPath | None, *, progress: bool = False
) -> Investigation:
    """Tests the suspects and returns the result. With `out`, also stores it in that folder.

    A rerun that leaves something open does not replace a result that got further.
    """
    planned = plan(setup, options)
    system = identity(setup.system) if isinstance(setup.system, Endpoint) else "program"
    given = [] if setup.tools is None else [repr(setup.tools)]
    cache_key = digest(
        setup.run.id, run_digest(setup.run), setup.target, setup.repairs, system, *given
    )
    name = f"why-{digest(cache_key, options.level, options.n, options.seed)[:12]}"
    if out is not None:
        _store.find(out, name)  # a damaged one is refused before any replay is paid for
    cache = None if out is None else _store.cache_path(out, cache_key + setup.code)
    jobs = options.jobs or default_jobs(setup.system)
    with closing(
        ReplayRunner(ReplayCache(cache, setup.masker), planned.budget, jobs, progress=progress)
    ) as runner:
        experiment = _run_experiments(setup, options, runner)
    earlier, added = None if out is None else _store.find(out, name), 0
    if earlier and (earlier.code, earlier.level) == (setup.code, experiment.level):
        added = _keep_added_replays(experiment, earlier)
    found = Investigation(
        id=name,
        file=setup.run.file,
        run=setup.run.id,
        digest=run_digest(setup.run),
        question=excerpt(setup.run.question),
        target=setup.target,
        action=planned.action,
        level=experiment.level,
        model=setup.model,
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
        replays=added,
        notes=tuple(_hints(setup)),
        code=setup.code,
        invocation=options.invocation,
        policy_file=options.invocation.policy or _policy_file(),
    )
    found = _with_results(found, experiment, runner)
    notes = (*found.notes, *setup.differences("--tools"))
    rule, agent = _next_steps.house_rule(found, setup), _next_steps.agent_to_fix(found, setup)
    found = structs.replace(found, notes=notes, house_rule=rule, agent=agent)
    is_finished = found.settled and not experiment.notes  # they tell of searches that stopped early
    if earlier and not is_finished and _progress(found) < _progress(earlier):
        found = structs.replace(found, notes=(*notes, NOT_STORED))
    elif out is not None:
        _store.save(out, found, runner.log, setup.masker)
    _next_steps.write_fix_file(found, setup)
    # A program's code, or the model behind a name, may change before the next run. So the cache
    # is kept only to resume, and on an endpoint to go on with more replays.
    is_over = is_finished or found.ended is StopReason.NOT_REPRODUCED
    if cache and (is_over or isinstance(setup.system, Program)):
        cache.unlink(missing_ok=True)
    return found


def _hints(setup: ReplaySetup) -> Iterator[str]:
    if setup.target.finding and not setup.target.tool:
        yield _REPAIR_HINT


def _policy_file() -> str:
    """The policy of the working folder. A new `upriver.toml` would hide one in `pyproject.toml`."""
    in_project = not os.path.isfile("upriver.toml") and load_policy() != Policy()
    return "pyproject.toml" if in_project else "upriver.toml"


def _keep_added_replays(experiment: Experiment, earlier: Investigation) -> int:
    """Counts in the replays that `replay_more` added to `earlier`. Returns their number."""
    tested = [old for old in earlier.suspects if old.id in experiment.suspects]
    for old in tested:
        if old.added:
            experiment.pool(old.id, *old.added, fixed=bool(earlier.n))
    return sum(old.added_replays for old in tested)


def _progress(found: Investigation) -> tuple[int, ...]:
    """Orders two results of one investigation by how far they got."""
    suspects = found.suspects
    return (
        found.ended is StopReason.COMPLETE,
        sum(each.measure.verdict is not CausalVerdict.INCONCLUSIVE for each in suspects),
        sum(len(each.sentences) + bool(each.entry) for each in suspects),
        found.baseline.known + sum(each.measure.removed.known for each in suspects),
    )


def replay_more(
    folder: StrPath,
    suspect: str,
    system: Program | Endpoint,
    *,
    n: int = 10,
    investigation: str | None = None,
    policy: StrPath | None = None,
    cancel: Event | None = None,
) -> Investigation:
    """Runs `n` more pairs of replays on one suspect of a stored investigation.

    Stores and returns the updated result. `investigation` is an id; the default is the latest one.
    If the replays fail, or `cancel` is set meanwhile, raises UsageError and stores nothing.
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
    if stored.code not in ("", setup.code):  # an earlier release stored none
        cause = "the program has changed since, so new replays cannot be added to these"
        raise UsageError(cause, remedy=f"run {_next_steps.command(stored, 'why')}")
    runner = ReplayRunner(
        ReplayCache(None, setup.masker), 2 * n, default_jobs(system), progress=False, cancel=cancel
    )
    with closing(setup), closing(runner):
        experiment = Experiment(
            setup, setup.replayers(stored.level)[0], stored.suspects, runner, stored.seed
        )
        experiment.add_pairs(suspect, n, fixed=bool(stored.n))
    failed = [each.replay for each in runner.log if each.replay.failed]
    if 2 * len(failed) >= len(runner.log):
        reason = setup.masker(failed[0].reason)
        raise UsageError(
            f"{len(failed)} of {len(runner.log)} replays failed, so none was stored: {reason}"
        )
    updated = structs.replace(_with_results(stored, experiment, runner), code=setup.code)
    report = _store.is_reported(folder, stored.id)
    _store.save(folder, updated, runner.log, setup.masker, report=report)
    return _store.load(folder, stored.id)


def default_jobs(system: Program | Endpoint) -> int:
    """Several replays at once on an endpoint. One for a program, which may not be thread-safe."""
    return _ENDPOINT_JOBS if isinstance(system, Endpoint) else 1


def _run_experiments(
    setup: ReplaySetup, options: ReplayOptions, runner: ReplayRunner
) -> Experiment:
    """Tests the suspects at each level, cheapest first, and narrows down the causes.

    The next level is tried after a complete test that found no cause: at the decision level the
    agent's earlier replies stay as recorded, and they may repeat what a removed input said. It is
    also tried if a message is a cause, and the next level can test what its sender had read.
    """
    best = None
    for replayer in setup.replayers(options.level):
        if not (suspects := setup.suspects(replayer)):
            continue
        if best and best.found:
            is_relayed = any(s.causal and s.kind == "message" for s in best.suspects.values())
            if not (is_relayed and len(suspects) > len(best.suspects)):
                break
        experiment = Experiment(setup, replayer, suspects, runner, options.seed)
        experiment.test(options.n)
        is_complete = experiment.ended is StopReason.COMPLETE
        if not best or experiment.found or (is_complete and not best.found):
            best = experiment
        elif not is_complete:
            best.note_stopped_early("causes that act through earlier replies", experiment.ended)
        if not is_complete:
            break
    assert best is not None
    best.narrow(options.n)
    return best


def _with_results(
    found: Investigation, experiment: Experiment, runner: ReplayRunner
) -> Investigation:
    """`found` with the experiment's verdicts and notes, and the runner's counts added."""
    suspects = tuple(experiment.suspects.values())
    return structs.replace(
        found,
        suspects=suspects,
        ended=StopReason.COMPLETE if _is_made_up_for(found.ended, suspects) else found.ended,
        replays=found.replays + len(runner.log),
        model_calls=found.model_calls + runner.model_calls,
        tokens=found.tokens + runner.tokens,
        notes=_summed((*found.notes, *experiment.notes, *runner.unknown_notes())),
    )


def _is_made_up_for(ended: StopReason, suspects: Sequence[Suspect]) -> bool:
    """Whether added replays have supplied what the test lacked when it stopped."""
    added = [each.added[0] for each in suspects if each.added]
    if ended is not StopReason.BUDGET:
        return any(kept.happened for kept in added)
    unsettled = (s for s in suspects if s.measure.verdict is CausalVerdict.INCONCLUSIVE)
    return bool(added) and all(each.added for each in unsettled)


def _summed(notes: Sequence[str]) -> tuple[str, ...]:
    """`notes`, with those that differ only in the count at their start made into one."""
    counts = Counter[str]()
    for note in notes:
        text = re.sub(r"^\d+(?= replay)", "", note)
        counts[text] += int(note.removesuffix(text) or 0)
    return tuple(f"{count or ''}{text}" for text, count in counts.items())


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
