"""Print the version."""

import argparse

from upriver._cli.common import Exit
from upriver._version import __version__

EXAMPLE = "upriver version"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    print(f"upriver {__version__}")
    return Exit.CLEAN
