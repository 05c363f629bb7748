"""Builds a run from the SDK's record of each decorated function's arguments and return value."""

from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.assemble.spans.attributes import attributes_in
from upriver._messages.requests import prompt_of, reply_of, tools_of_request
from upriver._messages.usage import total
from upriver._messages.wrappers import arguments_of, result_of
from upriver._model import EMPTY, Kind, Run, Status, Step
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import parse


def run_of_sdk_calls(calls: Run) -> Run:
    """A run in which the model calls in `calls` are read as messages and linked to tool calls."""
    run = Run(calls.id, producer="Upriver SDK", tools=calls.tools)
    run.capture_hint = "call run.prompt() and run.answer(), and decorate each tool"
    turns = {step.line: step.turn for step in calls.steps}
    ran_tools = any(step.kind is Kind.TOOL for step in calls.steps)
    builder = RunBuilder(run, traced=True, tool_spans=ran_tools)
    for step in calls.steps:
        if step.kind is Kind.TOOL:
            _tool_call(builder, step)
        elif step.kind is Kind.REASON and not step.recipient:
            _model_call(builder, step)
        else:
            builder.add(step)
    builder.finish()
    run.tokens = total(*(step.tokens for step in run.steps))
    if calls.user_messages:  # given to `run.prompt()`, so surer than the prompts
        run.user_messages = calls.user_messages
        for step in run.steps:
            step.turn = turns.get(step.line, 0)
    return run


def _tool_call(builder: RunBuilder, step: Step) -> None:
    step.arguments = arguments_of(step.arguments.text)
    step.output, failed = result_of(step.output.text)
    if failed and step.ran:
        step.status = Status.ERROR
    builder.tool_span(step)


def _model_call(builder: RunBuilder, step: Step) -> None:
    request = as_dict(parse(step.arguments.text))
    # If no parameter has a known name, the first one is taken to hold the messages.
    prompt = prompt_of(request) or prompt_of(next(iter(request.values()), []))
    reply = reply_of(step.output.text) if step.output.text else []
    builder.run.tools.update((tool.name, tool) for tool in tools_of_request(request))
    builder.run.attributes = attributes_in(request) | builder.run.attributes
    if isinstance(model := request.get("model"), str):
        step.name = model
    step.arguments, step.tokens = EMPTY, total(*(message.tokens for message in reply))
    builder.model_call(step, prompt, reply, None)
