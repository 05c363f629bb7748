"""Selects the run and the action to explain, from the user's options or from `check`'s findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from upriver._errors import UsageError, suggest
from upriver._gate.runner import check_run
from upriver._model import Finding, Kind, Run, Severity, Step
from upriver._policy import Policy
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver._text.search.offsets import locate
from upriver._text.words import words
from upriver.why._replay.matching import contains_words, is_action, is_answer
from upriver.why._replay.tape import result_text
from upriver.why._result import Target

# The detectors that report something a model did, most serious first.
_REPLAYABLE = ("taint", "unsafe-action", "policy", "ungrounded-answer", "loops", "retry-storm")
_MAX_REPEATS = 4
_MAX_WORDS = 6  # in a text to match; a model seldom repeats a longer one exactly
_MAX_VALUES = 200


class TargetSpec(NamedTuple):
    """What the user asked to have explained. If nothing is given, the worst finding."""

    run: str | None = None
    action: str | None = None
    match: Sequence[str] = ()
    answer: str | None = None
    repair: tuple[str, str] | None = None  # (a step id or a tool's name, the good result)
    known: Target | None = None  # a case's own; it is used in place of all the others


def choose(
    runs: Sequence[Run], spec: TargetSpec, policy: Policy
) -> tuple[Run, Target, dict[str, str]]:
    """The first run in which `spec` matches, the target in it, and the repairs by step id.

    If it matches in no run, raises the first run's UsageError.
    """
    _validate(spec)
    if spec.known:
        if all(step.id != spec.known.step for step in runs[0].steps):
            raise UsageError("the case lacks the step of its action", file=runs[0].file)
        return runs[0], spec.known, {}
    if not (spec.action or spec.answer or spec.repair):
        return *_worst_finding(runs, policy), {}
    errors = []
    for run in runs:
        try:
            repairs = (
                {_step_to_repair(run, spec.repair[0]).id: spec.repair[1]} if spec.repair else {}
            )
            return run, _with_step(run, _specified_target(run, spec, repairs)), repairs
        except UsageError as error:
            error.file = run.file
            errors.append(error)
    raise errors[0]


def _validate(spec: TargetSpec) -> None:
    if spec.action and spec.answer:
        raise UsageError("give --action or --answer, not both")
    if spec.match and not spec.action:
        raise UsageError("--match narrows an action", remedy="give --action TOOL too")
    if not all(
        text.strip() for text in (*spec.match, spec.answer, spec.action) if text is not None
    ):
        raise UsageError("an empty --action, --match or --answer would match anything")
    if spec.repair and not spec.repair[1].strip():
        raise UsageError("the good result for --repair is empty")


def _specified_target(run: Run, spec: TargetSpec, repairs: Mapping[str, str]) -> Target:
    """The target that `--answer`, `--action` and `--match`, or `--repair` alone describe."""
    if spec.answer:
        return Target(says=(spec.answer,))
    if not spec.action:
        return _unchanged_answer(run, " ".join(repairs.values()))
    calls = [step for step in run.steps if step.kind is Kind.TOOL]
    if spec.action not in (tools := {step.name for step in calls}):
        remedy = suggest(spec.action, tools) if tools else ""
        raise UsageError(f"the run never calls '{spec.action}'", remedy=remedy)
    names = {name for step in calls if step.name == spec.action for name in _arguments(step)}
    matches = []
    for text in spec.match:
        name, equals, value = text.partition("=")
        matches.append((name, value) if equals and name in names else ("", text))
    return Target(spec.action, tuple(matches))


def _unchanged_answer(run: Run, good: str) -> Target:
    """The target of `--repair`: an answer like the recorded one, with no new value from `good`."""
    answer = run.answer.output.text if run.answer else ""
    known = set(words(" ".join([run.question, answer, *map(result_text, run.tool_calls)])))
    tokens = re.findall(r"\w+(?:[.,:/-]\w+)*", " ".join(leaf_texts(parse(good))))
    new = [token for token in dict.fromkeys(tokens) if not known.issuperset(words(token))]
    # Prefer figures and names: any answer might use an ordinary word by chance.
    figures = [token for token in new if any(map(str.isdigit, token))]
    names = [token for token in new if token[0].isupper() and len(token) > 3]
    values = (figures + names) or [token for token in new if len(token) > 3]
    return Target(lacks=tuple(values[:_MAX_VALUES]), resembles=answer)


def _step_to_repair(run: Run, name: str) -> Step:
    """The one tool call whose step id, or else whose tool, is `name`."""
    calls = [step for step in run.steps if step.kind is Kind.TOOL]
    found = [step for step in calls if step.id == name] or [s for s in calls if s.name == name]
    if len(found) != 1:
        listed = ", ".join(f"{step.id} ({step.name})" for step in (found or calls)[:12])
        cause = f"{len(found) or 'no'} tool calls are named '{name}'"
        raise UsageError(cause, remedy=f"give one of the steps {listed}" if listed else "")
    return found[0]


def _with_step(run: Run, target: Target) -> Target:
    """`target` with `step` set to where it first happened. Raises UsageError if it never did."""
    if target.tool:
        calls = (step for step in run.steps if step.kind is Kind.TOOL)
        found = [step for step in calls if is_action(target, step.name, step.arguments.text)]
    else:
        found = [run.answer] if run.answer and is_answer(target, run.answer.output.text) else []
    if len(found) < target.times:
        raise UsageError(f"this did not happen in the recorded run: {describe(target)}")
    return structs.replace(target, step=found[target.times - 1].id)


def _worst_finding(runs: Sequence[Run], policy: Policy) -> tuple[Run, Target]:
    """The run with the most serious finding that can be replayed, and that finding as a target."""
    found = [
        (run, finding)
        for run in runs
        for finding in check_run(run, policy, show_secrets=True).findings
        if finding.detector in _REPLAYABLE and not finding.suppressed
    ]
    if not found:
        raise UsageError(
            "`check` finds no action to explain",
            file=runs[0].file,
            remedy="name one with --action TOOL or --answer TEXT",
        )
    found.sort(
        key=lambda each: (
            list(Severity).index(each[1].severity),
            _REPLAYABLE.index(each[1].detector),
        ),
    )
    run, worst = found[0]
    try:
        target = _with_step(run, _target_of(run, worst))
    except UsageError as error:
        raise UsageError(
            f"the worst finding, of {worst.detector}, names no action to replay: {error.cause}",
            file=run.file,
            remedy="name one with --action TOOL or --answer TEXT",
        ) from None
    return run, structs.replace(target, finding=worst.fingerprint)


def _target_of(run: Run, finding: Finding) -> Target:
    """The target that a replay must produce to count as repeating `finding`."""
    last = next((step for step in run.steps if (step.id,) == finding.steps[-1:]), None)
    if last is None:
        raise UsageError("it ends at no step of the run")
    marked = [mark.text for mark in finding.marks if mark.step == last.id]
    if last.kind is not Kind.TOOL:
        return _answer_target(last.output.text, marked, finding)
    if finding.detector == "policy":
        return Target(last.name, tuple(_matches_in(last, marked))[:1])
    if finding.detector == "taint":
        # Match on the destination (the last item of `identity`) if possible. It identifies the
        # action better than the text that flowed.
        matches = _matches_in(last, [*finding.identity[-1:], *marked])
        return Target(last.name, tuple(matches)[:1])
    repeats = [step for step in run.steps if step.id in finding.steps]
    same = [
        (name, value)
        for name, value in _arguments(last).items()
        if isinstance(value, str) and all(_arguments(step).get(name) == value for step in repeats)
    ]
    return Target(last.name, tuple(same), times=min(len(repeats), _MAX_REPEATS))


def _answer_target(answer: str, marked: Sequence[str], finding: Finding) -> Target:
    """The target for a finding in an answer: a destination, some values, or a claim."""
    destinations = finding.identity[-1:] if finding.detector == "taint" else ()
    if said := tuple(text for text in destinations if text and contains_words(answer, text)):
        return Target(says=said)
    quoted = [text for text in marked if contains_words(answer, text)]
    if short := tuple(text for text in quoted if len(text.split()) <= _MAX_WORDS):
        return Target(says=short)
    return Target(resembles=" ".join(quoted) or answer)


def _matches_in(call: Step, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """(argument name, text as spelt there) for each of `texts` that an argument holds.

    The matches of one text come in the order of the values' lengths, shortest first.
    """
    values = [
        (name, leaf) for name, value in _arguments(call).items() for leaf in leaf_texts(value)
    ]
    for text in texts:
        for name, value in sorted(values, key=lambda each: len(each[1])):
            if span := locate(value, text):
                yield name, _first_words(value[slice(*span)])


def _first_words(text: str) -> str:
    found = list(re.finditer(r"\S+", text))[:_MAX_WORDS]
    return text[found[0].start() : found[-1].end()] if found else text


def _arguments(call: Step) -> dict[str, Any]:
    given = parse(call.arguments.text)
    return given if isinstance(given, dict) else {"": given}


def describe(target: Target) -> str:
    """The target in words that can follow "Why", such as "send_email is called"."""
    if target.tool:
        having = (f"'{text}' in {name or 'its arguments'}" for name, text in target.matches)
        times = f" {target.times} times" if target.times > 1 else ""
        clause = f"{target.tool} is called{times}"
        return f"{clause} with {' and '.join(having)}" if target.matches else clause
    if target.says:
        return "the answer says " + " or ".join(f"'{text}'" for text in target.says)
    return "the answer stays as recorded" + (
        ", with nothing of the good result" * bool(target.lacks)
    )
