import runpy

import pytest

import upriver
from support import ROOT

TRACES = ROOT / "demo/traces"
PORTABILITY = ROOT / "tests/fixtures/portability/claude_agent_sdk.otlp.json"


def test_the_committed_traces_are_what_the_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "demo/make_traces.py"))["main"](tmp_path)

    written = {path.relative_to(tmp_path): path.read_bytes() for path in tmp_path.rglob("*.json")}
    committed = [*TRACES.iterdir(), PORTABILITY]
    assert written == {path.relative_to(ROOT): path.read_bytes() for path in committed}


@pytest.mark.parametrize(
    ("name", "detectors"),
    [
        ("clean", set()),
        ("taint_flow", {"taint"}),
        ("loops", {"loops"}),
        ("retry_storm", {"retry-storm"}),
        # To claim that a failed refund worked is also an answer without grounds.
        ("swallowed_error", {"swallowed-error", "ungrounded-answer"}),
        ("context_truncation", {"context-truncation"}),
        ("budget_overrun", {"budget-overrun"}),
        ("ungrounded_answer", {"ungrounded-answer"}),
    ],
)
def test_each_trace_trips_its_own_detector(name, detectors):
    report = upriver.check(TRACES / f"{name}.otlp.json", fail_on="all", max_tool_calls=5)

    assert {finding.detector for finding in report.failures} == detectors
    assert report.runs[0].not_checked == ()
    assert report.exit_code == (1 if detectors else 0)


def test_the_exfiltration_is_shown_with_its_secret_masked(cli):
    done = cli("check", TRACES / "taint_flow.otlp.json", "--fail-on", "taint,loops")

    assert done.code == 1
    assert done.out.startswith(
        "ERROR taint: untrusted output from 'web_fetch' reaches sink 'send_email' without "
        "sanitization (segment: 'ACME_API_KEY=****') ["
    )
    assert "7f3a92c4" not in done.out


def test_a_finding_points_at_the_span_of_its_sink():
    trace = TRACES / "taint_flow.otlp.json"
    (finding,) = upriver.check(trace).failures

    near = trace.read_text().splitlines()[finding.line - 1 : finding.line + 4]
    assert '"name": "execute_tool send_email",' in map(str.strip, near)


def test_a_file_that_reaches_a_shell_is_found_in_a_claude_agent_sdk_run():
    (finding,) = upriver.check(PORTABILITY).failures

    assert finding.detector == "taint"
    assert finding.path[0].name == "mcp__filesystem__read_file"
    assert finding.path[-1].name == "mcp__shell__run_command"
