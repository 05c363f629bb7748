"""Compare two runs, or two folders by file name: where they part, and which findings came or went.

Exits 1 if B has a gating finding that A lacks, 2 if a file cannot be read, and 3 if B could not be
checked, or lacks a run that fails in A.
"""

import argparse
import sys

from upriver._cli import options
from upriver._cli.common import Exit, positive
from upriver._gate.gate import gate_on
from upriver._policy import load_policy
from upriver._report import diff
from upriver._report.style import Style
from upriver.why._diff import compare_paths

EXAMPLE = "upriver diff traces/v1 traces/v2"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="the good or the earlier one: a trace or a folder")
    add("b", metavar="B", help="the one to compare with it")
    add("--format", choices=("text", "json"), default="text")
    add("--fail-on", metavar="LIST", help="the detectors that gate, as for check")
    add("--strict", action="store_true", help="fail on new warnings too")
    add("--jobs", type=positive, metavar="N", help="processes to use (default: all cores)")
    options.add_policy(parser)
    options.add_weakening_flags(parser)


def run(args: argparse.Namespace) -> int:
    policy = load_policy(args.policy)
    gate = gate_on(args.fail_on, policy, strict=args.strict)
    pairs, errors = compare_paths(
        args.a, args.b, policy, show_secrets=args.show_secrets, jobs=args.jobs
    )
    if args.format == "json":
        sys.stdout.write(diff.as_json(pairs, errors, gate))
    else:
        sys.stdout.write(diff.as_text(pairs, gate, Style(sys.stdout)))
    unread = options.report_unread(errors)
    broken = any(pair.b and pair.b.chain and pair.b.chain.cause for pair in pairs)
    if broken or any(gate.fails_on(found) for pair in pairs for found in pair.new):
        return Exit.FOUND
    unknown = any(diff.not_checked(pair, gate) for pair in pairs)
    return unread or (Exit.UNKNOWN if unknown and not args.allow_unknown else Exit.CLEAN)
