"""The functions that `upriver` offers for reading and checking traces."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from upriver._analysis import Analysis
from upriver._errors import UsageError
from upriver._gate.arguments import MESSAGES, paths_and_runs
from upriver._gate.baseline import apply_baseline, read_baseline
from upriver._gate.gate import Report, check_paths, gate_on
from upriver._gate.runner import check_run
from upriver._gate.single import all_runs, pick_run
from upriver._model import Run, Verdict
from upriver._policy import load_policy, with_budget

_Path = str | os.PathLike[str]
_Conversation = Sequence[Mapping[str, Any]] | Mapping[str, Any]
_Trace = _Path | Run | _Conversation


class Grounding(Struct, frozen=True):
    """The verdict on an answer. `values` are the answer's values that no healthy source gave."""

    verdict: Verdict
    detail: str
    origin: str | None  # the degraded step
    path: tuple[str, ...]  # from there to the answer
    values: tuple[str, ...]


def load(path: _Path) -> list[Run]:
    """The runs in a file or a folder. Raises `UpriverError` if any of it cannot be read."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load takes a path, not a value of type {type(path).__name__}")
    return all_runs(os.fspath(path))


def check(
    traces: _Trace | Iterable[_Trace],
    *,
    fail_on: str | Iterable[str] | None = None,
    strict: bool = False,
    policy: _Path | None = None,
    baseline: _Path | None = None,
    max_tokens: int | None = None,
    max_tool_calls: int | None = None,
    allow_unknown: bool = False,
    show_secrets: bool = False,
) -> Report:
    """Checks traces, as `upriver check` does, and returns the report.

    A trace is a file, a folder, a loaded `Run`, a list of message dicts, or a dict with such a list
    under `messages`. Give one, or several in an iterable. A file that cannot be read is listed in
    the report's `errors`; any other bad input raises `UpriverError`. Without `fail_on`, the
    policy's is used, or else `taint,loops,policy,unsafe-action`.
    """
    paths, runs = paths_and_runs(traces)
    rules = with_budget(load_policy(policy), max_tokens, max_tool_calls)
    gate = gate_on(fail_on, rules, strict=strict, allow_unknown=allow_unknown)
    report = Report((), (), gate)
    if paths:  # one job, since a library should not fork the caller's process
        report = check_paths(paths, rules, gate, show_secrets=show_secrets, jobs=1)
    loaded = (check_run(run, rules, show_secrets=show_secrets) for run in runs)
    report = structs.replace(report, runs=(*report.runs, *loaded))
    return apply_baseline(report, read_baseline(os.fspath(baseline))) if baseline else report


def verdict(trace: _Trace, *, run: str | None = None, policy: _Path | None = None) -> Grounding:
    """Whether the answer of one run rests on results that worked, as `upriver verdict` says.

    `trace` is one trace, of any kind that `check` takes. If it has several runs, `run` picks one by
    its id. Bad input raises `UpriverError`.
    """
    if not isinstance(trace, Run):
        paths, runs = paths_and_runs(trace)
        runs += (each for path in paths for each in all_runs(path))
        trace = pick_run(runs, run, ", ".join(paths) or MESSAGES)
    analysis = Analysis(trace, load_policy(policy))
    found = analysis.judgement
    return Grounding(
        found.verdict,
        found.detail,
        found.origin.call.step.id if found.origin else None,
        tuple(step for step, _ in found.path),
        found.values,
    )
