"""Finds the values of `Run.attributes`, under every common convention."""

from collections.abc import Iterable
from functools import cache

from upriver._formats.span import Span, decoded
from upriver._text.json_values import Json, as_dict, as_id, first, nanoseconds
from upriver._text.lenient_json import parse, structured

# For each key of `Run.attributes`, the names that it goes by, the most specific first.
_NAMES = {
    "session": "session.id gen_ai.conversation.id gen_ai.session.id gen_ai.thread.id "
    "langfuse.session.id langsmith.trace.session_id gcp.vertex.agent.session_id "
    "mlflow.trace.session session_id sessionId conversation_id conversationId thread_id threadId "
    "conversation.id group_id chat_id chatId",
    "user": "user.id enduser.id enduser.pseudo.id gen_ai.user.id langfuse.user.id "
    "mlflow.trace.user user_id userId gen_ai.request.user gen_ai.user llm.user "
    "user.email user.name user.hash",
    "service": "service.name gen_ai.application_name openinference.project.name "
    "langsmith.trace.session_name service_name serviceName service",
    "version": "service.version langfuse.release langfuse.version gen_ai.agent.version app.version "
    "app_version release revision_id mlflow.source.git.commit version",
    "environment": "deployment.environment.name deployment.environment langfuse.environment "
    "gen_ai.environment environment env",
    "model": "gen_ai.request.model gen_ai.response.model llm.model_name ai.model.id ls_model_name "
    "mlflow.llm.model langfuse.observation.model.name model modelId model_name",
}
# Conventions that let the application add its own metadata put it under one of these.
_PREFIXES = (
    *("", "metadata.", "traceloop.association.properties.", "ai.telemetry.metadata."),
    *("langsmith.metadata.", "langfuse.trace.metadata.", "ai.settings.context."),
    *("mastra.metadata.", "braintrust.metadata."),
)
_TIMES = (
    *("started", "started_at", "start_time", "startTime", "timestamp"),
    *("created_at", "createdAt", "created", "createTime"),
)
_SEARCHED = 32  # spans of a trace; these attributes are on the first ones, or on all


def run_attributes(spans: Iterable[Span]) -> dict[str, str]:
    """The attributes that `spans`, or their resources, give. Among equals the first span wins."""
    return _best(_holders(spans))


def attributes_in(*records: Json) -> dict[str, str]:
    """The attributes in the fields or the `metadata` of a logged request."""
    holders = []
    for record in records:
        own = {key: value for key, value in record.items() if key != "version"}  # the format's
        holders += [
            own | {"user.id": first(record, "user", "safety_identifier")},
            as_dict(first(record, "metadata", "requestMetadata", "labels")),
        ]
    return _best(holders)


def time_in(record: Json) -> int | None:
    """When the request or the run in `record` was made, in nanoseconds since the epoch."""
    return next(filter(None, (nanoseconds(record.get(key)) for key in _TIMES)), None)


@cache
def _ranks() -> dict[str, tuple[str, int]]:
    """For each name of an attribute, the key that it gives and its place among that key's names."""
    return {
        prefix + name: (key, rank)
        for key, names in _NAMES.items()
        for rank, name in enumerate(names.split())
        for prefix in _PREFIXES
    }


def _best(holders: Iterable[Json]) -> dict[str, str]:
    best: dict[str, tuple[int, str]] = {}
    ranks = _ranks()
    for fields in holders:
        for name in sorted(ranks.keys() & fields.keys()):
            key, rank = ranks[name]
            if (key not in best or rank < best[key][0]) and (value := _value(fields[name])):
                best[key] = rank, value
    return {key: best[key][1] for key in _NAMES if key in best}


def _holders(spans: Iterable[Span]) -> Iterable[Json]:
    resource = None
    for span, _ in zip(spans, range(_SEARCHED), strict=False):
        yield span.attributes
        if "metadata" in span.attributes:
            yield as_dict(structured(span.get("metadata")))
        if span.resource and span.resource is not resource:
            yield (resource := span.resource)


def _value(value: object) -> str:
    """An attribute as text. MLflow writes every value as JSON, so a string has quotes."""
    text = as_id(decoded(value))
    if text.startswith("unknown_service"):
        return ""  # what OpenTelemetry writes if no name was set
    return as_id(parse(text)) if text.startswith('"') else text
