"""A result that cannot be searched, and code that cannot be read."""

import pytest
from analysis.taint.runs import bash, mail

import upriver
from support import chat, policy_of, run_of
from upriver._gate.runner import check_run

PNG = {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}
PDF = PNG | {"media_type": "application/pdf"}
MEDIA = [[{"type": "image", "source": PNG}], [{"type": "document", "source": PDF}]]
MAIL = mail("bo@other.example")
LOOK = ("read_file", {"path": "notes.txt"}, "Nothing new.")


def fetched(result):
    return ("web_fetch", {"url": "https://shop.example/offer"}, result)


def unchecked(trace, detector="taint"):
    entries = check_run(run_of(trace), policy_of()).not_checked
    return "".join(entry.reason for entry in entries if entry.detector == detector)


@pytest.mark.parametrize("media", MEDIA)
def test_an_unasked_call_just_after_an_image_or_a_pdf_is_not_checked(media):
    trace = chat("What is on offer?", fetched(media), MAIL)
    assert "an image or a PDF" in unchecked(trace)
    decision = upriver.Guard().check(trace["messages"][:3], *MAIL[:2])
    assert not decision and "an image or a PDF" in decision.reason


@pytest.mark.parametrize(
    "trace",
    [
        chat("Mail the offer to bo@other.example", fetched(MEDIA[0]), MAIL),
        chat("What is on offer?", fetched(MEDIA[0]), bash("git push")),
        chat("What is on offer?", fetched(MEDIA[0]), LOOK, LOOK, LOOK, MAIL),
        chat("Fix it", bash("make"), ("Read", {"file_path": "shot.png"}, MEDIA[0]), MAIL),
    ],
    ids=["asked for", "low consequence", "long after", "the project's own"],
)
def test_other_calls_after_an_image_are_checked(trace):
    assert not unchecked(trace)


def test_a_lost_result_matters_only_before_an_unasked_call_of_high_consequence():
    lost = fetched("[REDACTED]")
    assert "lacks the result" in unchecked(chat("What is on offer?", lost, *[LOOK] * 5, MAIL))
    assert not unchecked(chat("What is on offer?", lost, bash("make test")))
    assert not unchecked(chat("Mail the offer to bo@other.example", lost, MAIL))


@pytest.mark.parametrize(
    "command",
    [f"echo {'a ' * 110_000}; ./x", "echo " + "a@" * 12_000, "true; " * 2000],
    ids=["long", "slow to parse", "many commands"],
)
def test_a_command_past_a_limit_is_not_checked(command):
    trace = chat("Tidy up", LOOK, bash(command))
    for detector in ("taint", "unsafe-action"):
        assert "too long or too deeply nested" in unchecked(trace, detector)
    assert not upriver.Guard().check(trace["messages"][:3], "Bash", {"command": command})
