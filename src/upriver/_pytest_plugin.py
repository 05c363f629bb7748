"""The pytest plugin: the `agent_trace` fixture and the `upriver` marker.

pytest loads this module in every test suite, so the rest of Upriver is imported only when a test
uses it.
"""

from collections.abc import Iterator
from contextlib import chdir
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from upriver._recorder.capture import AgentTrace

_OPTIONS = (
    *("fail_on", "strict", "policy", "baseline"),
    *("max_tokens", "max_tool_calls", "allow_unknown", "show_secrets"),
)
_TRACE = pytest.StashKey["AgentTrace"]()
_WARNINGS = pytest.StashKey[list[str]]()  # those that every checked test so far has had


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"upriver({', '.join(f'{name}=' for name in _OPTIONS)}): check the spans of the agent "
        "under test. The options are those of upriver.check.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Adds the fixture to each test with the marker, which would otherwise pass unchecked."""
    if (
        isinstance(item, pytest.Function)
        and "agent_trace" not in item.fixturenames
        and item.get_closest_marker("upriver")
    ):
        item.fixturenames = [*item.fixturenames, "agent_trace"]


@pytest.fixture
def agent_trace(request: pytest.FixtureRequest) -> Iterator["AgentTrace"]:
    """Captures the test's OpenTelemetry spans, and fails it on what `upriver check` finds."""
    from upriver._recorder.capture import capture

    with capture() as trace:
        request.node.stash[_TRACE] = trace
        yield trace
    del request.node.stash[_TRACE]


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Checks the captured spans once the test's body has passed.

    This is not done in the fixture's teardown, where pytest would report an error and not a
    failure.
    """
    if _TRACE in item.stash:
        if text := _failure_text(item, item.stash[_TRACE]):
            pytest.fail(text, pytrace=False)
    elif item.get_closest_marker("upriver"):
        pytest.fail("upriver: nothing was captured; ask for the agent_trace fixture", pytrace=False)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """Warns of each house rule whose tool no test has called."""
    for text in config.stash.get(_WARNINGS, []):
        terminalreporter.write_line(f"upriver: warning: {text}", yellow=True)


def _failure_text(item: pytest.Item, trace: "AgentTrace") -> str:
    """Why the test's trace fails the check, or "" if it passes."""
    from upriver._api import check
    from upriver._errors import UpriverError
    from upriver._report.check.problems import plain, problems

    try:
        options, runs = _options(item), trace.runs()
        with chdir(item.config.rootpath):  # the policy is the project's, wherever the test went
            report = check(runs, **options)
    except UpriverError as error:
        return plain(f"upriver: {error}")
    if report.gate.house_rules:
        warnings = [plain(text) for text in report.warnings]
        earlier = item.config.stash.get(_WARNINGS, warnings)
        item.config.stash[_WARNINGS] = [text for text in earlier if text in warnings]
    return "\n".join(problem.text for problem in problems(report) if problem.gates)


def _options(item: pytest.Item) -> dict[str, Any]:
    """The options of the test's markers. A function's win over its class's, then its module's."""
    from upriver._errors import UsageError, suggest

    options: dict[str, Any] = {}
    for marker in item.iter_markers("upriver"):
        if marker.args:
            raise UsageError("the marker takes only keywords", remedy="write fail_on=...")
        options = {**marker.kwargs, **options}
    for name in options:
        if name not in _OPTIONS:
            raise UsageError(f"the marker has no option '{name}'", remedy=suggest(name, _OPTIONS))
    return options
