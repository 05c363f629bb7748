"""Make an Ed25519 key pair: NAME.key seals chains, and NAME.pub checks the seals."""

import argparse

from upriver._cli.chain_common import print_lines
from upriver._cli.common import Exit
from upriver._ledger.seals.keys import keygen

EXAMPLE = "upriver keygen --out recorder"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        required=True,
        metavar="NAME",
        help="the two files' path; its last part names the key",
    )


def run(args: argparse.Namespace) -> int:
    private, public = keygen(args.out)
    print_lines([f"Wrote {private} (keep it from the agent) and {public} (give it to verifiers)."])
    return Exit.CLEAN
