"""Show the format and producer of traces, what they lack, which detectors can run on them,
and the role that each tool was given, and why.
"""

import argparse
import sys
from functools import partial

from upriver._cli import options
from upriver._gate.batch import map_runs
from upriver._gate.inspection import inspect_run
from upriver._policy import load_policy
from upriver._report.inspection import as_json, as_text

EXAMPLE = "upriver inspect traces/"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    work = partial(inspect_run, policy=load_policy(args.policy))
    inspections, errors = map_runs(args.paths, work, jobs=args.jobs, progress=sys.stderr.isatty())
    if args.format == "json":
        sys.stdout.write(as_json(inspections, errors))
    elif inspections:
        sys.stdout.write(as_text(inspections))
    return options.report_unread(errors)
