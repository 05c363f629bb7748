"""The four ways in which a result can be unusable."""

from enum import StrEnum
from typing import NamedTuple


class Defect(StrEnum):
    """In order of precedence."""

    ERROR = "error"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    PARTIAL = "partial"


class Degraded(NamedTuple):
    defect: Defect
    rule: str

    def __str__(self) -> str:
        return f"{self.defect} result: {self.rule}"
