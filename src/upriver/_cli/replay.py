"""Print a chain step by step. A broken one is printed too, with what is wrong, and exits 1."""

import argparse

from upriver._cli.chain_common import (
    CHAIN_HELP,
    add_dir,
    add_output,
    print_json,
    print_lines,
)
from upriver._cli.common import Exit, complain
from upriver._ledger.paths import locate
from upriver._ledger.verifier import ChainVerifier
from upriver._recorder.replay import EventFormatter
from upriver._report import verification
from upriver._secrets.masker import Masker

EXAMPLE = "upriver replay chain_001"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="ID", help=CHAIN_HELP)
    add_dir(parser)
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    path, chain_id = locate(args.chain, args.dir)
    verifier = ChainVerifier(path, chain_id)
    # A chain recorded with --no-mask may label a secret in one event and use it in another.
    with path.open(encoding="utf-8", errors="replace") as lines:
        masker = Masker(lines, show_secrets=args.show_secrets)
    if args.format == "json":
        steps = [verification.event_json(event) for event in verifier.read_file()]
        print_json({**verification.chain_json(verifier.result), "steps": steps}, masker)
    else:
        formatter = EventFormatter(path, masker)
        for event in verifier.read_file():
            print_lines(
                formatter.lines(event, verifier.consistency.events, verifier.consistency.line),
                hide=str,
            )
        if verifier.result.failure:
            complain(
                f"upriver: {path}: the chain fails verification. {verifier.result.failure.reason}"
            )
    return Exit.CLEAN if verifier.result else Exit.FOUND
