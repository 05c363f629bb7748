"""Browse runs, findings and causes in a web page, served on loopback until Ctrl-C.

New and changed files show up as they are written. The printed address holds a token that is good
for this launch alone.
"""

import argparse
import os
from pathlib import Path

from upriver._cli import options
from upriver._cli.common import Exit
from upriver._errors import InputError, UsageError
from upriver._formats.io.streams import is_url
from upriver._gate.gate import gate_on
from upriver._policy import load_policy
from upriver._recorder.server import LOOPBACK, listen

EXAMPLE = "upriver view chains/ --why runs --allow-program upriver.demo:SYSTEM"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a trace or a folder")
    add("--why", metavar="DIR", help="show the investigations that `upriver why` stored there")
    add("--allow-program", metavar="MOD:ATTR", help="import this Program, to run more replays on")
    add("--port", type=int, default=0, metavar="N", help="default: a free one")
    options.add_selection(parser)
    options.add_key(parser)
    options.add_policy(parser)
    add("--show-secrets", action="store_true", help="do not mask secrets")
    add("--no-cache", action="store_true", help="neither use nor keep earlier results")


def run(args: argparse.Namespace) -> int:
    args.why = args.why or next(filter(_holds_investigations, args.paths), None)
    _check(args)
    from upriver._viewer.app import Viewer  # --help needs no extra
    from upriver._viewer.investigations import InvestigationFolder
    from upriver._viewer.pages import ViewerPages
    from upriver._viewer.run_index import RunIndex, Settings
    from upriver.why._replay.programs.program import load_program

    policy = load_policy(args.policy)
    settings = Settings(
        policy,
        gate_on(None, policy),
        args.show_secrets,
        options.selection_of(args),
        options.key_of(args),
        args.no_cache,
    )
    program = load_program(args.allow_program) if args.allow_program else None
    folder = InvestigationFolder(Path(args.why), program, args.policy) if args.why else None
    index = RunIndex(args.paths, settings)
    viewer = Viewer(ViewerPages(index, folder))
    options.report_unread(index.errors)
    server = listen(viewer, LOOPBACK, args.port)
    print(f"Viewing on {server.url}/{viewer.token}/", flush=True)
    server.run()
    return Exit.CLEAN


def _holds_investigations(path: str) -> bool:
    return any(Path(path).glob("investigations/why-*.jsonl"))


def _check(args: argparse.Namespace) -> None:
    if args.allow_program and not args.why:
        raise UsageError("--allow-program goes with --why")
    if not (args.paths or args.why):
        raise UsageError("there is nothing to view", remedy="give a PATH, or --why DIR")
    for path in args.paths:
        if not (is_url(path) or os.path.exists(path) or path == "-"):
            raise InputError("no such file or folder", file=path)
        if not (is_url(path) or os.path.isfile(path) or os.path.isdir(path)):
            remedy = "save it to a file, or use `upriver check - --format html`"
            raise UsageError("the viewer cannot read a stream twice", file=path, remedy=remedy)
