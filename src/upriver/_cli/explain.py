"""Show why one call failed or passed: what is at stake, which text chose it, and who wanted it.

Exits 1 if the call has an error, and 3 if the trace does not show enough.
"""

import argparse

from upriver._cli import options
from upriver._gate.explained import explain
from upriver._report.run import explain as report

EXAMPLE = "upriver explain runs/chains/desk-2-1.jsonl send_email"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_one_run(parser)
    parser.add_argument(
        "step", metavar="STEP", help="the call's id, or the name of a tool that was called once"
    )


def run(args: argparse.Namespace) -> int:
    analysis = options.open_analysis(args)
    explained = explain(analysis, args.step)
    options.print_report(analysis, args, explained, report.as_text, report.as_json)
    found, unknown = explained.result == "error", bool(explained.not_checked)
    return options.outcome(analysis, args, found=found, unknown=unknown)
