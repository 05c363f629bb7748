"""A crash exits 2 with one line, so that it is never taken for a finding."""

import pytest

from support import ROOT
from upriver._cli import _action

CLEAN = ROOT / "demo/traces/clean.otlp.json"
HOSTILE = "password=c0rrect-horse \x1b[2J\n::notice::a ##[add-mask]b"


class Panic(BaseException):
    """What a Rust extension raises."""


CRASHES = [
    (RuntimeError(HOSTILE), "internal error: RuntimeError: password=****"),
    (Panic(HOSTILE), "Panic: password=****"),
    (ValueError("long " * 10**4), "UPRIVER_TRACEBACK=1"),
    (MemoryError(), "out of memory"),
]


@pytest.fixture
def crash(monkeypatch):
    monkeypatch.delenv("UPRIVER_TRACEBACK", raising=False)

    def arrange(error):
        def check_analysis(_analysis):
            raise error

        monkeypatch.setattr("upriver._gate.runner.check_analysis", check_analysis)

    return arrange


def assert_harmless(text):
    for part in ("c0rrect-horse", "\x1b", "\n::notice", "##["):
        assert part not in text


@pytest.mark.parametrize(("error", "said"), CRASHES, ids=range(len(CRASHES)))
def test_the_command_prints_one_line(cli, crash, error, said):
    crash(error)
    done = cli("check", CLEAN)
    assert (done.code, done.out) == (2, "")
    (line,) = done.err.splitlines()
    assert said in line
    assert len(line) < 500
    assert_harmless(done.err)


@pytest.mark.parametrize(("error", "said"), CRASHES, ids=range(len(CRASHES)))
def test_the_action_prints_one_annotation(crash, error, said, monkeypatch, tmp_path, capsys):
    crash(error)
    monkeypatch.setenv("UPRIVER_TRACE", str(CLEAN))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert _action.main() == 2
    out, err = capsys.readouterr()
    (line,) = (out + err).splitlines()
    assert line.startswith("::error ")
    assert said in line
    assert_harmless(out)
    assert "Upriver: not run" in (tmp_path / "summary").read_text()


def test_the_action_exits_2_if_it_cannot_write_its_summary(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("UPRIVER_TRACE", str(CLEAN))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    assert _action.main() == 2
    assert "::error " in capsys.readouterr().out


def test_the_traceback_is_printed_on_request(cli, crash, monkeypatch):
    crash(RuntimeError(HOSTILE))
    monkeypatch.setenv("UPRIVER_TRACEBACK", "1")
    done = cli("check", CLEAN)
    assert done.code == 2
    assert done.err.startswith("Traceback (most recent call last):")
    assert "in check_analysis" in done.err
    assert_harmless(done.err)
