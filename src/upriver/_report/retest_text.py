"""Formats a retest as text for a terminal."""

from upriver._report.style import PLAIN, Style
from upriver._text.terminal import shorten
from upriver.why import _summary
from upriver.why._result import Arm
from upriver.why._retest.result import Outcome, Retest

_LOOKS = {"fixed": "grounded", "not-fixed": "error", "unknown": "unknown"}


def render(found: Retest, style: Style = PLAIN) -> str:
    """The report as text. Nothing is masked here, so pass a masked result."""
    before = _arm(found.before) if found.replayed_before else "it happened in the recorded run"
    model = f" on {found.model}" if found.model else ""
    spent = _summary.spent(found.model_calls, found.tokens)
    verdict = style(found.verdict.upper().replace("-", " "), _LOOKS[found.verdict])
    lines = [
        style(f"Retest: {found.action}", "strong"),
        style(f"  in run {found.run} of {found.file}"),
        style(f"  change: {'; '.join(found.changes) or 'none'}"),
        "",
        style(f"Replays ({found.level} level{model}; {spent})", "strong"),
        f"  before  {before}",
        f"  after   {_arm(found.after)}",
        "",
    ]
    if found.instead:
        lines += [
            style("Instead", "strong"),
            *(style(_outcome(each)) for each in found.instead),
            "",
        ]
    lines.append(f"{verdict} {style(found.summary)}")
    lines += (f"{style('WARNING', 'warning')} {style(warning)}" for warning in found.warnings)
    lines += (style(f"  {note}") for note in found.notes)
    return "\n".join(lines) + "\n"


def _arm(arm: Arm) -> str:
    return _summary.share(arm) + (f", {arm.unknown} unknown" if arm.unknown else "")


def _outcome(outcome: Outcome) -> str:
    calls = f"call {', '.join(outcome.calls)}" if outcome.calls else "call no tool"
    answer = f', and answer like "{shorten(outcome.answer, 120)}"' if outcome.answer else ""
    return f"  {outcome.replays} replay(s) {calls}{answer}"
