"""What the commands that work on chains share."""

import argparse
import json
from collections.abc import Callable, Iterable
from typing import Any

from upriver._ledger.paths import DEFAULT_FOLDER
from upriver._secrets.masker import Masker, mask
from upriver._text.terminal import defuse, inert

CHAIN_HELP = "a chain's id, or the path of its file"


def add_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dir", default=DEFAULT_FOLDER, help="the folder of the chains (default: %(default)s)"
    )


def add_no_mask(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-mask", action="store_true", help="store secrets as they are")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--show-secrets", action="store_true", help="do not mask secrets")


def print_lines(lines: Iterable[str], hide: Callable[[str], str] = mask) -> None:
    """Prints `lines`, masked by `hide` and made safe for a terminal."""
    for line in lines:
        print(inert(hide(line)))


def print_json(value: Any, masker: Masker) -> None:
    print(defuse(json.dumps(masker.json(value), indent=2, sort_keys=True)))
