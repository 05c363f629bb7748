"""What the commands share: exit codes, argument types and the error stream."""

import argparse
import sys
from enum import IntEnum

from upriver._text.terminal import inert


class Exit(IntEnum):
    CLEAN = 0
    FOUND = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def complain(line: str) -> None:
    """Writes `line` to the error stream, masked and made safe for a terminal."""
    from upriver._secrets.masker import mask

    print(inert(mask(line)), file=sys.stderr)


def positive(text: str) -> int:
    """An argument type: a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
