"""The manual's commands run, print what it shows, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("demo/*.md")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# The other pages' Python is a fragment, or needs the reader's own agent.
RUNNABLE_PYTHON = {"api.md", "guard.md", "producers.md", "recorder.md"}


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    kinds = {"sh", "console", *(["python"] if page.name in RUNNABLE_PYTHON else [])}
    return [
        (kind, text)
        for kind, text in BLOCK.findall(page.read_text(encoding="utf-8"))
        if kind in kinds
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_commands_run(page, tmp_path):
    for folder in ("demo", "examples", "samples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        env = os.environ | {"PATH": path}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")

    for kind, text in blocks(page):
        if kind != "console":
            done = run(sys.executable, "-c", text) if kind == "python" else run("sh", "-ec", text)
            assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"
            continue
        examples = re.split(r"(?m)^\$ ", text)[1:]
        assert examples, f"a console block without a command:\n{text}"
        for example in examples:
            command, _, shown = example.partition("\n")
            done = run("sh", "-c", command.removeprefix("./run "))
            assert done.stdout + done.stderr == shown, command


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_policy_example_is_a_policy(tmp_path):
    from upriver._policy import load_policy

    found = BLOCK.findall((ROOT / "docs/policy.md").read_text(encoding="utf-8"))
    (tmp_path / "p.toml").write_text("".join(text for kind, text in found if kind == "toml"))
    policy = load_policy(tmp_path / "p.toml")
    assert policy.rules("search_docs").may_be_empty and len(policy.forbid) == 2


def words_in_code(page):
    prose = BLOCK.sub("", (ROOT / page).read_text(encoding="utf-8"))
    return set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]*`", prose))))


def test_every_key_of_a_policy_is_listed():
    from upriver._policy.house_rules import EarlierResult, GuardRules, HouseRule
    from upriver._policy.schema import Budget, Policy, Suppression, ToolRules

    tables = Policy, Budget, ToolRules, Suppression, HouseRule, EarlierResult, GuardRules
    keys = {key for table in tables for key in table.__struct_fields__}
    assert keys - words_in_code("docs/policy.md") == set()


@pytest.mark.parametrize("module", ["upriver", "upriver.why", "upriver.demo"])
def test_every_public_name_is_listed(module):
    assert set(import_module(module).__all__) - words_in_code("docs/api.md") == set()
