"""Settles which spans of a trace are steps, so that a call that is reported twice counts once."""

import re
from collections import defaultdict
from collections.abc import Iterator

from upriver._formats.assemble.indirect_calls import real_call
from upriver._formats.dialects import draft_of
from upriver._formats.dialects.draft import AGENT, MODEL, OTHER, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._messages.wrappers import arguments_of
from upriver._model import Status

_STEPS = (MODEL, TOOL)
_TOOL_SPAN = (
    r"(?:execute_tool|running tool|tools/call|tool_call|tool)[ .:_]+\[?'?([^\]']+)'?\]?|(.+)\.tool"
)
_MODEL_WORDS = r"(?i)(?<![a-z])(?:llm|chat|completions?|generation|model)(?![a-z])"
_MODEL_SIGNS = (
    "gen_ai.prompt",
    "gen_ai.completion",
    "gen_ai.input.",
    "gen_ai.usage.",
    "llm.input",
    "llm.output",
    "llm.token_count",
    "llm.model",
    "usage",
)


class Tree:
    """The drafts of one trace in the order of their start, and who is whose parent."""

    def __init__(self, spans: list[Span], repeats: Repeats) -> None:
        self.drafts = [draft_of(span, repeats) for span in spans]
        by_id = {draft.span.id: draft for draft in reversed(self.drafts)}
        self.parents = {draft: by_id.get(draft.span.parent) for draft in self.drafts}
        self._top_down = self._ordered()
        self._guess_roles(repeats)
        self.callers: dict[Draft, Draft] = {}  # the tool call inside which each span is
        self._merge_nested()
        self._merge_twins()
        self.steps = [draft for draft in self._top_down if draft.role in _STEPS]

    def _ordered(self) -> list[Draft]:
        """By start, but parents first whatever the clocks say. A cycle of parents is cut."""
        placed: dict[Draft, None] = {}
        for draft in self.drafts:
            parent = self.parents[draft]
            if parent is None or parent in placed:
                placed[draft] = None
                continue
            path = {draft: None}
            while (parent := self.parents[draft]) and parent not in placed:
                if parent in path:
                    self.parents[draft] = None
                    break
                path[draft := parent] = None
            placed.update(dict.fromkeys(reversed(path)))
        return list(placed)

    def _guess_roles(self, repeats: Repeats) -> None:
        """For spans whose attributes do not say what they are."""
        unknown = [draft for draft in self.drafts if draft.role in (None, AGENT)]
        roles = {draft.role for draft in self.drafts}
        if None not in roles and not roles.isdisjoint(_STEPS):
            return
        inner = set(self.parents.values())
        asked = any(said.calls for draft in self.drafts for said in draft.reply)
        for draft in unknown:
            is_leaf = draft not in inner
            if draft.role is None:
                role = _guess(draft.span, is_leaf and not asked and TOOL not in roles)
            else:
                role = MODEL if roles.isdisjoint(_STEPS) else None
            if role is None:
                continue
            guess = draft_of(draft.span, repeats, role)
            # An agent that is traced from outside may still list the calls that it made.
            if draft.role is None or any(said.calls for said in guess.reply):
                draft.given = draft.returned = None
                draft.absorb(guess)
                draft.role, draft.tokens, draft.failed = role, guess.tokens, guess.failed

    def _merge_nested(self) -> None:
        holders: dict[Draft, Draft] = {}  # the nearest step or agent above each span
        within: defaultdict[Draft, list[Draft]] = defaultdict(list)
        for draft in self._top_down:
            if draft.role is TOOL and not draft.name:
                draft.name = _tool_name(draft.span.name) or draft.span.name
            if (parent := self.parents[draft]) is None:
                continue
            draft.agent = draft.agent or parent.agent
            holder = parent if parent.role not in (None, OTHER) else holders.get(parent)
            if holder is not None:
                holders[draft] = holder
                if holder.role is draft.role and draft.role in _STEPS:
                    within[holder].append(draft)
        if within or any(draft.tokens is None and draft.role is MODEL for draft in self.drafts):
            self._fold(within)
        for draft in self._top_down:
            parent = self.parents[draft]
            if parent and (parent.role is TOOL or parent in self.callers):
                self.callers[draft] = parent if parent.role is TOOL else self.callers[parent]

    def _fold(self, within: dict[Draft, list[Draft]]) -> None:
        above_model: set[Draft | None] = set()
        for outer in reversed(self._top_down):
            inner = [draft for draft in within.get(outer, ()) if draft.role is outer.role]
            if outer.role is TOOL:
                for draft in inner:
                    if _is_same_call(outer, draft):
                        outer.failed = (
                            outer.failed if len(inner) > 1 else outer.failed or _failed(draft)
                        )
                        _merge(outer, draft)
            elif len(inner) == 1:
                _merge(outer, inner[0])
            elif outer.role is MODEL and outer in above_model and (inner or not outer.tokens):
                for draft in inner[-1:]:
                    draft.absorb(outer)
                outer.role = AGENT
            if outer.role is MODEL or (outer in above_model and outer.role is not TOOL):
                above_model.add(self.parents[outer])

    def _merge_twins(self) -> None:
        """Two instrumentations may each report a model call, neither inside the other."""
        last = None
        for draft in self.drafts:
            if draft.role is not MODEL:
                continue
            if (
                last
                and draft.tokens
                and draft.tokens == last.tokens
                and _overlap(last.span, draft.span)
            ):
                _merge(last, draft)
            else:
                last = draft

    def tokens(self) -> Iterator[int]:
        """Each model call's count; and an agent's, where nothing inside it has one."""
        covered: set[Draft | None] = set()
        for draft in reversed(self._top_down):
            counts = draft.role is MODEL or (draft.role is AGENT and draft not in covered)
            if counts and draft.tokens is not None:
                yield draft.tokens
                covered.add(self.parents[draft])
            elif draft in covered:
                covered.add(self.parents[draft])

    def outermost(self) -> list[Draft]:
        """The spans around the steps, outermost first: they may have the task and the outcome."""
        return [d for d in self._top_down if d.role not in _STEPS and d not in self.callers]


def _guess(span: Span, may_be_tool: bool) -> Role | None:
    if any(key.startswith(_MODEL_SIGNS) for key in span.attributes):
        return MODEL
    if any(event.name.startswith("gen_ai.") for event in span.events):
        return MODEL
    if not span.attributes:
        return None
    from upriver._formats.dialects.plain import has_content

    if not has_content(span):
        return None
    if _tool_name(span.name):
        return TOOL
    if not may_be_tool:
        return None
    return MODEL if re.search(_MODEL_WORDS, span.name) else TOOL


def _tool_name(span_name: str) -> str:
    found = re.fullmatch(_TOOL_SPAN, span_name[:200])
    return (found[1] or found[2]) if found else ""


def _is_same_call(outer: Draft, inner: Draft) -> bool:
    """Such as a framework's span around the MCP client's, or a dispatcher's around the tool's."""
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    name = real_call(outer.name, arguments_of(outer.given))[0]
    return name == inner.name or name.endswith(tuple(mark + inner.name for mark in "_.-/"))


def _failed(draft: Draft) -> bool:
    return draft.failed or draft.span.status is Status.ERROR


def _overlap(one: Span, other: Span) -> bool:
    return one.name != other.name and (other.start or 0) < (one.end or 0)


def _merge(kept: Draft, repeat: Draft) -> None:
    kept.absorb(repeat)
    if repeat.tokens is not None:
        kept.tokens = repeat.tokens
    repeat.role, repeat.tokens = OTHER, None
    repeat.given = repeat.returned = None
