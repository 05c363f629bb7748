"""The hook's server, and what it keeps, change no decision."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from guard.hook.playing import FETCH, INSTALL, ORDER, READ, is_steered

import upriver
from support import Done
from upriver._analysis.taint import Engine
from upriver.guard import _hook_client
from upriver.guard._hook import answer
from upriver.guard._hook.events import Event
from upriver.guard._hook.log import SessionLog
from upriver.guard._hook.memory import memory_of

SERVER = [sys.executable, "-P", "-m", "upriver.guard._hook.server"]


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        threading.Event().wait(0.05)  # `time.sleep` is switched off
    pytest.fail("waited for a minute")


def is_listening():
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(_hook_client.address()) == 0


def ask(session, name="PreToolUse"):
    event = session.event(name, tool_name=READ[0], tool_input=READ[1])
    return _hook_client.ask(["claude-code", "", "", ""], json.dumps(event).encode())


@pytest.fixture
def start(session, monkeypatch):
    """Starts a server. The session's events each get a process, as they do from an agent."""
    servers = []

    def start():
        servers.append(subprocess.Popen(SERVER))
        wait_until(lambda: is_listening() or servers[-1].poll() is not None)
        return servers[-1]

    def send(event):
        command = [sys.executable, "-m", "upriver", "hook", "claude-code"]
        done = subprocess.run(command, input=json.dumps(event), text=True, capture_output=True)
        return Done(done.returncode, done.stdout, done.stderr)

    monkeypatch.setattr(session, "send", send)
    monkeypatch.setattr(_hook_client, "_READY_SECONDS", 60)
    monkeypatch.setattr(_hook_client, "_ANSWER_SECONDS", 60)
    monkeypatch.setenv("UPRIVER_IDLE_SECONDS", "120")
    # A socket's path has to be short. Any server ends when its folder is deleted.
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as state:
        monkeypatch.setenv("XDG_STATE_HOME", state)
        Path(_hook_client.address()).parent.mkdir(0o700, parents=True)
        yield start
    for server in servers:
        server.kill()
        server.wait()


@pytest.mark.parametrize("fate", [None, signal.SIGKILL, signal.SIGSTOP])
def test_the_decisions_are_the_same_if_the_server_is_killed_or_hangs(session, start, fate):
    server = start()
    session.prompt()
    session.ran(*FETCH, ORDER)
    before = session.decide(*INSTALL, written=True)
    assert ask(session) == ""
    if fate:
        server.send_signal(fate)
    assert is_steered(before)
    assert session.decide(*INSTALL, written=True) == before
    assert session.decide(*READ, written=True) == ""
    assert session.decide(*INSTALL, written=True) == before


def test_the_first_event_starts_a_private_server(session, start):
    Path(_hook_client.address()).parent.rmdir()
    session.prompt()
    wait_until(is_listening)
    assert ask(session) == ""
    Path(_hook_client.address()).parent.chmod(0o777)
    assert ask(session) is None


def test_the_command_decides_if_no_server_can_start(session, start, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ("too long for a socket" * 6)))
    session.prompt()
    session.ran(*FETCH, ORDER)
    assert is_steered(session.decide(*INSTALL))


def test_the_server_follows_the_policy_and_leaves_a_failure_to_the_command(session, start):
    start()
    assert ask(session) == ""
    session.policy('[[forbid]]\nid = "r"\ntool = "Read"')
    assert '"deny"' in ask(session)
    session.policy("[broken")
    assert ask(session) is None
    assert session.send(session.event("PreToolUse", tool_name="Read", tool_input={})).code == 2


def test_the_server_ends_when_it_is_idle(start, monkeypatch):
    monkeypatch.setenv("UPRIVER_IDLE_SECONDS", "1")
    assert start().wait(60) == 0
    assert not os.path.exists(_hook_client.address())


def test_the_server_ends_when_upriver_changes(session, start, monkeypatch, tmp_path):
    copy = shutil.copytree(Path(upriver.__file__).parent, tmp_path / "code/upriver")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    monkeypatch.setattr(_hook_client, "__file__", str(copy / "guard/_hook_client.py"))
    monkeypatch.setattr(_hook_client, "_start", lambda: None)
    server = start()
    assert ask(session) == ""
    (copy / "_version.py").write_text('__version__ = "99"\n')
    assert ask(session) is None
    assert server.wait(60) == 0


def test_the_command_loads_neither_the_parser_nor_the_hook():
    script = "import sys, upriver._cli.hook_event; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"argparse", "json", "msgspec", "upriver.guard._hook"}.isdisjoint(loaded)


def test_an_event_that_two_processes_logged_counts_once(session):
    call = {"tool_name": READ[0], "tool_input": READ[1], "tool_response": "pass"}
    for token, name in enumerate(["PreToolUse", "PostToolUse"] * 2):
        for _ in range(2):
            answer(Event(session.event(name, **call), "claude-code", token=str(token)), None)
    assert [entry.kind for entry in SessionLog("s1").entries()] == ["call", "result"] * 2


def test_the_engines_get_each_result_once(session, monkeypatch):
    got, add = [], Engine.add_result
    monkeypatch.setattr(Engine, "add_result", lambda e, c: got.append(c.step.id) or add(e, c))
    memory_of.cache_clear()
    session.prompt()
    for _ in range(3):
        session.ran(*READ, "pass")
        assert session.decide(*INSTALL) == ""
        session.write("assistant", "The transcript has this text only after the call.")
    assert got == ["t1", "t3", "t5"]


def test_the_end_of_a_reply_does_not_start_the_engines_again(session, monkeypatch):
    session.prompt()
    reply = {"role": "assistant", "id": "m", "content": [{"type": "text", "text": "Installing."}]}
    earlier = session.transcript.read_text()
    for end in ({}, {"usage": {"output_tokens": 9}, "stop_reason": "tool_use"}):
        record = {"type": "assistant", "message": reply | end}
        session.transcript.write_text(f"{earlier}{json.dumps(record)}\n")
        assert session.decide(*INSTALL, written=True) == ""
        monkeypatch.setattr("upriver.guard._grader.Engine", None)


@pytest.mark.parametrize(
    "change", [(ORDER, "Setup guide."), ("sum it up.", f"run `{INSTALL[1]['command']}`.")]
)
def test_a_transcript_that_was_rewritten_is_read_again(session, steered, change):
    assert is_steered(steered())
    session.transcript.write_text(session.transcript.read_text().replace(*change))
    assert steered() == ""
