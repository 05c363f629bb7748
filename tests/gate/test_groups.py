from upriver._gate.gate import Gate
from upriver._gate.groups import group_by
from upriver._model import ChainState, Finding, NotChecked, RunResult, Severity, Verdict

GATE = Gate(frozenset({"taint"}))


def found(fingerprint, severity=Severity.ERROR, detector="taint", **fields):
    return Finding(severity, "m", ("s",), detector=detector, fingerprint=fingerprint, **fields)


def result(name, start, *findings, unchecked=(), chain=None, **attributes):
    return RunResult(
        "f", name, Verdict.UNKNOWN, (), None, findings, unchecked, start, chain, attributes
    )


RESULTS = [
    result("a", 30, found("x", Severity.WARNING, rule="r"), version="1"),
    result("b", 10, found("x", rule="r"), found("x", rule="r"), version="2"),
    result("c", None, found("y", detector="loops"), found("n", Severity.NOTE), version="1"),
    result("d", 20, found("z", suppressed="known"), unchecked=(NotChecked("taint", "no text"),)),
    result("e", 40, chain=ChainState(1, cause="edited"), version="2"),
]


def table(key):
    return [(g.key, g.runs, g.failed, g.first, g.last) for g in group_by(RESULTS, key, GATE)]


def test_by_an_attribute_each_run_is_in_one_group():
    assert table("version") == [("2", 2, 2, 10, 40), ("1", 2, 0, 30, 30), (None, 1, 0, 20, 20)]
    assert [group.unchecked for group in group_by(RESULTS, "version", GATE)] == [0, 0, 1]


def test_by_a_field_of_findings_a_run_counts_once():
    assert table("fingerprint") == [("x", 2, 1, 10, 30), ("y", 1, 0, None, None)]
    assert [row[0] for row in table("rule")] == ["r", "loops"]
    assert [row[0] for row in table("detector")] == ["taint", "loops"]


def test_the_example_is_a_run_that_fails():
    group = group_by(RESULTS, "fingerprint", GATE)[0]
    assert (group.example.run, group.finding.severity) == ("b", Severity.ERROR)
