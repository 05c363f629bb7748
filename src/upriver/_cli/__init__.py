"""The `upriver` command.

A command is a module with `EXAMPLE`, `configure(parser)` and `run(args)`, which returns the exit
code. Only the chosen one is imported, so `check` does not load a server or cryptography. An
installed hook does not even load the parser, so the imports here come late.
"""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from upriver._version import __version__

if TYPE_CHECKING:
    import argparse

_TASKS = {
    "start here": {
        "demo": "see an attack found, stopped and explained",
        "check": "find harm, attacks, false claims and loops in sessions or traces",
        "view": "browse runs, findings and causes in a web page",
    },
    "stop a call before it runs": {
        "hook": "switch the guard on in a coding agent",
        "log": "list what the guard stopped, or would have stopped",
        "accept": "let a finding pass from now on",
        "trust": "let the hook apply all of this project's policy",
    },
    "look into a run": {
        "explain": "say why one call failed or passed",
        "verdict": "say whether the answer agrees with the calls",
        "taint": "show where failed results and untrusted text went",
        "graph": "show which step consumed which",
        "inspect": "show what was read, what is missing, and each tool's role",
    },
    "find the cause, and prove a fix": {
        "why": "find the input that caused an action, by replay",
        "retest": "replay a failure with a fix, and say whether it is fixed",
        "diff": "compare two runs, or two folders of runs",
    },
    "keep a record that cannot be changed unseen": {
        "record": "append events, or a whole trace, to a chain",
        "serve": "receive traces over OTLP/HTTP, record them and seal them",
        "keygen": "make a key pair for sealing chains",
        "seal": "sign a chain as it stands",
        "verify": "check a chain, its seal, or a proof",
        "prove": "write a proof that one event is in a sealed chain",
        "replay": "print a chain step by step",
    },
    "set up": {
        "rules": "list the built-in rules, or explain one",
        "learn": "write a policy from known-good runs",
        "version": "print the version",
    },
}
COMMANDS = [name for commands in _TASKS.values() for name in commands]


def start() -> int:
    """The entry point of the `upriver` executable, which has its process to itself."""
    # A run is many small objects with no cycles, so frequent collections would find nothing.
    gc.set_threshold(100_000)
    hook = None
    if sys.argv[1:2] == ["hook"]:
        from upriver._cli.hook_event import installed_hook

        hook = installed_hook(sys.argv[1:])
    code = hook.run() if hook else main()
    gc.freeze()  # or Python would search all modules and caches for cycles as it exits
    return code


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit code. Every error, a crash too, becomes one line."""
    from upriver._cli.common import Exit, complain
    from upriver._cli.crash import crash_message, print_traceback_if_asked
    from upriver._errors import UpriverError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the same bytes under every locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except UpriverError as error:
        print_traceback_if_asked(error)
        complain(f"upriver: {error}")
        return Exit.BAD_INPUT
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except OSError as error:
        print_traceback_if_asked(error)
        where = f"{error.filename}: " if error.filename else ""
        complain(f"upriver: {where}{error.strerror or error}")
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except SystemExit:  # from argparse, or from a server that was told to stop
        raise
    except BaseException as error:  # a panic in a Rust library is not an `Exception`
        print_traceback_if_asked(error)
        complain(f"upriver: {crash_message(error)}")
        return Exit.BAD_INPUT
    return code


def _dispatch(argv: list[str]) -> int:
    from upriver._cli.common import Exit
    from upriver._errors import UsageError, suggest

    if not argv or argv[0].startswith("-"):
        overview = _overview()
        overview.parse_args(argv)
        overview.print_help(sys.stderr)
        return Exit.BAD_INPUT
    name, *rest = argv
    if name not in COMMANDS:
        raise UsageError(f"unknown command '{name}'", remedy=suggest(name, COMMANDS))
    command = import_module(f"upriver._cli.{name}")
    parser = _parser(f"upriver {name}", command.__doc__, f"example:\n  {command.EXAMPLE}")
    command.configure(parser)
    code: int = command.run(parser.parse_intermixed_args(rest))
    return code


def _overview() -> "argparse.ArgumentParser":
    listing = "\n\n".join(
        "\n".join([f"{task}:", *(f"  {name:9}{summary}" for name, summary in commands.items())])
        for task, commands in _TASKS.items()
    )
    parser = _parser(
        "upriver",
        "What flowed where in an agent's run, which input caused it, and that the record is\n"
        f"untouched.\n\n{listing}",
        "example:\n  upriver check traces/",
    )
    parser.usage = "upriver COMMAND [options]"
    parser.add_argument("--version", action="version", version=f"upriver {__version__}")
    return parser


def _parser(prog: str, description: str | None, epilog: str) -> "argparse.ArgumentParser":
    import argparse

    return argparse.ArgumentParser(
        prog=prog,
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation could become ambiguous when a flag is added
    )
