"""`diff` as text and as JSON. Keys may be added; none is ever renamed or removed."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from upriver._gate.gate import Gate
from upriver._model import FileError, NotChecked, RunResult
from upriver._report.check.findings import describe
from upriver._report.check.json import document, finding
from upriver._report.style import Style
from upriver.why._diff import Difference, RunPair

_BEFORE, _WIDTH = 30, 110  # characters shown before the first that differs, and in all


def not_checked(pair: RunPair, gate: Gate) -> list[NotChecked]:
    """The gating detectors that could not check B. If B lacks the run, those that fail it in A."""
    if pair.b:
        return gate.not_checked(pair.b)
    failing = {f.detector for f in (pair.a.findings if pair.a else ()) if gate.fails_on(f)}
    return [NotChecked(name, "the run is missing, and it fails in A") for name in sorted(failing)]


def as_json(pairs: Sequence[RunPair], errors: Sequence[FileError], gate: Gate) -> str:
    unread = [{"file": error.file, "message": error.message} for error in errors]
    return document({"pairs": [_pair(pair, gate) for pair in pairs], "errors": unread})


def _pair(pair: RunPair, gate: Gate) -> dict[str, Any]:
    first = pair.first_difference
    return {
        "a": pair.a and pair.a.file,
        "b": pair.b and pair.b.file,
        "runs": {"a": pair.a and pair.a.run, "b": pair.b and pair.b.run},
        "first_difference": first and {"a": first.a and first.a.id, "b": first.b and first.b.id},
        "differs_in": first and first.part,
        "setup": pair.setup,
        "new": list(map(finding, pair.new)),
        "gone": list(map(finding, pair.gone)),
        "not_checked": [
            {"detector": each.detector, "reason": each.reason} for each in not_checked(pair, gate)
        ],
    }


def as_text(pairs: Sequence[RunPair], gate: Gate, style: Style) -> str:
    lines, differing = [], 0
    for pair in pairs:
        if body := list(_lines(pair, gate, style)):
            differing += not (pair.a and pair.b) or any(
                (pair.first_difference, pair.setup, pair.new, pair.gone)
            )
            lines += [style(f"{_name(pair.a)} -> {_name(pair.b)}", "strong")]
            lines += [f"  {line}" for line in body]
    new, gone = sum(len(pair.new) for pair in pairs), sum(len(pair.gone) for pair in pairs)
    counts = f"{differing} of {len(pairs)} pair(s) differ: {new} new finding(s), {gone} gone"
    return "\n".join([*lines, style(f"[upriver] {counts}", "strong")]) + "\n"


def _name(run: RunResult | None) -> str:
    return f"{run.file} (run {run.run})" if run else "no such run"


def _lines(pair: RunPair, gate: Gate, style: Style) -> Iterator[str]:
    if not (pair.a and pair.b):
        yield f"only in {'A' if pair.a else 'B'}"
    if pair.setup:
        yield f"changed: {', '.join(pair.setup)}"
    if pair.first_difference:
        yield from map(style, _difference(pair.first_difference))
    for label, findings in (("new: ", pair.new), ("gone:", pair.gone)):
        for found in findings:
            first, *rest = describe(found, style)
            yield from (f"{label} {first}", *(f"      {line}" for line in rest))
    for each in not_checked(pair, gate):
        yield style(f"could not check {each.detector} in B: {each.reason}")
    if pair.b and pair.b.chain and pair.b.chain.cause:
        yield style(f"the chain of B is broken: {pair.b.chain.cause}", "error")


def _difference(first: Difference) -> Iterator[str]:
    """The two steps, each from shortly before the first character that differs."""
    steps = {"A": first.a, "B": first.b}
    part = "arguments" if first.part == "step" else first.part
    texts = {side: step.texts.get(part, "") for side, step in steps.items() if step}
    both = zip(texts.get("A", ""), texts.get("B", ""), strict=False)
    same = 0 if first.part == "step" else len(list(takewhile(lambda two: two[0] == two[1], both)))
    start = max(0, same - _BEFORE)
    yield "first difference: " + ("another step" if first.part == "step" else f"the {first.part}")
    for side, step in steps.items():
        if step is None:
            yield f"  {side}: the run has ended"
            continue
        text = "..." * bool(start) + texts[side][start : start + _WIDTH]
        more = "..." * (len(texts[side]) > start + _WIDTH)
        yield f"  {side}: {step.title} [{step.id}] {text}{more}".rstrip()
