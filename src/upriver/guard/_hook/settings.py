"""Writes the hook into an agent's settings, and takes it out. Other entries stay as they are."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from upriver._errors import InputError, UpriverError
from upriver._policy import load_policy
from upriver.guard._hook.agents.base import CALL, TIMEOUT, Agent, Json

_OURS = r"(?:^|[/\s])upriver'? hook [a-z]"
_FORBIDDEN = '[[forbid]]\nid = "self-test"\ntool = "self_test"\n'


def settings(agent: Agent, policy_file: str | None, *, observe: bool) -> Json:
    """Raises `InputError` for a policy with which the hook would stop every call."""
    words = [*_program(), "hook", agent.name]
    if policy_file:
        load_policy(policy_file)
        words += ["--policy", os.path.abspath(policy_file)]
    command = shlex.join([*words, "--observe"] if observe else words)
    # An agent runs the call if the hook is missing or cannot start. On any other event, a failure
    # must not reach the agent: exit 2 would erase the prompt, or hold the turn.
    passing = f"{command} || true"
    return agent.settings(passing, passing if observe else f"{command} || exit 2")


def install(agent: Agent, own: Json) -> None:
    """Puts the settings `own` in place of Upriver's earlier entries."""
    path = Path(agent.settings_file())
    present = _read(path)
    hooks = _without_ours(present.get("hooks", {}))
    for event, entries in own["hooks"].items():
        if type(hooks.setdefault(event, [])) is not list:
            raise InputError(f"the hooks of {event} are not a list", file=str(path))
        hooks[event] += entries
    added = {key: own[key] for key in own if key not in present}
    _write(path, present | added | {"hooks": hooks})


def uninstall(agent: Agent) -> bool:
    """Whether there was anything to take out."""
    path = Path(agent.settings_file())
    present = _read(path)
    hooks = _without_ours(present.get("hooks", {}))
    if hooks == present.get("hooks", {}):
        return False
    rest = present | {"hooks": hooks}
    if not hooks:
        del rest["hooks"]
    if path.name == "upriver.json" and rest.keys() <= {"version"}:
        path.unlink()
    else:
        _write(path, rest)
    return True


def self_test(agent: Agent) -> None:
    """Runs the hook as the agent will, in a project of its own, on a call that a rule forbids."""
    with TemporaryDirectory() as folder:
        Path(folder, "upriver.toml").write_text(f'{_FORBIDDEN}[guard]\nmode = "enforce"\n')
        event = {"hook_event_name": CALL, "cwd": folder, "tool_name": "self_test", "tool_input": {}}
        own = {"XDG_STATE_HOME": folder, "CLAUDE_PROJECT_DIR": folder}
        done = subprocess.run(
            [*_program(), "hook", agent.name],
            input=json.dumps(event),
            env=os.environ | own | {"UPRIVER_IDLE_SECONDS": "0"},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
    if '"deny"' not in done.stdout:
        cause = done.stderr.strip() or "the hook did not stop a forbidden call"
        raise UpriverError(f"the self-test failed, so nothing was installed: {cause}")


def _program() -> list[str]:
    """This installation of Upriver, which the agent's PATH may not have."""
    script = os.path.join(os.path.dirname(sys.executable), "upriver")
    # -P keeps the agent's working folder, in which it can write modules, off the import path.
    return [script] if os.path.isfile(script) else [sys.executable, "-P", "-m", "upriver"]


def _without_ours(hooks: Json) -> Json:
    """`hooks` without Upriver's entries, and without the events that only they had."""
    kept = {event: _others(v) if type(v) is list else v for event, v in hooks.items()}
    return {event: value for event, value in kept.items() if value or not hooks[event]}


def _others(entries: list[Any]) -> list[Any]:
    """An entry is a hook, or a group that has `hooks`."""
    kept = []
    for entry in entries:
        fields = entry if type(entry) is dict else {}
        if type(fields.get("hooks")) is list and fields["hooks"]:
            if inner := _others(fields["hooks"]):
                kept.append(fields | {"hooks": inner})
        elif not re.search(_OURS, str(fields.get("command") or fields.get("bash"))):
            kept.append(entry)
    return kept


def _read(path: Path) -> Json:
    remedy = "mend it, or add what `--print-settings` prints by hand; nothing was changed"
    data = path.read_bytes() if path.exists() else b""
    try:
        present = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}", file=str(path), remedy=remedy) from None
    if type(present) is not dict or type(present.get("hooks", {})) is not dict:
        raise InputError("not an object of settings with `hooks`", file=str(path), remedy=remedy)
    return present


def _write(path: Path, value: Json) -> None:
    """Replaces the file at once. A link stays a link, and the file keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(text.encode(errors="backslashreplace"))
    if path.exists():
        os.chmod(file.name, path.stat().st_mode)
    os.replace(file.name, path)
