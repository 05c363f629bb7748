"""Show the degraded results of a run, every step that they reached, and its untrusted flows.

Exits 1 if a degraded result is left open or an untrusted flow is an error, and 3 if it cannot tell.
"""

import argparse

from upriver._cli import options
from upriver._gate.taint_summary import summarise_taint
from upriver._report.run import taint

EXAMPLE = "upriver taint samples/contaminated_trace.json"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_one_run(parser)
    parser.add_argument("--label", choices=("degraded", "untrusted"), help="show only this one")


def run(args: argparse.Namespace) -> int:
    analysis = options.open_analysis(args)
    summary = summarise_taint(analysis, args.label)
    options.print_report(analysis, args, summary, taint.as_text, taint.as_json)
    return options.outcome(analysis, args, found=summary.found, unknown=bool(summary.not_checked))
