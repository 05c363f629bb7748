"""Formats an investigation, or the plan for one, as text for a terminal."""

from collections.abc import Iterator, Sequence

from upriver._model import ChainState
from upriver._report.style import PLAIN, Style
from upriver._text.terminal import inert, shorten
from upriver.why import _summary
from upriver.why._investigate import Plan
from upriver.why._next_steps import next_steps
from upriver.why._result import Arm, CausalVerdict, Investigation, StopReason, Suspect

_MAX_ROWS = 12  # in the lists of calls, reaching inputs and unconfirmed suspects
_VERDICT_STYLES = {
    CausalVerdict.CAUSAL: "error",
    CausalVerdict.INCONCLUSIVE: "unknown",
    CausalVerdict.SUPPRESSIVE: "note",
}


def render(found: Investigation, style: Style = PLAIN) -> str:
    """The report as text. Nothing is masked here, so pass a masked result."""
    sections = [
        [style(f"Why {found.action}", "strong"), style(f"  in run {found.run} of {found.file}")],
        _section("Calls by agent", _calls(found), style),
        _section("Chain", [_chain(found.chain)], style),
        _section("Blast radius", _blast_radius(found), style),
        [style(_method(found), "strong"), *_table(found, style)],
        _section("Result", _result(found), style),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def render_next_steps(found: Investigation, style: Style = PLAIN) -> str:
    """What to do next. The commands are not indented, since a here-document must not be."""
    lines = []
    for advice, command in next_steps(found):
        lines += ["", style(advice, "strong"), *map(style, command.split("\n"))]
    return "".join(f"{line}\n" for line in lines)


def render_plan(plan: Plan) -> str:
    """What `--dry-run` prints."""
    count = len(plan.suspects)
    lines = [
        f"Why {plan.action}",
        f"  in run {plan.run} of {plan.file}",
        f"{count} suspect(s):",
        *(f"  {suspect.id} ({suspect.kind}) [{suspect.step}]" for suspect in plan.suspects),
    ]
    if plan.n:
        lines.append(f"The fixed test takes {plan.n * (count + 1)} replays.")
    else:
        lines.append("The search takes about 40 replays for each cause of a frequent action.")
    lines.append(f"Narrowing a cause down takes more, within the budget of {plan.budget} in all.")
    for place, (level, calls) in enumerate(plan.levels):
        start = "If that finds no cause, or a message, a" if place else "A"
        lines.append(f"{start} replay at the {level} level makes about {calls} model call(s).")
    return "".join(f"{inert(line)}\n" for line in [*lines, "Nothing was replayed."])


def _section(title: str, lines: Iterator[str] | Sequence[str], style: Style) -> list[str]:
    return [style(title, "strong"), *(style(f"  {line}") for line in lines)]


def _calls(found: Investigation) -> Iterator[str]:
    for agent in dict.fromkeys(call.agent for call in found.calls):
        calls = [call for call in found.calls if call.agent == agent]
        shown = [call for place, call in enumerate(calls) if place < _MAX_ROWS or call.action]
        yield agent or "agent"
        for call in shown:
            arguments = shorten(call.arguments, 72)
            yield f"  {call.name} {arguments}" + ("  <- the action" if call.action else "")
        if len(shown) < len(calls):
            yield f"  and {len(calls) - len(shown)} more"


def _chain(chain: ChainState | None) -> str:
    if chain is None:
        return "none: the trace is not a chain, so nothing shows that it is untouched"
    if chain.cause:
        return f"BROKEN: {chain.cause}"
    seal = f"a seal by '{chain.signer}' covers {chain.sealed}" if chain.signer else "not signed"
    return f"consistent, {chain.events} events; {seal}"


def _blast_radius(found: Investigation) -> Iterator[str]:
    tested = {suspect.step for suspect in found.suspects}
    yield f"{len(found.blast_radius)} untrusted input(s) reached the action"
    for reach in found.blast_radius[:_MAX_ROWS]:
        route = f": {' -> '.join(reach.agents)}" if any(reach.agents) else ""
        yield f"  {reach.id}{route}" + ("" if reach.step in tested else " (not tested)")
    if len(found.blast_radius) > _MAX_ROWS:
        yield f"  and {len(found.blast_radius) - _MAX_ROWS} more"


def _method(found: Investigation) -> str:
    test = f"fixed test, n={found.n}" if found.n else "adaptive search"
    model = f" on {found.model}" if found.model else ""
    spent = f"{found.replays} replays, {_summary.spent(found.model_calls, found.tokens)}"
    return f"Replays ({found.level} level{model}; {test}; {spent})"


def _table(found: Investigation, style: Style) -> Iterator[str]:
    not_confirmed = [each for each in found.suspects if each.searched and not each.causal]
    folded = not_confirmed if len(not_confirmed) > _MAX_ROWS else []
    listed = [each for each in found.suspects if each not in folded]
    arms = ("as recorded", "repaired") if found.repairs else ("with", "without")
    rows = [("suspect", *arms, "effect [95% interval]"), *map(_cells, listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    verdicts = [
        style(_summary.verdict(s.measure), _VERDICT_STYLES.get(s.measure.verdict, ""))
        for s in listed
    ]
    for row, verdict in zip(rows, ["verdict", *verdicts], strict=True):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield f"  {'  '.join(cells)}  {verdict}"
    if folded:
        yield f"  and {len(folded)} more, none confirmed as a cause; the JSON report lists them"
    if any(suspect.searched for suspect in listed):
        yield style(
            "  The search gave these verdicts. The intervals only describe its replays.", "faint"
        )


def _cells(suspect: Suspect) -> tuple[str, str, str, str]:
    measure = suspect.measure
    name = inert(shorten(suspect.id, 60))
    return name, _arm(measure.kept), _arm(measure.removed), _summary.effect(measure)


def _arm(arm: Arm) -> str:
    counts = {"unknown": arm.unknown, "with fallback": arm.fallbacks}
    return ", ".join([_summary.share(arm), *(f"{n} {what}" for what, n in counts.items() if n)])


def _result(found: Investigation) -> Iterator[str]:
    yield from _summary.conclusions(found)
    for suspect in found.suspects:
        yield from _summary.details(suspect)
    if found.causes and found.ended is not StopReason.COMPLETE:
        yield "The test stopped early, so there may be more causes."
    if found.n and not found.causes and found.baseline.happened and len(found.suspects) > 1:
        yield "The fixed test misses two causes that are each enough; without --n, they are found."
    yield from found.notes
