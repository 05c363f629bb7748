"""Write a proof that one event is in a sealed chain. It holds that event, and no other.

Check it with: upriver verify --proof FILE --key NAME.pub
"""

import argparse
from pathlib import Path

from upriver._cli.chain_common import CHAIN_HELP, add_dir, print_lines
from upriver._cli.common import Exit, complain
from upriver._ledger.consistency import BrokenChain
from upriver._ledger.proofs import prove

EXAMPLE = "upriver prove chain_001 step_2 --out step_2.proof"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="ID", help=CHAIN_HELP)
    parser.add_argument("event", metavar="EVENT", help="the event's id")
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the proof")
    add_dir(parser)


def run(args: argparse.Namespace) -> int:
    try:
        proof = prove(args.chain, args.event, dir=args.dir)
    except BrokenChain as error:
        complain(f"upriver: {error}")
        return Exit.FOUND
    Path(args.out).write_bytes(proof)
    print_lines([f"Wrote the proof of event '{args.event}' to {args.out}."])
    return Exit.CLEAN
