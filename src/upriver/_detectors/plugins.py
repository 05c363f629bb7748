"""Users' own detectors: functions from a `Run` to findings, registered as entry points."""

from collections.abc import Callable, Container, Iterable, Iterator

from msgspec import structs

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._errors import UsageError
from upriver._model import Finding, Run, Severity

_GROUP = "upriver.detectors"


def installed(*, taken: Container[str]) -> Iterator[Detector]:
    """The detectors of installed plug-ins, by name. None may have a name that is `taken`."""
    from importlib import metadata  # slow to load, and the guard needs no plug-in

    for entry in sorted(metadata.entry_points(group=_GROUP), key=lambda entry: entry.name):
        if entry.name in taken or entry.name in ("all", "none"):
            raise UsageError(f"the plug-in {entry.value} takes the built-in name '{entry.name}'")
        try:
            find = entry.load()
        except Exception as error:
            raise UsageError(f"cannot load the detector {entry.value}: {error!r}") from error
        yield _adapt(entry.name, find)


def _adapt(name: str, find: Callable[[Run], Iterable[Finding]]) -> Detector:
    """A plug-in's function as a detector. Its docstring gives the summary and the advice."""

    def find_checked(analysis: Analysis) -> list[Finding]:
        try:
            findings = list(find(analysis.run))
        except Exception as error:
            cause = f"the detector '{name}' failed on run {analysis.run.id}: {error!r}"
            raise UsageError(cause, file=analysis.run.file) from error
        if not all(isinstance(finding, Finding) for finding in findings):
            raise UsageError(f"the detector '{name}' must yield upriver.Finding objects")
        return [_validated(finding, analysis) for finding in findings]

    summary, _, advice = (find.__doc__ or name).strip().partition("\n")
    advice = " ".join(advice.split()) or summary
    return Detector(
        name, summary, advice, find_checked, lambda analysis: analysis.coverage.for_content()
    )


def _validated(finding: Finding, analysis: Analysis) -> Finding:
    """A plug-in's finding with its severity checked and its secrets masked."""
    if finding.severity not in set(Severity):
        raise UsageError(f"a plug-in gave the unknown severity '{finding.severity}'")
    return structs.replace(
        finding,
        severity=Severity(finding.severity),
        message=analysis.secrets.mask(finding.message),
        reason=analysis.secrets.mask(finding.reason),
    )
