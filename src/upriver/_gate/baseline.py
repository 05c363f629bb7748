"""Findings that a team has seen and accepts for now, stored by fingerprint."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from upriver._errors import InputError
from upriver._gate.gate import Report
from upriver._gate.runner import stored_as
from upriver._model import Finding, Severity
from upriver._secrets.masker import mask

VERSION = 2
_REASON = "in the baseline"

# By fingerprint, the digests of the links that are accepted with it. None accepts any link.
Baseline = Mapping[str, frozenset[str] | None]


class _AcceptedFinding(Struct):
    fingerprint: str
    links: frozenset[str] | None = None  # version 1 has none


class _BaselineVersion(Struct):
    version: int


class _Baseline(Struct):
    findings: list[_AcceptedFinding]


def read_baseline(path: str) -> Baseline:
    """What the baseline file at `path` accepts."""
    remedy = "write one with --write-baseline"
    try:
        stored = json.loads(Path(path).read_bytes())
        version = msgspec.convert(stored, _BaselineVersion).version
        if not 1 <= version <= VERSION:
            cause = f"baseline version {version} is unknown here"
            raise InputError(cause, file=path, remedy="upgrade Upriver")
        entries = msgspec.convert(stored, _Baseline).findings
        return {entry.fingerprint: entry.links for entry in entries}
    except OSError as error:
        cause = f"cannot read the baseline: {error.strerror}"
        raise InputError(cause, file=path, remedy=remedy) from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"not a baseline: {error}", file=path, remedy=remedy) from None


def write_baseline(path: str, report: Report) -> Baseline:
    """Writes the errors and warnings of `report` to `path`, and returns what that accepts.

    Each is listed once, in sorted order, so that the file diffs well.
    """
    findings: dict[str, Finding] = {}
    links: defaultdict[str, set[str]] = defaultdict(set)
    for run in report.runs:
        for finding in run.findings:
            if finding.severity is not Severity.NOTE and not finding.suppressed:
                findings.setdefault(finding.fingerprint, finding)
                links[finding.fingerprint] |= finding._links
    entries = [
        {
            "fingerprint": fingerprint,
            "detector": finding.detector,
            "severity": finding.severity,
            "links": sorted(links[fingerprint]),
            # The file is committed, so it holds names only and no trace text.
            "about": [mask(hop.name) for hop in finding.path[:1] + finding.path[-1:]]
            or [mask(part) for part in _names(finding) if part],
        }
        for fingerprint, finding in sorted(findings.items())
    ]
    text = json.dumps({"version": VERSION, "findings": entries}, indent=2, sort_keys=True)
    Path(path).write_bytes(f"{text}\n".encode())
    return {fingerprint: frozenset(digests) for fingerprint, digests in links.items()}


def _names(finding: Finding) -> tuple[str, ...]:
    """The identity of `finding`, less a house rule's destination, which is text of the trace."""
    return finding.identity[:2] if finding.detector == "policy" else finding.identity


def apply_baseline(report: Report, baseline: Baseline) -> Report:
    """`report`, with each finding that `baseline` accepts marked as suppressed."""

    def accept(finding: Finding) -> Finding:
        accepted = (baseline[each] for each in stored_as(finding) if each in baseline)
        known = any(links is None or finding._links <= links for links in accepted)
        return (
            structs.replace(finding, suppressed=finding.suppressed or _REASON) if known else finding
        )

    runs = (structs.replace(run, findings=tuple(map(accept, run.findings))) for run in report.runs)
    return structs.replace(report, runs=tuple(runs))
