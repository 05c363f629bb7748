"""Append events to their chains, or store each run of a trace as a chain.

A file holds one event, a list of them, or JSON Lines. If any event is refused, none is recorded.
"""

import argparse
import sys
from collections import Counter

from upriver._cli.chain_common import add_dir, add_no_mask, print_lines
from upriver._cli.common import Exit
from upriver._errors import UsageError
from upriver._recorder.intake import read_events, trace_events
from upriver._recorder.store import Store

EXAMPLE = "upriver record examples/valid_chain_event_1.json"

_LISTED = 50  # events; more are counted by chain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="stdin if it is - or left out")
    parser.add_argument("--trace", action="store_true", help="the files are traces, in any format")
    parser.add_argument(
        "--chain", metavar="ID", help="with --trace: the chain, if not the run's id"
    )
    add_dir(parser)
    add_no_mask(parser)


def run(args: argparse.Namespace) -> int:
    if not args.files and sys.stdin.isatty():
        raise UsageError("nothing to record", remedy="name a file, or pipe events in")
    if args.chain is not None and not args.trace:
        raise UsageError("--chain goes with --trace; an event names its chain in chain_id")
    files = args.files or ["-"]
    if args.trace:
        events = trace_events(files, args.chain)
    else:
        events = [event for file in files for event in read_events(file)]
    Store(args.dir, mask=not args.no_mask).append(events)
    if args.trace or len(events) > _LISTED:
        counts = Counter(event.chain_id for event in events)
        print_lines(
            f"{count} events recorded in chain '{chain}'." for chain, count in counts.items()
        )
    else:
        print_lines(
            f"Event '{event.event_id}' recorded in chain '{event.chain_id}'." for event in events
        )
    return Exit.CLEAN
