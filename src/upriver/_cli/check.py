"""Run the detectors on traces.

Exits 0 if all is clean, 1 on a gating finding or a broken chain, 2 on unreadable input, and
3 if a trace lacks what --fail-on needs, or the filter leaves no run.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import structs

from upriver._cli import options
from upriver._cli.common import complain, positive
from upriver._cli.session_folders import session_folders
from upriver._errors import UsageError
from upriver._gate.baseline import apply_baseline, read_baseline, write_baseline
from upriver._gate.batch import map_runs
from upriver._gate.cache import Cache, open_cache
from upriver._gate.files import lost_chains, skipped_files
from upriver._gate.gate import DEFAULT_FAIL_ON, FILTERED_EMPTY, Gate, Report, gate_on
from upriver._gate.groups import GROUP_KEYS
from upriver._gate.runner import check_run, with_hidden_identities
from upriver._model import Run, RunResult
from upriver._policy import Policy, load_policy, with_budget
from upriver._report.check import json as check_json
from upriver._report.check import text as check_text
from upriver._report.style import Style

T = TypeVar("T")

EXAMPLE = "upriver check traces/ --fail-on taint,loops --format sarif > upriver.sarif"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--fail-on",
        metavar="LIST",
        help="the detectors whose errors fail the check: taint, unsafe-action, policy, loops, "
        "retry-storm, swallowed-error, context-truncation, budget-overrun, ungrounded-answer; "
        "or all, or none "
        f"(default: the policy's fail_on, or else {DEFAULT_FAIL_ON})",
    )
    add("--strict", action="store_true", help="fail on their warnings too")
    add("--format", choices=("text", "json", "sarif", "junit", "html"), default="text")
    add("-v", "--verbose", action="store_true", help="also list notes and all that was not checked")
    options.add_paths(parser, "the sessions of this machine's coding agents")
    options.add_selection(parser)
    add(
        "--group-by",
        choices=GROUP_KEYS,
        metavar="KEY",
        help=f"print a line for each group, by one of: {', '.join(GROUP_KEYS)}",
    )
    options.add_key(parser)
    add("--baseline", metavar="FILE", help="pass the findings that this file lists")
    add("--write-baseline", metavar="FILE", help="accept today's findings, and list them there")
    add("--max-tokens", type=positive, metavar="N", help="the budget of tokens for a run")
    add("--max-tool-calls", type=positive, metavar="N", help="the budget of tool calls for a run")
    add("--why", metavar="DIR", help="attach what `upriver why` found to the matching findings")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--no-cache", action="store_true", help="neither use nor keep earlier results")
    options.add_weakening_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.group_by and args.format not in ("text", "json"):
        raise UsageError("--group-by goes with --format text or json")
    args.paths = args.paths or session_folders()
    policy = with_budget(load_policy(args.policy), args.max_tokens, args.max_tool_calls)
    gate = gate_on(args.fail_on, policy, strict=args.strict, allow_unknown=args.allow_unknown)
    settings = {"policy": policy, "show_secrets": args.show_secrets}
    if args.format == "html":
        from upriver._report import html

        pages, report = _map_selected(partial(html.pack_run, **settings), args, gate)
        report = _completed(report, [page.result for page in pages], args)
        output = html.render(report, pages)
    else:
        # A baseline describes its findings by their identities, which the cache must not hold.
        check = check_run if args.write_baseline else _check
        is_cached = not (args.no_cache or args.show_secrets or args.write_baseline)
        cache = open_cache(RunResult, (policy, options.selection_of(args))) if is_cached else None
        runs, report = _map_selected(partial(check, **settings), args, gate, cache)
        report = _completed(report, runs, args)
        output = _render(report, args)
    options.report_unread(report.errors)
    if report.is_filtered_empty:
        complain(f"upriver: {FILTERED_EMPTY}; it left out {report.left_out}")
    hints = () if args.format == "text" else check_text.hints(report)
    for warning in (*report.warnings, *hints):
        complain(f"upriver: warning: {warning}")
    sys.stdout.write(output)
    return report.exit_code


def _check(run: Run, policy: Policy, *, show_secrets: bool) -> RunResult:
    return with_hidden_identities(check_run(run, policy, show_secrets=show_secrets))


def _map_selected(
    work: Callable[[Run], T], args: argparse.Namespace, gate: Gate, cache: Cache | None = None
) -> tuple[list[T], Report]:
    """The results of `work` on the runs that the filter keeps, and a report of all else."""
    results, errors = map_runs(
        args.paths,
        partial(options.selection_of(args).apply, work),
        jobs=args.jobs,
        scheduler=args.scheduler,
        progress=sys.stderr.isatty(),
        key=options.key_of(args),
        cache=cache,
    )
    kept = [result for result in results if result is not None]
    left_out = len(results) - len(kept)
    skipped = skipped_files(args.paths)
    return kept, Report((), (*errors, *lost_chains(skipped)), gate, skipped, left_out)


def _completed(report: Report, runs: list[RunResult], args: argparse.Namespace) -> Report:
    """`report` with `runs`, the baseline and the causes from `--why`. May write a baseline."""
    report = structs.replace(report, runs=tuple(runs))
    if args.baseline or args.write_baseline:
        accepted = read_baseline(args.baseline) if args.baseline else {}
        # A baseline written now would lose the findings of the files that were not read.
        if args.write_baseline and report.errors:
            complain(f"upriver: {args.write_baseline} is not written, as some input was not read")
        elif args.write_baseline and report.is_filtered_empty:
            complain(f"upriver: {args.write_baseline} is not written, as no run was checked")
        elif args.write_baseline:
            accepted = write_baseline(args.write_baseline, report)
            complain(f"wrote {len(accepted)} finding(s) to {args.write_baseline}")
        report = apply_baseline(report, accepted)
    if args.why:
        from upriver.why._store import attach

        report = structs.replace(report, runs=tuple(attach(report.runs, args.why)))
    return report


def _render(report: Report, args: argparse.Namespace) -> str:
    if args.format == "json":
        key = args.group_by
        return check_json.render(report, key and check_text.groups_of(report, key, args.verbose))
    if args.format == "text":
        style = Style(sys.stdout)
        return check_text.render(report, verbose=args.verbose, style=style, group_key=args.group_by)
    from upriver._report.check import junit, sarif

    if args.format == "junit":
        return junit.render(report, verbose=args.verbose)
    if warning := sarif.too_many(report, verbose=args.verbose):
        complain(f"upriver: warning: {warning}")
    return sarif.render(report, verbose=args.verbose)
