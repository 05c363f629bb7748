"""A small stand-in for GitHub's runner, which runs the steps of action.yml as they are written."""

import os
import re
import subprocess
import sys
from typing import NamedTuple

import pytest
import yaml

from support import ROOT


class Job(NamedTuple):
    code: int
    log: str
    summary: str

    @property
    def commands(self):
        """What the runner would obey: (name, properties, message) for each."""
        assert "##[" not in self.log
        found = []
        for line in re.split(r"[\r\n]", self.log):
            if command := re.match(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
                pairs = (pair.split("=", 1) for pair in (command[2] or "").split(",") if pair)
                properties = {name: _unescape(value) for name, value in pairs}
                found.append((command[1], properties, _unescape(command[3])))
        return found


def _unescape(text):
    return re.sub("%(0D|0A|3A|2C|25)", lambda code: chr(int(code[1], 16)), text)


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def action(tmp_path, workspace):
    """Runs the Action. Without `install`, this Python stands for the one that it would set up."""
    definition = yaml.safe_load((ROOT / "action.yml").read_text())

    def run(*, install=False, **inputs):
        inputs = {name.replace("_", "-"): str(value) for name, value in inputs.items()}
        assert inputs.keys() <= definition["inputs"].keys()
        context = {
            "github.action_path": str(ROOT),
            "steps.python.outputs.python-path": sys.executable,
        }
        for name, spec in definition["inputs"].items():
            context[f"inputs.{name}"] = inputs.get(name, spec.get("default", ""))
        if not install:
            context["steps.install.outputs.python"] = sys.executable
        (tmp_path / "summary").write_text("")
        log = ""
        for step in definition["runs"]["steps"]:
            if "run" in step and (install or step["id"] != "install"):
                done = _run_step(step, context, tmp_path, workspace)
                log += done.stdout.decode()
                if done.returncode:
                    break
        return Job(done.returncode, log, (tmp_path / "summary").read_text())

    return run


def _run_step(step, context, temp, workspace):
    assert step["shell"] == "bash"
    assert "${{" not in step["run"], "a value pasted into a script is code"
    (temp / "step.sh").write_text(step["run"])
    (temp / "output").write_text("")
    environment = os.environ | {
        "RUNNER_TEMP": str(temp),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
    }
    for name, value in step["env"].items():
        environment[name] = re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], value)
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", temp / "step.sh"],
        cwd=workspace,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    for line in (temp / "output").read_text().splitlines():
        name, value = line.split("=", 1)
        context[f"steps.{step['id']}.outputs.{name}"] = value
    return done
