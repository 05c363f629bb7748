"""The detectors. Each says what is wrong and where; none parses or prints."""

from functools import cache

from upriver._detectors import (
    budget_overrun,
    context_truncation,
    loops,
    policy,
    retry_storm,
    swallowed_error,
    taint,
    ungrounded_answer,
    unsafe_action,
)
from upriver._detectors.base import Detector
from upriver._detectors.plugins import installed

_BUILT_IN = (
    taint.DETECTOR,
    unsafe_action.DETECTOR,
    policy.DETECTOR,
    loops.DETECTOR,
    retry_storm.DETECTOR,
    swallowed_error.DETECTOR,
    context_truncation.DETECTOR,
    budget_overrun.DETECTOR,
    ungrounded_answer.DETECTOR,
)


@cache
def detectors() -> dict[str, Detector]:
    """The built-in and installed detectors by name, in the order of their findings."""
    table = {detector.name: detector for detector in _BUILT_IN}
    return table | {plugin.name: plugin for plugin in installed(taken=table)}


def is_plugin(name: str) -> bool:
    return all(detector.name != name for detector in _BUILT_IN)
