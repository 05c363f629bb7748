"""Say whether the final answer rests on results that worked.

Exits 0 for grounded, 1 for tainted and 3 for unknown.
"""

import argparse

from upriver._cli import options
from upriver._model import Verdict
from upriver._report.run import verdict

EXAMPLE = "upriver verdict samples/contaminated_trace.json"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_one_run(parser)


def run(args: argparse.Namespace) -> int:
    analysis = options.open_analysis(args)
    options.print_report(analysis, args, analysis, verdict.as_text, verdict.as_json)
    said = analysis.judgement.verdict
    return options.outcome(
        analysis, args, found=said is Verdict.TAINTED, unknown=said is Verdict.UNKNOWN
    )
