"""`check --format json`. Keys may be added; none is ever renamed or removed."""

import json
from typing import Any

import msgspec

from upriver._gate.gate import Report
from upriver._gate.groups import Group
from upriver._model import ChainState, Finding, RunResult, iso_time
from upriver._text.lenient_json import dump
from upriver._text.terminal import defuse
from upriver._text.urls import without_credentials

SCHEMA = 1


def render(report: Report, groups: list[Group] | None = None) -> str:
    errors = [
        {"file": without_credentials(error.file), "message": without_credentials(error.message)}
        for error in report.errors
    ]
    # One line for each run: that is quick to write for a large batch, and diffs well.
    runs = ",\n".join(f"  {_ascii(_run(run), indent=0)}" for run in report.runs)
    listed = f"[\n{runs}\n ]" if runs else "[]"
    fields = {
        "errors": _ascii(errors, indent=0),
        **({} if groups is None else {"groups": _ascii(list(map(_group, groups)), indent=0)}),
        **({"left_out": str(report.left_out)} if report.left_out else {}),
        "runs": listed,
        "schema": str(SCHEMA),
        "skipped": _ascii(list(map(without_credentials, report.skipped)), indent=0),
    }
    return "{" + ",\n ".join(f'"{key}": {text}' for key, text in fields.items()) + "}\n"


def alert(run: RunResult, found: Finding) -> str:
    """The line that `serve --check` prints for a gating finding."""
    where = {"file": run.file, "run": run.run, "started": run.started, "attributes": run.attributes}
    return _ascii({"schema": SCHEMA, **where, **finding(found)}, indent=0)


def document(fields: dict[str, Any]) -> str:
    """The JSON output of a command other than `check`: `fields`, and the schema's version."""
    return _ascii({"schema": SCHEMA, **fields}, indent=1) + "\n"


def _ascii(value: Any, *, indent: int) -> str:
    """JSON with sorted keys that is safe in a terminal and in a CI log."""
    text = dump(value, sort=True)
    if text.isascii() and "\\ud" not in text:
        return defuse(msgspec.json.format(text, indent=indent))
    return defuse(json.dumps(value, indent=indent or None, sort_keys=True))


def _group(group: Group) -> dict[str, Any]:
    return {
        "key": group.key,
        "runs": group.runs,
        "failed": group.failed,
        "unchecked": group.unchecked,
        "first_seen": iso_time(group.first),
        "last_seen": iso_time(group.last),
        "example": {"file": without_credentials(group.example.file), "run": group.example.run},
    }


def _run(run: RunResult) -> dict[str, Any]:
    return {
        "file": without_credentials(run.file),
        "run": run.run,
        "started": run.started,
        "attributes": run.attributes,
        "verdict": run.verdict,
        "tool_calls": run.tool_calls,
        "tokens": run.tokens,
        "findings": [finding(found) for found in run.findings if not found.suppressed],
        "suppressed": [
            finding(found) | {"suppressed_because": found.suppressed}
            for found in run.findings
            if found.suppressed
        ],
        "not_checked": [{"detector": n.detector, "reason": n.reason} for n in run.not_checked],
        "chain": _chain(run.chain) if run.chain else None,
    }


def finding(found: Finding) -> dict[str, Any]:
    return {
        "detector": found.detector,
        "rule": found.rule or None,
        "severity": found.severity,
        "message": found.sentence,
        "steps": found.steps,
        "fingerprint": found.fingerprint,
        "line": found.line,
        "refused": found.refused,
        "path": [{"step": h.step, "name": h.name, "evidence": h.evidence} for h in found.path],
        "marks": [{"step": m.step, "field": m.field, "text": m.text} for m in found.marks],
        "causes": found.causes,
    }


def _chain(chain: ChainState) -> dict[str, Any]:
    return {
        "consistent": not chain.cause,
        "events": chain.events,
        "broken_at": chain.broken_at or None,
        "cause": chain.cause or None,
        "signer": chain.signer or None,
        "sealed": chain.sealed,
        "verified": chain.verified,
    }
