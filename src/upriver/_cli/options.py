"""The flags that several commands share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from upriver._analysis import Analysis
from upriver._cli.common import Exit, complain, positive
from upriver._gate.selection import Selection, select
from upriver._gate.single import one_run
from upriver._model import ATTRIBUTES, FileError
from upriver._policy import load_policy
from upriver._report.style import Style
from upriver._text.urls import without_credentials

if TYPE_CHECKING:
    from upriver._ledger.seals.keys import PublicKey

T = TypeVar("T")


def add_policy(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        metavar="FILE",
        help="default: upriver.toml, or [tool.upriver] in pyproject.toml, in the working folder",
    )


def add_paths(parser: argparse.ArgumentParser, default: str = "") -> None:
    """`default` says what is read if no path is given. Without it, one is needed."""
    what = "a trace, a folder, or - for stdin" + f" (default: {default})" * bool(default)
    parser.add_argument("paths", nargs="*" if default else "+", metavar="PATH", help=what)
    parser.add_argument(
        "--jobs", type=positive, metavar="N", help="processes to use (default: all cores)"
    )
    add_policy(parser)


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Adds `--since`, `--until` and `--where`. Read them with `selection_of`."""
    add = parser.add_argument
    add("--since", metavar="TIME", help="only runs from this date or time on (default zone: UTC)")
    add("--until", metavar="TIME", help="only runs up to this time, or to the end of this date")
    add(
        "--where",
        action="append",
        default=[],
        metavar="KEY=GLOB",
        help=f"only runs whose attribute matches; repeatable. Keys: {', '.join(ATTRIBUTES)}",
    )


def selection_of(args: argparse.Namespace) -> Selection:
    return select(args.since, args.until, args.where)


def add_key(parser: argparse.ArgumentParser) -> None:
    """Adds `--key`. Read it with `key_of`."""
    parser.add_argument(
        "--key", metavar="NAME.pub", help="every run must be in a chain that this key has sealed"
    )


def key_of(args: argparse.Namespace) -> "PublicKey | None":
    if args.key is None:
        return None
    from upriver._ledger.seals.keys import load_public_key

    return load_public_key(args.key)


def add_weakening_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the two flags that weaken a check: `--allow-unknown` and `--show-secrets`."""
    parser.add_argument(
        "--allow-unknown", action="store_true", help="exit 0, not 3, where it cannot tell"
    )
    parser.add_argument("--show-secrets", action="store_true", help="do not mask secrets")


def add_one_run(parser: argparse.ArgumentParser, *formats: str) -> None:
    parser.add_argument("path", metavar="PATH", help="a trace, a folder, or - for stdin")
    parser.add_argument("--run", metavar="ID", help="the run to show, if there are several")
    parser.add_argument("--format", choices=("text", "json", *formats), default="text")
    add_policy(parser)
    add_weakening_flags(parser)


def open_analysis(args: argparse.Namespace) -> Analysis:
    """The analysis of the run that the flags of `add_one_run` name."""
    policy = load_policy(args.policy)
    return Analysis(one_run(args.path, args.run), policy, show_secrets=args.show_secrets)


def print_report(
    analysis: Analysis,
    args: argparse.Namespace,
    subject: T,
    as_text: Callable[[T, Style], str],
    as_json: Callable[[T], str],
) -> None:
    """Prints `subject`, which is of one run, in the format that was asked for."""
    text = as_json(subject) if args.format == "json" else as_text(subject, Style(sys.stdout))
    sys.stdout.write(analysis.secrets.mask_names(text))


def outcome(analysis: Analysis, args: argparse.Namespace, *, found: bool, unknown: bool) -> Exit:
    """The exit code of a command that shows one run. A broken chain counts as a finding."""
    if found or (analysis.run.chain and analysis.run.chain.cause):
        return Exit.FOUND
    return Exit.UNKNOWN if unknown and not args.allow_unknown else Exit.CLEAN


def report_unread(errors: Sequence[FileError]) -> Exit:
    """Prints a line for each file that could not be read, and returns the exit code."""
    for error in errors:
        complain(without_credentials(f"upriver: {error.file}: {error.message}"))
    return Exit.BAD_INPUT if errors else Exit.CLEAN
