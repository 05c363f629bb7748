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
    for plugin in installed(taken=table.keys() - {"policy"}):
        table[plugin.name] = _with_house_rules(plugin) if plugin.name == "policy" else plugin
    return table


def _with_house_rules(plugin: Detector) -> Detector:
    """One detector for both, since plug-ins could take the name `policy` before house rules did."""
    own = policy.DETECTOR
    return own._replace(
        find=lambda analysis: (*own.find(analysis), *plugin.find(analysis)),
        why_unchecked=lambda analysis: (
            own.why_unchecked(analysis) or plugin.why_unchecked(analysis)
        ),
    )


def is_plugin(name: str) -> bool:
    return all(detector.name != name for detector in _BUILT_IN)
