"""Reads a policy from TOML, and refuses what it does not understand."""

import json
import math
import os
import re
import tomllib
from collections.abc import Iterator
from functools import reduce
from typing import Any, get_args

import msgspec
from msgspec import structs

from upriver._errors import InputError, suggest
from upriver._folders import user_policy_files
from upriver._model import Severity
from upriver._policy.house_rules import BOUNDS, EarlierResult, GuardRules, HouseRule
from upriver._policy.schema import (
    TAINT_RULES,
    UNSAFE_RULES,
    VERSION,
    Budget,
    Policy,
    RoleName,
    Suppression,
    ToolRules,
    WithUserPolicy,
    merged,
)

_MAX_BYTES = 4 * 2**20


def load_policy(path: str | os.PathLike[str] | None = None) -> Policy:
    """The policy in `path`. Without one, that of the working folder, or else the default.

    Its `for_run` adds the user's policy for a coding agent's session.
    """
    if path is None:
        path = next(filter(os.path.isfile, ("upriver.toml", "pyproject.toml")), None)
    policy, user = Policy() if path is None else read_policy(os.fspath(path)), user_policy()
    return policy if user == Policy() else WithUserPolicy(**structs.asdict(policy), user=user)


def user_policy() -> Policy:
    return reduce(merged, map(read_policy, user_policy_files()), Policy())


def read_policy(path: str) -> Policy:
    return parse_policy(policy_text(path), path)


def parse_policy(text: str, path: str) -> Policy:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}", file=path) from None
    except RecursionError:
        raise InputError("not a policy: it is nested too deeply", file=path) from None
    if os.path.basename(path) == "pyproject.toml" or "tool" in table:
        tools = table.get("tool", {})
        if isinstance(tools, dict) and ("upriver" in tools or path.endswith("pyproject.toml")):
            table = tools.get("upriver", {})
    for place, key, cause, remedy in _faults(table):
        raise InputError(cause, file=path, place=_place(text, place, key), remedy=remedy)
    return msgspec.convert(table, Policy)


def policy_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the policy: {error.strerror}", file=path) from None
    if len(data) > _MAX_BYTES:
        raise InputError("a policy may have 4 MiB at most", file=path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            "not UTF-8", file=path, place=f"line {line}", remedy="save it as UTF-8"
        ) from None


_Fault = tuple[str, str, str, str]  # the table, the key, the cause, the remedy


def _faults(table: Any) -> Iterator[_Fault]:
    """What is wrong with a parsed policy. Take only the first: later checks assume earlier ones."""
    version = table.get("version") if isinstance(table, dict) else None
    if isinstance(version, int) and not 1 <= version <= VERSION:
        yield "", "version", f"policy version {version} is unknown here", "upgrade Upriver"
    nested = ("budget", "tools", "suppress", "forbid", "guard", "severity")
    yield from _table_faults("", table, Policy, nested=nested)
    yield from _table_faults("[guard]", table.get("guard", {}), GuardRules)
    yield from _house_rule_faults(table.get("forbid", []))
    yield from _table_faults("[budget]", table.get("budget", {}), Budget)
    if not isinstance(tools := table.get("tools", {}), dict):
        yield "", "tools", "'tools' is not a table", "write [tools.NAME]"
    for name, rules in tools.items():
        yield from _table_faults(f"[tools.{name}]", rules, ToolRules)
    if not isinstance(entries := table.get("suppress", []), list):
        yield "", "suppress", "'suppress' is not a list of tables", "write [[suppress]]"
    for number, entry in enumerate(entries, 1):
        place = f"[[suppress]] number {number}"
        yield from _table_faults(place, entry, Suppression)
        if "reason" not in entry:
            yield place, "", "no 'reason'", "say why this finding may pass"
        if entry.keys() <= {"reason", "project"}:
            yield place, "", "it would match everything", "give a fingerprint, rule or tool"
    yield from _rule_id_faults(table)


def _rule_id_faults(table: dict[str, Any]) -> Iterator[_Fault]:
    """The places that name a rule: `[severity]`, `[[suppress]]` and `[guard]`."""
    if not isinstance(levels := table.get("severity", {}), dict):
        yield "", "severity", "'severity' is not a table", 'write [severity], then ID = "note"'
    known = (*TAINT_RULES, *UNSAFE_RULES, *(entry["id"] for entry in table.get("forbid", [])))
    named = [("[severity]", rule, rule) for rule in levels]
    named += (("[guard]", "deny", rule) for rule in table.get("guard", {}).get("deny", []))
    for number, entry in enumerate(table.get("suppress", []), 1):
        if "rule" in entry:
            named.append((f"[[suppress]] number {number}", "rule", entry["rule"]))
    for place, key, rule in named:
        if rule not in known:
            yield place, key, f"unknown rule '{rule}'", suggest(rule, known)
    for rule, level in levels.items():
        if level not in tuple(Severity):
            yield "[severity]", rule, f"unknown severity '{level}'", suggest(str(level), Severity)


def _house_rule_faults(entries: Any) -> Iterator[_Fault]:
    if not isinstance(entries, list):
        yield "", "forbid", "'forbid' is not a list of tables", "write [[forbid]]"
    ids = set()
    for number, entry in enumerate(entries, 1):
        place = f"[[forbid]] number {number}"
        yield from _table_faults(place, entry, HouseRule, nested=("unless_after",))
        for key, remedy in (("id", "give the rule a name"), ("tool", 'write tool = "*" for all')):
            if key not in entry:
                yield place, "", f"no '{key}'", remedy
        if entry["id"] in ids:
            yield place, "", f"an earlier rule has the id '{entry['id']}'", ""
        ids.add(entry["id"])
        if (earlier := entry.get("unless_after")) is not None:
            if not isinstance(earlier, dict):
                yield place, "unless_after", "not a table", 'write { tool = "NAME" }'
            yield from _table_faults(f"{place}, unless_after", earlier, EarlierResult)
            if "tool" not in earlier:
                yield place, "unless_after", "no 'tool' in 'unless_after'", ""
        for cause, remedy in _when_faults(entry.get("when", {}), nested=False):
            yield place, "when", cause, remedy


def _when_faults(table: dict[str, Any], *, nested: bool) -> Iterator[tuple[str, str]]:
    """The cause and the remedy of each fault in `when`, or in a table `nested` inside it."""
    has_bounds = nested and not table.keys().isdisjoint(BOUNDS)
    for key, value in table.items():
        is_number = type(value) in (int, float)
        values = value if isinstance(value, list) else [value]
        if nested and key in BOUNDS:
            if not (is_number and -math.inf < value < math.inf):
                yield f"'{key}' needs a number", ""
        elif has_bounds or (nested and is_number):  # a mistyped bound would never hold
            yield f"unknown key '{key}' in 'when'", suggest(key, BOUNDS)
        elif isinstance(value, dict) and value:
            yield from _when_faults(value, nested=True)
        elif not values or not all(isinstance(each, str | int | float) for each in values):
            yield f"bad value for '{key}' in 'when'", "give a glob, a list of globs or { over = N }"
    if has_bounds and table.get("over", -math.inf) >= table.get("under", math.inf):
        yield "no number is both over and under these", "write a rule for each"


def _table_faults(
    place: str, table: Any, shape: type[msgspec.Struct], nested: tuple[str, ...] = ()
) -> Iterator[_Fault]:
    """The unknown keys and bad values in `table`. The values of `nested` keys are not checked."""
    if not isinstance(table, dict):
        yield place, "", "not a table", ""
    types = {field.name: field.type for field in structs.fields(shape)}
    for key, value in table.items():
        if key not in types:
            yield place, key, f"unknown key '{key}'", suggest(key, types)
        if key == "role":
            for role in value if isinstance(value, list) else [value]:
                if role not in get_args(RoleName):
                    yield (
                        place,
                        key,
                        f"unknown role '{role}'",
                        suggest(str(role), get_args(RoleName)),
                    )
        if key not in nested:
            try:
                msgspec.convert(value, types[key])
            except msgspec.ValidationError as error:
                cause = (
                    str(error).replace(" | null", "").replace("matching regex '\\\\S'", "not blank")
                )
                yield place, key, f"bad value for '{key}': {cause}", ""


def _place(text: str, table: str, key: str) -> str:
    """Where a fault is, for its message: the table, and the line if only one line sets `key`."""
    pattern = re.compile(rf"[\s\[\"']*+{re.escape(key)}[\"']?\s*+[=\].]")
    lines = [n for n, line in enumerate(text.split("\n"), 1) if key and pattern.match(line)]
    line = f"line {lines[0]}" if len(lines) == 1 else ""
    return ", ".join(filter(None, (line, table)))
