"""Show which step consumed which.

An edge is declared (a reference or a call id), inferred (a value of one step shows up in the
other) or context (a result was put before the model, and no more is known).
"""

import argparse
import sys

from upriver._cli import options
from upriver._cli.common import complain
from upriver._report.run import graph

EXAMPLE = "upriver graph trace.json --format dot | dot -Tsvg > trace.svg"

_FORMATS = {
    "text": graph.as_text,
    "json": graph.as_json,
    "dot": graph.as_dot,
    "mermaid": graph.as_mermaid,
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_one_run(parser, "dot", "mermaid")


def run(args: argparse.Namespace) -> int:
    analysis = options.open_analysis(args)
    sys.stdout.write(analysis.secrets.mask_names(_FORMATS[args.format](analysis)))
    if reason := analysis.coverage.for_steps():
        complain(f"upriver: {analysis.run.file}: the graph is not the whole run: {reason}")
    return options.outcome(analysis, args, found=False, unknown=bool(reason))
