"""Reranker spans. Where the retrieval was not traced, only they show a prompt's documents."""

from upriver._formats.assemble.retrieved import has_documents
from upriver._formats.dialects.parsed_span import ParsedSpan
from upriver._formats.span import Span, decoded
from upriver._messages.wrappers import result_of
from upriver._text.json_values import as_dict, as_text, first
from upriver._text.lenient_json import structured

_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "span.type", "mlflow.spanType")


def is_reranker(span: Span) -> bool:
    return "rerank" in f"{span.text(*_KIND_KEYS)} {span.name[:200]}".lower()


def content_of(parsed: ParsedSpan) -> tuple[str, str]:
    """The query, and the documents with their text; "" for what the span does not show.

    Some rerankers return only positions and scores. Then the documents are those of the input.
    """
    span = parsed.span
    given = as_dict(structured(decoded(parsed.input) or span.get("input.value")))
    places = (
        span.rows("reranker.output_documents"),
        decoded(parsed.output) or span.get("output.value"),
        span.rows("reranker.input_documents"),
        first(given, "documents", "nodes", "passages", "texts"),
    )
    texts = (result_of(place)[0].text for place in places if place)
    query = span.text("reranker.query") or as_text(given.get("query"))
    return query, next(filter(has_documents, texts), "")
