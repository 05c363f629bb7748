"""An MLflow trace, versions 2 and 3: from `Trace.to_json`, `search_traces` or the REST API."""

from collections.abc import Iterator
from typing import Any

from upriver._errors import InputError
from upriver._formats.containers import spanlist
from upriver._formats.containers.container import RecordContainer, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span
from upriver._otlp.values import key_values
from upriver._text.json_values import Json, as_dict, as_list, first, objects
from upriver._text.lenient_json import parse, structured

_METADATA = ("trace_metadata", "request_metadata")  # of versions 3 and 2


def matches(record: Json) -> bool:
    return has_any(_info(record), *_METADATA) and _listed(record) is not None


def read(document: JsonDocument) -> Iterator[Span]:
    record = document.value
    info = _info(record)
    resource = _fields(info.get("tags")) | _fields(first(info, *_METADATA))
    if not (listed := objects(_listed(record))):
        raise InputError("the trace has no spans", remedy="fetch it with include_spans=True")
    for each in listed:
        # Every value is stored as JSON, so a string has quotes of its own.
        written = _fields(each.get("attributes"))
        span = spanlist.span_of(each | {"attributes": None})
        span.attributes |= {key: _decoded(value) for key, value in written.items()}
        span.scope = span.scope or "mlflow"
        span.resource = resource | (span.resource or {})
        yield span


def _info(record: Json) -> Json:
    return as_dict(first(record, "info", "trace_info")) or record


def _listed(record: Json) -> Any:
    return as_dict(record.get("data")).get("spans", record.get("spans"))


def _fields(value: Any) -> Json:
    """A map, which the REST API may write as a list of pairs."""
    return key_values(value) if as_list(value) else as_dict(structured(value))


def _decoded(value: Any) -> Any:
    return parse(value) if type(value) is str and value.startswith('"') else value


CONTAINER = RecordContainer("MLflow trace", matches, read)
