"""A model's output stops at a token limit."""

from collections.abc import Iterator

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._model import Finding, Severity


def find(analysis: Analysis) -> Iterator[Finding]:
    for step in analysis.coverage.models:
        if step.finish == "length":
            model = f"'{step.name}'" if step.name else "the model"
            yield Finding(
                Severity.ERROR,
                f"the output of {model} was cut off at the token limit",
                steps=(step.id,),
                identity=(step.agent,),
            )


def _why_unchecked(analysis: Analysis) -> str:
    if reason := analysis.coverage.for_steps():
        return reason
    models = analysis.coverage.models
    unrecorded = [step for step in models if not step.finish]
    if models and not unrecorded:
        return ""
    which = (
        f"{len(unrecorded)} of its {len(models)} model calls"
        if len(unrecorded) < len(models)
        else "any model call"
    )
    return (
        f"the trace records no finish reason for {which}; use an instrumentation that writes "
        "gen_ai.response.finish_reasons"
    )


DETECTOR = Detector(
    "context-truncation",
    "A model's output was cut off at a token limit",
    "Raise the limit on output tokens, shorten the prompt, or let the model continue.",
    find,
    _why_unchecked,
)
