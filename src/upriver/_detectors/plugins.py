"""Users' own detectors: functions from a `Run` to findings, registered as entry points."""

import os
import sys
from collections.abc import Callable, Container, Iterable, Iterator

from msgspec import structs

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._errors import UsageError
from upriver._model import Finding, Run, Severity

_GROUP = "upriver.detectors"


def installed(*, taken: Container[str]) -> Iterator[Detector]:
    if not any(map(_declares_one, sys.path)):
        return
    from importlib.metadata import entry_points

    for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.name):
        if entry.name in taken or entry.name in ("all", "none"):
            raise UsageError(f"the plug-in {entry.value} takes the built-in name '{entry.name}'")
        try:
            find = entry.load()
        except Exception as error:
            raise UsageError(f"cannot load the detector {entry.value}: {error!r}") from error
        yield _adapt(entry.name, find)


def _declares_one(folder: str) -> bool:
    """A quick look, as importing `importlib.metadata` would take longer than a small check."""
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return folder.endswith((".zip", ".whl", ".egg")) and os.path.isfile(folder)
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    if _GROUP.encode() in file.read():
                        return True
            except OSError:
                continue
    return False


def _adapt(name: str, find: Callable[[Run], Iterable[Finding]]) -> Detector:
    def guarded(analysis: Analysis) -> list[Finding]:
        try:
            findings = list(find(analysis.run))
        except Exception as error:
            cause = f"the detector '{name}' failed on run {analysis.run.id}: {error!r}"
            raise UsageError(cause, file=analysis.run.file) from error
        if not all(isinstance(finding, Finding) for finding in findings):
            raise UsageError(f"the detector '{name}' must yield upriver.Finding objects")
        return [_tidy(finding, analysis) for finding in findings]

    summary, _, advice = (find.__doc__ or name).strip().partition("\n")
    advice = " ".join(advice.split()) or summary
    return Detector(
        name, summary, advice, guarded, lambda analysis: analysis.coverage.for_content()
    )


def _tidy(finding: Finding, analysis: Analysis) -> Finding:
    if finding.severity not in set(Severity):
        raise UsageError(f"a plug-in gave the unknown severity '{finding.severity}'")
    steps = [analysis.steps[step] for step in finding.steps if step in analysis.steps]
    return structs.replace(
        finding,
        severity=Severity(finding.severity),
        message=analysis.secrets.hide(finding.message, *steps),
        reason=analysis.secrets.hide(finding.reason, *steps),
    )
