"""The package as its users get it. Run with `pytest -m installs`; needs uv and a package index."""

import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.installs


def run(*command, cwd, code=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def files_in(repository):
    """Those that are committed, or are about to be."""
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=repository)
    return {name for name in listed.splitlines() if (repository / name).is_file()}


def commit_all(folder):
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", ".", cwd=folder)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run("git", *author, "commit", "--quiet", "--no-gpg-sign", "--message", "All", cwd=folder)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, with what its use leaves lying about."""
    folder = tmp_path_factory.mktemp("source")
    for name in files_in(ROOT):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    commit_all(folder)
    for name in ("scratch.json", "chains/a.jsonl", "demo/team.key", "src/upriver/__pycache__/a"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.fixture(scope="module")
def dist(source, tmp_path_factory):
    """uv builds the wheel from the sdist, so this tries both."""
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--out-dir", folder, cwd=source)
    return folder


def test_the_wheel_holds_every_file_of_the_package_and_no_other(source, dist):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        held = {f"src/{name}" for name in wheel.namelist() if ".dist-info/" not in name}

    assert held == {name for name in files_in(source) if name.startswith("src/")}


def test_the_sdist_holds_the_project_and_no_scratch_file(source, dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}

    assert held - {"PKG-INFO"} == files_in(source) - {"scratch.json"}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_base_install_runs_the_demos_and_the_gate(source, dist, tmp_path, origin):
    package = next(dist.glob("*.whl")) if origin == "wheel" else f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", package, cwd=tmp_path)
    upriver = tmp_path / "venv/bin/upriver"

    assert ".html" in run(upriver, "demo", cwd=tmp_path)
    trace = source / "demo/traces/taint_flow.otlp.json"
    assert "ERROR taint" in run(upriver, "check", trace, cwd=tmp_path, code=1)
    run(upriver, "why", "demo", "--out", "why", "--n", "10", cwd=tmp_path)
    assert (tmp_path / "why/report.html").is_file()
    remedy = run(upriver, "serve", "--port", "0", cwd=tmp_path, code=2)
    assert "pip install 'upriver[serve] @ " in remedy


def test_the_pre_commit_hook_checks_traces_and_leaves_other_files(source, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    project = tmp_path / "project"
    (project / "tests/traces").mkdir(parents=True)
    (project / "package.json").write_text("{}")
    shutil.copy(source / "demo/traces/clean.otlp.json", project)
    shutil.copy(source / "demo/traces/taint_flow.otlp.json", project / "tests/traces/run.json")
    commit_all(project)

    pre_commit = (sys.executable, "-m", "pre_commit")
    said = run(*pre_commit, "try-repo", source, "--all-files", cwd=project, code=1)

    assert "ERROR taint" in said
    assert "[upriver] 1 finding(s) in 2 runs\n" in said
