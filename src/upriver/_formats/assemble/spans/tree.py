"""Decides which spans of a trace are steps. A call that several spans report counts once."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from upriver._formats.assemble.retrieved import RetrievedText
from upriver._formats.assemble.spans import duplicates, kinds, reranking
from upriver._formats.assemble.spans.order import Order
from upriver._formats.assemble.unread import UnreadLog
from upriver._formats.dialects import claude_code, parse_span
from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan
from upriver._formats.dialects.plain import has_content
from upriver._formats.span import Span, decoded
from upriver._messages.wrappers import result_of
from upriver._model import Status

_STEPS = (MODEL, TOOL)
_RECENT = 16  # how many tool spans a later one is compared with


class SpanTree:
    """The parsed spans of one trace, given in order of their start, with their parents.

    `steps` has the model calls and the tool calls, without duplicates and in order. `gaps` has
    the reasons to doubt that.
    """

    def __init__(self, spans: list[Span], cache: TraceCache) -> None:
        self.spans = [parse_span(span, cache) for span in spans]
        by_id = {parsed.span.id: parsed for parsed in reversed(self.spans)}
        self.parents = {parsed: by_id.get(parsed.span.parent) for parsed in self.spans}
        self.gaps: list[str] = []
        self._top_down = self._parents_first()
        if self.gaps:  # the parents are wrong, so the clocks are the better guide
            self.parents, self._top_down = dict.fromkeys(self.spans), self.spans
        for child, parent in self.parents.items():
            if parent and parent.kind is TOOL:
                claude_code.add_outcome(child.span, parent)
        self._guess_kinds(cache)
        self._find_other_calls(cache)
        self._find_lone_rerankers()
        self._drop_judges()
        self.callers: dict[ParsedSpan, ParsedSpan] = {}  # the tool call that each span ran inside
        self._drop_implied_retrievals()
        self._merge_nested()
        self._merge_duplicates()
        self._merge_tool_duplicates()
        steps = [parsed for parsed in self._top_down if parsed.kind in _STEPS]
        order = Order(steps, self.callers)
        if early := order.unplaced(self.parents):
            self.gaps.append(
                f"the call on line {early.span.line} starts before its parent span, and no call id "
                "gives its place; synchronise the hosts' clocks"
            )
        self.steps = order.sorted()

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
                    self.gaps[:] = [
                        "spans name each other as parent, so their nesting is not known"
                    ]
                    break
                path[parsed := parent] = None
            placed.update(dict.fromkeys(reversed(path)))
        return list(placed)

    def _guess_kinds(self, cache: TraceCache) -> None:
        """Guesses the kind of each span that no dialect could classify."""
        unknown = [parsed for parsed in self.spans if parsed.kind in (None, AGENT)]
        found = {parsed.kind for parsed in self.spans}
        if None not in found and not found.isdisjoint(_STEPS):
            return
        inner = set(self.parents.values())
        has_requests = any(message.calls for parsed in self.spans for message in parsed.reply)
        for parsed in unknown:
            is_leaf = parsed not in inner
            if parsed.kind is None:
                may_be_tool = is_leaf and not has_requests and TOOL not in found
                kind = kinds.guess_kind(parsed.span, may_be_tool)
            else:
                kind = MODEL if found.isdisjoint(_STEPS) else None
            if kind is None:
                continue
            guess = parse_span(parsed.span, cache, kind)
            # An agent span counts as a model call only if its output lists tool calls.
            if parsed.kind is None or any(message.calls for message in guess.reply):
                _become(parsed, guess)

    def _find_other_calls(self, cache: TraceCache) -> None:
        """Looks at the innermost spans that are no step and are inside none.

        One that is named as a requested tool is that, and so is a retrieval. One that has content
        and states an unknown kind is a gap.
        """
        inner = set(self.parents.values())
        leaves = [p for p in self.spans if p.kind in (None, OTHER) and p not in inner]
        leaves = [
            parsed
            for parsed in leaves
            if parsed.unknown_kind
            or _has_content(parsed)
            or kinds.is_plainly_retrieval(parsed.span)
        ]
        if not leaves:
            return
        inside: set[ParsedSpan | None] = set()
        for parsed in self._top_down:
            if parsed.kind in _STEPS or self.parents[parsed] in inside:
                inside.add(parsed)
        requested = {c.tool for p in self.spans for message in p.reply for c in message.calls}
        unread = UnreadLog()
        for parsed in (leaf for leaf in leaves if leaf not in inside):
            span = parsed.span
            if parsed.kind is None and span.name in requested:
                _become(parsed, parse_span(span, cache, TOOL))
            elif self._is_retrieval(parsed):
                _become(parsed, parse_span(span, cache, TOOL))
                parsed.retrieves = parsed.implied = True
            elif parsed.unknown_kind and has_content(span):
                unread.add("span", parsed.unknown_kind, span.line)
        self.gaps += unread.gaps()

    def _is_retrieval(self, parsed: ParsedSpan) -> bool:
        """Whether the span's name says so. If it only suggests it, a prompt must quote the span."""
        span = parsed.span
        if not _has_content(parsed):
            return kinds.is_plainly_retrieval(span)
        if kinds.is_named_as_retrieval(span):
            return True
        if not kinds.may_be_retrieval(span):
            return False
        output, given = (result_of(decoded(v))[0].text for v in (parsed.output, parsed.input))
        return self._prompts.is_in(output, given)

    @cached_property
    def _prompts(self) -> RetrievedText:
        """The text that the prompts have in the user's or the system's role, from no known call."""
        messages = (m for parsed in self.spans for m in (*parsed.system, *parsed.prompt))
        known, found = RetrievedText(), RetrievedText()
        for call in (parsed for parsed in self.spans if parsed.kind is TOOL):
            known.add(result_of(call.output)[0].text, "")
        for text in {m.content.text for m in messages if m.role in ("user", "system")}:
            found.add(known.without(text), "")
        return found

    def _find_lone_rerankers(self) -> None:
        """Makes a retrieval of each reranker whose documents no earlier call returned."""
        rerankers = {
            p for p in self.spans if p.kind in (None, OTHER) and reranking.is_reranker(p.span)
        }
        known, has_call = RetrievedText(), False
        inside: set[ParsedSpan | None] = set()
        for parsed in self._top_down if rerankers else ():
            if parsed in rerankers and self.parents[parsed] not in inside:
                query, documents = reranking.content_of(parsed)
                if not (known.is_in(documents, query) if documents else has_call):
                    parsed.kind, parsed.input, parsed.output = TOOL, query, documents or None
                    parsed.retrieves = parsed.implied = True
            if parsed.kind is TOOL:
                known.add(result_of(parsed.output)[0].text, "")
                has_call = True
            if parsed.kind is TOOL or self.parents[parsed] in inside:
                inside.add(parsed)

    def _drop_judges(self) -> None:
        """Drops an evaluator's model calls that call no tool, unless there are no other steps.

        Their prompts quote the run in the user's role, and their replies are not its answer.
        """
        inside = {parsed for parsed in self.spans if parsed.evaluates}
        for parsed in self._top_down if inside else ():
            if self.parents[parsed] in inside:
                inside.add(parsed)
        if inside and any(p.kind in _STEPS and p not in inside for p in self.spans):
            for parsed in inside:
                if parsed.kind is MODEL and not any(message.calls for message in parsed.reply):
                    parsed.kind, parsed.tokens = OTHER, None

    def _drop_implied_retrievals(self) -> None:
        """Keeps a vector store's span only if no tool call or declared retrieval covers it."""
        implied = [parsed for parsed in self.spans if parsed.implied]
        calls = [p.span for p in self.spans if p.kind is TOOL and not p.implied] if implied else []
        starts = [span.start or 0 for span in calls]
        for parsed in implied:
            start = parsed.span.start or 0
            before = bisect_right(starts, start)
            if any(start < (span.end or 0) for span in calls[max(0, before - _RECENT) : before]):
                parsed.kind, parsed.retrieves = OTHER, False

    def _merge_nested(self) -> None:
        """Passes agent names down the tree, merges nested spans of one call, and sets `callers`."""
        ancestors: dict[ParsedSpan, ParsedSpan] = {}  # the nearest step or agent above each span
        nested: defaultdict[ParsedSpan, list[ParsedSpan]] = defaultdict(list)
        for parsed in self._top_down:
            if parsed.kind is TOOL and not parsed.name:
                parsed.name = kinds.tool_name(parsed.span.name) or parsed.span.name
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
                    if duplicates.is_same_nested_call(outer, parsed, only=len(inner) == 1):
                        outer.failed = (
                            outer.failed if len(inner) > 1 else outer.failed or _failed(parsed)
                        )
                        _merge(outer, parsed)
                    elif parsed.retrieves and parsed.output is None and outer.output is not None:
                        parsed.kind = OTHER  # what the model got of it is the tool's result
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
                and last.span.name != parsed.span.name
                and duplicates.overlap(last.span, parsed.span)
            ):
                _merge(last, parsed)
            else:
                last = parsed

    def _merge_tool_duplicates(self) -> None:
        """Merges the spans of one tool call that two tracers did not nest."""
        recent: list[ParsedSpan] = []
        for parsed in self.spans:
            if parsed.kind is not TOOL:
                continue
            start = parsed.span.start or 0
            if recent:
                recent = [one for one in recent[-_RECENT:] if start < (one.span.end or 0)]
            same = next((one for one in recent if duplicates.is_same_tool_call(one, parsed)), None)
            if same is None:
                recent.append(parsed)
                continue
            recent.remove(same)
            kept, other = (parsed, same) if duplicates.is_mcp(same) else (same, parsed)
            kept.failed |= _failed(other)
            _merge(kept, other)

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


def _become(parsed: ParsedSpan, guess: ParsedSpan) -> None:
    """Gives `parsed` the kind and the content of `guess`, a second reading of its span."""
    parsed.input = parsed.output = None
    parsed.merge(guess)
    parsed.kind, parsed.tokens, parsed.failed = guess.kind, guess.tokens, guess.failed
    parsed.retrieves = guess.retrieves


def _has_content(parsed: ParsedSpan) -> bool:
    return parsed.output is not None or has_content(parsed.span)


def _failed(parsed: ParsedSpan) -> bool:
    return parsed.failed or parsed.span.status is Status.ERROR


def _merge(kept: ParsedSpan, duplicate: ParsedSpan) -> None:
    """Moves what `duplicate` holds into `kept`, so that `duplicate` is no longer a step."""
    kept.merge(duplicate)
    if duplicate.tokens is not None:
        kept.tokens = duplicate.tokens
    duplicate.kind, duplicate.tokens = OTHER, None
    duplicate.input = duplicate.output = None
