"""Stop a coding agent's tool call before it runs. The agent starts this for each event.

It reads the event on standard input. It prints `ask` or `deny` with the reason, or nothing if it
has no objection. If it fails it exits 2, which is the only exit code that stops a call.
"""

import argparse
import json
import os
import sys
import threading
from contextlib import redirect_stdout, suppress

from upriver._cli.common import Exit, complain
from upriver._cli.crash import crash_message, print_traceback_if_asked
from upriver._errors import UpriverError

EXAMPLE = "upriver hook claude-code --print-settings"
_DEADLINE = 20  # seconds. The agent lets a call run if it has to stop the hook itself.
_TIMEOUT = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", choices=["claude-code"])
    parser.add_argument(
        "--policy", metavar="FILE", help="default: upriver.toml or pyproject.toml in the project"
    )
    parser.add_argument(
        "--print-settings", action="store_true", help="print the settings that switch the hook on"
    )


def run(args: argparse.Namespace) -> int:
    if args.print_settings:
        from upriver.guard._claude_code.settings import settings

        print(json.dumps(settings(args.policy, _TIMEOUT), indent=2))
        return Exit.CLEAN
    timer = threading.Timer(_DEADLINE, _give_up)
    timer.start()
    try:
        # A stray line before the decision would let the call run.
        with redirect_stdout(sys.stderr):
            from upriver.guard._claude_code import answer

            output = answer(sys.stdin.buffer.read(), args.policy)
        if output:
            print(json.dumps(output), flush=True)
    except BaseException as error:  # Ctrl-C and a closed pipe too, which have other exit codes
        with suppress(BaseException):
            print_traceback_if_asked(error)
            is_known = isinstance(error, UpriverError | OSError)
            complain(f"upriver: the hook failed: {error if is_known else crash_message(error)}")
        return Exit.BAD_INPUT
    finally:
        timer.cancel()
    return Exit.CLEAN


def _give_up() -> None:
    try:
        os.write(2, f"upriver: the hook failed: no decision in {_DEADLINE} seconds\n".encode())
    finally:
        os._exit(Exit.BAD_INPUT)
