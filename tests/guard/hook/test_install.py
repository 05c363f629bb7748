import json
import subprocess

import pytest

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/hooks/upriver.json",
    "cursor": ".cursor/hooks.json",
}
OTHER = {"type": "command", "command": "upriver check traces/ && notify"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, user_policy):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("agent", FILES)
def test_it_can_be_repeated_and_undone_and_keeps_the_other_settings(cli, tmp_path, agent):
    own = {"version": 1, "hooks": {"PreToolUse": [{"hooks": [OTHER]}], "stop": [OTHER]}, "é": 1}
    path = write(tmp_path / FILES[agent], "\ufeff" + json.dumps(own))
    assert "passed its self-test" in cli("hook", agent, "--install", "--observe").out
    assert "--observe" in path.read_text()
    cli("hook", agent, "--install")
    installed = path.read_text()
    assert (f"hook {agent} || exit 2" in installed, "--observe" in installed) == (True, False)
    assert cli("hook", agent, "--uninstall").out.startswith("Removed")
    assert json.loads(path.read_text()) == own
    assert cli("hook", agent, "--uninstall").out.startswith("No hook")


def test_it_replaces_the_settings_that_the_release_printed(cli, tmp_path):
    old = {"type": "command", "command": "'/opt/my tools/upriver' hook claude-code || exit 2"}
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [old, OTHER]}]}}
    linked = write(tmp_path / "dotfiles/claude.json", json.dumps(hooks))
    linked.chmod(0o640)
    (tmp_path / ".claude").mkdir()
    (tmp_path / FILES["claude-code"]).symlink_to(linked)
    cli("hook", "claude-code", "--install")
    kept, new = json.loads(linked.read_text())["hooks"]["UserPromptSubmit"]
    assert (kept, linked.stat().st_mode & 0o777) == ({"hooks": [OTHER]}, 0o640)
    # Not even a missing program erases the prompt.
    command = "/gone" + new["hooks"][0]["command"]
    assert subprocess.run(command, shell=True, capture_output=True).returncode == 0


@pytest.mark.parametrize("text", ["{", "// mine\n{}", "[]", '{"hooks": {"Stop": 1}}'])
def test_a_file_that_it_cannot_parse_is_left_as_it_is(cli, tmp_path, text):
    path = write(tmp_path / FILES["codex"], text)
    done = cli("hook", "codex", "--install")
    assert (done.code, str(path) in done.err, path.read_text()) == (2, True, text)


def test_it_says_what_is_left_to_do_and_leaves_no_trace_of_the_self_test(cli):
    assert "trust these hooks" in cli("hook", "codex", "--install").out
    assert cli("log", "--format", "json").json == {"decisions": []}


def test_nothing_is_installed_if_the_self_test_fails(cli, tmp_path, user_policy):
    user_policy.write_text("[[forbid")
    done = cli("hook", "codex", "--install")
    assert (done.code, "not valid TOML" in done.err) == (2, True)
    assert not (tmp_path / FILES["codex"]).exists()
