"""Decides which spans of a trace are steps. A call that several spans report counts once."""

import re
from collections import defaultdict
from collections.abc import Iterator

from upriver._formats.assemble.indirect_calls import dispatched_call
from upriver._formats.dialects import parse_span
from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.dialects.plain import has_content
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


class SpanTree:
    """The parsed spans of one trace, given in order of their start, with their parents.

    `steps` has the model calls and the tool calls, without duplicates.
    """

    def __init__(self, spans: list[Span], cache: TraceCache) -> None:
        self.spans = [parse_span(span, cache) for span in spans]
        by_id = {parsed.span.id: parsed for parsed in reversed(self.spans)}
        self.parents = {parsed: by_id.get(parsed.span.parent) for parsed in self.spans}
        self._top_down = self._parents_first()
        self._guess_kinds(cache)
        self.callers: dict[ParsedSpan, ParsedSpan] = {}  # the tool call that each span ran inside
        self._merge_nested()
        self._merge_duplicates()
        self.steps = [parsed for parsed in self._top_down if parsed.kind in _STEPS]

    def _parents_first(self) -> list[ParsedSpan]:
        """The spans by start time, but each after its parent. A cycle of parents is broken."""
        placed: dict[ParsedSpan, None] = {}
        for parsed in self.spans:
            parent = self.parents[parsed]
            if parent is None or parent in placed:
                placed[parsed] = None
                continue
            path = {parsed: None}
            while (parent := self.parents[parsed]) and parent not in placed:
                if parent in path:
                    self.parents[parsed] = None
                    break
                path[parsed := parent] = None
            placed.update(dict.fromkeys(reversed(path)))
        return list(placed)

    def _guess_kinds(self, cache: TraceCache) -> None:
        """Guesses the kind of each span that no dialect could classify."""
        unknown = [parsed for parsed in self.spans if parsed.kind in (None, AGENT)]
        kinds = {parsed.kind for parsed in self.spans}
        if None not in kinds and not kinds.isdisjoint(_STEPS):
            return
        inner = set(self.parents.values())
        has_requests = any(message.calls for parsed in self.spans for message in parsed.reply)
        for parsed in unknown:
            is_leaf = parsed not in inner
            if parsed.kind is None:
                kind = _guess_kind(parsed.span, is_leaf and not has_requests and TOOL not in kinds)
            else:
                kind = MODEL if kinds.isdisjoint(_STEPS) else None
            if kind is None:
                continue
            guess = parse_span(parsed.span, cache, kind)
            # An agent span counts as a model call only if its output lists tool calls.
            if parsed.kind is None or any(message.calls for message in guess.reply):
                parsed.input = parsed.output = None
                parsed.merge(guess)
                parsed.kind, parsed.tokens, parsed.failed = kind, guess.tokens, guess.failed

    def _merge_nested(self) -> None:
        """Passes agent names down the tree, merges nested spans of one call, and sets `callers`."""
        ancestors: dict[ParsedSpan, ParsedSpan] = {}  # the nearest step or agent above each span
        nested: defaultdict[ParsedSpan, list[ParsedSpan]] = defaultdict(list)
        for parsed in self._top_down:
            if parsed.kind is TOOL and not parsed.name:
                parsed.name = _tool_name(parsed.span.name) or parsed.span.name
            if (parent := self.parents[parsed]) is None:
                continue
            parsed.agent = parsed.agent or parent.agent
            ancestor = parent if parent.kind not in (None, OTHER) else ancestors.get(parent)
            if ancestor is not None:
                ancestors[parsed] = ancestor
                if ancestor.kind is parsed.kind and parsed.kind in _STEPS:
                    nested[ancestor].append(parsed)
        if nested or any(parsed.tokens is None and parsed.kind is MODEL for parsed in self.spans):
            self._merge_inner(nested)
        for parsed in self._top_down:
            parent = self.parents[parsed]
            if parent and (parent.kind is TOOL or parent in self.callers):
                self.callers[parsed] = parent if parent.kind is TOOL else self.callers[parent]

    def _merge_inner(self, nested: dict[ParsedSpan, list[ParsedSpan]]) -> None:
        """Merges each span with those in `nested[span]` that report the same call.

        A model span that only wraps other model calls becomes an agent span.
        """
        above_model: set[ParsedSpan | None] = set()
        for outer in reversed(self._top_down):
            inner = [parsed for parsed in nested.get(outer, ()) if parsed.kind is outer.kind]
            if outer.kind is TOOL:
                for parsed in inner:
                    if _is_same_call(outer, parsed):
                        outer.failed = (
                            outer.failed if len(inner) > 1 else outer.failed or _failed(parsed)
                        )
                        _merge(outer, parsed)
            elif len(inner) == 1:
                _merge(outer, inner[0])
            elif outer.kind is MODEL and outer in above_model and (inner or not outer.tokens):
                for parsed in inner[-1:]:
                    parsed.merge(outer)
                outer.kind = AGENT
            if outer.kind is MODEL or (outer in above_model and outer.kind is not TOOL):
                above_model.add(self.parents[outer])

    def _merge_duplicates(self) -> None:
        """Merges overlapping model spans with equal token counts: two tracers saw one call."""
        last = None
        for parsed in self.spans:
            if parsed.kind is not MODEL:
                continue
            if (
                last
                and parsed.tokens
                and parsed.tokens == last.tokens
                and _overlap(last.span, parsed.span)
            ):
                _merge(last, parsed)
            else:
                last = parsed

    def tokens(self) -> Iterator[int]:
        """The token count of each model call, and of each agent span with no count below it."""
        covered: set[ParsedSpan | None] = set()
        for parsed in reversed(self._top_down):
            counts = parsed.kind is MODEL or (parsed.kind is AGENT and parsed not in covered)
            if counts and parsed.tokens is not None:
                yield parsed.tokens
                covered.add(self.parents[parsed])
            elif parsed in covered:
                covered.add(self.parents[parsed])

    def outermost(self) -> list[ParsedSpan]:
        """The spans around the steps, outermost first. They may hold the question and answer."""
        return [d for d in self._top_down if d.kind not in _STEPS and d not in self.callers]


def _guess_kind(span: Span, may_be_tool: bool) -> SpanKind | None:
    if any(key.startswith(_MODEL_SIGNS) for key in span.attributes):
        return MODEL
    if any(event.name.startswith("gen_ai.") for event in span.events):
        return MODEL
    if not span.attributes:
        return None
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


def _is_same_call(outer: ParsedSpan, inner: ParsedSpan) -> bool:
    """Whether two nested tool spans are one call, as a framework's and its MCP client's are."""
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    name = dispatched_call(outer.name, arguments_of(outer.input))[0]
    return name == inner.name or name.endswith(tuple(mark + inner.name for mark in "_.-/"))


def _failed(parsed: ParsedSpan) -> bool:
    return parsed.failed or parsed.span.status is Status.ERROR


def _overlap(one: Span, other: Span) -> bool:
    return one.name != other.name and (other.start or 0) < (one.end or 0)


def _merge(kept: ParsedSpan, duplicate: ParsedSpan) -> None:
    """Moves what `duplicate` holds into `kept`, so that `duplicate` is no longer a step."""
    kept.merge(duplicate)
    if duplicate.tokens is not None:
        kept.tokens = duplicate.tokens
    duplicate.kind, duplicate.tokens = OTHER, None
    duplicate.input = duplicate.output = None
