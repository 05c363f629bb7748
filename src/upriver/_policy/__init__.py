"""A team's settings for the gate: tools' roles, destinations, limits and suppressions."""

from upriver._policy.reading import load_policy
from upriver._policy.schema import (
    LOOP_REPEATS,
    RETRY_CALLS,
    RETRY_FAILED_SHARE,
    VERSION,
    Budget,
    Policy,
    RoleName,
    Suppression,
    ToolRules,
    matches,
    with_budget,
)

__all__ = [
    "LOOP_REPEATS",
    "RETRY_CALLS",
    "RETRY_FAILED_SHARE",
    "VERSION",
    "Budget",
    "Policy",
    "RoleName",
    "Suppression",
    "ToolRules",
    "load_policy",
    "matches",
    "with_budget",
]
