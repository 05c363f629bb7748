"""Run the detectors on traces.

Exits 0 if all is clean, 1 on a gating finding or a broken chain, 2 on unreadable input, and
3 if a trace lacks what --fail-on needs.
"""

import argparse
import sys
from functools import partial

from msgspec import structs

from upriver._cli import options
from upriver._cli.common import complain, positive
from upriver._gate.baseline import apply_baseline, read_baseline, write_baseline
from upriver._gate.batch import map_runs
from upriver._gate.files import skipped_files
from upriver._gate.gate import DEFAULT_FAIL_ON, Report, gate_on
from upriver._gate.runner import check_run
from upriver._policy import load_policy, with_budget
from upriver._report.check import json as check_json
from upriver._report.check import junit, sarif
from upriver._report.check import text as check_text
from upriver._report.style import Style

EXAMPLE = "upriver check traces/ --fail-on taint,loops --format sarif > upriver.sarif"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--fail-on",
        metavar="LIST",
        help="the detectors whose errors fail the check: taint, policy, loops, retry-storm, "
        "swallowed-error, context-truncation, budget-overrun, ungrounded-answer; or all, or none "
        f"(default: the policy's fail_on, or else {DEFAULT_FAIL_ON})",
    )
    add("--strict", action="store_true", help="fail on their warnings too")
    add("--format", choices=("text", "json", "sarif", "junit", "html"), default="text")
    add("-v", "--verbose", action="store_true", help="also list notes and all that was not checked")
    options.add_paths(parser)
    add("--baseline", metavar="FILE", help="pass the findings that this file lists")
    add("--write-baseline", metavar="FILE", help="accept today's findings, and list them there")
    add("--max-tokens", type=positive, metavar="N", help="the budget of tokens for a run")
    add("--max-tool-calls", type=positive, metavar="N", help="the budget of tool calls for a run")
    add("--why", metavar="DIR", help="attach what `upriver why` found to the matching findings")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    options.add_weakening_flags(parser)


def run(args: argparse.Namespace) -> int:
    policy = with_budget(load_policy(args.policy), args.max_tokens, args.max_tool_calls)
    gate = gate_on(args.fail_on, policy, strict=args.strict, allow_unknown=args.allow_unknown)
    settings = {"policy": policy, "show_secrets": args.show_secrets}
    batch = partial(
        map_runs, args.paths, jobs=args.jobs, scheduler=args.scheduler, progress=sys.stderr.isatty()
    )
    skipped = skipped_files(args.paths)
    if args.format == "html":
        from upriver._report import html

        pages, errors = batch(partial(html.pack_run, **settings))
        report = _apply_baseline_and_causes(
            Report(tuple(page.result for page in pages), tuple(errors), gate, skipped), args
        )
        output = html.render(report, pages)
    else:
        runs, errors = batch(partial(check_run, **settings))
        report = _apply_baseline_and_causes(Report(tuple(runs), tuple(errors), gate, skipped), args)
        output = _render(report, args)
    options.report_unread(report.errors)
    for warning in report.warnings:
        complain(f"upriver: warning: {warning}")
    sys.stdout.write(output)
    return report.exit_code


def _apply_baseline_and_causes(report: Report, args: argparse.Namespace) -> Report:
    """`report`, with the baseline and the causes from `--why` applied. May write a baseline."""
    if args.baseline or args.write_baseline:
        accepted = read_baseline(args.baseline) if args.baseline else frozenset()
        # A baseline written now would lose the findings of the files that were not read.
        if args.write_baseline and report.errors:
            complain(f"upriver: {args.write_baseline} is not written, as some input was not read")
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
        return check_json.render(report)
    if args.format == "text":
        return check_text.render(report, verbose=args.verbose, style=Style(sys.stdout))
    render = sarif.render if args.format == "sarif" else junit.render
    return render(report, verbose=args.verbose)
