"""`verdict`: whether the final answer rests on results that worked, and the evidence."""

from upriver._analysis import Analysis
from upriver._report.check.json import document
from upriver._report.run.taint import hops
from upriver._report.style import PLAIN, Style


def as_text(analysis: Analysis, style: Style = PLAIN) -> str:
    verdict, detail, answer, origin, evidence, _, values, _ = analysis.judgement
    facts = {
        "answer step": answer and answer.id,
        "origin": origin and f"{origin.call.step.id} [{origin.degraded.defect}]",
        "evidence": evidence and f"{evidence} path",
        "values": ", ".join(f"'{value}'" for value in values),
        "detail": detail,
    }
    lines = (style(f"{name}: {fact}") for name, fact in facts.items() if fact)
    return "\n".join([f"verdict: {style(verdict, verdict)}", *lines, ""])


def as_json(analysis: Analysis) -> str:
    verdict, detail, answer, origin, evidence, path, values, _ = analysis.judgement
    source = origin and {
        "step": origin.call.step.id,
        "tool": origin.call.step.name,
        "class": origin.degraded.defect,
        "rule": origin.degraded.rule,
    }
    return document(
        {
            "file": analysis.run.file,
            "run": analysis.run.id,
            "verdict": verdict,
            "answer": answer.id if answer else None,
            "origin": source,
            "evidence": evidence,
            "path": hops(path),
            "values": values,
            "detail": detail,
        }
    )
