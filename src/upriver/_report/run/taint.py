"""`taint`: where a run's degraded results and its untrusted text went."""

from collections.abc import Iterator, Sequence
from typing import Any

from upriver._analysis import Analysis
from upriver._analysis.grounding.failures import Failure, Resolution
from upriver._analysis.propagation import TaintedStep
from upriver._gate.taint_summary import TaintSummary
from upriver._model import Evidence
from upriver._report.check import json as check_json
from upriver._report.check.findings import describe
from upriver._report.style import PLAIN, Style

_CLEARED = {
    Resolution.RETRIED: "cleared by the retry {}",
    Resolution.REPLACED: "cleared by {}, which got it another way",
    Resolution.ADMITTED: "cleared by {}, which tells the user",
}


def as_text(summary: TaintSummary, style: Style = PLAIN) -> str:
    sections = []
    if summary.tainted is not None:
        sections.append([style(line) for line in _degraded(summary.analysis, summary.tainted)])
    if summary.untrusted or summary.tainted is None:
        found = [f"  {line}" for f in summary.untrusted or () for line in describe(f, style)]
        sections.append(["untrusted flows (source -> sink):", *(found or ["  none"])])
    if summary.not_checked:
        sections.append(
            [style(f"could not check: {reason}", "unknown") for reason in summary.not_checked]
        )
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def _degraded(analysis: Analysis, tainted: Sequence[TaintedStep]) -> Iterator[str]:
    yield "degraded sources:"
    yield from map(_source, analysis.failures) if analysis.failures else ["  none"]
    yield ""
    yield "tainted steps (downstream of a degraded source):"
    for found in tainted:
        steps = [step for step, _ in found.path]
        path = " -> ".join(steps if found.complete else [found.origin, "...", *steps])
        yield f"  {found.step}: via {found.evidence} path  {path}"
    if not tainted:
        yield "  none"
    yield ""
    count = len(tainted) + sum(
        failure.resolution is Resolution.OPEN for failure in analysis.failures
    )
    yield (
        f"taint summary: {len(analysis.failures)} degraded, {count} tainted of"
        f" {len(analysis.run.steps)} steps"
    )


def _source(failure: Failure) -> str:
    step = failure.call.step
    line = f"  {step.id} [{failure.degraded.defect}] tool={step.name}: {failure.degraded}"
    cleared = _CLEARED.get(failure.resolution)
    return f"{line} ({cleared.format(failure.cleared_by)})" if cleared else line


def as_json(summary: TaintSummary) -> str:
    analysis = summary.analysis
    fields: dict[str, Any] = {
        "file": analysis.run.file,
        "run": analysis.run.id,
        "not_checked": summary.not_checked,
    }
    if summary.tainted is not None:
        fields["degraded"] = [
            {
                "step": failure.call.step.id,
                "tool": failure.call.step.name,
                "class": failure.degraded.defect,
                "rule": failure.degraded.rule,
                "state": failure.resolution,
                "cleared_by": failure.cleared_by or None,
            }
            for failure in analysis.failures
        ]
        fields["tainted"] = [
            {
                "step": found.step,
                "origin": found.origin,
                "evidence": found.evidence,
                "path": hops(found.path),
                "path_complete": found.complete,
            }
            for found in summary.tainted
        ]
    if summary.untrusted is not None:
        fields["untrusted"] = list(map(check_json.finding, summary.untrusted))
    return check_json.document(fields)


def hops(path: Sequence[tuple[str, Evidence | None]]) -> list[dict[str, Any]]:
    return [{"step": step, "evidence": evidence} for step, evidence in path]
