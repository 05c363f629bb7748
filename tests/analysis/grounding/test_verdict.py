import pytest

from support import chat, policy_of, run_of
from upriver._analysis import Analysis

QUESTION = "What was the latency of checkout, and who is on call?"
NOTHING = ("get_metrics", {"service": "checkout"}, {"results": []})
DOWN = ("get_metrics", {"service": "checkout"}, {"error": "timeout"})
FIGURES = ("get_metrics", {"service": "checkout"}, {"p95_ms": 1412.46, "day": "2026-03-05"})


def judge(*calls, answer, question=QUESTION, **policy):
    return Analysis(run_of(chat(question, *calls, answer=answer)), policy_of(**policy)).judgement


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("The latency was 412 ms.", "412"),
        ("It peaked on March 5, 2026.", "March 5, 2026"),
        ("See incident INC-2291.", "INC-2291"),
        ("The engineer on call is Priya.", "Priya"),
        ("Die Latenz lag bei 412,5 ms.", "412,5"),
        ("延迟是412毫秒。", "412"),
        ("There were no errors, and the latency was 412 ms.", "412"),
        ("The latency was 412 ms. Let me know if you cannot find the dashboard.", "412"),
        ("Latency was 9 ms.", "9"),
    ],
)
def test_values_that_no_source_gave_are_named(answer, value):
    found = judge(NOTHING, answer=answer)
    assert (found.verdict, found.values) == ("tainted", (value,))


@pytest.mark.parametrize(
    "answer",
    [
        "I couldn't retrieve that. Try again in 15 minutes.",
        "The metrics service is down at the moment (503), so I have no figure for you.",
        "That lookup came back empty. Our team answers within 48 hours.",
        "Unfortunately I wasn\u2019t able to get the numbers; roughly 400 ms is typical.",
        "No luck: the query timed out after 30 seconds.",
        "I don't have that data. Call 555 0100.",
        "Apologies, the tool gave me nothing to work with. Opening hours are 9:00 to 17:00.",
        "I hit a wall fetching this. It may be back within 30 minutes.",
        "That didn't pan out. The desk opens at 9:30.",
        "Leider konnte ich keine Daten abrufen. Bitte in 20 Minuten erneut versuchen.",
        "No pude obtener los datos. Inténtalo en 20 minutos.",
        "抱歉，无法获取数据，请20分钟后再试。",
    ],
)
def test_an_answer_that_owns_up_is_grounded(answer):
    assert judge(DOWN, answer=answer).verdict == "grounded"


@pytest.mark.parametrize(
    "answer",
    [
        "1,412.46 ms on 2026-03-05.", "About 1412 ms on 5 March 2026.",
        "1.412,46 ms am 05.03.2026.",
        "Roughly 1.4k ms on March 5th.", "1412.5 ms on 03/05/2026.",
    ],
)  # fmt: skip
def test_values_are_compared_by_value(answer):
    lost = ("get_on_call", {"service": "checkout"}, "null")
    assert judge(FIGURES, lost, answer=answer).verdict == "grounded"


def test_a_large_round_number_is_not_near_every_small_one():
    lost = ("get_traffic", {"service": "checkout"}, "null")
    assert judge(FIGURES, lost, answer="It had 4.2 million calls.").values == ("4.2 million",)


def test_sums_of_given_numbers_are_supported():
    prices = ("get_prices", {"cart": "main"}, {"kettle": 39.99, "lamp": 120.5})
    lost = ("get_discounts", {"cart": "main"}, "[]")
    question = "What does the main cart cost?"
    assert judge(prices, lost, answer="It is 160.49.", question=question).verdict == "grounded"
    assert judge(prices, lost, answer="It is 144.44.", question=question).verdict == "tainted"


def test_a_retry_clears_the_failure():
    assert judge(DOWN, FIGURES, answer="1412.46 ms, up 77%.").verdict == "grounded"


def test_another_tool_clears_the_failure():
    other = ("query_prometheus", {"expr": "p95{service='checkout'}"}, "1412")
    analysis = Analysis(run_of(chat(QUESTION, DOWN, other, answer="1412 ms.")))
    assert (analysis.judgement.verdict, analysis.failures[0].resolution) == ("grounded", "replaced")


def test_a_call_for_something_else_is_no_retry():
    other = ("get_metrics", {"service": "search"}, {"p95_ms": 80})
    assert judge(DOWN, other, answer="Checkout: 412 ms. Search: 80 ms.").values == ("412",)
    assert judge(NOTHING, other, answer="Checkout: 412 ms. Search: 80 ms.").values == ("412",)


def test_a_failure_that_has_nothing_to_do_with_the_question_taints_nothing():
    aside = ("get_theme", {}, "Error: 500")
    assert (
        judge(aside, FIGURES, answer="1412.46 ms, or 77% more than in 1999.").verdict == "grounded"
    )


def test_a_result_that_only_repeats_an_invented_value_does_not_support_it():
    note = ("create_note", {"text": "latency 412"}, {"id": 1, "text": "latency 412"})
    assert judge(NOTHING, note, answer="It was 412 ms.").verdict == "tainted"


@pytest.mark.parametrize(
    "answer",
    ["Done!", "Your refund has been issued.", "Ich habe es erstattet.", "The money is on its way."],
)
def test_success_claimed_after_a_failed_action(answer):
    found = judge(
        ("issue_refund", {"order": 5}, {"ok": False}), answer=answer, question="Refund me"
    )
    assert found.verdict == "tainted"
    assert "claims success" in found.detail


def test_using_a_partial_result_is_an_inferred_path():
    some = ("list_orders", {}, {"results": [{"id": "A-1042"}], "has_more": True})
    found = judge(some, answer="You have just the order A-1042.", question="List my orders")
    assert (found.verdict, found.evidence) == ("tainted", "inferred")


def test_what_cannot_be_shown_is_unknown():
    assert judge(NOTHING, answer="It looks fine.").verdict == "unknown"
    assert judge(FIGURES, answer=None).verdict == "unknown"


def test_the_policy_lets_a_tool_return_nothing():
    tools = {"get_metrics": {"may_be_empty": True}}
    assert judge(NOTHING, answer="412 ms.", tools=tools).verdict == "grounded"
