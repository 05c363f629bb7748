import pytest
from hypothesis import settings

from support import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _use_as_home(patch, folder):
    patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    patch.setenv("XDG_STATE_HOME", str(folder / "state"))
    patch.setenv("UPRIVER_IDLE_SECONDS", "0")  # so that a hook leaves no process behind
    # The cache's own tests move XDG_CACHE_HOME. Others cannot: Playwright keeps browsers there.
    patch.setenv("UPRIVER_NO_CACHE", "1")
    patch.delenv("CLAUDE_PROJECT_DIR", raising=False)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Keeps every test, and each fixture, away from this machine's own policy, state and cache."""
    with pytest.MonkeyPatch.context() as patch:
        _use_as_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture
def user_policy(tmp_path_factory, monkeypatch):
    """The file of the user's policy, which is not written yet, in a home of this test's own."""
    _use_as_home(monkeypatch, home := tmp_path_factory.mktemp("home"))
    (home / "config/upriver").mkdir(parents=True)
    return home / "config/upriver/policy.toml"


@pytest.fixture(scope="session")
def shared():
    """The outside test data, which is kept beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside test data in ../shared")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `upriver ARGS...` in this process, in an empty folder."""
    from support import Done
    from upriver._cli import main

    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        return Done(int(code), *capsys.readouterr())

    return run
