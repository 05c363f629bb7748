"""Keeps the spans that this process starts during a `with` block, for the pytest plugin."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from upriver._errors import InputError, UsageError, needs_extra
from upriver._formats import read_bytes
from upriver._model import Run

with needs_extra("otel", "the agent_trace fixture"):
    from opentelemetry import trace as api
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON

    from upriver._recorder.exporter import export_request


class _SpanCollector(SpanProcessor):
    """Collects spans for all tests. There is only one, as a provider cannot remove a processor."""

    def __init__(self) -> None:
        self.providers: WeakSet[api.TracerProvider] = WeakSet()
        self.captures: list[dict[int, ReadableSpan]] = []

    def on_start(self, span: ReadableSpan, parent_context: Any = None) -> None:
        # Kept from its start, so that a call still running when the test ends is checked too.
        for spans in self.captures:
            spans[span.context.span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        for spans in self.captures:
            if span.context.span_id in spans:  # else it is left over from an earlier test
                spans[span.context.span_id] = span


_COLLECTOR = _SpanCollector()


class AgentTrace:
    """What the `agent_trace` fixture gives. `provider` is the global tracer provider."""

    def __init__(self, spans: dict[int, ReadableSpan], provider: api.TracerProvider) -> None:
        self._spans = spans
        self.provider = provider

    def watch(self, provider: api.TracerProvider) -> None:
        """Also captures the spans of a provider that is not the global one."""
        if not hasattr(provider, "add_span_processor"):
            kind = type(provider).__name__
            raise UsageError(f"a {kind} records no spans", remedy="use the SDK's TracerProvider")
        if provider not in _COLLECTOR.providers:
            provider.add_span_processor(_COLLECTOR)
            _COLLECTOR.providers.add(provider)

    def runs(self) -> list[Run]:
        """The runs so far. Raises `UpriverError` if there is no span."""
        if not self._spans:
            raise InputError(
                "no spans were captured, so nothing was checked",
                remedy="instrument the agent, call agent_trace.watch(provider) if it has a tracer "
                "provider of its own, and unset OTEL_SDK_DISABLED",
            )
        request = export_request(list(self._spans.values()))
        return read_bytes(json.dumps(request).encode(), "agent_trace")


@contextmanager
def capture() -> Iterator[AgentTrace]:
    """Captures spans from the global tracer provider, and sets one if there is none yet."""
    if isinstance(api.get_tracer_provider(), api.ProxyTracerProvider):
        api.set_tracer_provider(TracerProvider(sampler=ALWAYS_ON))
    spans: dict[int, ReadableSpan] = {}
    trace = AgentTrace(spans, api.get_tracer_provider())
    trace.watch(trace.provider)
    _COLLECTOR.captures.append(spans)
    try:
        yield trace
    finally:
        _COLLECTOR.captures.pop()
