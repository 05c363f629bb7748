"""The two pages that the report and the viewer share: the list, and one run."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup
from msgspec import structs

from upriver._analysis import Analysis
from upriver._gate.gate import Gate, Report
from upriver._gate.runner import check_analysis
from upriver._model import FileError, RunResult
from upriver._report.html.detail import MOST_FINDINGS, RunDetail
from upriver._report.html.evidence import StepLink
from upriver._report.html.listing import (
    RunRow,
    groups_of,
    main_finding,
    missed_checks,
    seal_state,
    totals_of,
)
from upriver._report.html.markup import fill


class ReplayStatus(NamedTuple):
    """The latest press of "More replays" in a viewer."""

    investigation: str = ""
    suspect: int = 0  # its index
    running: bool = False
    failure: str = ""


def checked(analysis: Analysis) -> RunResult:
    """The result of the check, with secrets masked in every finding, those of plug-ins too."""
    result, masker = check_analysis(analysis), analysis.secrets.masker
    findings = tuple(
        structs.replace(found, message=masker(found.message), reason=masker(found.reason))
        for found in result.findings
    )
    return structs.replace(result, findings=findings)


def list_page(
    rows: Sequence[RunRow],
    results: Sequence[RunResult],
    errors: Sequence[FileError],
    gate: Gate,
    *,
    report: Report | None = None,
    left_out: int = 0,
    filtered_out: int = 0,
    replays: ReplayStatus | None = None,
) -> Markup:
    """The list of runs. With `report`, the outcome of that check stands above it.

    `left_out` runs have a row and no page, and `filtered_out` runs have neither.
    """
    return fill(
        "list.html",
        rows=rows,
        groups=groups_of(results, gate),
        totals=totals_of(rows),
        errors=errors,
        gate=gate,
        report=report,
        left_out=left_out,
        filtered_out=filtered_out,
        replays=replays,
    )


def run_page(
    key: str,
    result: RunResult,
    detail: RunDetail,
    gate: Gate,
    *,
    investigations: Sequence[object] = (),
    objections: Sequence[object] = (),
    tested: str = "",
    unread: str = "",
) -> Markup:
    """One run's page. It opens on the finding with fingerprint `tested`, else the main one.

    `unread` is the error that ended the reading of the run's file, if one did.
    """
    findings = result.findings[:MOST_FINDINGS]
    first = next((f for f in findings if f.fingerprint == tested), main_finding(findings, gate))
    return fill(
        "run.html",
        key=key,
        result=result,
        findings=findings,
        first=findings.index(first) + 1 if first else 0,
        detail=detail,
        nodes={node.number: node for node in detail.nodes},
        geometry=_geometry(detail),
        gate=gate,
        missed=missed_checks(result, gate),
        unread=unread,
        seal=seal_state(result.chain),
        investigations=investigations,
        objections=objections,
    )


def _geometry(detail: RunDetail) -> dict[str, object]:
    """The graph for the page's script. It holds numbers and fixed words, and no trace text."""

    def edges(links: Sequence[StepLink]) -> list[tuple[int, int, str]]:
        return [(link.source, link.target, link.evidence) for link in links]

    finding_paths = [
        {"ends": path.ends, "hops": edges(path.hops), "labels": path.labels}
        for path in detail.finding_paths
    ]
    return {"steps": detail.steps, "edges": edges(detail.links), "paths": finding_paths}
