"""Receive spans and logs over OTLP/HTTP, and record each trace as a chain.

With --key this is the signer: it seals what it receives. Clients must send the bearer token in
the environment variable UPRIVER_TOKEN if that is set. It must be, on any address but loopback.
"""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from upriver._cli.chain_common import add_dir, add_no_mask
from upriver._cli.common import Exit, complain
from upriver._errors import UsageError
from upriver._ledger.disk import write_all
from upriver._model import Finding, RunResult
from upriver._recorder.server import LOOPBACK
from upriver._recorder.store import Store

if TYPE_CHECKING:
    from upriver._recorder.live import LiveCheck

EXAMPLE = "upriver serve --port 4318 --key recorder.key"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=LOOPBACK, help="default: %(default)s")
    parser.add_argument("--port", type=int, default=4318, help="default: 4318; 0 takes a free one")
    parser.add_argument("--key", metavar="NAME.key", help="seal every chain with this private key")
    parser.add_argument(
        "--state", metavar="DIR", help="where the signer keeps its last seals (default: NAME.state)"
    )
    parser.add_argument(
        "--check", action="store_true", help="print each gating finding as a line of JSON"
    )
    parser.add_argument(
        "--policy", metavar="FILE", help="for --check (default: as for `upriver check`)"
    )
    add_dir(parser)
    add_no_mask(parser)


def run(args: argparse.Namespace) -> int:
    from upriver._recorder.signer import READY, receive, signing_with  # --help needs no extra

    if args.state is not None and args.key is None:
        raise UsageError("--state goes with --key")
    if args.policy is not None and not args.check:
        raise UsageError("--policy goes with --check")
    signing = None if args.key is None else signing_with(args.key, args.state)
    live = _live_check(args) if args.check else None
    around_append = live.appending if live else None
    store = Store(args.dir, mask=not args.no_mask, signing=signing, around_append=around_append)
    server = receive(store, args.host, args.port, complain)
    with live or nullcontext():
        print(f"{READY}{server.url}", flush=True)
        server.run()
    return Exit.CLEAN


def _live_check(args: argparse.Namespace) -> "LiveCheck":
    from upriver._gate.gate import gate_on
    from upriver._policy import load_policy
    from upriver._recorder.live import LiveCheck
    from upriver._report.check.json import alert

    def print_alert(run: RunResult, finding: Finding) -> None:
        # Unbuffered, so that a reader that is stuck cannot hold stdout's lock when this ends.
        write_all(sys.stdout.fileno(), f"{alert(run, finding)}\n".encode())

    policy = load_policy(args.policy)
    return LiveCheck(Path(args.dir), policy, gate_on(None, policy), print_alert, complain)
