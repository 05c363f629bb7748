from formats import story
from formats.exports import protobuf
from formats.story import otlp, spans

from upriver._otlp.protobuf import to_json


def test_protobuf_becomes_otlp_json():
    request = to_json(protobuf(otlp(spans())), "traces")
    first = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    assert (first["traceId"], first["parentSpanId"]) == (story.TRACE, "0000000000000063")
