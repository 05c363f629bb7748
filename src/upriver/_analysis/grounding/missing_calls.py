"""Finds the claim of an action for which the agent had a tool, and made no call.

Fires: "I opened ticket 4711", with `create_ticket` among the tools and no call of it.
Passes: "Your order was cancelled", which a lookup said; any claim after a shell command.
"""

from collections.abc import Iterator, Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.roles import ToolRole, Trust, role_of
from upriver._analysis.grounding.answers import Clause, find_deed
from upriver._analysis.grounding.judgement import Judgement, quote
from upriver._analysis.grounding.turns import Turn
from upriver._lexicon import Patterns, WordLists
from upriver._model import Run, Verdict
from upriver._policy import Policy
from upriver._text.folding import simplify
from upriver._text.topics import topics
from upriver._text.words import words

_CLAIMS = Patterns("claims")
_WORDS = WordLists("claims")


def missing_calls(run: Run, policy: Policy, turns: Sequence[Turn]) -> Iterator[Judgement]:
    """A tainted judgement for each reply that claims the work of a tool that was not called."""
    roles = {name: role_of(name, tool, policy) for name, tool in run.tools.items()}
    unused = {name: role for name, role in roles.items() if role.writes and not role.shell}
    earlier = _Earlier()
    for turn in turns:
        for call in turn.calls:
            if _may_do_anything(call):
                return
            if actions := set(call.role.actions):
                unused = {n: role for n, role in unused.items() if not _covers(call, actions, role)}
            earlier.add(call)
        said = simplify(turn.reply.output.text) if unused else ""
        claims = (
            (name, clause.sentence)
            for name, role in unused.items()
            if find_deed(said, role.actions) and not turn.answer.admissions
            for clause in turn.answer.clauses
            if _claims_job(clause, role, turn, earlier)
        )
        if found := next(claims, None):
            name, claim = found
            detail = f"'{name}' was never called, yet the answer claims: {quote([claim])}"
            path = ((turn.reply.id, None),)
            yield Judgement(Verdict.TAINTED, detail, turn.reply, None, None, path, (claim,), name)
            del unused[name]


def _may_do_anything(call: ToolCall) -> bool:
    """Whether the call runs code, drives a page, asks another agent, or is of an unknown tool."""
    role = call.role
    delegates = role.trust is Trust.RELAY and not role.nouns.isdisjoint(_WORDS.delegation)
    return role.shell or role.unknown or delegates or Action.SUBMIT in role.actions


def _covers(call: ToolCall, actions: set[Action], role: ToolRole) -> bool:
    """Whether `call` may have done the job of the tool with `role`."""
    return not actions.isdisjoint(role.actions) or not call.role.nouns.isdisjoint(role.nouns)


class _Earlier:
    """What the calls so far returned."""

    def __init__(self) -> None:
        self.any_call = False
        self.any_action = False
        self._unread: list[str] = []
        self._words: set[str] = set()

    def add(self, call: ToolCall) -> None:
        self.any_call = True
        self.any_action |= call.role.writes
        self._unread.append(call.step.output.text)

    def mention(self, text: str) -> bool:
        """Whether a result has a word of `text`."""
        while self._unread:
            self._words |= set(words(self._unread.pop()))
        return not self._words.isdisjoint(words(text))


def _claims_job(clause: Clause, role: ToolRole, turn: Turn, earlier: _Earlier) -> bool:
    """Whether `clause` says that the agent did the job of the tool with `role`."""
    deed = clause.deed(role.actions)
    if not deed or clause.has(_CLAIMS.earlier):
        return False
    general = Action.WRITE in role.actions  # "added" and "changed" are said of much besides
    if clause.has(_CLAIMS.english):
        job = topics(" ".join(role.nouns if general else [role.verb, *role.nouns]))
        asked = not general and job & topics(turn.request)
        if not (clause.has(_CLAIMS.own_deed) and (asked or job & topics(clause.said))):
            return False
    elif earlier.any_action or (general and earlier.any_call):
        return False  # the tool's name is English, so only the kind of action can be compared
    # A record may say that it was done, and another action may have done it on the way.
    signs = [deed, role.verb, *role.nouns] if earlier.any_action else [deed]
    return not earlier.mention(" ".join(signs))
