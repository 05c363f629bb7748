"""The OTLP receiver and the signer."""

import errno
import gzip
import json
import shutil
import socket
import zlib
from contextlib import ExitStack

import h2.connection
import h2.events
import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from werkzeug.test import Client

import upriver
from upriver._ledger import disk
from upriver._ledger.event import Event
from upriver._ledger.seals.keys import keygen
from upriver._ledger.writer import Chain
from upriver._recorder import receiver
from upriver._recorder.client import SignerClient
from upriver._recorder.signer import receive, running_signer, signing_with
from upriver._recorder.store import Store

TRACE, OTHER = "ab" * 16, "cd" * 16
JSON, PROTOBUF = "application/json", "application/x-protobuf"


def spans(*numbers, trace=TRACE):
    listed = [{"traceId": trace, "spanId": f"{n:016x}", "name": f"s{n}"} for n in numbers]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


def together(*requests):
    return {"resourceSpans": [each for request in requests for each in request["resourceSpans"]]}


@pytest.fixture
def start(tmp_path):
    """Starts a signing receiver in this process; a second call is a restart."""
    key, _ = keygen(tmp_path / "k")

    def started(token=None):
        store = Store(tmp_path / "chains", signing=signing_with(key, None))
        return Client(receiver.Receiver(store, token, print))

    return started


@pytest.fixture
def verified(tmp_path):
    def count(chain=TRACE):
        result = upriver.verify(chain, dir=tmp_path / "chains", key=tmp_path / "k.pub")
        return result.events if result else result.failure.kind

    return count


@pytest.mark.parametrize("compression", list(Compression))
def test_the_stock_exporter_gives_a_sealed_chain_with_the_finding(
    signer, leak, errors_in, compression
):
    (url, token), folder = signer
    headers = {"Authorization": f"Bearer {token}"}
    trace = leak(OTLPSpanExporter(f"{url}/v1/traces", headers=headers, compression=compression))
    path = folder / f"chains/{trace}.jsonl"
    result = upriver.verify(path, key=folder / "k.pub")
    assert (result.ok, result.sealed) == (True, 4)
    assert errors_in(path) == ["taint"]
    assert "sk-test" not in path.read_text()


def test_chunked_and_oversized_bodies_over_http(signer):
    (url, token), folder = signer
    headers = {"Authorization": f"Bearer {token}", "Content-Type": JSON}
    body = json.dumps(spans(1)).encode()
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as http:
        assert http.post("/v1/traces", content=iter([body[:9], body[9:]])).status_code == 200
        large = http.post("/v1/traces", content=b" " * (receiver.MAX_BODY + 1))
    assert (large.status_code, "64 MiB" in large.json()["message"]) == (413, True)
    assert upriver.verify(TRACE, dir=folder / "chains", key=folder / "k.pub").events == 1


def test_the_sdk_and_the_exporter_record_through_the_signer(signer, leak):
    (url, token), folder = signer
    with upriver.record("remote", signer=url, token=token) as run:
        run.prompt("Hello")
        run.answer("Hi")
    trace = leak(upriver.ChainExporter(signer=url, token=token))
    results = [
        upriver.verify(c, dir=folder / "chains", key=folder / "k.pub") for c in ("remote", trace)
    ]
    assert [(result.ok, result.sealed) for result in results] == [(True, 2), (True, 4)]


def test_the_signer_refuses_a_wrong_token_and_a_duplicate(signer):
    (url, token), _ = signer
    events = [Event("e", "twice", "note")]
    with pytest.raises(upriver.UpriverError, match="401"):
        SignerClient(url, "wrong").send_events(events)
    SignerClient(url, token).send_events(events)
    with pytest.raises(upriver.UpriverError, match="duplicate event id"):
        SignerClient(url, token).send_events(events)


def test_an_event_whose_answer_was_lost_is_sent_again_and_stored_once(signer, monkeypatch):
    (url, token), folder = signer
    post, lost = httpx.Client.post, [httpx.ReadError("lost")]

    def lossy(*args, **kwargs):
        response = post(*args, **kwargs)
        if lost:
            raise lost.pop()
        return response

    monkeypatch.setattr(httpx.Client, "post", lossy)
    SignerClient(url, token).send_events([Event("e", "lossy", "note")])
    assert upriver.verify("lossy", dir=folder / "chains").events == 1


@pytest.fixture
def answering(monkeypatch):
    """Sends a span to a signer that gives these answers in turn. Returns the client's pauses."""

    def send(*answers):
        left, pauses = list(answers), []
        monkeypatch.setattr(httpx.Client, "post", lambda *_, **__: left.pop(0))
        monkeypatch.setattr("time.sleep", pauses.append)
        monkeypatch.setattr("time.time", lambda: 0.0)
        SignerClient("http://127.0.0.1:4318").send_spans(spans(1))
        return pauses

    return send


@pytest.mark.parametrize(
    ("header", "pause"),
    [("7", 7), ("Thu, 01 Jan 1970 00:00:09 GMT", 9), ("soon", 0.1), ("-1", 0.1), ("nan", 0.1)],
)
def test_the_client_waits_as_long_as_it_is_asked_to(answering, header, pause):
    busy = httpx.Response(429, headers={"Retry-After": header})
    assert answering(busy, httpx.Response(200)) == [pause]


def test_the_client_does_not_hold_up_the_agent_for_an_hour(answering):
    with pytest.raises(upriver.UpriverError, match="asks to wait 3600 s"):
        answering(httpx.Response(503, headers={"Retry-After": "3600"}))


@pytest.mark.parametrize("count", [{}, {"rejectedSpans": "0"}, {"rejectedSpans": 0}])
def test_a_reply_that_only_warns_is_a_success(answering, caplog, count):
    def partial(**fields):
        return httpx.Response(200, json={"partialSuccess": {"errorMessage": "old SDK", **fields}})

    answering(partial(**count))
    assert "old SDK" in caplog.text
    with pytest.raises(upriver.UpriverError, match="refused spans: old SDK"):
        answering(partial(rejectedSpans="1"))


def test_a_signer_that_cannot_start_says_why(tmp_path):
    failing = running_signer(tmp_path, tmp_path / "absent.key")
    with pytest.raises(upriver.UpriverError, match="cannot read the key"), failing:
        pass


def test_any_address_but_loopback_needs_a_token(tmp_path, monkeypatch):
    monkeypatch.delenv("UPRIVER_TOKEN", raising=False)
    monkeypatch.setattr("upriver._recorder.signer.listen", lambda _app, host, *_, **__: host)
    assert receive(Store(tmp_path), "::1", 0, print) == "::1"
    for host in ("0.0.0.0", "", "::", "example.test"):
        with pytest.raises(upriver.UpriverError, match="needs a bearer token"):
            receive(Store(tmp_path), host, 0, print)
    monkeypatch.setenv("UPRIVER_TOKEN", "t")
    assert receive(Store(tmp_path), "0.0.0.0", 0, print) == "0.0.0.0"


def test_one_chain_for_each_trace_and_a_resent_batch_once(start, verified):
    batch = together(spans(1, 2), spans(3, trace=OTHER.upper()))
    for client in (start(), start()):
        for _ in range(2):
            response = client.post("/v1/traces", json=batch)
            assert (response.status_code, response.json) == (200, {})
    assert (verified(), verified(OTHER)) == (2, 1)


def test_logs_join_their_trace(start, verified):
    request = ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    for trace in (TRACE, TRACE, ""):
        records.add(trace_id=bytes.fromhex(trace), event_name="the same")
    client = start()
    client.post("/v1/traces", json=spans(1))
    for _ in range(2):
        response = client.post("/v1/logs", data=request.SerializeToString(), content_type=PROTOBUF)
        assert (response.status_code, response.mimetype, response.data) == (200, PROTOBUF, b"")
    assert (verified(), verified("untraced")) == (3, 1)


@pytest.mark.parametrize(("body", "kind"), [(b"", PROTOBUF), (b"{}", JSON), (b"", JSON)])
def test_an_empty_request_succeeds(start, body, kind):
    assert start().post("/v1/traces", data=body, content_type=kind).status_code == 200


def test_spans_with_invalid_ids_are_a_partial_success(start, verified):
    client = start()
    batch = together(spans(0, 1), spans(2, trace="../../x"), spans(3, trace="00" * 16))
    assert client.post("/v1/traces", json=batch).json["partialSuccess"]["rejectedSpans"] == "3"
    assert verified() == 1
    request = traces.ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.add(name="no ids")
    response = client.post("/v1/traces", data=request.SerializeToString(), content_type=PROTOBUF)
    answer = traces.ExportTraceServiceResponse.FromString(response.data)
    assert answer.partial_success.rejected_spans == 1


@pytest.mark.parametrize(
    ("code", "request_"),
    [
        (400, {"data": b"{"}),
        (400, {"data": b"[]"}),
        (400, {"data": b"[" * 100_000}),
        (400, {"data": b'{"resourceSpans": [1]}'}),
        (400, {"data": b"\xff\xff", "content_type": PROTOBUF}),
        (400, {"data": b"plain", "headers": {"Content-Encoding": "gzip"}}),
        (400, {"data": gzip.compress(b"{}")[:-4], "headers": {"Content-Encoding": "gzip"}}),
        (400, {"path": "/v1/events", "data": b'[{"event_id":"e","chain_id":"../x","type":"t"}]'}),
        (400, {"data": zlib.compress(b"{}")[:-4], "headers": {"Content-Encoding": "deflate"}}),
        (400, {"data": b'{"spans": [{"name": "s"}]}'}),
        (400, {"data": b'{"resourceSpans": [{"spans": [{"name": "s"}]}]}'}),
        (400, {"data": b'{"resourceSpans": [{"scopeSpans": [{"Spans": [{"name": "s"}]}]}]}'}),
        (400, {"data": json.dumps(spans(1)), "path": "/v1/logs"}),
        (400, {"data": json.dumps(spans(1) | {"resourceLogs": [{}]})}),
        # Resource spans with the field 1000, where OTLP before 1.0 had the spans.
        (400, {"data": b"\x0a\x05\xc2\x3e\x02\x12\x00", "content_type": PROTOBUF}),
        (413, {"data": zlib.compress(b" " * 200_001), "headers": {"Content-Encoding": "deflate"}}),
        (415, {"content_type": "application/grpc"}),
        (403, {"headers": {"Origin": "https://page.test"}}),
        (404, {"path": "/v1/metrics", "content_type": PROTOBUF}),
        (405, {"method": "GET"}),
        (413, {"data": gzip.compress(b" " * 200_001), "headers": {"Content-Encoding": "gzip"}}),
        (415, {"content_type": "text/plain"}),
        (415, {"headers": {"Content-Encoding": "br"}}),
    ],
)
def test_errors_come_as_a_status_in_the_requests_type(start, tmp_path, monkeypatch, code, request_):
    monkeypatch.setattr(receiver, "MAX_BODY", 200_000)
    sent = {"path": "/v1/traces", "method": "POST", "content_type": JSON, **request_}
    response = start().open(**sent)
    assert response.status_code == code
    if sent["content_type"] == PROTOBUF:
        assert Status.FromString(response.data).message
    else:
        assert response.json["message"]
    assert not list(tmp_path.rglob("*.jsonl"))


@pytest.mark.parametrize(
    ("header", "code"), [("Bearer t0k", 200), ("bearer t0k", 200), ("Bearer é", 401), ("", 401)]
)
def test_the_token(start, header, code):
    response = start("t0k").post("/v1/traces", json={}, headers={"Authorization": header})
    assert response.status_code == code


@pytest.mark.parametrize("good_syncs", range(6))
def test_a_failed_write_is_503_and_the_retry_stores_it_once(
    start, verified, monkeypatch, good_syncs
):
    client, left = start(), [*range(good_syncs)]
    client.post("/v1/traces", json=spans(1))

    def failing(_descriptor):
        if not left:
            raise OSError(errno.ENOSPC, "No space left on device")
        left.pop()

    with monkeypatch.context() as patch:
        patch.setattr(disk, "sync", failing)
        assert client.post("/v1/traces", json=spans(2)).status_code == 503
    assert client.post("/v1/traces", json=spans(2)).json == {}
    assert verified() == 2


def test_the_signer_recovers_from_a_torn_line(start, verified, tmp_path):
    start().post("/v1/traces", json=spans(1))
    with (tmp_path / f"chains/{TRACE}.jsonl").open("a") as file:
        file.write('{"event_id":"sp')
    assert start().post("/v1/traces", json=spans(2)).json == {}
    assert verified() == 2


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("attack", ["rollback", "rebuild", "delete"])
def test_the_signer_never_signs_a_tree_that_does_not_extend_its_last(
    start, verified, tmp_path, attack, restart
):
    client, chains = start(), tmp_path / "chains"
    client.post("/v1/traces", json=spans(1))
    shutil.copytree(chains, tmp_path / "earlier")
    client.post("/v1/traces", json=spans(2))
    shutil.rmtree(chains)
    if attack == "rollback":
        shutil.copytree(tmp_path / "earlier", chains)
    elif attack == "rebuild":
        Chain(chains, TRACE).append([Event(f"forged{n}", TRACE, "span") for n in range(5)])
    before = {path: path.read_bytes() for path in chains.glob(f"{TRACE}.*")}
    batch = together(spans(3, 4), spans(5, trace=OTHER))
    answer = (start() if restart else client).post("/v1/traces", json=batch).json
    assert answer["partialSuccess"]["rejectedSpans"] == "2"
    assert {path: path.read_bytes() for path in chains.glob(f"{TRACE}.*")} == before
    assert verified(OTHER) == 1


def test_a_sender_cannot_backdate_an_event(start, tmp_path):
    event = {"event_id": "e", "chain_id": "c", "type": "t", "timestamp": "2001-01-01T00:00:00Z"}
    assert start().post("/v1/events", json=[event]).status_code == 200
    assert "2001-01-01" not in (tmp_path / "chains/c.jsonl").read_text()


@pytest.mark.parametrize(
    "spelling",
    [
        {"resourceSpans": "batches"},
        {"scopeSpans": "instrumentationLibrarySpans"},
        {"scopeSpans": "scope_spans", "traceId": "trace_id", "spanId": "span_id"},
        {"resourceSpans": "resource_spans", "scopeSpans": "instrumentation_library_spans"},
        {"traceId": "trace_id", "spanId": "span_id"},
        {'"resourceSpans"': '"addedLater": [{"a": 1}], "resourceSpans"'},
    ],
)
def test_each_spelling_that_check_reads_is_stored(start, verified, spelling):
    body = json.dumps(spans(1, 2))
    for usual, other in spelling.items():
        body = body.replace(usual, other)
    client = start()
    assert client.post("/v1/traces", data=body, content_type=JSON).json == {}
    assert verified() == 2
    client.post("/v1/traces", json=spans(1, 2))
    assert verified() == 2


@pytest.mark.parametrize("step", ["write_all", "sync_path"])
def test_a_full_disk_leaves_no_empty_chain(start, verified, tmp_path, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = start()
    client.post("/v1/traces", json=spans(1, trace=OTHER))
    with monkeypatch.context() as patch:
        patch.setattr(disk, step, full)
        assert client.post("/v1/traces", json=spans(1)).status_code == 503
        assert client.post("/v1/traces", json=spans(1)).status_code == 503
    assert all(file.stat().st_size for file in tmp_path.rglob(f"{TRACE}*"))
    assert client.post("/v1/traces", json=spans(1)).json == {}
    assert verified() == 1


def connect(url):
    address = httpx.URL(url)
    return socket.create_connection((address.host, address.port), timeout=30)


def test_idle_connections_do_not_keep_a_sender_out(signer):
    (url, token), _ = signer
    with ExitStack() as stack:
        for number in range(600):
            idle = stack.enter_context(connect(url))
            idle.sendall(b"POST /v1/traces HT" * (number % 2))
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(headers=headers, trust_env=False, timeout=30) as http:
            assert http.post(f"{url}/v1/traces", json={}).status_code == 200


@pytest.mark.parametrize(("kind", "status"), [("application/grpc", b"200"), (PROTOBUF, b"505")])
def test_a_grpc_client_is_told_what_to_set(signer, kind, status):
    (url, _), _ = signer
    client, answers = h2.connection.H2Connection(), []
    client.initiate_connection()
    target = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": "/Export"}
    client.send_headers(1, [*target.items(), ("content-type", kind)])
    client.send_data(1, b"\0" * 5, end_stream=True)
    with connect(url) as connection:
        connection.sendall(client.data_to_send())
        while not answers and (data := connection.recv(4096)):
            events = client.receive_data(data)
            answers = [dict(e.headers) for e in events if type(e) is h2.events.ResponseReceived]
    assert (answers[0][b":status"], answers[0][b"grpc-status"]) == (status, b"12")
    assert b"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in answers[0][b"grpc-message"]
