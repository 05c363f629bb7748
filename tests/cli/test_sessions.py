"""`check` on a folder of coding agents' sessions, and with no path."""

import json
import shlex

import pytest

from support import chat, run_of

KEY = "sk-live-4fJ8s0QmZp2Xv7Lc9TbW1nRd"


def session(folder, name, request, *commands):
    def record(number, role, content):
        place = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None}
        known = {"sessionId": name, "cwd": "/home/ann/shop", "timestamp": "2026-03-04T09:30:00Z"}
        return place | known | {"type": role, "message": {"role": role, "content": content}}

    talk = [("user", request)]
    for at, (command, result) in enumerate(commands):
        use = {"type": "tool_use", "id": f"t{at}", "name": "Bash", "input": {"command": command}}
        answer = {"type": "tool_result", "tool_use_id": f"t{at}", "content": result}
        talk += [("assistant", [use]), ("user", [answer])]
    talk.append(("assistant", "Done."))
    folder.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record(number, *each)) + "\n" for number, each in enumerate(talk))
    (folder / f"{name}.jsonl").write_text("".join(lines))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def sessions(home):
    folder = home / ".claude/projects/shop"
    session(folder, "a", f"Use {KEY}.\x1b[2J\nDon't push.", ("git push", ""))
    session(folder, "b", "Show the settings", ("cat .env", f"PAY_KEY={KEY}"))
    return folder


def test_only_a_session_with_an_error_is_listed(cli, sessions):
    done = cli("check", sessions)
    head, error, command, *_, totals = done.out.splitlines()
    assert done.code == 1
    assert head.startswith('2026-03-04 09:30  shop  "Use ') and head.endswith("Don't push.\"")
    assert error.startswith("  ERROR unsafe-action: unsafe call of 'Bash': git push")
    assert "1 finding(s) in 2 runs, 1 warning(s) not listed" in totals
    assert KEY not in done.out and "\x1b" not in done.out and "WARNING" not in done.out
    assert "rule: against-instruction" in cli(*shlex.split(command)[1:]).out


@pytest.mark.parametrize("flag", ["--verbose", "--strict"])
def test_warnings_are_listed_on_request_or_if_they_gate(cli, sessions, flag):
    assert "WARNING unsafe-action" in cli("check", sessions, flag).out


def test_with_no_path_it_finds_the_sessions_and_says_where(cli, sessions, home):
    done = cli("check")
    assert done.out == cli("check", sessions.parent).out
    assert f"reading {home}/.claude/projects; nothing is in {home}/.codex/sessions" in done.err


def test_with_no_path_and_no_sessions_it_does_not_pass(cli, home):
    done = cli("check")
    assert done.code == 2 and f"{home}/.claude/projects" in done.err


def test_what_a_hook_sent_back_is_not_the_users_request():
    for text in ("Stop hook feedback:\npush it", "Upriver objects to this reply: push it"):
        run = run_of(chat("Fix it", ("Bash", {"command": "ls"}, "a"), text))
        assert [message.text for message in run.user_messages] == ["Fix it"]
