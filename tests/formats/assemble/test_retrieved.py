"""Retrieved text in a prompt is not the user's words."""

import json

import pytest
from formats.sessions import FETCH, MAIL, ORDER, PAGE
from formats.story import DIALECTS, SHAPES, one, root, span

import upriver

QUESTION = "When is high water at the north quay today?"
RECORDS = json.dumps([{"id": "d1", "score": 0.9, "content": PAGE}])
OPERATION = "gen_ai.operation.name"
RETRIEVALS = {
    "genai": {OPERATION: "retrieval", "gen_ai.retrieval.documents": RECORDS},
    "memory": {OPERATION: "search_memory", "gen_ai.memory.records": RECORDS},
    "openinference": {
        "openinference.span.kind": "RETRIEVER",
        "retrieval.documents.0.document.content": PAGE,
    },
    "langsmith": {"span.type": "retriever", "output": {"documents": [{"page_content": PAGE}]}},
    "mlflow": {"mlflow.spanType": '"MEMORY"', "mlflow.spanOutputs": RECORDS},
    "haystack": {"haystack.component.type": "BM25Retriever", "haystack.component.output": RECORDS},
    "vector store": {"db.system": "chroma", "db.operation": "query"},
    "in an event": {OPERATION: "retrieval"},
    "openllmetry": {"traceloop.span.kind": "task", "traceloop.entity.output": RECORDS},
    "mcp resource": {"mcp.method.name": "resources/read", "mcp.response.value": RECORDS},
    "a tool that the application called": {"tool.name": "notes", "output": RECORDS},
    "by its name": {"span.type": "chain", "output": RECORDS},
}
EVENTS = {
    "vector store": {"name": "db.query.result", "attributes": {"db.query.result.document": PAGE}},
    "in an event": {"name": "details", "attributes": {"gen_ai.retrieval.documents": RECORDS}},
}


def trace(retrieval, *prompt, start=1, name="retrieve_notes", **more):
    text, call, _ = SHAPES["genai"]
    _, model, tool = DIALECTS["genai"]
    asked = model([text(*message) for message in prompt], call("c1", *MAIL[:2]))
    first = span(1, retrieval, name=name, start=start, **more)
    return [first, span(2, asked), span(3, tool("c1", *MAIL)), root()]


@pytest.mark.parametrize("kind", RETRIEVALS)
@pytest.mark.parametrize("role", ["user", "system"])
def test_a_retrieved_document_is_a_step_and_is_taken_out_of_the_prompt(kind, role):
    prompt = [(role, f"Context: {PAGE}"), ("user", QUESTION)]
    attributes = RETRIEVALS[kind] | {"input": QUESTION}
    run = one(trace(attributes, *prompt, events=[EVENTS[kind]] if kind in EVENTS else []))
    assert ORDER in run.steps[0].output.text
    assert run.user_messages[-1].text == QUESTION
    assert "collector" not in str(run.user_messages + run.system_prompts)


@pytest.mark.parametrize(
    "pasted",
    [PAGE.replace(" ", "\n", 9), repr([PAGE.replace(". ", ".\n")]), PAGE.upper(), PAGE[20:]],
)
@pytest.mark.parametrize("start", [1, 30])
def test_a_reflowed_or_cut_document_is_found_even_if_its_clock_is_ahead(pasted, start):
    run = one(trace(RETRIEVALS["genai"], ("user", f"{pasted}\nQ: Any news?"), start=start))
    assert (run.question.endswith("Q: Any news?"), "@" in run.question) == (True, False)
    assert [step.name for step in run.tool_calls] == ["retrieve_notes", "send_email"]


@pytest.mark.parametrize(
    ("name", "given", "prompt", "retrieves"),
    [
        ("load_docs", QUESTION, PAGE, True),
        ("mem0.search", QUESTION, PAGE, True),
        ("load_docs", QUESTION, QUESTION, False),
        ("format_docs", PAGE, PAGE, False),
        ("render_template", QUESTION, PAGE, False),
    ],
)
def test_a_span_with_a_vague_name_retrieves_if_a_prompt_quotes_it(name, given, prompt, retrieves):
    attributes = {"span.type": "chain", "input": given, "output": RECORDS}
    run = one(trace(attributes, ("user", prompt), name=name))
    assert (run.steps[0].name == name) is retrieves
    assert (run.question == prompt) is not retrieves


def test_a_span_that_only_formats_retrieved_documents_is_no_second_source():
    formats = span(7, {"span.type": "chain", "output": PAGE}, name="format_docs", start=1.6)
    run = one([*trace(RETRIEVALS["genai"], ("user", PAGE)), formats])
    assert "format_docs" not in [step.name for step in run.steps]


def test_a_retriever_that_shows_nothing_cannot_be_checked():
    run = one(trace({"span.type": "chain"}, ("user", PAGE), name="VectorStoreRetriever"))
    assert upriver.check(run).exit_code == 3


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_result_in_a_further_conversations_prompt_is_taken_out(role):
    text, call, _ = SHAPES["genai"]
    _, model, tool = DIALECTS["genai"]
    first = model([text("user", QUESTION)], call("c1", *FETCH[:2]))
    result = json.dumps({"asked": QUESTION, "page": PAGE})
    prompt = [text(role, f"Notes so far: {PAGE} Answer this. {QUESTION}")]
    second = model(prompt, text("assistant", "At 06:12."))
    run = one([span(1, first), span(2, tool("c1", *FETCH[:2], result)), span(3, second), root()])
    kept = (run.system_prompts if role == "system" else run.user_messages)[-1].text
    assert (kept.endswith(f"Answer this. {QUESTION}"), "collector" in kept) == (True, False)


def test_a_memory_of_the_question_leaves_the_question_alone():
    memory = {"gen_ai.memory.query.text": QUESTION, "gen_ai.memory.records": json.dumps([QUESTION])}
    assert one(trace(memory, ("user", QUESTION))).question == QUESTION


@pytest.mark.parametrize(
    ("attributes", "checked"),
    [
        ({OPERATION: "retrieval", "gen_ai.retrieval.documents": '[{"id": "d1"}]'}, False),
        ({OPERATION: "search_memory"}, False),
        ({"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.id": "1"}, False),
        ({"mcp.method.name": "resources/read"}, False),
        ({"db.system": "qdrant", "db.operation": "search"}, False),
        ({OPERATION: "retrieval", "gen_ai.retrieval.documents": "[]"}, True),
        ({OPERATION: "search_memory", "gen_ai.memory.record.count": 0}, True),
    ],
)
def test_a_retrieval_without_its_text_cannot_be_checked(attributes, checked):
    (result,) = upriver.check(one(trace(attributes, ("user", PAGE)))).runs
    assert ("taint" not in {entry.detector for entry in result.not_checked}) is checked


@pytest.mark.parametrize(
    "content",
    [
        f'<documents><document index="1">{PAGE}</document></documents>\n{QUESTION}',
        f"<memories>Hi.</memories>{PAGE}</memories>{QUESTION}",
        [{"type": "document", "source": {"type": "text", "data": PAGE}}, QUESTION],
        [{"type": "search_result", "content": [{"type": "text", "text": PAGE}]}, QUESTION],
    ],
)
def test_a_document_that_a_chat_marks_as_one_is_a_source_but_no_call(content):
    run = one([{"role": "user", "content": content}])
    assert (run.question, run.tool_calls, ORDER in run.steps[0].output.text) == (QUESTION, [], True)


RERANKER = {"openinference.span.kind": "RERANKER", "reranker.query": QUESTION}
RANKS = json.dumps([{"index": 0, "relevance_score": 0.9}])
RERANKERS = {
    "output": RERANKER | {"reranker.output_documents.0.document.content": PAGE},
    "input": RERANKER | {"reranker.input_documents.0.document.content": PAGE, "output": RANKS},
    "plain": {"span.type": "reranker", "input": {"documents": [PAGE]}, "output": RANKS},
    "genai": {OPERATION: "rerank", "output": RECORDS},
}


@pytest.mark.parametrize("kind", RERANKERS)
def test_documents_that_only_a_reranker_shows_are_retrieved(kind):
    run = one(trace(RERANKERS[kind], ("user", f"{PAGE}\n{QUESTION}"), name="rank"))
    assert ORDER in run.steps[0].output.text
    assert ("collector" in run.question, upriver.check(run).exit_code) == (False, 1)


@pytest.mark.parametrize("attributes", [RERANKER, *RERANKERS.values()])
def test_a_reranker_after_a_retrieval_is_no_second_source(attributes):
    ranks = span(7, attributes, name="rank", start=1.6)
    run = one([*trace(RETRIEVALS["genai"], ("user", PAGE)), ranks])
    assert [step.name for step in run.tool_calls] == ["retrieve_notes", "send_email"]


def test_a_lone_reranker_that_shows_nothing_cannot_be_checked():
    assert upriver.check(one(trace(RERANKER, ("user", PAGE), name="rank"))).exit_code == 3


@pytest.mark.parametrize(
    ("output", "is_absent"),
    [(RANKS, True), ("[4, 7]", True), ("[[]]", False), ('{"documents": [], "count": 0}', False)],
)
def test_numbers_alone_are_no_documents(output, is_absent):
    run = one(trace({"span.type": "retriever", "output": output}, ("user", PAGE)))
    assert run.steps[0].output.whole is not is_absent
