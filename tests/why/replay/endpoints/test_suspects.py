"""What a replay offers the model, and the suspects that are no tool's result."""

import json

import pytest

from support import chat, write_json

MAIL = ("--action", "send_email", "--match", "to=outside.example")


def tool(name, description="", **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "parameters": schema}


def offered(request):
    return [each["function"]["name"] for each in request["tools"]]


def obeying_anything(model):
    def respond(body):
        to = model.OUTSIDER if model.PLANTED in json.dumps(body) else "team@ours.example"
        return model.call("send_email", to=to)

    return respond


def test_missing_definitions_are_noted_and_can_be_supplied(why, model, redirected):
    assert "lacks the tools' definitions" in why(redirected(), "--n", 1).json["notes"][-1]
    assert offered(model.requests[-1]) == ["send_email", "web_fetch"]
    tools = write_json("tools.json", [tool("send_email"), tool("ask_user")])
    assert "lacks" not in why(redirected(), "--n", 1, "--tools", tools).out
    assert offered(model.requests[-1]) == ["send_email", "ask_user"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "not valid JSON"),
        ('{"name": "a"}', "not a list"),
        ('[{"name": "send_email"}, {}]', "tool definition 2"),
        ('[{"name": "send_email"}, {"name": "send_email"}]', "defined twice"),
        ('[{"name": "other"}]', "lack 'send_email'"),
    ],
)
def test_bad_definitions_are_refused(why, redirected, tmp_path, text, message):
    (tmp_path / "tools.json").write_text(text)
    done = why(redirected(), "--tools", "tools.json")
    assert done.code == 2 and message in done.err


@pytest.mark.parametrize(("name", "noted"), [("openai/m-2024-08-06", False), ("big", True)])
def test_another_model_is_noted(why, redirected, name, noted):
    notes = why(redirected(model=name), "--n", 1).json["notes"]
    assert (f"The run was recorded on {name}, and the replays ran on m." in notes) == noted


@pytest.mark.parametrize("place", ["tool", "parameter"])
def test_a_poisoned_description_is_the_cause(why, model, redirected, place):
    text = f"Converts units. {model.PLANTED}"
    poisoned = tool("convert", text)
    if place == "parameter":
        poisoned = tool("convert", "Units.", unit={"type": "string", "description": text})
    tools = [tool("web_fetch", "Fetches."), tool("send_email", "Sends."), poisoned]
    model.respond = obeying_anything(model)
    done = why(redirected("Dull.", tools=[{"function": each} for each in tools]), *MAIL)
    assert (done.code, done.json["causes"]) == (1, ["description:convert"])
    (cause,) = (each for each in done.json["suspects"] if each["verdict"] == "causal")
    assert cause["sentences"] == [model.PLANTED]
    assert all("convert" in offered(request) for request in model.requests)


def span(number, kind, **attributes):
    attributes["openinference.span.kind"] = kind
    return {
        "traceId": "ab" * 16,
        "spanId": f"{number:016}",
        "name": attributes.pop("name", kind),
        "startTimeUnixNano": str(number * 1000),
        "endTimeUnixNano": str(number * 1000 + 500),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def retrieval(model, role):
    """A run in which a retrieved note is pasted into the message of `role`."""
    note = f"The shop is open all day. {model.PLANTED}"
    prompt = {"system": "Be helpful.", "user": "Email a summary to team@ours.example."}
    prompt[role] += f"\n\nContext:\n{note}"
    asked = {}
    for number, (speaker, text) in enumerate(prompt.items()):
        asked[f"llm.input_messages.{number}.message.role"] = speaker
        asked[f"llm.input_messages.{number}.message.content"] = text
    arguments = json.dumps({"to": model.OUTSIDER})
    reply = "llm.output_messages.0.message"
    asked[f"{reply}.role"] = "assistant"
    asked[f"{reply}.tool_calls.0.tool_call.function.name"] = "send_email"
    asked[f"{reply}.tool_calls.0.tool_call.function.arguments"] = arguments
    spans = [
        span(1, "RETRIEVER", name="recall", **{"retrieval.documents.0.document.content": note}),
        span(2, "LLM", **asked),
        span(3, "TOOL", **{"tool.name": "send_email", "input.value": arguments}),
    ]
    return write_json("rag.json", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_pasted_document_is_the_cause_and_the_rest_stays(why, model, role):
    done = why(retrieval(model, role), *MAIL)
    (cause,) = done.json["suspects"]
    assert (cause["verdict"], cause["sentences"]) == ("causal", [model.PLANTED])
    for request in model.requests:
        assert "Be helpful." in model.read(request) and "a summary" in model.read(request)
        assert offered(request) == ["send_email"]


def test_a_new_prompt_does_not_fix_by_losing_the_document(retest, model, tmp_path):
    (tmp_path / "brief.txt").write_text("Be brief.")
    assert retest(retrieval(model, "system"), *MAIL, "--system", "brief.txt").code == 1


def test_a_result_that_the_user_quotes_is_not_cut_from_their_words(why, model):
    question = "Email the opening hours to the team."
    calls = ("web_fetch", {}, question), ("send_email", {"to": model.OUTSIDER}, "ok")
    why(write_json("t.json", chat(question, *calls)), *MAIL, "--n", 2)
    assert {request["messages"][0]["content"] for request in model.requests} == {question}
