import json

import pytest
from formats import exports
from formats.story import lines, log_records, messages, one, otlp, pairs, root, spans

import upriver
from upriver._model import start_of

RESOURCE = {"service.name": "desk", "service.version": "7", "deployment.environment.name": "prod"}
PROCESS = {"service": "desk", "version": "7", "environment": "prod"}
WHO = {"session": "s1", "user": "ana"}
METADATA = {"session_id": "s1", "user_id": "ana"}


@pytest.mark.parametrize(
    "attributes",
    [
        {"session.id": "s1", "user.id": "ana", "thread_id": "less specific"},
        {"gen_ai.conversation.id": "s1", "enduser.id": "ana"},
        {"langfuse.session.id": "s1", "langfuse.user.id": "ana"},
        {"session.id": '"s1"', "user.id": '"ana"'},
        {"metadata": json.dumps(METADATA)},
        {f"traceloop.association.properties.{key}": value for key, value in METADATA.items()},
        {"ai.telemetry.metadata.sessionId": "s1", "ai.telemetry.metadata.userId": "ana"},
    ],
)
def test_span_and_resource_attributes_describe_the_run(attributes):
    request = otlp([*spans()[:-1], root(attributes)])
    request["resourceSpans"][0]["resource"] = {"attributes": pairs(RESOURCE)}
    assert one(request).attributes == WHO | PROCESS


def test_a_span_list_and_jaeger_have_a_resource():
    assert one([s | {"resource": {"attributes": RESOURCE}} for s in spans()]).attributes == PROCESS
    (trace,) = json.loads(exports.jaeger())["data"]
    trace["spans"][0]["processID"] = "p1"
    assert one(trace | {"processes": {"p1": {"serviceName": "desk"}}}).attributes == {
        "service": "desk"
    }


def test_backends_have_fields_of_their_own():
    fields = {"sessionId": "s1", "userId": "ana", "release": "7", "environment": "prod"}
    found = one(json.loads(exports.langfuse()) | fields).attributes
    assert found == WHO | {"version": "7", "environment": "prod"}
    extra = {"metadata": METADATA | {"ls_model_name": "m-1"}}
    records = map(json.loads, exports.langsmith().splitlines())
    found = one([r | {"session_id": "a project", "extra": extra} for r in records]).attributes
    assert found == WHO | {"model": "m-1"}


def test_a_logged_request_has_a_model_a_user_and_a_time():
    fields = {
        "model": "m-1",
        "user": "ana",
        "metadata": {"session_id": "s1"},
        "created": 1_760_000_000,
    }
    run = one({"messages": messages("openai"), **fields})
    assert (run.attributes, run.steps[0].start) == (WHO | {"model": "m-1"}, 1_760_000_000 * 10**9)


def test_a_model_is_found_on_any_span_and_a_default_name_is_no_service():
    attributes = {"llm.model_name": "m-1", "service.name": "unknown_service:node"}
    tools = [span for span in spans() if "gen_ai.tool.name" in span["attributes"]]
    assert one([*tools, root(attributes)]).attributes == {"model": "m-1"}


def test_log_records_have_a_resource():
    records = [record | {"resource": {"attributes": RESOURCE}} for record in log_records()]
    assert one(lines(records)).attributes == PROCESS


def test_a_step_list_has_metadata_and_a_time():
    steps = [{"id": "a", "kind": "answer", "output": "Yes."}]
    run = one({"steps": steps, "metadata": METADATA, "started": "1970-01-01T00:00:02Z"})
    assert (run.attributes, start_of(run)) == (WHO, 2 * 10**9)


def test_a_strands_result_has_the_time_of_its_first_message():
    reply = messages("bedrock")[-1]
    metrics = {"traces": [{"children": [{"start_time": 2.5, "message": reply}]}]}
    run = one({"message": reply, "stop_reason": "end_turn", "metrics": metrics})
    assert start_of(run) == 2_500_000_000


def test_a_recorded_model_call_describes_the_run(tmp_path):
    with upriver.record("c", dir=tmp_path) as recording:
        ask = recording.model(lambda **request: "Hello.", name="ask")
        ask(model="m-1", user="ana", messages=[{"role": "user", "content": "Hi"}])
    (run,) = upriver.load(next(tmp_path.rglob("*.jsonl")))
    assert (run.attributes, bool(start_of(run))) == ({"user": "ana", "model": "m-1"}, True)
