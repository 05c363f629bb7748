import pytest
from guard.hook.playing import FETCH, INSTALL, ORDER, Session


@pytest.fixture
def session(cli, monkeypatch, tmp_path, user_policy):
    monkeypatch.setattr("time.sleep", lambda _: None)
    (tmp_path / "project").mkdir()
    return Session(cli, monkeypatch, tmp_path / "project")


@pytest.fixture
def steered(session):
    """Gives the decision on a call that a page ordered."""
    session.prompt()
    session.ran(*FETCH, ORDER)
    return lambda: session.decide(*INSTALL, written=True)
