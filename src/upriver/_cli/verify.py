"""Check that a chain is consistent and matches its seal; or all chains, or a proof of one event.

Without --key or --checkpoint, a chain that was cut short or rebuilt along with its seal passes.
Only --all with --state notices a chain that was deleted along with its seal.
"""

import argparse
import json

from upriver._cli.chain_common import (
    CHAIN_HELP,
    add_dir,
    add_output,
    print_json,
    print_lines,
)
from upriver._cli.common import Exit
from upriver._errors import UsageError
from upriver._ledger.audit import verify_all
from upriver._ledger.verifier import verify
from upriver._report import verification
from upriver._secrets.masker import Masker

EXAMPLE = "upriver verify chain_001 --key recorder.pub"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", nargs="?", metavar="ID", help=CHAIN_HELP)
    parser.add_argument("--key", metavar="NAME.pub", help="this key must have sealed every event")
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="a seal kept elsewhere, which the chain must extend"
    )
    parser.add_argument("--proof", metavar="FILE", help="check this proof instead; needs --key")
    parser.add_argument("--all", action="store_true", help="check every chain in --dir")
    parser.add_argument(
        "--state", metavar="DIR", help="with --all: the signer's state; each chain must extend it"
    )
    add_dir(parser)
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    if args.state is not None and not args.all:
        raise UsageError("--state goes with --all")
    if args.all:
        if (args.chain, args.checkpoint, args.proof) != (None, None, None):
            raise UsageError("--all takes no chain, --checkpoint or --proof", remedy="give --dir")
        results = verify_all(args.dir, args.key, args.state)
        lines = verification.audit_lines(
            results, has_key=bool(args.key), has_state=bool(args.state)
        )
        document = verification.audit_json(results)
    elif args.proof is not None:
        if args.key is None or args.chain is not None or args.checkpoint is not None:
            raise UsageError("--proof takes --key NAME.pub, and no chain or --checkpoint")
        from upriver._ledger.proofs import check_proof

        proven = check_proof(args.proof, args.key)
        lines, document = verification.proof_lines(proven), verification.proof_json(proven)
    elif args.chain is None:
        raise UsageError("nothing to verify", remedy="name a chain, or give --all or --proof FILE")
    else:
        result = verify(args.chain, dir=args.dir, key=args.key, checkpoint=args.checkpoint)
        lines, document = verification.chain_lines(result), verification.chain_json(result)
    masker = Masker([json.dumps(document)], show_secrets=args.show_secrets)
    if args.format == "json":
        print_json(document, masker)
    else:
        print_lines(lines, masker)
    return Exit.CLEAN if document["ok"] else Exit.FOUND
