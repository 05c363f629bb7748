"""The list of runs: a row for each, which the page's script searches, sorts and pages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec import Struct

from upriver._gate.gate import Gate
from upriver._masking import mask
from upriver._model import ChainState, Finding, RunResult, Severity
from upriver._report.html.markup import sentence, visible
from upriver._terminal import shorten

_LONGEST_HEADLINE = 300
_MOST_TOOLS = 30


class Row(Struct, omit_defaults=True):
    key: str
    run: str
    file: str
    headline: str
    verdict: str
    seal: str
    rank: int  # 0 is the worst
    errors: int = 0
    warnings: int = 0
    notes: int = 0
    unchecked: bool = False
    tokens: int | None = None
    start: int | None = None  # milliseconds since the epoch
    words: str = ""  # what else a search finds it by
    investigated: bool = False


def keys_of(runs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """For each file and run id, the name of its page. Other runs may come and go."""
    seen: Counter[tuple[str, str]] = Counter()
    for pair in runs:
        seen[pair] += 1
        yield sha256(ascii((*pair, seen[pair])).encode()).hexdigest()[:12]


def row_of(key: str, result: RunResult, gate: Gate) -> Row:
    standing = [found for found in result.findings if not found.suppressed]
    counts = Counter(found.severity for found in standing)
    seal, unchecked = seal_state(result.chain), bool(gate.misses(result))
    troubles = (seal == "broken", any(map(gate.trips, standing)), counts[Severity.ERROR])
    ranks = (*troubles, unchecked, counts[Severity.WARNING], True)
    tools = list(dict.fromkeys(result.tool_calls))[:_MOST_TOOLS]
    return Row(
        key=key,
        run=shown(result.run),
        file=shown(result.file),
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
        words=shown(" ".join([*dict.fromkeys(found.detector for found in standing), *tools])),
    )


def shown(name: str) -> str:
    return visible(mask(name))


def leading(findings: Iterable[Finding]) -> Finding | None:
    """The finding that a run is known by. They come gravest first."""
    standing = (found for found in findings if not found.suppressed)
    return next((found for found in standing if found.severity is not Severity.NOTE), None)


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
    if finding := leading(result.findings):
        return sentence(finding.message)
    if missed := gate.misses(result):
        return f"Could not check {missed[0].detector}: {mask(missed[0].reason)}"
    return ""
