"""Receive spans and logs over OTLP/HTTP, and record each trace as a chain.

With --key this is the signer: it seals what it receives. Clients must send the bearer token in
the environment variable UPRIVER_TOKEN if that is set. It must be, on any address but loopback.
"""

import argparse

from upriver._cli.chain_common import add_dir, add_no_mask
from upriver._cli.common import Exit, complain
from upriver._errors import UsageError
from upriver._recorder.server import LOOPBACK
from upriver._recorder.store import Store

EXAMPLE = "upriver serve --port 4318 --key recorder.key"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=LOOPBACK, help="default: %(default)s")
    parser.add_argument("--port", type=int, default=4318, help="default: 4318; 0 takes a free one")
    parser.add_argument("--key", metavar="NAME.key", help="seal every chain with this private key")
    parser.add_argument(
        "--state", metavar="DIR", help="where the signer keeps its last seals (default: NAME.state)"
    )
    add_dir(parser)
    add_no_mask(parser)


def run(args: argparse.Namespace) -> int:
    from upriver._recorder.signer import READY, receive, signing_with  # --help needs no extra

    if args.state is not None and args.key is None:
        raise UsageError("--state goes with --key")
    signing = None if args.key is None else signing_with(args.key, args.state)
    store = Store(args.dir, mask=not args.no_mask, signing=signing)
    server = receive(store, args.host, args.port, complain)
    print(f"{READY}{server.url}", flush=True)
    server.run()
    return Exit.CLEAN
