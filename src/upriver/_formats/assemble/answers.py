"""Finds the final answer of a run."""

import re

from upriver._formats.assemble.indirect_calls import is_answer_tool
from upriver._formats.assemble.pairing import better_result
from upriver._lexicon import WordLists, load
from upriver._model import EMPTY, Content, Kind, Run, Status, Step
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import dump, parse
from upriver._text.words import name_words

_WORDS = WordLists("answer_tools")
_FORM_MESSAGES = 8  # how far before a `submit` to look for input to a form
_STOP_WORD = r"echo [\\\"']{0,2}([A-Z]{2,20}(?:_[A-Z]{2,20}){1,9})\b"


def final_answer(last: Step, run: Run, stated: Content, *, delegated: bool) -> Step | None:
    """The answer step that follows the step `last`, or None if the run has no answer.

    `stated` is the output of the agent's own span. It is used if `last` gives no answer. It is
    also preferred if `delegated` is set, which means that `last` is a subagent's step.
    """
    given = answer_in(last, run, _request(last, run))
    from_last_step = given is not None and not (delegated and stated.whole)
    if not from_last_step and (not stated.text or last.status is Status.PAUSED):
        return None
    return Step(
        "answer",
        Kind.ANSWER,
        agent=last.agent,
        output=better_result(given or EMPTY, stated) if from_last_step else stated,
        references=(last.id,) if from_last_step else (),
        start=last.end,
        end=last.end,
        line=last.line,
        place=last.place,
    )


def answer_in(step: Step, run: Run, request: int | None) -> Content | None:
    """What `step` tells the user if it is the last of a turn; None if it leaves the turn open.

    A turn ends with a reply that calls no tool, or with a call that hands in the work. For a
    call, `request` is the index in `Run.messages` of the reply that asked for it.
    """
    if step.recipient or step.status in (Status.ERROR, Status.REFUSED):
        return None
    if step.kind is Kind.TOOL:
        return _handed_in(step, run, request)
    if step.kind is Kind.ANSWER or is_answer_tool(step.name):
        return step.output
    calls = step.reply is not None and run.messages[step.reply].calls
    is_reply = not calls and step.finish != "tool_call" and step.output != EMPTY
    return step.output if is_reply else None


def _handed_in(call: Step, run: Run, request: int | None) -> Content | None:
    """The answer in a call such as `finish`: its argument, or the text that came with it."""
    name = name_words(call.name.rpartition("__")[2])
    arguments = parse(call.arguments.text or "{}")
    fields = {"_".join(name_words(key)): value for key, value in as_dict(arguments).items()}
    if _ends_turn(name) and fields.keys() <= _WORDS.texts | _WORDS.others:
        if name == ("submit",) and _follows_form_input(run, request):
            return None
        given = (fields[key] for key in load("answer_tools")["texts"] if key in fields)
        value = arguments if type(arguments) is str else next(given, "")
        if value != "" or not call.arguments.whole:
            return Content(value if type(value) is str else dump(value), call.arguments.capture)
    elif fields.get("command") != "submit" and not _prints_stop_word(call, run):
        return None
    return EMPTY if request is None else run.messages[request].content


def _ends_turn(name: tuple[str, ...]) -> bool:
    hands_off = not _WORDS.handoff_verbs.isdisjoint(name) and not _WORDS.people.isdisjoint(name)
    return hands_off or "_".join(name) in _WORDS.tools


def _follows_form_input(run: Run, request: int | None) -> bool:
    """Whether the message `request`, or one just before it, calls a tool that fills in a form."""
    for _ in range(_FORM_MESSAGES):
        if request is None:
            break
        message = run.messages[request]
        if any(not _WORDS.form_verbs.isdisjoint(name_words(call.tool)) for call in message.calls):
            return True
        request = message.previous
    return False


def _prints_stop_word(call: Step, run: Run) -> bool:
    """Whether `call` prints a word such as `TASK_DONE`, which the prompt gave it to end the run."""
    found = re.search(_STOP_WORD, call.arguments.text) if "echo " in call.arguments.text else None
    if not found or _WORDS.stop_word_parts.isdisjoint(name_words(found[1])):
        return False
    return any(found[1] in prompt.text for prompt in (*run.system_prompts, *run.user_messages[:1]))


def _request(step: Step, run: Run) -> int | None:
    """The index in `Run.messages` of the last reply that calls the tool of `step`."""
    if step.kind is Kind.TOOL:
        for index in reversed(range(len(run.messages))):
            if any(call.tool == step.name for call in run.messages[index].calls):
                return index
    return None
