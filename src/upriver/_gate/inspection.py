"""The facts that `inspect` shows: what a trace holds, what it reasons, and each tool's role."""

from collections import Counter
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.effects.roles import ToolRole, role_of
from upriver._detectors import detectors
from upriver._model import Capture, Kind, Run
from upriver._policy import Budget, Policy


class Inspection(NamedTuple):
    """What `inspect` shows of one run."""

    file: str
    run: str
    container: str
    producer: str
    steps: dict[str, int]  # by kind
    content: dict[str, Counter[Capture]]
    detectors: dict[str, str]  # why each cannot run; empty for those that can
    tools: dict[str, tuple[ToolRole, int]]  # with the number of calls


def inspect_run(run: Run, policy: Policy) -> Inspection:
    analysis = Analysis(run, policy)
    mask_names = analysis.secrets.mask_names
    calls = Counter(call.step.name for call in analysis.calls)
    content = {
        "question": [message.capture for message in run.user_messages] or [Capture.ABSENT],
        "tool arguments": [call.step.arguments.capture for call in analysis.calls],
        "tool results": [call.step.output.capture for call in analysis.calls],
        "model outputs": [step.output.capture for step in analysis.coverage.models],
        "answer": [run.answer.output.capture if run.answer else Capture.ABSENT],
    }
    reasons = {
        name: mask_names(detector.why_unchecked(analysis)) for name, detector in detectors().items()
    }
    if policy.budget == Budget():
        reasons["budget-overrun"] = "no budget is set"
    if not policy.forbid:
        del reasons["policy"]
    return Inspection(
        run.file,
        run.id,
        run.container,
        run.producer,
        {kind: sum(step.kind is kind for step in run.steps) for kind in Kind},
        {part: Counter(captures) for part, captures in content.items() if captures},
        reasons,
        {
            mask_names(name): (role_of(name, run.tools.get(name), policy), calls[name])
            for name in sorted({*calls, *run.tools})
        },
    )
