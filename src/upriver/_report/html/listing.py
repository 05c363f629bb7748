"""The data of the list: a row for each run and for each group of findings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from msgspec import Struct

from upriver._analysis import Analysis
from upriver._analysis.effects.addresses import addresses
from upriver._gate.gate import DEFAULT_FAIL_ON, Gate
from upriver._gate.groups import group_by, is_listed
from upriver._model import ATTRIBUTES, ChainState, Finding, NotChecked, RunResult, Severity, Verdict
from upriver._report.html import wording
from upriver._report.html.markup import sentence, visible
from upriver._secrets.masker import mask
from upriver._secrets.run_secrets import texts_of
from upriver._text.terminal import shorten

_LONGEST_HEADLINE = 300
_LONGEST_VALUE = 200
_LONGEST_REQUEST = 2000
_ERROR_RANK = 2


class RunText(Struct, frozen=True):
    """What a row needs of a run's content, masked."""

    request: str
    addresses: list[str]  # in any of its texts


class RunRow(Struct, omit_defaults=True):
    key: str
    run: str
    file: str
    headline: str
    verdict: str
    seal: str
    rank: int  # from 0: a broken chain, a gating finding, an error, not checked, a warning, clean
    failed: bool = False
    errors: int = 0
    warnings: int = 0
    notes: int = 0
    unchecked: bool = False
    refused: bool = False  # each of its errors is about a call that was stopped
    tokens: int | None = None
    start: int | None = None  # milliseconds since the epoch
    request: str = ""
    words: str = ""  # of findings, tools and addresses, for the search box
    investigated: bool = False
    attributes: dict[str, str] = {}
    findings: list[tuple[int, str, str, str]] = []  # number, fingerprint, detector and rule


class GroupRow(Struct):
    """The findings that share a fingerprint. The page counts them among the runs that it shows."""

    fingerprint: str
    detector: str
    label: str  # for the detector
    severity: str
    rank: int  # from 0: it fails the check, an error, a warning
    statement: str
    segment: str


def groups_of(results: Iterable[RunResult], gate: Gate) -> list[GroupRow]:
    return [
        GroupRow(
            fingerprint=found.fingerprint,
            detector=visible(found.detector),
            label=visible(wording.detector_label(found.detector)),
            severity=found.severity,
            rank=0 if group.failed else 1 + list(Severity).index(found.severity),
            statement=visible(sentence(wording.statement(found))),
            segment=visible(wording.segment(found)),
        )
        for group in group_by(results, "fingerprint", gate)
        if (found := group.finding)
    ]


def totals_of(rows: Sequence[RunRow]) -> dict[str, int]:
    """How many runs there are of each kind that the list's heading names."""
    return {
        "failed": sum(row.failed for row in rows),
        "unchecked": sum(row.unchecked for row in rows),
        "broken": sum(row.seal == "broken" for row in rows),
    }


def keys_of(runs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The key of each run's page, from its file and id. Other runs' presence does not change it."""
    seen: Counter[tuple[str, str]] = Counter()
    for pair in runs:
        seen[pair] += 1
        yield sha256(ascii((*pair, seen[pair])).encode()).hexdigest()[:12]


def text_of(analysis: Analysis) -> RunText:
    run, masker = analysis.run, analysis.secrets.masker
    found = (addresses(masker(text)) for text in texts_of(run) if addresses(text))
    return RunText(
        request=shorten(masker(run.question), _LONGEST_REQUEST),
        addresses=sorted({address for each in found for address in each}),
    )


def row_of(key: str, result: RunResult, text: RunText, gate: Gate) -> RunRow:
    """The row of a checked run."""
    active = [found for found in result.findings if not found.suppressed]
    counts = Counter(found.severity for found in active)
    seal, unchecked = seal_state(result.chain), bool(missed_checks(result, gate))
    faults = (seal == "broken", any(map(gate.fails_on, active)), counts[Severity.ERROR])
    ranks = (*faults, unchecked, counts[Severity.WARNING], True)
    said = (
        f"{f.detector} {wording.detector_label(f.detector)} {f.rule} {f.sentence}" for f in active
    )
    words = " ".join([*said, *result.tool_calls, *text.addresses])
    return RunRow(
        key=key,
        run=_shown(result.run),
        file=_shown(result.file),
        headline=visible(shorten(_headline(result, gate), _LONGEST_HEADLINE)),
        verdict=wording.verdict_label(result.verdict),
        seal=seal,
        rank=next(rank for rank, holds in enumerate(ranks) if holds),
        failed=any(faults[:2]),
        errors=counts[Severity.ERROR],
        warnings=counts[Severity.WARNING],
        notes=counts[Severity.NOTE],
        unchecked=unchecked,
        refused={f.refused for f in active if f.severity is Severity.ERROR} == {True},
        tokens=result.tokens,
        start=result.start // 1_000_000 if result.start and result.started else None,
        request=visible(text.request),
        words=" ".join(dict.fromkeys(_shown(words).split())),
        attributes={
            name: visible(shorten(result.attributes[name], _LONGEST_VALUE))
            for name in ATTRIBUTES
            if name in result.attributes
        },
        findings=list(_distinct_findings(result)),
    )


def _distinct_findings(result: RunResult) -> Iterator[tuple[int, str, str, str]]:
    seen = set()
    for number, found in enumerate(result.findings, 1):
        if is_listed(found) and (found.fingerprint, found.rule) not in seen:
            seen.add((found.fingerprint, found.rule))
            yield number, found.fingerprint, visible(found.detector), visible(found.rule)
        elif found.detector == "loops" and not found.suppressed:
            yield number, "", found.detector, ""  # a note is in no group, so it has no fingerprint


def missed_checks(result: RunResult, gate: Gate) -> list[NotChecked]:
    """What could not be checked. A narrower gate than the default does not hide it."""
    wanted = {*gate.fail_on, *DEFAULT_FAIL_ON.split(",")}
    return [entry for entry in result.not_checked if entry.detector in wanted]


def row_without_run(key: str, run: str, file: str, headline: str) -> RunRow:
    """The row of an investigation whose trace cannot be found."""
    return RunRow(
        key=key,
        run=_shown(run),
        file=_shown(file),
        headline=_shown(headline),
        verdict=Verdict.UNKNOWN,
        seal="not found",
        rank=_ERROR_RANK,
        unchecked=True,
        investigated=True,
    )


def _shown(name: str) -> str:
    return visible(mask(name))


def main_finding(findings: Iterable[Finding], gate: Gate) -> Finding | None:
    """The finding to headline: preferably one that fails the check, an error, one with a path."""
    return max(
        (f for f in findings if is_listed(f)),
        key=lambda f: (gate.fails_on(f), f.severity is Severity.ERROR, bool(f.path)),
        default=None,
    )


def seal_state(chain: ChainState | None) -> str:
    if chain is None:
        return "no chain"
    if chain.cause:
        return "broken"
    if not chain.signer:
        return "unsealed"
    return "sealed" if chain.sealed >= chain.events else "partly sealed"


def _headline(result: RunResult, gate: Gate) -> str:
    if result.chain and result.chain.cause:
        return f"The chain is broken. {mask(result.chain.cause)}"
    if finding := main_finding(result.findings, gate):
        return sentence(wording.statement(finding))
    if missed := missed_checks(result, gate):
        return f"Could not be fully checked: {mask(missed[0].reason)}"
    return ""
