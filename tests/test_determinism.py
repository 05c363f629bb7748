"""The same input gives the same bytes, with no network and no clock."""

import json
import os
import random
import socket
import subprocess
import sys
import time

import pytest

from support import ROOT, write_json

TRACES = ROOT / "demo/traces"
FORMATS = ["text", "json", "sarif", "junit", "html"]
CHECK = [
    "check",
    str(TRACES),
    str(ROOT / "samples"),
    "--max-tool-calls",
    "5",
    "--verbose",
    "--jobs",
    "1",
]


@pytest.mark.parametrize("form", FORMATS)
def test_ten_runs_with_sockets_and_the_clock_blocked(cli, monkeypatch, form):
    first = cli(*CHECK, "--format", form)
    assert first.code == 1

    def blocked(*args, **options):
        raise AssertionError("the check path used the network or the clock")

    with monkeypatch.context() as patch:
        for name in ("socket", "create_connection", "getaddrinfo"):
            patch.setattr(socket, name, blocked)
        for name in ("time", "time_ns"):
            patch.setattr(time, name, blocked)
        assert {cli(*CHECK, "--format", form) for _ in range(10)} == {first}


def test_five_hash_seeds(tmp_path):
    commands = [[*CHECK, "--format", form] for form in FORMATS]
    for trace in ("taint_flow", "ungrounded_answer"):
        path = str(TRACES / f"{trace}.otlp.json")
        commands += [[name, path, "--format", "json"] for name in ("taint", "verdict", "inspect")]
        commands += [
            ["graph", path, "--format", form] for form in ("text", "json", "dot", "mermaid")
        ]
    script = f"from upriver._cli import main\nfor command in {commands!r}: main(command)"
    outputs = {
        subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
            cwd=tmp_path,
            capture_output=True,
            check=True,
        ).stdout
        for seed in range(5)
    }
    assert len(outputs) == 1
    assert b"flowchart" in outputs.pop()


@pytest.mark.parametrize("path", sorted(TRACES.glob("*.json")), ids=lambda path: path.name)
def test_shuffling_the_spans_changes_no_finding(cli, path):
    trace = json.loads(path.read_text())

    def checked():
        report = cli(
            "check", write_json("t.json", trace), "--format", "json", "--max-tool-calls", 5
        ).json
        for found in report["runs"][0]["findings"]:
            del found["line"]
        return report

    expected = checked()
    for seed in range(5):
        random.Random(seed).shuffle(trace["resourceSpans"][0]["scopeSpans"][0]["spans"])
        assert checked() == expected
