"""The four ways in which a result can be unusable."""

from enum import StrEnum
from typing import NamedTuple


class Defect(StrEnum):
    """A result with several defects is reported under the first of them."""

    ERROR = "error"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    PARTIAL = "partial"


class Degraded(NamedTuple):
    """A result's defect, and how it showed."""

    defect: Defect
    rule: str  # in words, for the user

    def __str__(self) -> str:
        return f"{self.defect} result: {self.rule}"
