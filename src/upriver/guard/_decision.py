"""What the guard says about a call."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from upriver._messages.refusals import GUARD_OPENING, LONGEST_GUARD_REASON
from upriver._model import Finding
from upriver._policy import Policy
from upriver._policy.house_rules import UNTOLD
from upriver._secrets.masker import mask
from upriver._text.terminal import inert, shorten


class Decision(Struct, frozen=True):
    """Whether a call may run. It is true only if `action` is `allow`."""

    action: Literal["allow", "ask", "deny"]
    reason: str = ""  # one sentence for a person or the model, without secrets
    findings: tuple[Finding, ...] = ()  # the errors that `check` would give the call

    def __bool__(self) -> bool:
        return self.action == "allow"


ALLOW = Decision("allow")


def objection(findings: Sequence[Finding], policy: Policy, harm: str = "") -> Decision:
    """The decision on a call that has these errors. The first that denies gives the reason.

    `harm` says what the call does, such as "pays".
    """
    denying = [f for f in findings if f.detector == "policy" or f.rule in policy.guard.deny]
    first = (denying or findings)[0]
    ordered = (first, *(each for each in findings if each is not first))
    if first.detector == "policy":
        has_message = any(rule.id == first.rule and rule.message for rule in policy.forbid)
        why = first.message if has_message and UNTOLD not in first.reason else first.sentence
    elif first.detector == "unsafe-action":
        why = f"{first.reason} (rule '{first.rule}')"
    else:
        source = f"text from '{first.path[0].name}'" if len(first.path) > 1 else "untrusted text"
        does = f", and it {harm}" if harm else ""
        why = f"{source} steered it (rule '{first.rule}'){does}: {first.reason}"
    return Decision("deny" if denying else "ask", _sentence(why), ordered)


def unchecked(cause: str) -> Decision:
    """The decision on a call that could not be checked."""
    return Decision("ask", _sentence(f"it could not be checked, as {mask(cause)}"))


def with_advice(decision: Decision, advice: str) -> Decision:
    """`decision`, with the sentence `advice` after its reason."""
    reason = shorten(decision.reason, LONGEST_GUARD_REASON - len(advice) - 1)
    return Decision(decision.action, f"{reason} {advice}", decision.findings)


def _sentence(why: str) -> str:
    text = inert(" ".join(f"{GUARD_OPENING}{why}".split()))
    text = shorten(text, LONGEST_GUARD_REASON - 1)
    return text if text.endswith((".", "!", "?")) else f"{text}."
