"""Findings that a team has seen and accepts for now, stored by fingerprint."""

import json
from collections.abc import Container
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from upriver._errors import InputError
from upriver._gate.gate import Report
from upriver._gate.runner import stored_as
from upriver._model import Finding, Severity
from upriver._secrets.masker import mask

VERSION = 1
_REASON = "in the baseline"


class _AcceptedFinding(Struct):
    fingerprint: str


class _BaselineVersion(Struct):
    version: int


class _Baseline(Struct):
    findings: list[_AcceptedFinding]


def read_baseline(path: str) -> frozenset[str]:
    """The fingerprints in the baseline file at `path`."""
    remedy = "write one with --write-baseline"
    try:
        stored = json.loads(Path(path).read_bytes())
        version = msgspec.convert(stored, _BaselineVersion).version
        if version != VERSION:
            cause = f"baseline version {version} is unknown here"
            raise InputError(cause, file=path, remedy="upgrade Upriver")
        return frozenset(entry.fingerprint for entry in msgspec.convert(stored, _Baseline).findings)
    except OSError as error:
        cause = f"cannot read the baseline: {error.strerror}"
        raise InputError(cause, file=path, remedy=remedy) from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"not a baseline: {error}", file=path, remedy=remedy) from None


def write_baseline(path: str, report: Report) -> frozenset[str]:
    """Writes the errors and warnings of `report` to `path`, and returns their fingerprints.

    Each is listed once, in sorted order, so that the file diffs well.
    """
    findings: dict[str, Finding] = {}
    for run in report.runs:
        for finding in run.findings:
            if finding.severity is not Severity.NOTE and not finding.suppressed:
                findings.setdefault(finding.fingerprint, finding)
    entries = [
        {
            "fingerprint": fingerprint,
            "detector": finding.detector,
            "severity": finding.severity,
            # The file is committed, so it holds names only and no trace text.
            "about": [mask(hop.name) for hop in finding.path[:1] + finding.path[-1:]]
            or [mask(part) for part in _names(finding) if part],
        }
        for fingerprint, finding in sorted(findings.items())
    ]
    text = json.dumps({"version": VERSION, "findings": entries}, indent=2, sort_keys=True)
    Path(path).write_bytes(f"{text}\n".encode())
    return frozenset(findings)


def _names(finding: Finding) -> tuple[str, ...]:
    """The identity of `finding`, less a house rule's destination, which is text of the trace."""
    return finding.identity[:2] if finding.detector == "policy" else finding.identity


def apply_baseline(report: Report, fingerprints: Container[str]) -> Report:
    """`report`, with each finding that has one of `fingerprints` marked as suppressed."""

    def accept(finding: Finding) -> Finding:
        known = any(each in fingerprints for each in stored_as(finding)) and not finding.suppressed
        return structs.replace(finding, suppressed=_REASON) if known else finding

    runs = (structs.replace(run, findings=tuple(map(accept, run.findings))) for run in report.runs)
    return structs.replace(report, runs=tuple(runs))
