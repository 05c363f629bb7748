"""Print a chain step by step. A broken one is printed too, with what is wrong, and exits 1."""

import argparse

from upriver._cli.chain_common import CHAIN_HELP, add_dir, add_output, hider, say, say_json
from upriver._cli.common import Exit, complain
from upriver._ledger.paths import locate
from upriver._ledger.verifier import Audit
from upriver._recorder.replay import Narrator
from upriver._report import verification

EXAMPLE = "upriver replay chain_001"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="ID", help=CHAIN_HELP)
    add_dir(parser)
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    path, chain_id = locate(args.chain, args.dir)
    audit = Audit(path, chain_id)
    if args.format == "json":
        steps = [verification.event_json(event) for event in audit.read_file()]
        say_json({**verification.chain_json(audit.result), "steps": steps}, hider(args))
    else:
        narrator = Narrator(path, hider(args))
        for event in audit.read_file():
            say(narrator.lines(event, audit.walk.events, audit.walk.line), hide=str)
        if audit.result.failure:
            complain(
                f"upriver: {path}: the chain fails verification. {audit.result.failure.reason}"
            )
    return Exit.CLEAN if audit.result else Exit.FOUND
