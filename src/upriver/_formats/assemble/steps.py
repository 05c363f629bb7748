"""Hands the drafts of a trace to the builder as steps, and notes what the trace lacks."""

from typing import Any

from upriver._formats.assemble import length_limits
from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.assemble.span_tree import Tree
from upriver._formats.assemble.speakers import own_words
from upriver._formats.dialects import producer_of
from upriver._formats.dialects.draft import AGENT, MODEL, TOOL, Draft
from upriver._formats.span import Span, decoded
from upriver._messages.requests import prompt_of, reply_of
from upriver._messages.usage import total
from upriver._messages.wrappers import result_of, span_arguments
from upriver._model import ABSENT, EMPTY, Capture, Content, Kind, Run, Status, Step
from upriver._text.json_values import as_dict, as_text, first, structured

# Exceptions that are control flow: waiting for a person, or passing the turn to another agent.
_PAUSES = (
    "GraphInterrupt",
    "NodeInterrupt",
    "InterruptException",
    "ApprovalRequired",
    "CallDeferred",
)
_JUMPS = ("ParentCommand",)
_TASK_KEYS = ("task", "question", "query", "user_msg", "message", "inputs")
_OUTCOME_KEYS = ("answer", "output", "raw", "result", "response", "outputs")


def assemble(run: Run, tree: Tree) -> None:
    if not tree.steps:
        return
    cap = length_limits.length_cap(tree.drafts)
    if cap is not None:
        length_limits.mark_messages(tree.steps, cap)
    tool_spans = any(draft.role is TOOL for draft in tree.steps)
    builder = RunBuilder(run, traced=True, tool_spans=tool_spans)
    _number_unnamed_agents(tree.steps)
    steps: dict[Draft, Step] = {}
    for draft in tree.steps:
        step = steps[draft] = _step(draft)
        if draft.role is TOOL:
            _fill_call(step, draft, cap)
            builder.tool_span(step)
            continue
        has_system = not draft.system or (draft.prompt and draft.prompt[0].role == "system")
        prompt = draft.prompt if has_system or not draft.prompt else draft.system + draft.prompt
        caller = steps.get(tree.callers[draft]) if draft in tree.callers else None
        builder.model_call(step, prompt, draft.reply, caller.id if caller else None)
    last = tree.steps[-1]
    around = tree.outermost()
    needs_outcome = last.role is TOOL or last.lacks_reply or last in tree.callers
    builder.finish(
        _outcome(around, cap) if needs_outcome else ABSENT, delegated=last in tree.callers
    )
    if not run.user_messages:
        run.user_messages += _task(around)
    if run.user_messages:
        for step in run.steps:
            step.turn = step.turn or 1
    run.tokens = total(*tree.tokens())
    run.producer, run.capture_hint = producer_of(tree.steps[0])
    run.gaps += _gaps(tree, tool_spans)


def _number_unnamed_agents(drafts: list[Draft]) -> None:
    """Some frameworks name such an agent by a random id, which would change every fingerprint."""
    names = dict.fromkeys(draft.agent for draft in drafts)
    ids = [
        name for name in names if len(name) >= 16 and not name.lower().strip("0123456789abcdef-")
    ]
    numbered = {name: f"agent-{number}" for number, name in enumerate(ids, 1)}
    for draft in drafts if numbered else ():
        draft.agent = numbered.get(draft.agent, draft.agent)


def _evident_finish(draft: Draft) -> str:
    """A reply that ends with a complete call was not cut off."""
    calls = draft.reply[-1].calls if draft.reply else ()
    return "tool_call" if calls and type(structured(calls[-1].arguments.text)) is dict else ""


def _step(draft: Draft) -> Step:
    span = draft.span
    step = Step(
        span.id,
        Kind.TOOL if draft.role is TOOL else Kind.REASON,
        draft.name,
        draft.agent,
        status=span.status,
        call_id=draft.call_id,
        tokens=draft.tokens,
        finish=draft.finish or _evident_finish(draft),
        start=span.start,
        end=span.end,
        line=span.line,
    )
    if draft.failed or span.status is Status.ERROR:
        step.status, step.error = _failure(span)
        if draft.role is MODEL and "max_output_tokens" in step.error:
            step.finish = step.finish or "length"
    return step


def _failure(span: Span) -> tuple[Status, str]:
    raised = next((event.attributes for event in span.events if event.name == "exception"), {})
    kind = as_text(raised.get("exception.type")) or span.text("error.type")
    message = span.message or as_text(raised.get("exception.message")) or kind
    name = (kind or message[:100].replace(":", "(").partition("(")[0]).rpartition(".")[2]
    if name in _JUMPS:
        return Status.UNSET, ""
    return Status.PAUSED if name in _PAUSES else Status.ERROR, message


def _fill_call(step: Step, draft: Draft, cap: int | None) -> None:
    step.arguments = span_arguments(draft.given)
    step.output, failed = result_of(draft.returned)
    if cap is not None:
        step.arguments = _capped(step.arguments, draft.given, cap)
        step.output = _capped(step.output, draft.returned, cap)
    if step.status is Status.PAUSED:
        step.output = EMPTY
    elif failed:
        step.status = Status.ERROR


def _capped(content: Content, written: Any, cap: int | None) -> Content:
    cut = type(written) is str and len(written) == cap
    return Content(content.text, Capture.CUT) if cut else content


def _task(around: list[Draft]) -> list[Content]:
    """The user's words as the outermost span has them, for when no prompt does."""
    given = next((decoded(draft.given) for draft in around if draft.given is not None), None)
    value = structured(given)
    asked = prompt_of(value) or prompt_of(first(as_dict(value), *_TASK_KEYS))
    words = [(own_words(said.content.text), said) for said in asked if said.role == "user"]
    return [Content(text, said.content.capture) for text, said in words if text]


def _outcome(around: list[Draft], cap: int | None) -> Content:
    for draft in around:
        is_whole_turn = draft.role is AGENT or not draft.span.parent
        if is_whole_turn and draft.returned is not None and draft.span.status is not Status.ERROR:
            written = decoded(draft.returned)
            inner = first(as_dict(structured(written)), *_OUTCOME_KEYS)
            reply = reply_of(inner or written)
            if reply and reply[-1].role == "assistant" and not reply[-1].calls:
                return _capped(reply[-1].content, written, cap)
    return ABSENT


def _gaps(tree: Tree, tool_spans: bool) -> list[str]:
    gaps = []
    if dropped := sum(draft.span.dropped for draft in tree.steps):
        gaps.append(
            f"the tracer dropped {dropped} attributes or events at its limits "
            "(raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT)"
        )
    models = [d for d in tree.steps if d.role is MODEL and d.span.status is not Status.ERROR]
    exposed = models[:1] if tool_spans else models  # the first prompt has the earlier turns
    if any(d.prompt and d.prompt[-1].content.capture is Capture.CUT for d in exposed):
        gaps.append("the tracer cut a prompt short (raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT)")
    if not tool_spans and models and (models[-1].lacks_reply or _results_unseen(models)):
        gaps.append("tool calls would show only in the model's messages, and those are missing")
    return gaps


def _results_unseen(models: list[Draft]) -> bool:
    return not models[-1].prompt or any(d.lacks_reply and d.lacks_prompt for d in models)
