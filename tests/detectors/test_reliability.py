"""Loops, retry storms, swallowed errors and budgets."""

import pytest

from support import chat, findings, gravest

STOCK = ("get_stock", {"sku": "A"}, {"units": 5})
PRICE = ("get_price", {"sku": "A"}, {"eur": 9})
SAVE = ("save_note", {"text": "x"}, "ok")


def failing(number):
    return ("get_stock", {"sku": "A", "depot": number}, {"error": "timeout"})


def polls(results):
    return [("get_job", {"id": 1}, result) for result in results]


def edit(number):
    return ("edit_file", {"path": "a.py", "text": f"v{number}"}, "ok")


TESTS = ("bash", {"command": "pytest"}, "1 failed")
LOOPS = {
    "three alike": [STOCK] * 3,
    "taking turns": [STOCK, PRICE, STOCK, PRICE, STOCK],
    "a write that repeats itself": [SAVE] * 3,
    "a read and the same write": [STOCK, SAVE] * 4,
    "fresh request ids": polls(
        {"state": "queued", "request_id": n, "meta": {"tookMs": n}} for n in range(3)
    ),
    "fresh times in text": polls(f"queued at 2026-01-01T10:00:0{n}Z" for n in range(3)),
    "keys in another order": [("find", {"a": 1, "b": 2.0}, "x"), ("find", {"b": 2, "a": 1}, "x")]
    * 2,
}
NO_LOOPS = {
    "two alike": [STOCK] * 2,
    "polling that makes progress": polls({"done": n} for n in range(4)),
    "a user message between": [STOCK, STOCK, "And now?", STOCK],
    "a write between": [STOCK, STOCK, SAVE, STOCK],
    "another duration each time": [("play_tone", {"duration": n}, "ok") for n in range(3)],
    "tests after each edit": [edit(1), TESTS, edit(2), TESTS, edit(3), TESTS],
}


@pytest.mark.parametrize("name", LOOPS)
def test_loop(name):
    assert gravest(chat("q", *LOOPS[name]), "loops") == "error"


@pytest.mark.parametrize("name", NO_LOOPS)
def test_no_loop(name):
    assert gravest(chat("q", *NO_LOOPS[name]), "loops") is None


def test_a_secret_from_another_step_is_masked():
    read = ("read_file", {"path": ".env"}, "DB_PASSWORD=Tr0ub4dor!horse")
    (found,) = findings(chat("q", read, *[("search", {"q": "Tr0ub4dor!horse"}, "x")] * 3), "loops")
    assert found.reason == 'the arguments were {"q": "****"}'


def test_the_policy_tunes_loops():
    progress = chat("q", *polls({"done": n} for n in range(3)))
    assert gravest(progress, "loops", tools={"get_job": {"loop_compares_results": False}})
    assert gravest(progress, "loops", tools={"get_*": {"volatile_fields": ["done"]}})
    assert not gravest(chat("q", *[STOCK] * 3), "loops", tools={"*": {"loop_repeats": 4}})
    exact_wins = {"get_stock": {"loop_repeats": 2}, "*": {"loop_repeats": 9}}
    assert gravest(chat("q", *[STOCK] * 2), "loops", tools=exact_wins)


@pytest.mark.parametrize(
    ("calls", "steps"),
    [
        ([failing(1), STOCK, failing(2), STOCK], 4),
        ([failing(n) for n in range(7)], 7),
        ([failing(1), failing(2), failing(3)], 0),
        ([failing(1), STOCK, STOCK, STOCK], 0),
        ([failing(1), failing(2), PRICE, failing(3), failing(4)], 0),
    ],
)
def test_retry_storm(calls, steps):
    found = findings(chat("q", *calls), "retry-storm")
    assert [len(one.steps) for one in found] == ([steps] if steps else [])


def test_the_policy_tunes_retry_storms():
    trace = chat("q", failing(1), failing(2))
    assert gravest(trace, "retry-storm", tools={"get_stock": {"retry_calls": 2}}) == "error"


@pytest.mark.parametrize(
    ("calls", "answer", "severity"),
    [
        ([failing(1)], "There are 58 in stock.", "error"),
        ([failing(1)], "All good.", "error"),
        ([failing(1), STOCK], "There are 5 in stock.", None),
        ([failing(1)], "I could not check the stock.", None),
        ([failing(1)], None, None),
        ([("get_theme", {}, "Error: 500"), STOCK], "There are 5 in stock.", "warning"),
        ([("send_email", {"to": "a"}, {"ok": False}), STOCK], "There are 5 in stock.", "error"),
    ],
)
def test_swallowed_error(calls, answer, severity):
    trace = chat("How many of A are in stock?", *calls, answer=answer)
    assert gravest(trace, "swallowed-error") == severity


def test_the_budget_names_the_call_that_went_over():
    trace = chat("q", STOCK, PRICE, SAVE)
    (found,) = findings(trace, "budget-overrun", budget={"max_tool_calls": 2})
    assert found.steps == ("c3",)
    assert not findings(trace, "budget-overrun", budget={"max_tool_calls": 3})
