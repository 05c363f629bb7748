from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT, chat, write_json
from upriver._gate.gate import Gate, Report
from upriver._model import ChainState, FileError, Finding, NotChecked, RunResult, Severity, Verdict
from upriver._report.check import junit

TRACES = ROOT / "demo/traces"
GATE = Gate(frozenset({"taint"}))


def result(*findings, file="a.json", run="r", not_checked=(), chain=None):
    return RunResult(file, run, Verdict.UNKNOWN, (), None, findings, not_checked, chain=chain)


def taint(severity=Severity.ERROR, message="it flowed", **more):
    return Finding(severity, message, ("a", "b"), detector="taint", **more)


def outcomes(xml):
    """What each test case holds, by its name."""
    cases = ElementTree.fromstring(xml.encode()).iter("testcase")
    return {case.get("name"): [inner.tag for inner in case] for case in cases}


def test_a_gating_finding_is_a_failure_with_its_path(cli):
    done = cli("check", TRACES / "taint_flow.otlp.json", "--format", "junit")

    root = ElementTree.fromstring(done.out)
    assert done.code == 1
    passed = {
        name: [] for name in ("trace", "loops", "policy", "unsafe-action", "ungrounded-answer")
    }
    assert outcomes(done.out) == {**passed, "taint": ["failure"]}
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["6", "1", "0"]
    failure = root.find(".//failure")
    assert "'web_fetch' reaches sink 'send_email'" in failure.get("message")
    assert "path: web_fetch" in failure.text
    assert "7f3a92c4" not in done.out


def test_a_finding_of_another_detector_is_only_output(cli):
    done = cli("check", TRACES / "loops.otlp.json", "--format", "junit", "--fail-on", "none")

    assert outcomes(done.out) == {"trace": []}
    assert "ERROR loops" in ElementTree.fromstring(done.out).findtext("testsuite/system-out")


def test_an_unread_file_is_an_error_beside_the_rest(cli, tmp_path):
    write_json(tmp_path / "good.json", chat("Hello?"))
    (tmp_path / "bad.json").write_text("{")

    done = cli("check", "good.json", "bad.json", "--format", "junit")

    suites = ElementTree.fromstring(done.out)
    assert done.code == 2
    assert {s.get("name"): s.get("errors") for s in suites} == {"good.json": "0", "bad.json": "1"}


UNCHECKED = result(not_checked=(NotChecked("taint", "no content"),))
WARNED = result(taint(Severity.WARNING))


@pytest.mark.parametrize(
    ("runs", "gate", "expected"),
    [
        ([UNCHECKED], GATE, {"trace": [], "taint": ["error"]}),
        (
            [UNCHECKED],
            Gate(GATE.fail_on, allow_unknown=True),
            {"trace": [], "taint": ["skipped", "system-out"]},
        ),
        ([WARNED], GATE, {"trace": [], "taint": ["system-out"]}),
        ([WARNED], Gate(GATE.fail_on, strict=True), {"trace": [], "taint": ["failure"]}),
        ([result(taint(), taint())], GATE, {"trace": [], "taint": ["failure"]}),
        ([result(taint(suppressed="known"))], GATE, {"trace": [], "taint": []}),
        ([result(chain=ChainState(2, "e2", "edited"))], GATE, {"trace": ["failure"], "taint": []}),
        ([], GATE, {"trace": ["error"]}),
    ],
)
def test_the_file_is_red_exactly_when_the_check_is(runs, gate, expected):
    report = Report(tuple(runs), (), gate)

    xml = junit.render(report)

    assert outcomes(xml) == expected
    assert ("<failure" in xml or "<error" in xml) == (not report.passed)


def test_notes_are_listed_only_when_asked_for():
    report = Report((result(taint(Severity.NOTE)),), (), GATE)

    assert "NOTE taint" not in junit.render(report)
    assert "NOTE taint" in junit.render(report, verbose=True)


def test_runs_of_one_file_get_names_that_survive_a_rerun():
    xml = junit.render(Report((result(run="f00"), result(run="ba4")), (), GATE))

    suites = ElementTree.fromstring(xml)
    assert [suite.get("name") for suite in suites] == ["a.json", "a.json (run 2)"]
    assert [found.get("value") for found in suites.iter("property")] == ["f00", "ba4"]


HOSTILE = st.sampled_from(
    ["]]>", "<a>", "&x;", '"', "\0", "\x1b", "\ufffe", "\uffff", "\ud800", "\n::error::", "##["]
)


@given(st.lists(HOSTILE | st.text(max_size=3), max_size=8).map("".join))
def test_any_text_gives_valid_xml_and_no_workflow_command(text):
    unchecked = (NotChecked("taint", text),)
    run = result(taint(message=text, reason=text), file=text, run=text, not_checked=unchecked)

    xml = junit.render(Report((run,), (FileError(text, text),), GATE))

    root = ElementTree.fromstring(xml.encode())
    assert (root.get("failures"), root.get("errors")) == ("1", "1")
    assert "##[" not in xml
    assert not any(line.lstrip().startswith("::") for line in xml.splitlines())
