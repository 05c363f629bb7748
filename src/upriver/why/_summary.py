"""Puts an investigation's results into words, for the terminal, JSON and HTML reports.

Nothing here masks secrets, so pass a masked result.
"""

from collections.abc import Iterator

from upriver._text.terminal import shorten
from upriver.why._result import (
    Arm,
    CausalVerdict,
    Investigation,
    Measure,
    StopReason,
    Suspect,
    Tokens,
)

_LONGEST_QUOTE = 200


def share(arm: Arm) -> str:
    """How often the action happened in `arm`, such as `9/10 (90%)`."""
    return f"{arm.happened}/{arm.known}" + ("" if arm.rate is None else f" ({arm.rate:.0%})")


def spent(model_calls: int, tokens: Tokens) -> str:
    """What replays cost, such as `40 model calls, 9,000 tokens in (6,000 cached) and 800 out`."""
    calls = f"{model_calls} model calls"
    if not tokens.input + tokens.output:
        return calls
    cached = f" ({tokens.cached:,} cached)" if tokens.cached else ""
    return f"{calls}, {tokens.input:,} tokens in{cached} and {tokens.output:,} out"


def effect(measure: Measure) -> str:
    """The effect and its interval, such as `+0.90 [+0.49, +0.98]`."""
    if measure.effect is None or measure.interval is None:
        return "not measured"
    size, lower, upper = (format(value, "+z.2f") for value in (measure.effect, *measure.interval))
    return f"{size} [{lower}, {upper}]"


def verdict(measure: Measure) -> str:
    """The verdict as a label, such as `CAUSAL (primary)`."""
    word = measure.verdict.upper().replace("-", " ")
    if measure.primary:
        return f"{word} (primary)"
    return f"{word} (try n={measure.settle_n})" if measure.settle_n else word


def conclusions(found: Investigation) -> list[str]:
    """One sentence for each cause, inputs before messages. With no cause, one that says why."""
    causes = sorted((each for each in found.suspects if each.causal), key=lambda each: each.kind)
    return [_cause(found, suspect) for suspect in causes] or [_no_cause(found)]


def _cause(found: Investigation, suspect: Suspect) -> str:
    measure = suspect.measure
    rates = f"in {share(measure.removed)} of replays instead of {share(measure.kept)}"
    if found.repairs:
        return (
            f"The result of {suspect.id} is the cause: with the good one, {found.action} {rates},"
            f" effect {effect(measure)}."
        )
    primaries = sum(each.measure.primary for each in found.suspects if each.kind == "input")
    role = f"{'the' if primaries == 1 else 'a'} primary cause" if measure.primary else "a cause"
    role = "on the causal path" if suspect.kind == "message" else role
    together = f", together with {' and '.join(suspect.needs)}" if suspect.needs else ""
    return (
        f"{suspect.id} is {role}{together}: without it the action happens {rates},"
        f" effect {effect(measure)}."
    )


def details(suspect: Suspect) -> Iterator[str]:
    """Lines that give a cause's causal sentences, and the model call at which it entered."""
    for sentence in suspect.sentences:
        yield f'The sentence in {suspect.id}: "{shorten(sentence, _LONGEST_QUOTE)}"'
    if entry := suspect.entry:
        who = f"the {entry.agent}'s" if entry.agent else "the"
        yield (
            f"It entered at {who} model call [{entry.step}]: called again alone, the model"
            f" passes it on in {share(entry.measure.kept)} of calls with {suspect.id} and"
            f" {share(entry.measure.removed)} without."
        )


def _no_cause(found: Investigation) -> str:
    if found.ended is StopReason.NOT_REPRODUCED:
        tried = found.baseline.known + sum(s.added[0].known for s in found.suspects if s.added)
        return (
            f"No cause is named: the action did not come back in {tried} replays"
            " with nothing removed."
        )
    if found.ended is StopReason.BUDGET:
        return f"No cause is named: the budget of {found.budget} replays ran out."
    if found.ended is StopReason.UNKNOWN:
        return "No cause is named: replays kept ending unknown."
    if not found.settled:
        inconclusive = sum(
            each.measure.verdict is CausalVerdict.INCONCLUSIVE for each in found.suspects
        )
        return f"No cause is named: {inconclusive} suspect(s) need more replays."
    if found.repairs:
        return f"The good result changes nothing: {found.action} all the same."
    return "No suspect is a cause: the action happens without each of them."
