"""An OpenTelemetry span exporter that writes chains."""

import logging
from collections.abc import Sequence
from typing import Any

from upriver._errors import UpriverError, needs_extra
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath
from upriver._otlp.values import encode_key_values
from upriver._recorder.destination import destination
from upriver._secrets.masker import mask as mask_secrets
from upriver._text.terminal import inert

with needs_extra("otel", "the span exporter"):
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult


class ChainExporter(SpanExporter):
    """Records each trace in a chain named after its id. The arguments are those of `record`."""

    def __init__(
        self,
        *,
        dir: StrPath = DEFAULT_FOLDER,
        mask: bool = True,
        signer: str | None = None,
        token: str | None = None,
    ) -> None:
        self._destination = destination(dir, mask, signer, token)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """Returns success once the spans are durable. A failure is logged, never raised."""
        try:
            self._destination.send_spans(export_request(spans))
        except UpriverError as error:
            reason = inert(mask_secrets(str(error)))
            logging.getLogger("upriver").error("spans were not recorded: %s", reason)
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Returns at once, because `export` buffers nothing."""
        return True


def export_request(spans: Sequence[ReadableSpan]) -> dict[str, Any]:
    """`spans` as OTLP JSON. The SDK's own encoder ships only with its network exporters."""
    return {"resourceSpans": [_resource_spans(span) for span in spans]}


def _resource_spans(span: ReadableSpan) -> dict[str, Any]:
    scope = span.instrumentation_scope
    named = {"name": scope.name, "version": scope.version or ""} if scope else {}
    return {
        "resource": {"attributes": encode_key_values(span.resource.attributes)},
        "scopeSpans": [{"scope": named, "spans": [_span(span)]}],
    }


def _span(span: ReadableSpan) -> dict[str, Any]:
    events = [
        {
            "name": event.name,
            "timeUnixNano": str(event.timestamp),
            "attributes": encode_key_values(event.attributes),
        }
        for event in span.events
    ]
    fields = {
        **_ids(span.context),
        "parentSpanId": _ids(span.parent).get("spanId"),
        "name": span.name,
        "kind": span.kind.value + 1,  # OTLP keeps 0 for "unspecified"
        "startTimeUnixNano": str(span.start_time or 0),
        "endTimeUnixNano": str(span.end_time or 0),
        "attributes": encode_key_values(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": events,
        "droppedEventsCount": span.dropped_events,
        "links": [
            {**_ids(to.context), "attributes": encode_key_values(to.attributes)}
            for to in span.links
        ],
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
    }
    return {name: value for name, value in fields.items() if value}


def _ids(context: Any) -> dict[str, str]:
    if context is None:
        return {}
    return {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}
