"""The list of runs: a row for each, which the page's script searches, sorts and pages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec import Struct

from upriver._gate.gate import Gate
from upriver._model import ChainState, Finding, RunResult, Severity, Verdict
from upriver._report.html.markup import sentence, visible
from upriver._secrets.masker import mask
from upriver._text.terminal import shorten

_LONGEST_HEADLINE = 300
_MOST_TOOLS = 30
_ERROR_RANK = 2


class RunRow(Struct, omit_defaults=True):
    key: str
    run: str
    file: str
    headline: str
    verdict: str
    seal: str
    rank: int  # from 0: a broken chain, a gating finding, an error, not checked, a warning, clean
    errors: int = 0
    warnings: int = 0
    notes: int = 0
    unchecked: bool = False
    tokens: int | None = None
    start: int | None = None  # milliseconds since the epoch
    words: str = ""  # detectors and tools, for the search box
    investigated: bool = False


def keys_of(runs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The key of each run's page, from its file and id. Other runs' presence does not change it."""
    seen: Counter[tuple[str, str]] = Counter()
    for pair in runs:
        seen[pair] += 1
        yield sha256(ascii((*pair, seen[pair])).encode()).hexdigest()[:12]


def row_of(key: str, result: RunResult, gate: Gate) -> RunRow:
    """The row of a checked run."""
    active = [found for found in result.findings if not found.suppressed]
    counts = Counter(found.severity for found in active)
    seal, unchecked = seal_state(result.chain), bool(gate.not_checked(result))
    faults = (seal == "broken", any(map(gate.fails_on, active)), counts[Severity.ERROR])
    ranks = (*faults, unchecked, counts[Severity.WARNING], True)
    tools = list(dict.fromkeys(result.tool_calls))[:_MOST_TOOLS]
    return RunRow(
        key=key,
        run=_shown(result.run),
        file=_shown(result.file),
        headline=visible(shorten(_headline(result, gate), _LONGEST_HEADLINE)),
        verdict=result.verdict,
        seal=seal,
        rank=next(rank for rank, holds in enumerate(ranks) if holds),
        errors=counts[Severity.ERROR],
        warnings=counts[Severity.WARNING],
        notes=counts[Severity.NOTE],
        unchecked=unchecked,
        tokens=result.tokens,
        start=result.start and result.start // 1_000_000,
        words=_shown(" ".join([*dict.fromkeys(found.detector for found in active), *tools])),
    )


def row_without_run(
    key: str, run: str, file: str, headline: str, chain: ChainState | None
) -> RunRow:
    """The row of an investigation whose trace cannot be found."""
    return RunRow(
        key=key,
        run=_shown(run),
        file=_shown(file),
        headline=_shown(headline),
        verdict=Verdict.UNKNOWN,
        seal=seal_state(chain),
        rank=_ERROR_RANK,
        investigated=True,
    )


def _shown(name: str) -> str:
    return visible(mask(name))


def main_finding(findings: Iterable[Finding], gate: Gate) -> Finding | None:
    """The finding to headline: preferably one that fails the check, an error, one with a path."""
    return max(
        (f for f in findings if not f.suppressed and f.severity is not Severity.NOTE),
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
        return sentence(finding.message)
    if missed := gate.not_checked(result):
        return f"Could not check {missed[0].detector}: {mask(missed[0].reason)}"
    return ""
