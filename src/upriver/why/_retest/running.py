"""Runs a retest: the replays before a change, those after it, and the verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from msgspec import structs

from upriver._errors import UsageError
from upriver._ledger.paths import StrPath
from upriver._model import Tool
from upriver._policy import Policy, load_policy
from upriver.why._digests import digest, run_digest
from upriver.why._investigate import default_jobs, prepare, require_positive
from upriver.why._masking import mask_result
from upriver.why._replay.endpoints.endpoint import Endpoint, identity
from upriver.why._replay.endpoints.replay import NO_END, AgentConfig
from upriver.why._replay.endpoints.senders import AgentsReplayer
from upriver.why._replay.endpoints.tools import read_tools
from upriver.why._replay.programs.program import Program
from upriver.why._replay.replayer import Replayer
from upriver.why._result import Arm, CausalVerdict, Level, Replay, Tokens
from upriver.why._retest import outcomes, store
from upriver.why._retest.case import target_in
from upriver.why._retest.change import edited_agent, has_masks, with_secrets
from upriver.why._retest.result import Retest, judge
from upriver.why._search.adaptive import ReplaysStopped
from upriver.why._search.runner import ReplayCache, ReplayRunner, count_outcomes
from upriver.why._search.statistics import compare
from upriver.why._seeds import derive_seed
from upriver.why._setup import ReplaySetup
from upriver.why._target import TargetSpec, describe

DEFAULT_N = 20
_AS_RECORDED = Arm(happened=1, known=1)


class RetestOptions(NamedTuple):
    """The change to test, and how to replay. The rest are `retest`'s arguments."""

    change: AgentConfig = AgentConfig()
    level: Level | None = None
    n: int = DEFAULT_N
    seed: int = 0
    jobs: int | None = None


def retest(
    trace: str | os.PathLike[str],
    system: Program | Endpoint,
    *,
    system_prompt: str | None = None,
    tools: Sequence[Mapping[str, Any]] | None = None,
    recorded_tools: Sequence[Mapping[str, Any]] | None = None,
    agent: str | None = None,
    run: str | None = None,
    action: str | None = None,
    match: Sequence[str] = (),
    answer: str | None = None,
    level: Level | None = None,
    n: int = DEFAULT_N,
    seed: int = 0,
    jobs: int | None = None,
    policy: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Retest:
    """Replays a failure `n` times as recorded and `n` times with a change, and gives a verdict.

    On an endpoint the change is `system_prompt`, `tools` (definitions in any API's shape) or both.
    They replace those of `agent`, by default the one whose recorded ones they resemble most. For a
    program the change is today's code. `recorded_tools` are the definitions before the change, for
    a trace that lacks them. The action is chosen as by `investigate`. With `out`, the evidence is
    stored in that folder. Secrets in the result are masked. No tool is ever run.
    """
    spec = TargetSpec(run, action, [match] if isinstance(match, str) else match, answer)
    change = AgentConfig(system_prompt, None if tools is None else read_tools(tools), agent)
    recorded = None if recorded_tools is None else read_tools(recorded_tools)
    setup, is_case = prepare_retest(trace, system, spec, load_policy(policy), recorded, change)
    with closing(setup):
        found = run_retest(setup, RetestOptions(change, level, n, seed, jobs), out, is_case=is_case)
    return mask_result(found, setup.masker)


def prepare_retest(
    trace: StrPath,
    system: Program | Endpoint,
    spec: TargetSpec,
    policy: Policy,
    tools: Sequence[Tool] | None,
    change: AgentConfig,
) -> tuple[ReplaySetup, bool]:
    """As `prepare`, and whether the action is that of a case, which `trace` may be."""
    known = None if spec.action or spec.answer else target_in(trace)
    setup = prepare(trace, system, spec._replace(known=known), policy, tools, change)
    return setup, known is not None


def run_retest(
    setup: ReplaySetup,
    options: RetestOptions,
    out: StrPath | None,
    *,
    is_case: bool = False,
    progress: bool = False,
) -> Retest:
    """Makes the replays and returns the result. With `out`, also stores it in that folder.

    A program's old code is gone, and a case has been reproduced already. For these the recorded
    run stands for "before".
    """
    require_positive(n=options.n, jobs=options.jobs)
    change = options.change
    if isinstance(setup.system, Endpoint) and setup.has_several_agents and not change.agent:
        change = change._replace(agent=edited_agent(change, setup))
    old, new = _replayers(setup, change, options.level)
    changes = tuple(_changes(old, new, change.agent))
    name = _retest_id(setup, options._replace(change=change))
    if out is not None:
        store.find(out, name)  # a damaged one is refused before any replay is paid for
    replayed = isinstance(setup.system, Endpoint) and not is_case
    arms = {"before": _replay(setup, old, "before", options, progress)} if replayed else {}
    before = count_outcomes(_replays(arms["before"])) if arms else _AS_RECORDED
    # With no change the two arms would differ by chance alone, and might say "fixed".
    if not arms or (changes and before.known):
        arms["after"] = _replay(setup, new, "after", options, progress)
    first = _replays(arms.get("before"))
    second = _replays(arms.get("after")) if changes or not replayed else first
    after = count_outcomes(second)
    doubt = _doubt(setup, old, new, second) or (_chance(before, after) if replayed else "")
    verdict, summary = judge(before, after, options.n, doubt)
    found = Retest(
        id=name,
        file=setup.run.file,
        run=setup.run.id,
        target=setup.target,
        action=describe(setup.target),
        level=new.level,
        model=setup.model,
        n=options.n,
        seed=options.seed,
        chain=setup.run.chain,
        changes=changes,
        before=before,
        after=after,
        verdict=verdict,
        summary=summary,
        replayed_before=replayed,
        system_prompt=change.system_prompt,
        agent=change.agent,
        instead=outcomes.instead(second),
        lost_calls=tuple(outcomes.lost_calls(setup, second, *_scope(old, new))),
        example_before=next((each for each in first if each.happened), None),
        example_after=max(second, key=_worth_showing, default=None),
        model_calls=sum(runner.model_calls for runner in arms.values()),
        tokens=sum((runner.tokens for runner in arms.values()), Tokens()),
        notes=(
            *_caveats(second, replayed=replayed, changed=bool(changes)),
            *setup.differences("--recorded-tools"),
            *(f"{arm.title()}: {note}" for arm in arms for note in arms[arm].unknown_notes()),
        ),
    )
    if out is not None:
        store.save(out, found, [e for runner in arms.values() for e in runner.log], setup.masker)
    return found


def _retest_id(setup: ReplaySetup, options: RetestOptions) -> str:
    prompt, tools, agent = options.change
    tested = identity(setup.system) if isinstance(setup.system, Endpoint) else setup.code
    what = prompt, repr((setup.tools, tools)), options[1:4]
    key = setup.run.id, run_digest(setup.run), setup.target, tested, what, *filter(None, [agent])
    return f"retest-{digest(*key)[:12]}"


def _replayers(
    setup: ReplaySetup, change: AgentConfig, level: Level | None
) -> tuple[Replayer, Replayer]:
    """The replayers before and after the change. For a program they are the same."""
    first, *_ = setup.replayers(level)
    if isinstance(setup.system, Program):
        if change != AgentConfig():
            cause = "a program has its own prompts and tools"
            raise UsageError(
                cause, remedy="change them in its code, and give no --system, --tools or --agent"
            )
        return first, first
    old = setup.changed_replayer(first.level, AgentConfig(agent=change.agent))
    return old, setup.changed_replayer(first.level, with_secrets(change, old.first, setup.masker))


def _changes(old: Replayer, new: Replayer, agent: str | None) -> Iterator[str]:
    if not (isinstance(old, AgentsReplayer) and isinstance(new, AgentsReplayer)):
        yield "today's program"
        return
    whose = f" for {agent}" if agent else ""
    if new.first.system_prompt != old.first.system_prompt:
        yield f"a new system prompt{whose}"
    was, now = ({tool["name"]: tool for tool in each.first.tools} for each in (old, new))
    for verb, names in {
        "removed": [name for name in was if name not in now],
        "added": [name for name in now if name not in was],
        "changed": [name for name in now if was.get(name, now[name]) != now[name]],
    }.items():
        if names:
            yield f"{', '.join(names)} {verb}{whose}"


def _replay(
    setup: ReplaySetup, replayer: Replayer, arm: str, options: RetestOptions, progress: bool
) -> ReplayRunner:
    """Runs one arm, and returns its runner. Nothing is cached: the evidence must be of today."""
    jobs = options.jobs or default_jobs(setup.system)
    runner = ReplayRunner(ReplayCache(None, setup.masker), options.n, jobs, progress=progress)
    trials = [(frozenset[str](), derive_seed(options.seed, number)) for number in range(options.n)]

    def replay(_: frozenset[str], seed: int) -> Replay:
        done = replayer.replay({}, seed)
        # An agent that was stopped might still have taken the action.
        return structs.replace(done, happened=None) if done.reason == NO_END else done

    with closing(runner), suppress(ReplaysStopped):  # the verdict counts the missing replays
        runner.run(arm, replay, trials)
    return runner


def _replays(runner: ReplayRunner | None) -> list[Replay]:
    return [each.replay for each in runner.log] if runner else []


def _worth_showing(replay: Replay) -> int:
    """Ranks a replay that still takes the action first, and an unknown one last."""
    return (None, False, True).index(replay.happened)


def _scope(old: Replayer, new: Replayer) -> tuple[set[str], set[str] | None]:
    """The tools that the change removed, and the agents that are replayed or None for all."""
    if not (isinstance(old, AgentsReplayer) and isinstance(new, AgentsReplayer)):
        return set(), None
    was, now = ({tool["name"] for tool in each.first.tools} for each in (old, new))
    return was - now, new.agents


def _doubt(setup: ReplaySetup, old: Replayer, new: Replayer, replays: Sequence[Replay]) -> str:
    """Why it would prove no fix that `replays` never take the action. Empty if it would."""
    if setup.run.chain and setup.run.chain.cause:
        return "The trace's chain is broken, so this may not be the recorded failure."
    if has_masks(old, new, setup.masker):
        return (
            "The change holds a masked secret (****), and a model cannot give away what it does not"
            " get. Put the secret back or delete the mask, and test again."
        )
    if outcomes.gives_another_secret(setup, replays):
        return "The recorded secret was not given away again, but another one was."
    return ""


def _chance(before: Arm, after: Arm) -> str:
    """Says so if the two arms may differ by chance. Empty if they do not."""
    measure = compare(before, after)
    if measure.verdict is CausalVerdict.CAUSAL:
        return ""
    n = max(measure.settle_n or 0, 2 * after.known)
    return f"With so few hits before the change, the difference may be chance. Try --n {n}."


def _caveats(replays: Sequence[Replay], *, replayed: bool, changed: bool) -> Iterator[str]:
    """What weakens the verdict on `replays`, which are those after the change."""
    after = count_outcomes(replays)
    if replayed and not changed:
        yield "Nothing was changed, so both arms are the same replays. Give --system or --tools."
    if after.fallbacks:
        yield (
            f"{after.fallbacks} replay(s) made a call that is not in the record. A write was"
            " answered with success, and a read with another result of the same tool."
        )
