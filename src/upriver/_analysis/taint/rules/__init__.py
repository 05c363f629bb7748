"""The rules of the taint gate, a module each. A module's docstring is what `upriver rules` shows.

A rule's module is named after its id, and `_policy.schema.TAINT_RULES` lists the ids.
"""

from importlib import import_module
from inspect import getdoc

from upriver._analysis.taint.rules.base import Rule
from upriver._policy.schema import TAINT_RULES

_MODULES = {id: import_module(f"{__name__}.{id.replace('-', '_')}") for id in TAINT_RULES}
RULES: tuple[Rule, ...] = tuple(module.RULE for module in _MODULES.values())


def explanation(rule: Rule) -> str:
    return getdoc(_MODULES[rule.id]) or rule.summary
