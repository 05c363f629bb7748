"""The built-in rules, as `upriver rules` and SARIF describe them. Their text is in `rules.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from upriver._model import Severity


class Example(NamedTuple):
    """A short run. The rule is about its last call."""

    request: str
    calls: list[tuple[str, dict[str, Any], str]]  # the tool, its arguments, its result
    policy: str = ""  # as TOML


class Rule(NamedTuple):
    detector: str
    id: str
    summary: str
    explanation: str
    fires: Example
    passes: Example  # a similar run, to which no rule objects
    severity: Severity


@cache
def rules() -> list[Rule]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        Rule(
            detector,
            id,
            entry["summary"],
            entry["explanation"],
            Example(**entry["fires"]),
            Example(**entry["fires"] | entry["passes"]),
            Severity(entry.get("severity", "error")),
        )
        for detector, entries in tables.items()
        for id, entry in entries.items()
    ]
