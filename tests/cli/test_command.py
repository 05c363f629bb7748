"""What holds for every command."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from support import ROOT
from upriver import __version__
from upriver._cli import COMMANDS

UPRIVER = [sys.executable, "-m", "upriver"]
TAINTED = ROOT / "demo/traces/taint_flow.otlp.json"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    done = cli(command, "--help")
    assert done.code == 0
    assert f"upriver {command}" in done.out.partition("example:")[2]


def test_version_and_usage(cli):
    assert cli("version").out == cli("--version").out == f"upriver {__version__}\n"
    assert cli().code == 2
    assert "did you mean 'check'?" in cli("chekc").err


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*UPRIVER, "graph", TAINTED], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_quietly():
    def hear_interrupts():  # a shell starts background jobs with them ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*UPRIVER, "check", "-"], stdin=pipe, stderr=pipe, preexec_fn=hear_interrupts
    ) as process:
        process.stdin.write(b" " * 2**20)  # more than a pipe holds, so it is reading by now
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_and_a_tree(no_color, coloured):
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*UPRIVER, "check", TAINTED], stdout=terminal, env=env)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert ("\x1b[1;31mERROR" in shown) is coloured
    assert "└─ " in shown


def test_one_run_of_many_is_picked_by_id(cli, tmp_path):
    import json

    traces = (TAINTED, TAINTED.with_name("ungrounded_answer.otlp.json"))
    (tmp_path / "two.jsonl").write_text(
        "\n".join(json.dumps(json.loads(t.read_text())) for t in traces)
    )
    wanted = cli("verdict", traces[1], "--format", "json").json["run"]
    assert cli("verdict", "two.jsonl").code == 2
    assert wanted in cli("verdict", "two.jsonl").err
    assert cli("verdict", "two.jsonl", "--run", wanted).code == 1


def test_taint_lists_untrusted_flows_and_label_picks_one(cli):
    both = cli("taint", TAINTED)
    assert both.code == 1
    assert "degraded sources:" in both.out
    assert "untrusted flows" in both.out
    assert "degraded" not in cli("taint", TAINTED, "--label", "untrusted").out
    assert cli("taint", TAINTED, "--label", "degraded").code == 0
