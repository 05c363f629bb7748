"""List the built-in rules with their severity under the policy, or explain one."""

import argparse
import sys

from upriver._cli.common import Exit
from upriver._detectors.rules import rules as built_in
from upriver._errors import UsageError, suggest
from upriver._policy import load_policy
from upriver._report import rules as report

EXAMPLE = "upriver rules command-injection"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the rule to explain")
    parser.add_argument("--policy", metavar="FILE", help="the policy (default: upriver.toml)")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    levels = load_policy(args.policy).severity
    rules = {r.id: r._replace(severity=levels.get(r.id, r.severity)) for r in built_in()}
    if args.id is not None and args.id not in rules:
        raise UsageError(f"unknown rule '{args.id}'", remedy=suggest(args.id, rules))
    chosen = [rules[args.id]] if args.id else list(rules.values())
    if args.format == "json":
        sys.stdout.write(report.as_json(chosen))
    else:
        sys.stdout.write(report.explained(chosen[0]) if args.id else report.listed(chosen))
    return Exit.CLEAN
