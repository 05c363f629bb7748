"""`check --format json`. Keys may be added; none is ever renamed or removed."""

import json
from typing import Any

import msgspec

from upriver._gate.gate import Report
from upriver._model import ChainState, Finding, RunResult
from upriver._text.lenient_json import dump
from upriver._text.terminal import defuse

SCHEMA = 1


def render(report: Report) -> str:
    errors = [{"file": error.file, "message": error.message} for error in report.errors]
    # One line for each run: that is quick to write for a large batch, and diffs well.
    runs = ",\n".join(f"  {_ascii(_run(run), indent=0)}" for run in report.runs)
    listed = f"[\n{runs}\n ]" if runs else "[]"
    end = f'"schema": {SCHEMA},\n "skipped": {_ascii(report.skipped, indent=0)}'
    return f'{{"errors": {_ascii(errors, indent=0)},\n "runs": {listed},\n {end}}}\n'


def document(fields: dict[str, Any]) -> str:
    """The JSON output of a command other than `check`: `fields`, and the schema's version."""
    return _ascii({"schema": SCHEMA, **fields}, indent=1) + "\n"


def _ascii(value: Any, *, indent: int) -> str:
    """JSON with sorted keys that is safe in a terminal and in a CI log."""
    text = dump(value, sort=True)
    if text.isascii() and "\\ud" not in text:
        return defuse(msgspec.json.format(text, indent=indent))
    return defuse(json.dumps(value, indent=indent or None, sort_keys=True))


def _run(run: RunResult) -> dict[str, Any]:
    return {
        "file": run.file,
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
