"""`serve --check`."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import upriver
from support import ROOT, otlp_trace
from upriver._gate.gate import Gate
from upriver._ledger import disk
from upriver._model import Finding, RunResult, Severity, Verdict
from upriver._otlp.signals import SIGNALS, request_of, walk
from upriver._policy import Policy
from upriver._recorder.live import LiveCheck, failures_of, schedule
from upriver._recorder.live.backlog import Backlog
from upriver._recorder.live.reported import ReportedFindings
from upriver._recorder.store import Store
from upriver._recorder.telemetry import store_request

LOOKUP = ("get_order", {"id": 7}, "shipped")
GOLDEN = Path(__file__).parent.parent / "golden"
PLUGIN = """
import os

def moody(run):
    print("noise")
    tools = {step.name for step in run.tool_calls}
    if "die" in tools:
        os._exit(9)
    if "raise" in tools:
        raise KeyError("oops")
    return []
"""


def looping(number, calls=3, **options):
    return otlp_trace(number, [LOOKUP] * calls, **options)


@contextmanager
def serving(folder, *flags, code=0):
    """A running `serve --check`. When the block ends it is stopped, and `rest` has its output."""
    command = [sys.executable, "-m", "upriver", "serve", "--check", "--port=0", *flags]
    env = {**os.environ, "PYTHONPATH": str(folder), "UPRIVER_TOKEN": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                process.post = lambda body: http.post("/v1/traces", json=body).raise_for_status()
                yield process
        finally:
            process.send_signal(signal.SIGTERM)
            process.rest, process.log = process.stdout.read(), process.stderr.read()
            watchdog.cancel()
    assert process.returncode == code


def test_each_gating_finding_comes_once_as_a_line_of_json(tmp_path):
    with serving(tmp_path) as server:
        server.post(otlp_trace(1, [LOOKUP]))
        server.post(looping(2, service__version="1.5"))
        alert = json.loads(server.stdout.readline())
        server.post(looping(2, service__version="1.5"))
        server.post(looping(2, calls=5, service__version="1.5"))
        server.post(looping(3, root=False))
    assert (alert["run"], alert["detector"]) == (f"{2:032x}", "loops")
    assert (alert["attributes"], "get_order" in alert["message"]) == ({"version": "1.5"}, True)
    assert [json.loads(line)["run"] for line in server.rest.splitlines()] == [f"{3:032x}"]
    with serving(tmp_path) as restarted:
        restarted.post(looping(2, service__version="1.5"))
    assert restarted.rest == ""


def test_an_alert_tells_a_refused_call_from_one_that_ran(tmp_path):
    (tmp_path / "upriver.toml").write_text('[[forbid]]\nid = "r"\ntool = "get_order"')
    with serving(tmp_path) as server:
        server.post(otlp_trace(1, [LOOKUP]))
        server.post(
            otlp_trace(2, [(*LOOKUP[:2], "Upriver objects to this call: it is forbidden.")])
        )
    alerts = [each for each in map(json.loads, server.rest.splitlines()) if each["rule"] == "r"]
    assert {int(each["run"], 16): each["refused"] for each in alerts} == {1: False, 2: True}


def test_what_was_waiting_at_a_kill_is_reported_after_the_next_start(tmp_path):
    store_request(Store(tmp_path / "chains"), looping(9), "traces")  # not by this receiver
    with serving(tmp_path, code=-signal.SIGKILL) as server:
        for number in (1, 2):
            server.post(looping(number, root=False))
        server.kill()
        server.wait()
    with serving(tmp_path) as restarted:
        pass
    assert server.rest == ""
    assert [int(json.loads(line)["run"], 16) for line in restarted.rest.splitlines()] == [1, 2]
    assert Backlog(tmp_path / "chains").chains() == []


def test_a_chain_waits_until_a_check_has_covered_its_last_append(tmp_path):
    backlog = Backlog(tmp_path)
    with backlog.appending("a.b"):
        with backlog.checking("a.b"):
            pass
        assert backlog.chains() == ["a.b"]
    with backlog.checking("a.b"), backlog.appending("a.b"):
        pass
    with pytest.raises(BrokenPipeError), backlog.checking("a.b"):
        raise BrokenPipeError
    assert backlog.chains() == ["a.b"]
    with backlog.checking("a.b"):
        pass
    assert backlog.chains() == []


def test_a_check_that_crashes_stops_neither_appends_nor_other_checks(tmp_path):
    (tmp_path / "moody.py").write_text(PLUGIN)
    (info := tmp_path / "moody-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: moody\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[upriver.detectors]\nmoody = moody:moody\n")
    (tmp_path / "p.toml").write_text('[[forbid]]\nid = "no-refund"\ntool = "refund"\n')
    with serving(tmp_path, "--policy", "p.toml") as server:
        for number, tool in enumerate(("die", "raise", "refund"), 1):
            server.post(otlp_trace(number, [(tool, {}, "ok")]))
        assert json.loads(server.stdout.readline())["rule"] == "no-refund"
        server.post(otlp_trace(4, [LOOKUP]))
    assert server.rest == ""
    assert f"{1:032x}.jsonl: the process that was checking it died" in server.log
    assert "KeyError('oops')" in server.log
    assert len(upriver.load(tmp_path / "chains")) == 4


def test_a_bad_policy_is_refused_before_it_listens(cli):
    assert cli("serve", "--check", "--port=0", "--policy", "absent.toml").code == 2
    assert "--policy goes with --check" in cli("serve", "--port=0", "--policy", "p.toml").err


def test_a_stuck_reader_holds_up_no_append_and_what_was_not_checked_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "AFTER_ROOT", 0.0)
    is_stuck, may_go_on, alerts, log = threading.Event(), threading.Event(), [], []

    def alert(run, finding):
        is_stuck.set()
        assert may_go_on.wait(60)
        alerts.append((int(run.run, 16), finding.detector))

    gate = Gate(frozenset({"loops", "context-truncation"}))
    with LiveCheck(tmp_path, Policy(), gate, alert, log.append) as live:
        store = Store(tmp_path, around_append=live.appending)
        store_request(store, looping(1), "traces")
        assert is_stuck.wait(60)
        for number in (2, 3):
            store_request(store, looping(number), "traces")
        edited = tmp_path / f"{3:032x}.jsonl"
        edited.write_text(edited.read_text().replace("shipped", "lost", 1))
        assert not alerts
        may_go_on.set()
    assert alerts == [(1, "loops"), (2, "loops"), (3, "chain")]
    assert sum(f"{n:032x}: could not check context" in line for n in (1, 2) for line in log) == 1


def test_a_chain_is_due_after_its_root_or_once_it_is_quiet():
    now = [0.0]
    due = schedule.Schedule(lambda: now[0])
    due.note("a", has_ended=False)
    assert due.earliest() == (schedule.QUIET, "a")
    for now[0] in range(5, 60, 5):
        due.note("a", has_ended=False)
    assert due.earliest() == (schedule.AT_LATEST, "a")
    due.note("b", has_ended=True)
    assert due.earliest() == (55 + schedule.AFTER_ROOT, "b")
    now[0] = 100
    assert (due.take(), due.take(), due.earliest()) == ("b", "a", None)
    due.note("b", has_ended=False)
    assert due.earliest() == (100 + schedule.AFTER_ROOT, "b")


@pytest.fixture
def new(tmp_path):
    """The findings that are new in the chain `c`. Each is written as `last step:fingerprint`."""
    (chain := tmp_path / "c.jsonl").write_text("first\n")
    reported, run = ReportedFindings(), RunResult("f", "r", Verdict.UNKNOWN, (), None, (), ())

    def among(*names):
        failures = [
            (run, Finding(Severity.ERROR, name, (name[0],), detector="taint", fingerprint=name[2]))
            for name in names
        ]
        with reported.new_among(chain, failures) as found:
            return [finding.message for _, finding in found]

    return among


def test_late_spans_change_a_finding_without_repeating_it_or_hiding_another(new):
    assert new("5:x") == ["5:x"]
    assert new("2:x", "5:x") == ["2:x"]
    assert new("2:y", "6:x") == []
    assert new() == new("2:y") == new("2:y", "6:x") == []
    assert new("2:y", "6:x", "7:x") == ["7:x"]


@pytest.mark.parametrize("name", ["loops", "retry_storm", "taint_flow", "swallowed_error"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_trace_that_comes_span_by_span_gives_each_finding_once(tmp_path, name, order):
    signal = SIGNALS["traces"]
    records = walk(json.loads((ROOT / f"demo/traces/{name}.otlp.json").read_bytes()), signal)
    store, reported, alerts = Store(tmp_path), ReportedFindings(), []
    for record in sorted(records, key=lambda each: order * int(each[2]["endTimeUnixNano"])):
        store_request(store, request_of(*record, signal), "traces")
        (chain,) = tmp_path.glob("*.jsonl")
        report = upriver.check(chain, fail_on="all")
        (run,) = report.runs
        failures = [(run, found) for found in failures_of(run, report.gate, has_ended=False)]
        with reported.new_among(chain, failures) as found:
            alerts += (finding.detector for _, finding in found)
    assert alerts
    assert sorted(alerts) == sorted(finding.detector for finding in report.failures)


def test_a_full_disk_repeats_no_finding(new, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(disk, "publish", full)
    assert (new("1:x"), new("1:x")) == (["1:x"], [])


def test_the_golden_file_counts_for_its_own_chain_alone(new, tmp_path):
    (tmp_path / ".upriver").mkdir()
    (tmp_path / ".upriver/c.alerts").write_bytes((GOLDEN / "chain.alerts").read_bytes())
    assert new("1:x") == []
    (tmp_path / "c.jsonl").write_text("another chain of that name\n")
    assert new("1:x") == ["1:x"]
