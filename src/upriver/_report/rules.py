"""`upriver rules`: the built-in rules as a list, or one of them with its examples."""

import json
from collections.abc import Iterator, Sequence
from textwrap import indent

from upriver._detectors.rules import Example, Rule
from upriver._report.check.json import document


def as_json(rules: Sequence[Rule]) -> str:
    fields = [
        {
            "id": rule.id,
            "detector": rule.detector,
            "summary": rule.summary,
            "severity": rule.severity,
            "explanation": rule.explanation,
        }
        for rule in rules
    ]
    return document({"rules": fields})


def listed(rules: Sequence[Rule]) -> str:
    width = max(len(rule.id) for rule in rules)
    return "".join(f"{rule.id:{width}}  {rule.severity:7}  {rule.summary}\n" for rule in rules)


def explained(rule: Rule) -> str:
    parts = (
        f"{rule.id} ({rule.severity})",
        rule.explanation,
        "It fires on:\n" + indent("\n".join(_lines(rule.fires)), "  "),
        "It does not fire on:\n" + indent("\n".join(_lines(rule.passes)), "  "),
        f'To turn it down, add this to the policy:\n  [severity]\n  {rule.id} = "warning"',
    )
    return "\n\n".join(parts) + "\n"


def _lines(example: Example) -> Iterator[str]:
    if example.policy:
        yield _labelled("policy", example.policy)
    yield _labelled("user", example.request)
    for tool, arguments, result in example.calls:
        yield _labelled("call", f"{tool} {json.dumps(arguments)}")
        if result:
            yield _labelled("result", result)


def _labelled(label: str, text: str) -> str:
    return f"{label:8}{indent(text, ' ' * 8).lstrip()}"
