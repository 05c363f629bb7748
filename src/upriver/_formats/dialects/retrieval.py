"""Spans that fetch text for a prompt: GenAI's retrievals and memories, and vector stores."""

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span

MARKERS = ("gen_ai.retrieval.", "gen_ai.memory.", "db.system", "retrieval.documents")

_VECTOR_STORES = frozenset(
    "chroma chromadb pinecone qdrant weaviate milvus lancedb marqo pgvector astra faiss".split()
)
_SEARCHES = ("query", "search", "near", "hybrid", "fetch", "get", "retrieve")
_QUERY = (
    *("gen_ai.retrieval.query.text", "gen_ai.memory.query.text", "db.query.text"),
    "db.vector.query.content",
)
_DOCUMENTS = (
    *("gen_ai.retrieval.documents", "gen_ai.memory.records", "db.vector.query.response.documents"),
)
_COUNTS = ("gen_ai.memory.record.count", "db.response.returned_rows")


def kind_of(span: Span) -> SpanKind | None:
    if _writes_memory(span):
        # Frameworks save memories by themselves. With no content there is nothing to check.
        return TOOL if "gen_ai.memory.records" in span.attributes else OTHER
    return TOOL if _retrieves(span) else None


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    if parsed.kind is not TOOL or "gen_ai.tool.name" in span.attributes:
        return
    if _writes_memory(span):
        parsed.name = span.text("gen_ai.operation.name")
        parsed.fill_io({"records": span.get("gen_ai.memory.records")}, "")
    elif _retrieves(span):
        parsed.retrieves = True
        parsed.implied = span.lazy("db.system", "db.system.name") is not None
        rows = [e.attributes for e in span.events if e.name.endswith(("query.result", "h.result"))]
        parsed.fill_io(span.get(*_QUERY), span.get(*_DOCUMENTS) or rows or None)
        if span.get(*_COUNTS) in (0, "0"):
            parsed.fill_io(output="[]")


def _writes_memory(span: Span) -> bool:
    operation = span.text("gen_ai.operation.name")
    return operation.endswith(("_memory", "_memory_store")) and not operation.startswith(_SEARCHES)


def _retrieves(span: Span) -> bool:
    if span.text("db.system", "db.system.name").lower() in _VECTOR_STORES:
        operation = span.text("db.operation", "db.operation.name") or span.name.rpartition(".")[2]
        return operation.lower().startswith(_SEARCHES)
    keys = ("gen_ai.retrieval.", "gen_ai.memory.q", "gen_ai.memory.rec", "retrieval.documents")
    is_model = "gen_ai.input.messages" in span.attributes or "llm.model_name" in span.attributes
    return not is_model and any(key.startswith(keys) for key in span.attributes)
