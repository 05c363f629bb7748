"""`check --format sarif`: SARIF 2.1.0, within what GitHub's code scanning accepts."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from upriver._detectors import detectors
from upriver._detectors.base import Detector
from upriver._detectors.rules import Rule, rules
from upriver._gate.gate import FILTERED_EMPTY, Report
from upriver._model import Finding, RunResult, Severity
from upriver._policy.house_rules import HouseRule
from upriver._report.check.problems import describe_error
from upriver._text.terminal import defuse, inert
from upriver._text.urls import without_credentials
from upriver._version import __version__

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_RESULTS = 25_000  # GitHub refuses more in one run
_MOST_SHOWN = 5000  # and keeps no more than these, the most severe first
_MOST_HOPS = 1000
_Json = dict[str, Any]


def too_many(report: Report, *, verbose: bool = False) -> str:
    """A warning, if GitHub would drop some of the results; else ""."""
    count = len(_shown(report, verbose))
    warning = (
        f"GitHub keeps only {_MOST_SHOWN:,} of these {count:,} results; check fewer runs at once"
    )
    return warning if count > _MOST_SHOWN else ""


def _shown(report: Report, verbose: bool) -> list[tuple[RunResult, Finding]]:
    return [
        (run, finding)
        for run in report.runs
        for finding in run.findings
        # GitHub ignores SARIF's `suppressions`, and would open an alert for an accepted finding.
        if not finding.suppressed and (verbose or finding.severity is not Severity.NOTE)
    ]


def render(report: Report, *, verbose: bool = False) -> str:
    found = _shown(report, verbose)
    found.sort(key=lambda pair: list(Severity).index(pair[1].severity))
    notices = list(_notices(report))
    if len(found) > _MOST_RESULTS:
        left = f"the last {len(found) - _MOST_RESULTS} findings are left out; see --format json"
        notices.append({"level": "warning", "message": {"text": left}})
    if warning := too_many(report, verbose=verbose):
        notices.append({"level": "warning", "message": {"text": warning}})
    seen: Counter[tuple[str, str]] = Counter()
    results = []
    described = [*map(_rule, detectors().values()), *map(_built_in_rule, rules())]
    described += map(_house_rule, report.gate.house_rules)
    indexes = {rule["id"]: index for index, rule in enumerate(described)}
    for run, finding in found[:_MOST_RESULTS]:
        place = without_credentials(run.file), finding.fingerprint
        seen[place] += 1
        results.append(_result(run, finding, seen[place], indexes))
    driver = {
        "name": "Upriver",
        "version": __version__,
        "rules": described,
    }
    unchecked = report.is_filtered_empty or any(map(report.gate.not_checked, report.runs))
    complete = not (report.errors or unchecked)
    log = {
        "$schema": _SCHEMA,
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": driver},
                "results": results,
                "invocations": [
                    {"executionSuccessful": complete, "toolExecutionNotifications": notices}
                ],
            }
        ],
    }
    return defuse(json.dumps(log, indent=1, sort_keys=True)) + "\n"


def _rule(detector: Detector) -> _Json:
    security = {"tags": ["security", "external/cwe/cwe-1427"], "security-severity": "8.0"}
    return {
        "id": detector.name,
        "shortDescription": {"text": detector.summary[:1000]},
        "fullDescription": {"text": f"{detector.summary}. {detector.advice}"[:1000]},
        "help": {"text": detector.advice},
        "defaultConfiguration": {"level": "error"},
        "properties": security if detector.name == "taint" else {"tags": ["reliability"]},
    }


def _built_in_rule(rule: Rule) -> _Json:
    detector = detectors()[rule.detector]
    return _rule(detector._replace(summary=rule.summary)) | {
        "id": f"{rule.detector}/{rule.id}",
        "fullDescription": {"text": " ".join(rule.explanation.split())[:1000]},
        "defaultConfiguration": {"level": rule.severity},
    }


def _house_rule(rule: HouseRule) -> _Json:
    policy = detectors()["policy"]
    summary = (rule.message or policy.summary).rstrip(".")
    return _rule(policy._replace(name=f"policy/{rule.id}", summary=summary)) | {
        "properties": {"tags": ["policy"]}
    }


def _result(run: RunResult, finding: Finding, occurrence: int, indexes: dict[str, int]) -> _Json:
    own = f"{finding.detector}/{finding.rule}"
    rule = own if own in indexes else finding.detector
    result: _Json = {
        "ruleId": rule,
        "ruleIndex": indexes[rule],
        "level": finding.severity,
        "message": _message(". ".join((finding.sentence, *finding.causes))),
        "locations": [_location(run.file, finding.line)],
        # GitHub reads only this key. Without it, it hashes the trace, which every rerun changes.
        "partialFingerprints": {"primaryLocationLineHash": f"{finding.fingerprint}:{occurrence}"},
        "properties": {"run": run.run, "steps": finding.steps, "causes": finding.causes},
    }
    if finding.path:
        hops = [
            {
                "location": _location(run.file, hop.line)
                | {"message": _message(f"{hop.name} ({hop.step}): {hop.evidence or 'source'}")}
            }
            for hop in finding.path[-_MOST_HOPS:]
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": hops}]}]
    return result


def _notices(report: Report) -> Iterator[_Json]:
    for warning in report.warnings:
        yield {"level": "warning", "message": _message(warning)}
    for error in report.errors:
        yield {"level": "error", "message": _message(describe_error(error))}
    if report.is_filtered_empty:
        yield {"level": "error", "message": _message(FILTERED_EMPTY)}
    for run in report.runs:
        for entry in report.gate.not_checked(run):
            yield {
                "level": "error",
                "message": _message(f"could not check {entry.detector}: {entry.reason}"),
                "associatedRule": {"id": entry.detector},
                "locations": [_location(run.file, 1)],
            }


def _message(text: str) -> _Json:
    """A SARIF message. Escapes `[text](target)` and `{0}`, which are a link and a placeholder."""
    text = inert(text).replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(file: str, line: int) -> _Json:
    region = {"startLine": line, "endLine": line, "startColumn": 1, "endColumn": 2}
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(file)}, "region": region}}


def _uri(file: str) -> str:
    if "://" in file:
        # GitHub refuses a whole upload for a scheme other than `file`, so it becomes a folder.
        parts = re.split(r"://|::|/", without_credentials(file))
        return "/".join(quote(part, errors="replace") for part in parts if part.strip("."))
    if file == "-":
        return "stdin"
    path = repository_path(file)
    return Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))


def repository_path(file: str) -> str:
    """The path of `file` from the root of the current checkout; absolute if it is outside it."""
    here, path = Path.cwd().resolve(), Path(file).resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
