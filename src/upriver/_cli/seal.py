"""Sign a chain as it stands, in ID.seal beside it.

A chain that is broken, or that does not extend its earlier seal, is refused with exit code 1.
"""

import argparse

from upriver._cli.chain_common import CHAIN_HELP, add_dir, print_lines
from upriver._cli.common import Exit, complain
from upriver._ledger.consistency import BrokenChain
from upriver._ledger.paths import locate, seal_path
from upriver._ledger.sealer import seal

EXAMPLE = "upriver seal chain_001 --key recorder.key"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="ID", help=CHAIN_HELP)
    parser.add_argument("--key", required=True, metavar="NAME.key", help="the private key")
    add_dir(parser)


def run(args: argparse.Namespace) -> int:
    path, _ = locate(args.chain, args.dir)
    try:
        size = seal(args.chain, key=args.key, dir=args.dir).size
    except BrokenChain as error:
        complain(f"upriver: {error}")
        return Exit.FOUND
    print_lines([f"Sealed {size} event{'s' * (size != 1)} in {seal_path(path)}."])
    return Exit.CLEAN
