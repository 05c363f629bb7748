"""`explain`: one call's effects, the answers to taint's three questions, and the result."""

from upriver._analysis.effects import Effect
from upriver._gate.explained import Explained
from upriver._report.check import json as check_json
from upriver._report.check.findings import describe
from upriver._report.style import PLAIN, Style
from upriver._text.terminal import shorten

_MOST_EFFECTS = 20
_LONGEST = 400  # characters of a quoted text


def as_text(explained: Explained, style: Style = PLAIN) -> str:
    step, effects = explained.call.step, explained.call.effects

    def quoted(text: str) -> str:
        return style(_masked(explained, text))

    refused = "" if step.ran else " (it did not run)"
    lines = [f"{style(f'call {step.id}: {step.name}', 'strong')}{refused}", "effects:"]
    lines += [f"  {quoted(_effect(effect))}" for effect in effects[:_MOST_EFFECTS]] or ["  none"]
    if len(effects) > _MOST_EFFECTS:
        lines.append(f"  and {len(effects) - _MOST_EFFECTS} more")
    for question, answer in explained.answers._asdict().items():
        where = style(f" [{answer.source.id}]", "faint") if answer.source else ""
        lines += (
            f"{question}: {style(answer.name, 'strong')}",
            f"  {quoted(answer.evidence)}{where}",
        )
    lines.append(f"result: {style(explained.result, 'strong')}")
    lines += (f"  {line}" for finding in explained.findings for line in describe(finding, style))
    lines += (style(f"  could not check: {why}", "unknown") for why in explained.not_checked)
    return "\n".join(lines) + "\n"


def as_json(explained: Explained) -> str:
    step, run = explained.call.step, explained.analysis.run
    effects = [
        {
            "kind": effect.kind,
            "routine": effect.routine,
            "text": _masked(explained, effect.text),
            "targets": [
                {"kind": target.kind, "text": _masked(explained, target.text)}
                for target in effect.targets
            ],
        }
        for effect in explained.call.effects
    ]
    answers = {
        question: {
            "answer": answer.name,
            "evidence": _masked(explained, answer.evidence),
            "source": answer.source.id if answer.source else None,
        }
        for question, answer in explained.answers._asdict().items()
    }
    return check_json.document(
        {
            "file": run.file,
            "run": run.id,
            "step": step.id,
            "tool": step.name,
            "effects": effects,
            **answers,
            "result": explained.result,
            "findings": list(map(check_json.finding, explained.findings)),
            "not_checked": explained.not_checked,
        }
    )


def _effect(effect: Effect) -> str:
    targets = ", ".join(dict.fromkeys(target.text for target in effect.targets))
    kind = f"{effect.kind}{' (routine)' * effect.routine}"
    return f"{kind}: {targets or effect.text}"


def _masked(explained: Explained, text: str) -> str:
    return shorten(explained.analysis.secrets.mask(text), _LONGEST)
