import pytest
from hypothesis import settings

from support import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
