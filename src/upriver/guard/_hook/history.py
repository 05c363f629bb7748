"""The run that ends with the pending call, and what it may lack."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from upriver._formats.containers.claude_code.records import SUBAGENT_TOOLS
from upriver._model import ABSENT, EMPTY, Kind, Run, Status, Step
from upriver._text.json_values import as_text
from upriver.guard._grader import is_open
from upriver.guard._hook.events import Event
from upriver.guard._hook.log import Entry
from upriver.guard._hook.memory import Memory, memory_of
from upriver.guard._hook.reading import ALL_EVENTS, Known, reads_as_refusal

_NAMED_FILE = r"(?<!\S)@[\w\"~./]"
_NO_LOG = "the transcript does not reach this call, and the hook has no log of the session"


class History(NamedTuple):
    run: Run
    pending: Step  # the last of the run's calls
    lacking: str  # why the run may not be all that came before, as a clause
    is_masked: bool  # a secret in it is known only by its placeholder
    awaits_result: bool  # a call of this turn has none, and no transcript says why
    ran: Callable[[], set[str]]  # the calls that are known to have run, by id


def history_of(event: Event, pending: Entry, log: list[Entry]) -> History:
    """`log` has the entries before `pending`."""
    memory = memory_of(event.session)
    with memory.lock:
        run, reading = memory.read(event, pending, log)
    known, missing = reading.known, reading.missing
    step = next(step for step in reversed(run.steps) if step.call_id == pending.id)
    # A reply's later records change these, and the engines would then start again for nothing.
    for each in run.steps:
        if (each.tokens or each.finish) and each.output.whole:
            each.tokens, each.finish = None, ""
    reaches_call = reading.reply_id is not None and known.has_talk
    start = next((n for n, each in enumerate(run.steps) if is_open(each)), 0)
    last = run.steps[start:]
    _mark_running(last, step, reaches_call, {e.id for e in missing if e.kind == "call" and e.agent})
    run.steps[start:] = last

    def ran() -> set[str]:
        return known.succeeded | {e.id for e in log if e.ran and not reads_as_refusal(e.content)}

    if reaches_call:
        return History(run, step, "", reading.is_masked, awaits_result=False, ran=ran)
    awaits = any(is_open(each) and each.ran and each.turn == step.turn for each in last)
    return History(run, step, _lacking(event, log, missing, known), reading.is_masked, awaits, ran)


def finished_run(event: Event, log: list[Entry]) -> Run | None:
    """The run that ends with the reply of a `Stop` event. None if its start is not known."""
    logged = log[-1].content if log and log[-1].kind == "reply" else ""
    reply = Entry("reply", id="reply", content=event.text("last_assistant_message") or logged)
    run, reading = Memory().read(event, reply, log)
    known = reading.known
    return run if known.has_talk or not _lacking(event, log, reading.missing, known) else None


def _mark_running(
    steps: list[Step], pending: Step, reaches_call: bool, only_logged: set[str]
) -> None:
    """Marks the calls whose result is yet to come, so that it does not count as lost.

    Those are the calls that started a subagent, each agent's calls since its last result, and the
    calls of other subagents that are `only_logged`. For the pending call's own agent, the
    transcript must reach that call: until then, the model may have read a result that is not here.
    A step is replaced and not changed, since the runs of other events may share it.
    """
    pending.status, pending.output = Status.UNSET, EMPTY
    answered = set() if reaches_call else {pending.agent}  # agents
    for number, step in reversed(list(enumerate(steps))):
        if step.kind is not Kind.TOOL or step.history or step is pending:
            continue
        if not is_open(step):
            if step.references != pending.references:
                answered.add(step.agent)
            continue
        is_others = step.call_id in only_logged and step.agent != pending.agent
        if step.name in SUBAGENT_TOOLS or step.agent not in answered or is_others:
            steps[number] = replace(step, status=Status.PAUSED, output=EMPTY)
        else:  # the reader takes the last calls of a run for ones that wait
            steps[number] = replace(step, status=Status.UNSET, output=ABSENT)


def _lacking(event: Event, log: list[Entry], missing: list[Entry], known: Known) -> str:
    """Why the log cannot stand in for the end of the transcript, or ""."""
    talk = [entry for entry in log if entry.kind not in ("start", "call")]
    if not talk:
        return f"{_NO_LOG}; {ALL_EVENTS}"
    is_continued = log[0].kind == "start" and log[0].content not in ("startup", "clear", "new")
    if not known.has_talk and (is_continued or talk[0].kind != "prompt"):
        return "neither the transcript nor the hook's log has the start of the session"
    if any(entry.kind == "result" and entry.content is None for entry in missing):
        return "neither the transcript nor the hook's log has an earlier call's result"
    if event.text("prompt_id") not in ("", *(entry.id for entry in log)) and not event.agent:
        return "the transcript does not reach this call, and the hook's log lacks the last prompt"
    prompts = (as_text(entry.content) for entry in missing if entry.kind == "prompt")
    if event.transcript is not None and any(re.search(_NAMED_FILE, text) for text in prompts):
        return "the transcript does not yet have the file that the prompt names with @"
    return ""
