"""Turns the spans of a trace into steps for the builder, and lists what the trace lacks."""

from typing import Any

from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.assemble.retrieved import has_documents
from upriver._formats.assemble.spans import length_limits
from upriver._formats.assemble.spans.attributes import run_attributes
from upriver._formats.assemble.spans.tree import SpanTree
from upriver._formats.assemble.speakers import split_blocks
from upriver._formats.dialects import producer_of
from upriver._formats.dialects.parsed_span import AGENT, MODEL, TOOL, ParsedSpan
from upriver._formats.span import Span, decoded
from upriver._messages.message import ChatMessage
from upriver._messages.requests import prompt_of, reply_of
from upriver._messages.usage import total
from upriver._messages.wrappers import result_of, span_arguments
from upriver._model import ABSENT, EMPTY, Capture, Content, Kind, Run, Status, Step
from upriver._text.json_values import as_dict, as_text, first
from upriver._text.lenient_json import structured

# Exceptions that are control flow: waiting for a person, or passing the turn to another agent.
_PAUSES = (
    "GraphInterrupt",
    "NodeInterrupt",
    "InterruptException",
    "ApprovalRequired",
    "CallDeferred",
)
_HANDOFFS = ("ParentCommand",)
_TASK_KEYS = ("task", "question", "query", "user_msg", "message", "inputs")
_OUTCOME_KEYS = ("answer", "output", "raw", "result", "response", "outputs")


def fill_run(run: Run, tree: SpanTree) -> None:
    """Gives `run` the steps, user messages, token count, producer and gaps of `tree`."""
    run.gaps += tree.gaps
    run.attributes = run_attributes(parsed.span for parsed in tree.spans)
    if not tree.steps:
        return
    if model := next((p.name for p in tree.steps if p.kind is MODEL and p.name), ""):
        run.attributes["model"] = model  # surer than an attribute of some other span
    limit = length_limits.length_limit(tree.spans)
    if limit is not None:
        length_limits.mark_messages(tree.steps, limit)
    tool_spans = any(parsed.kind is TOOL and not parsed.retrieves for parsed in tree.steps)
    builder = RunBuilder(run, traced=True, tool_spans=tool_spans)
    _number_unnamed_agents(tree.steps)
    steps: dict[ParsedSpan, Step] = {}
    lost = _lost_requests(tree)
    for parsed in tree.steps:
        step = steps[parsed] = _step(parsed)
        if parsed.kind is TOOL:
            _fill_call(step, parsed, limit)
            if parsed in lost:
                builder.history(lost[parsed], step)
            builder.tool_span(step, retrieves=parsed.retrieves and parsed not in tree.callers)
            continue
        caller = steps.get(tree.callers[parsed]) if parsed in tree.callers else None
        builder.model_call(step, _prompt(parsed), parsed.reply, caller.id if caller else None)
    last = tree.steps[-1]
    enclosing = tree.outermost()
    needs_root_output = last.kind is TOOL or last.lacks_reply or last in tree.callers
    builder.finish(
        _root_output(enclosing, limit) if needs_root_output else ABSENT,
        delegated=last in tree.callers,
    )
    if not run.user_messages:
        run.user_messages += _root_input(enclosing)
    if run.user_messages:
        for step in run.steps:
            step.turn = step.turn or 1
    run.tokens = total(*tree.tokens())
    run.producer, run.capture_hint = producer_of(tree.steps[0])
    run.gaps += _gaps(tree, tool_spans, run.capture_hint)


def _prompt(parsed: ParsedSpan) -> list[ChatMessage]:
    has_system = not parsed.system or (parsed.prompt and parsed.prompt[0].role == "system")
    return parsed.prompt if has_system or not parsed.prompt else parsed.system + parsed.prompt


def _lost_requests(tree: SpanTree) -> dict[ParsedSpan, list[ChatMessage]]:
    """The conversation up to its request, for each tool span that precedes every prompt.

    The model calls before such a span were lost, or were traced without their prompts.
    """
    early: dict[str, ParsedSpan] = {}
    for parsed in tree.steps:
        if parsed.kind is TOOL and not parsed.retrieves:
            early.setdefault(parsed.call_id or parsed.name, parsed)
        elif parsed.prompt and early:
            prompt = _prompt(parsed)
            requests = {
                early[key]: prompt[: number + 1]
                for number, message in enumerate(prompt)
                for call in message.calls
                if (key := call.id if call.id in early else call.tool) in early
            }
            replies = [m for p in tree.steps if p.kind is MODEL and not p.prompt for m in p.reply]
            return {} if any(message.calls for message in replies) else requests
        elif parsed.prompt:
            break
    return {}


def _number_unnamed_agents(spans: list[ParsedSpan]) -> None:
    """Renames agents that have a random id as their name, so that fingerprints are stable."""
    names = dict.fromkeys(parsed.agent for parsed in spans)
    ids = [
        name for name in names if len(name) >= 16 and not name.lower().strip("0123456789abcdef-")
    ]
    numbered = {name: f"agent-{number}" for number, name in enumerate(ids, 1)}
    for parsed in spans if numbered else ():
        parsed.agent = numbered.get(parsed.agent, parsed.agent)


def _inferred_finish(parsed: ParsedSpan) -> str:
    """ "tool_call" if the reply ends with a complete call, and so was not cut off; else empty."""
    calls = parsed.reply[-1].calls if parsed.reply else ()
    return "tool_call" if calls and type(structured(calls[-1].arguments.text)) is dict else ""


def _step(parsed: ParsedSpan) -> Step:
    span = parsed.span
    step = Step(
        span.id,
        Kind.TOOL if parsed.kind is TOOL else Kind.REASON,
        parsed.name,
        parsed.agent,
        status=span.status,
        call_id=parsed.call_id,
        tokens=parsed.tokens,
        finish=parsed.finish or _inferred_finish(parsed),
        start=span.start,
        end=span.end,
        line=span.line,
    )
    if parsed.failed or span.status is Status.ERROR:
        step.status, step.error = _failure(span)
        if parsed.kind is MODEL and "max_output_tokens" in step.error:
            step.finish = step.finish or "length"
    return step


def _failure(span: Span) -> tuple[Status, str]:
    """The status and the message of a span that raised. Some exceptions are not failures."""
    raised = next((event.attributes for event in span.events if event.name == "exception"), {})
    kind = as_text(raised.get("exception.type")) or span.text("error.type")
    message = span.message or as_text(raised.get("exception.message")) or kind
    name = (kind or message[:100].replace(":", "(").partition("(")[0]).rpartition(".")[2]
    if name in _HANDOFFS:
        return Status.UNSET, ""
    return Status.PAUSED if name in _PAUSES else Status.ERROR, message


def _fill_call(step: Step, parsed: ParsedSpan, limit: int | None) -> None:
    step.arguments = span_arguments(parsed.input)
    step.output, failed = result_of(parsed.output)
    if limit is not None:
        step.arguments = _mark_if_cut(step.arguments, parsed.input, limit)
        step.output = _mark_if_cut(step.output, parsed.output, limit)
    if parsed.retrieves:
        # The application made this call, and later calls do not depend on knowing its query.
        step.arguments = step.arguments if step.arguments.text else Content("{}")
        step.history = parsed.implied
        if not has_documents(step.output.text):
            step.output = ABSENT
    if parsed.cut and step.output.whole:
        step.output = Content(step.output.text, Capture.CUT)
    if parsed.refused:
        step.status, step.output = Status.REFUSED, EMPTY
    elif step.status is Status.PAUSED:
        step.output = EMPTY
    elif failed:
        step.status = Status.ERROR


def _mark_if_cut(content: Content, written: Any, limit: int | None) -> Content:
    cut = type(written) is str and len(written) == limit
    return Content(content.text, Capture.CUT) if cut else content


def _root_input(enclosing: list[ParsedSpan]) -> list[Content]:
    """The user's messages in the outermost span's input. Used if no prompt has them."""
    given = next((decoded(parsed.input) for parsed in enclosing if parsed.input is not None), None)
    value = structured(given)
    messages = prompt_of(value) or prompt_of(first(as_dict(value), *_TASK_KEYS))
    words = [
        (split_blocks(message.content.text)[0], message)
        for message in messages
        if message.role == "user"
    ]
    return [Content(text, message.content.capture) for text, message in words if text]


def _root_output(enclosing: list[ParsedSpan], limit: int | None) -> Content:
    """The answer in the output of the outermost agent span or root span that has one."""
    for parsed in enclosing:
        is_whole_turn = parsed.kind is AGENT or not parsed.span.parent
        if is_whole_turn and parsed.output is not None and parsed.span.status is not Status.ERROR:
            written = decoded(parsed.output)
            inner = first(as_dict(structured(written)), *_OUTCOME_KEYS)
            reply = reply_of(inner or written)
            if reply and reply[-1].role == "assistant" and not reply[-1].calls:
                return _mark_if_cut(reply[-1].content, written, limit)
    return ABSENT


def _gaps(tree: SpanTree, tool_spans: bool, hint: str) -> list[str]:
    """The reasons to think that steps are missing, for `Run.gaps`."""
    gaps = []
    if dropped := sum(parsed.span.dropped for parsed in tree.steps):
        gaps.append(
            f"the tracer dropped {dropped} attributes or events at its limits "
            "(raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT)"
        )
    models = [d for d in tree.steps if d.kind is MODEL and d.span.status is not Status.ERROR]
    needed = models[:1] if tool_spans else models  # the first prompt has the earlier turns
    if any(d.prompt and d.prompt[-1].content.capture is Capture.CUT for d in needed):
        gaps.append("the tracer cut a prompt short (raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT)")
    if models and models[0].prompt and models[0].prompt[0].role == "tool":
        gaps.append("the first prompt starts with a tool's result, so earlier steps are missing")
    if not any(d.prompt for d in models) and (orphan := _below_lost_span(tree)):
        gaps.append(
            f"the parent of the span on line {orphan.line} is missing, and may be a tool call; "
            "export every span of the trace"
        )
    if not tool_spans and models and (models[-1].lacks_reply or _lacks_results(models)):
        gaps.append(
            f"tool calls would show only in the model's messages, and those are missing; {hint}"
        )
    return gaps


def _below_lost_span(tree: SpanTree) -> Span | None:
    """A span whose parent was lost. With no prompts, nothing else would show a lost call.

    A trace with no root may be one service's part, whose steps have their parents elsewhere.
    """
    ids = {parsed.span.id for parsed in tree.spans}
    orphans = [p for p in tree.spans if p.span.parent and p.span.parent not in ids]
    if not orphans:
        return None
    above: set[ParsedSpan] = set()
    for step in tree.steps:
        parsed: ParsedSpan | None = step
        while parsed and parsed not in above:
            above.add(parsed)
            parsed = tree.parents[parsed]
    rooted = {p.span.trace for p in tree.spans if not p.span.parent and not p.span.partial}
    elsewhere = {p.span.parent for p in orphans if p in above and p.span.trace not in rooted}
    return next((p.span for p in orphans if p.span.parent not in elsewhere), None)


def _lacks_results(models: list[ParsedSpan]) -> bool:
    return not models[-1].prompt or any(d.lacks_reply and d.lacks_prompt for d in models)
