"""`check --format junit`: a test suite for each run, and a test case for each gating detector.

A gating finding is a failure. What could not be read or checked is an error.
"""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from upriver._gate.gate import Report
from upriver._report.check.problems import TRACE, Problem, in_run, plain, unread
from upriver._text.urls import without_credentials

# XML forbids these two characters. `inert` has already escaped the others that it forbids.
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def render(report: Report, *, verbose: bool = False) -> str:
    root = Element("testsuites", name="upriver")
    topics = list(dict.fromkeys([TRACE, *sorted(report.gate.fail_on)]))
    seen = Counter[str]()
    for run in report.runs:
        # CI systems track a test by its name, so the name omits the run's id, which changes.
        seen[run.file] += 1
        name = run.file if seen[run.file] == 1 else f"{run.file} (run {seen[run.file]})"
        suite = _suite(name, topics, list(in_run(run, report.gate, verbose=verbose)))
        suite.insert(0, Element("properties"))
        SubElement(suite[0], "property", name="run", value=plain(run.run))
        root.append(suite)
    root.extend(
        [_suite(problem.file or "upriver", [TRACE], [problem]) for problem in unread(report)]
    )
    _count(root)
    indent(root, " ")
    body = tostring(root, encoding="unicode").translate(_NOT_XML)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _suite(name: str, topics: list[str], problems: list[Problem]) -> Element:
    name = plain(without_credentials(name))
    suite = Element("testsuite", name=name)
    for topic in topics:
        case = SubElement(suite, "testcase", classname=name, name=plain(topic))
        _fill(case, [problem for problem in problems if problem.topic == topic])
    _add_output(suite, [problem for problem in problems if problem.topic not in topics])
    _count(suite)
    return suite


def _fill(case: Element, problems: list[Problem]) -> None:
    """Marks a test case as failed, in error or skipped. Other problems become its output."""
    gating = [problem for problem in problems if problem.gates]
    allowed = next((problem for problem in problems if problem.kind == "unchecked"), None)
    if gating:
        first = gating[0]  # a finding, if there is one
        tag = "failure" if first.kind == "found" else "error"
        outcome = SubElement(case, tag, type=first.kind, message=first.lines[0])
        outcome.text = _text(gating)
        case.attrib |= {"file": plain(without_credentials(first.file)), "line": str(first.line)}
    elif allowed:
        SubElement(case, "skipped", message=allowed.text)
    _add_output(case, [problem for problem in problems if not problem.gates])


def _add_output(parent: Element, problems: list[Problem]) -> None:
    if problems:
        SubElement(parent, "system-out").text = _text(problems)


def _text(problems: list[Problem]) -> str:
    return "\n".join(problem.text for problem in problems)


def _count(element: Element) -> None:
    """Sets the counts of tests, failures, errors and skips on a suite or on the root."""
    tags = Counter(inner.tag for inner in element.iter())
    names = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    element.attrib |= {name: str(tags[tag]) for name, tag in names.items()}
