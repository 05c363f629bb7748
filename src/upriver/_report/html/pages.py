"""The two pages that the report and the viewer share: the list, and one run."""

from collections.abc import Sequence

from markupsafe import Markup
from msgspec import structs

from upriver._analysis import Analysis
from upriver._gate.gate import DEFAULT_FAIL_ON, Gate, Report
from upriver._gate.runner import check_analysis
from upriver._model import FileError, RunResult
from upriver._report.html.detail import MOST_FINDINGS, RunDetail
from upriver._report.html.evidence import StepLink
from upriver._report.html.listing import RunRow, main_finding, seal_state
from upriver._report.html.markup import fill

DEFAULT_GATE = Gate(frozenset(DEFAULT_FAIL_ON.split(",")))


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
    errors: Sequence[FileError],
    *,
    report: Report | None = None,
    left_out: int = 0,
    version: int = 0,
) -> Markup:
    """The list of runs. With `report`, the outcome of that check stands above it."""
    return fill(
        "list.html", rows=rows, errors=errors, report=report, left_out=left_out, version=version
    )


def run_page(
    key: str,
    result: RunResult,
    detail: RunDetail,
    gate: Gate,
    *,
    investigations: Sequence[object] = (),
    tested: str = "",
) -> Markup:
    """One run's page. It opens on the finding with fingerprint `tested`, else the main one."""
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
        seal=seal_state(result.chain),
        investigations=investigations,
    )


def _geometry(detail: RunDetail) -> dict[str, object]:
    """The graph for the page's script. It holds numbers and fixed words, and no trace text."""

    def edges(links: Sequence[StepLink]) -> list[tuple[int, int, str]]:
        return [(link.source, link.target, link.evidence) for link in links]

    finding_paths = [
        {"ends": finding_path.ends, "hops": edges(finding_path.hops)}
        for finding_path in detail.finding_paths
    ]
    return {"steps": detail.steps, "edges": edges(detail.links), "paths": finding_paths}
