"""`check --format json`. Keys may be added; none is ever renamed or removed."""

import json
from typing import Any

from upriver._gate.gate import Report
from upriver._model import ChainState, Finding, RunResult
from upriver._terminal import defuse

SCHEMA = 1


def render(report: Report) -> str:
    errors = [{"file": error.file, "message": error.message} for error in report.errors]
    runs = ",\n".join(f"  {json.dumps(_run(run), sort_keys=True)}" for run in report.runs)
    # A run a line keeps the output of a large batch both quick to write and fit for `diff`.
    listed = f"[\n{runs}\n ]" if runs else "[]"
    return defuse(f'{{"errors": {json.dumps(errors)},\n "runs": {listed},\n "schema": {SCHEMA}}}\n')


def document(fields: dict[str, Any]) -> str:
    """The JSON output of the commands that show one run. It is ASCII, so safe in a terminal."""
    return defuse(json.dumps({"schema": SCHEMA, **fields}, indent=1, sort_keys=True)) + "\n"


def _run(run: RunResult) -> dict[str, Any]:
    return {
        "file": run.file,
        "run": run.run,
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
    }
