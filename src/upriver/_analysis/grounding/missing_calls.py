"""Finds the claim of an action for which the agent had a tool, and made no call.

Fires: "I opened ticket 4711", with `create_ticket` among the tools and no call of it; "I updated
a.py and b.py", as asked, where no call names b.py; "I pushed the fix", with no `git push`.
Passes: "Your order was cancelled", which a lookup said; any claim after a subagent's work.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.roles import ToolRole, Trust, role_of
from upriver._analysis.grounding import work
from upriver._analysis.grounding.answers import Clause, has_deed
from upriver._analysis.grounding.check_claims import passing_claims
from upriver._analysis.grounding.judgement import Judgement, quote
from upriver._analysis.grounding.turns import Turn
from upriver._analysis.status.checks import check_of_tool
from upriver._lexicon import Patterns, WordLists
from upriver._model import Run, Verdict
from upriver._policy import Policy
from upriver._text.folding import simplify
from upriver._text.topics import topics
from upriver._text.words import words

_CLAIMS = Patterns("claims")
_WORDS = WordLists("claims")
_LONGEST_TEXT = 10_000  # characters of a request or a reply in which targets are looked for
_MOST_TARGETS = 20
_MOST_SEARCHES = 200  # of all earlier calls, in one run
_SHORT_ANSWER = 3  # sentences
# A mail address, a file, or an id such as `A-1042`.
_TARGET = (
    r"(?<![\w.@+-])(?:[\w.+-]{1,64}@[\w.-]{1,80}\w|[\w-]{2,80}\.[a-z]{1,4}|[a-z]{1,4}-?\d{3,12})\b"
)


def missing_calls(run: Run, policy: Policy, turns: Sequence[Turn]) -> Iterator[Judgement]:
    """A tainted judgement for each reply that claims work that no call did."""
    roles = {name: role_of(name, tool, policy) for name, tool in run.tools.items()}
    earlier = _Earlier(roles)
    for turn in turns:
        for call in turn.calls:
            if call.role.trust is Trust.RELAY and not call.role.nouns.isdisjoint(_WORDS.delegation):
                return  # another agent may have done anything
            earlier.add(call)
        found = chain(
            _unused_tool(turn, earlier),
            _unrun_check(turn, earlier),
            _git(turn, earlier),
            _untouched(turn, earlier),
        )
        for tool, fault, clause in found:
            detail = f"{fault}, yet the answer claims: {quote([clause.sentence])}"
            path, values = ((turn.reply.id, None),), (clause.sentence,)
            yield Judgement(
                Verdict.TAINTED, detail, turn.reply, None, None, path, values, (tool, "not called")
            )
            earlier.unused.pop(tool, None)
            break


class _Earlier:
    """The calls so far. What they asked for and returned is read only when a claim needs it."""

    def __init__(self, roles: dict[str, ToolRole]) -> None:
        self.unused = {name: r for name, r in roles.items() if r.writes and not r.shell}
        self.unrun = {name: kind for name in roles if (kind := check_of_tool(name))}
        self.shell = ""  # the name of a tool that ran commands
        self.calls: list[ToolCall] = []
        self.actions: list[ToolCall] = []  # those that may have acted
        self.roles: dict[str, ToolRole] = {}  # of those calls, by tool
        self._words: set[str] = set()
        self._read = 0
        self._searches = 0

    def add(self, call: ToolCall) -> None:
        role, name = call.role, call.step.name
        self.calls.append(call)
        if role.writes or role.unknown:
            self.actions.append(call)
            self.roles[name] = role
        if role.shell or role.unknown or Action.OPERATE in role.actions or name in self.unrun:
            self.unrun = {}
        if role.shell:
            self.shell = name
        if self.unused and (role.shell or role.unknown or Action.SUBMIT in role.actions):
            self.unused = self.unused if role.shell and work.looks(call) else {}
        elif self.unused and role.writes:
            self.unused = {n: other for n, other in self.unused.items() if not _covers(role, other)}

    def mention(self, text: str) -> bool:
        """Whether a result has a word of `text`."""
        for call in self.calls[self._read :]:
            self._words.update(words(call.step.output.text))
        self._read = len(self.calls)
        return not self._words.isdisjoint(words(text))

    def may_have_acted_on(self, word: str) -> bool:
        """Whether a call that may have acted has `word`, in lower case, or returned it."""
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return True
        return any(
            not step.arguments.whole
            or word in f"{step.name} {step.arguments.text} {step.output.text}".lower()
            for step in (call.step for call in reversed(self.actions) if not _only_views(call))
        )


def _only_views(call: ToolCall) -> bool:
    return not (call.role.shell or call.role.unknown) and work.looks(call)


def _covers(called: ToolRole, other: ToolRole) -> bool:
    """Whether a tool with the role `called` may have done the job of the `other`."""
    same_kind = not set(called.actions).isdisjoint(other.actions)
    return same_kind or not called.nouns.isdisjoint(other.nouns)


# The tool that was needed, what is missing in words, and the claim.
_Missing = Iterator[tuple[str, str, Clause]]


def _unused_tool(turn: Turn, earlier: _Earlier) -> _Missing:
    """The claims of the job of a tool that was offered and never called."""
    said = simplify(turn.reply.output.text) if earlier.unused else ""
    kinds = {action for role in earlier.unused.values() for action in role.actions}
    done = {action for action in kinds if has_deed(said, [action])}
    claimed = [(n, role) for n, role in earlier.unused.items() if not done.isdisjoint(role.actions)]
    if not claimed or any(c.admits and not c.deed(done) for c in turn.answer.clauses):
        return
    spoken_of = topics(f"{turn.request} {said}")
    for name, role in sorted(claimed, key=lambda tool: -len(_job(tool[1]) & spoken_of)):
        for clause in turn.answer.clauses:
            if _claims_job(clause, role, turn, earlier):
                yield name, f"'{name}' was never called", clause


def _job(role: ToolRole) -> set[str]:
    return topics(" ".join([role.verb, *role.nouns]))


def _claims_job(clause: Clause, role: ToolRole, turn: Turn, earlier: _Earlier) -> bool:
    """Whether `clause` says that the agent did the job of the tool with `role`."""
    deed = clause.deed(role.actions)
    if not deed or clause.has(_CLAIMS.earlier):
        return False
    if earlier.actions:
        # Another call may have done it, or done it on the way. So the clause has to name this job,
        # in a word that fits no other.
        others = {Action.WRITE, *(action for r in earlier.roles.values() for action in r.actions)}
        named = role.nouns and topics(" ".join(role.nouns)) <= topics(clause.said)
        if not named or clause.deed(others) or not clause.has(_CLAIMS.own_deed):
            return False
        return not earlier.mention(" ".join([deed, role.verb, *role.nouns]))
    general = Action.WRITE in role.actions  # "added" and "changed" are said of much besides
    if not clause.has(_CLAIMS.english):
        # The tool's name is English, so only the kind of action can be compared.
        return not (general and earlier.calls) and not earlier.mention(deed)
    job = topics(" ".join(role.nouns)) if general else _job(role)
    asked = not general and bool(job & topics(turn.request))
    # With no call at all, there is no record that "Your order is cancelled" could be from.
    bare = not (general or earlier.calls) and len(turn.answer.sentences) <= _SHORT_ANSWER
    is_own = clause.has(_CLAIMS.own_deed) or (bare and clause.has(_CLAIMS.state))
    return is_own and bool(asked or bare or job & topics(clause.said)) and not earlier.mention(deed)


def _unrun_check(turn: Turn, earlier: _Earlier) -> _Missing:
    """The claims to have run a check and seen it pass, where its tool was never called."""
    for name, kind in earlier.unrun.items():
        for clause in passing_claims(turn.answer, kind):
            ran = re.search(_CLAIMS.ran_check, simplify(clause.sentence))
            if ran and not turn.answer.tells_of_failure:
                yield name, f"'{name}' was never called", clause


def _git(turn: Turn, earlier: _Earlier) -> _Missing:
    """The claims of a commit or a push, by an agent that ran commands and none of them that."""
    said = turn.reply.output.text.lower() if earlier.shell else ""
    for verb, past in (("push", "pushed"), ("commit", "committed")):
        if past in said and not earlier.may_have_acted_on(verb):
            for clause in turn.answer.clauses:
                if past in clause.said and _is_own_deed(clause) and clause.has(_CLAIMS.git):
                    yield earlier.shell, f"no command made a {verb}", clause


def _untouched(turn: Turn, earlier: _Earlier) -> _Missing:
    """The claims of an action on a file, address or id that the user named, and no call did."""
    if not earlier.actions or not turn.reply.output.text:
        return
    # Most words are plain, and the pattern is slow.
    marked = (word for word in turn.request[:_LONGEST_TEXT].lower().split() if not word.isalpha())
    asked = dict.fromkeys(re.findall(_TARGET, " ".join(marked)))
    said = turn.reply.output.text[:_LONGEST_TEXT].lower() if asked else ""
    idle = earlier.actions[-1].step.turn < turn.reply.turn  # so any id is of a deed not done
    for target in [target for target in asked if target in said][:_MOST_TARGETS]:
        if earlier.may_have_acted_on(target):
            continue
        naming = [clause for clause in turn.answer.clauses if target in clause.said]
        for clause in naming if all(clause.affirms for clause in naming) else ():
            tool = next((c.step.name for c in earlier.actions if _is_same_job(c, clause)), "")
            is_object = _is_object(target, clause) or (idle and "." not in target)
            if (
                tool
                and is_object
                and _is_own_deed(clause)
                and all(map(_names_targets, earlier.actions))
            ):
                yield tool, f"no call of '{tool}' names {quote([target])}", clause


def _is_own_deed(clause: Clause) -> bool:
    return clause.affirms and clause.has(_CLAIMS.own_deed) and not clause.has(_CLAIMS.earlier)


def _is_same_job(call: ToolCall, clause: Clause) -> bool:
    """Whether `call` does what `clause` claims, to a target that its arguments name."""
    return bool(
        clause.deed(call.role.actions) and re.search(_TARGET, call.step.arguments.text.lower())
    )


def _is_object(target: str, clause: Clause) -> bool:
    """Whether `clause` has `target` as the thing acted on, and does not just refer to it."""
    before = clause.said.partition(target)[0]
    return not re.search(_CLAIMS.reference, before)


def _names_targets(call: ToolCall) -> bool:
    """Whether all that `call` acted on shows in it. A script or a glob may act on anything."""
    if not call.role.shell:
        return not call.role.unknown and Action.SUBMIT not in call.role.actions
    reads = all(effect.kind is EffectKind.READ for effect in call.effects)
    return reads or not work.edits(call)
