"""Whatever the bytes, a reader gives sound runs or an InputError."""

import contextlib
import json
import os
from functools import cache

from formats import agents, story
from formats.exports import EXPORTS
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver._errors import InputError

FUZZ = settings(max_examples=int(os.environ.get("UPRIVER_FUZZ_EXAMPLES", "300")))
ODD = [None, True, -1, 1.5, 10**30, "", "{", '[{"', "\ud800", [], {}, [[]], [{}], [None], {"a": {}}]


@cache
def files():
    return [make() for make in EXPORTS.values()]


@cache
def documents():
    found = [story.messages(shape) for shape in story.SHAPES]
    found += [write(story.spans(name)) for name in story.DIALECTS for write in (story.otlp, list)]
    found.append({"steps": [{"id": "a", "kind": "tool", "references": [], "result_count": 1}]})
    found.append({"stop_reason": "", "message": {}, "metrics": {"traces": [{"message": {}}]}})
    found += agents.LAYOUTS.values()
    for data in files():
        with contextlib.suppress(ValueError):
            found.append(json.loads(data))
        with contextlib.suppress(ValueError):
            found.append([json.loads(line) for line in data.splitlines()])
    return found


def mutated(value, random):
    """`value` with one thing changed somewhere inside, JSON in strings included."""
    if isinstance(value, str) and value[:1] in ("[", "{") and random.random() < 0.9:
        with contextlib.suppress(ValueError):
            return json.dumps(mutated(json.loads(value), random))
    if not value or not isinstance(value, dict | list) or random.random() < 0.04:
        cut = [value[: len(value) // 2]] * 5 if isinstance(value, str) else []
        return random.choice(ODD + cut)
    copy = value.copy()
    keys = list(copy) if isinstance(copy, dict) else list(range(len(copy)))
    key = random.choices(keys, [len(str(copy[key])) ** 0.5 + 1 for key in keys])[0]
    if random.random() < 0.05:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], random)
    return copy


def check(data):
    with contextlib.suppress(InputError):
        for run in story.runs(data):
            ids = {step.id for step in run.steps}
            assert len(ids) == len(run.steps)
            for index, message in enumerate(run.messages):
                assert message.previous is None or message.previous < index
            for step in run.steps:
                assert ids.issuperset(step.references)
                assert all(0 <= n < len(run.messages) for n in {step.prompt, step.reply} - {None})
                if step.reply is not None:
                    assert run.messages[step.reply].role == "assistant"
                    assert run.messages[step.reply].previous == step.prompt
                (step.id + step.name + step.agent + step.arguments.text + step.output.text).encode()


@FUZZ
@given(st.randoms(use_true_random=True))
def test_values_of_the_wrong_shape(random):
    value = random.choice(documents())
    for _ in range(random.randint(1, 6)):
        value = mutated(value, random)
    check(json.dumps(value).encode())


@FUZZ
@given(st.randoms(use_true_random=True), st.binary(max_size=6))
def test_damaged_bytes(random, noise):
    data = random.choice(files())
    start = random.randrange(len(data))
    check(data[:start] + noise + data[start + random.choice([0, 1, 9, 400, len(data)]) :])


@settings(FUZZ, max_examples=FUZZ.max_examples // 3)
@given(st.binary(max_size=60) | st.text('{}[]",:\\ \n1e', max_size=30).map(str.encode))
def test_any_bytes(data):
    check(data)
