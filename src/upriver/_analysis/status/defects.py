"""The ways in which a result can be unusable."""

from enum import StrEnum
from typing import NamedTuple

_IN_A_WORD = "".join(map(chr, range(ord("!"), ord("~") + 1)))


class Defect(StrEnum):
    """A result with several defects is reported under the first of them."""

    ERROR = "error"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    PARTIAL = "partial"


class CheckKind(StrEnum):
    """What a command that checks the work is about. Each value is its name in a sentence."""

    TESTS = "the tests"
    LINT = "the linter"
    TYPES = "the type check"
    BUILD = "the build"


class Degraded(NamedTuple):
    """A result's defect, and how it showed."""

    defect: Defect
    rule: str  # in words, for the user
    evidence: str = ""  # the line of the result that shows it, where one line does
    checks: tuple[CheckKind, ...] = ()  # the checks that failed in it
    by_summary: bool = False  # they ran, and their own summary says so
    total: str = ""  # how many items there are, if a partial result says so
    stand_in: bool = False  # its values are defaults, given in place of the data

    def __str__(self) -> str:
        return f"{self.defect} result: {self.rule}"


def clip(text: str, limit: int) -> str:
    """At most `limit` characters of `text`. No word is cut: half a secret would not be masked."""
    return text if len(text) <= limit else text[:limit].rstrip(_IN_A_WORD)
