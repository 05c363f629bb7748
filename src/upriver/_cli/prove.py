"""Write a proof that one event is in a sealed chain. It holds that event, and no other.

Check it with: upriver verify --proof FILE --key NAME.pub
"""

import argparse
from pathlib import Path

from upriver._cli.chain_common import CHAIN_HELP, add_dir, print_lines
from upriver._cli.common import Exit, complain
from upriver._errors import UsageError
from upriver._ledger.consistency import BrokenChain
from upriver._ledger.paths import locate
from upriver._ledger.proofs import NoSuchEvent, prove
from upriver._ledger.verifier import ChainVerifier

EXAMPLE = "upriver prove chain_001 step_2 --out step_2.proof"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="ID", help=CHAIN_HELP)
    parser.add_argument(
        "event", metavar="EVENT", help="an event's id, or a step's as `check` prints it"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the proof")
    add_dir(parser)


def run(args: argparse.Namespace) -> int:
    try:
        event, proof = _prove(args)
    except BrokenChain as error:
        complain(f"upriver: {error}")
        return Exit.FOUND
    Path(args.out).write_bytes(proof)
    step = "" if event == args.event else f", which holds step '{args.event}',"
    print_lines([f"Wrote the proof of event '{event}'{step} to {args.out}."])
    return Exit.CLEAN


def _prove(args: argparse.Namespace) -> tuple[str, bytes]:
    """The id of the event that was meant, and its proof. An event's id wins over a step's."""
    try:
        return args.event, prove(args.chain, args.event, dir=args.dir)
    except NoSuchEvent as error:
        event = _event_of_step(locate(args.chain, args.dir)[0], args.event)
        if event is None:
            error.cause += ", and no such step"
            raise
        return event, prove(args.chain, event, dir=args.dir)


def _event_of_step(path: Path, step_id: str) -> str | None:
    """The id of the event on the line that `check` gives for the step."""
    from upriver._formats import read

    lines = {step.line for run in read(str(path)) for step in run.steps if step.id == step_id}
    verifier = ChainVerifier(path)
    ids = [event.event_id for event in verifier.read_file() if verifier.consistency.line in lines]
    if len(ids) > 1:
        remedy = f"give the id of one of their events: {', '.join(ids[:10])}"
        raise UsageError(f"{len(ids)} runs have a step '{step_id}'", file=str(path), remedy=remedy)
    return ids[0] if ids else None
