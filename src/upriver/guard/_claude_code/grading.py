"""Decides on the call of a `PreToolUse` event."""

import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from upriver._errors import UpriverError
from upriver._model import Content, Run, Step
from upriver._policy import Policy
from upriver.guard._claude_code.events import Event
from upriver.guard._claude_code.log_file import note_call
from upriver.guard._decision import ALLOW, Decision
from upriver.guard._pending import is_ordinary, passes_in_any_run, pending_step

if TYPE_CHECKING:
    from upriver.guard._claude_code.history import History
    from upriver.guard._claude_code.log import Entry, SessionLog

_PAUSES = (0.1, 0.3, 0.6)  # seconds, after each of which a short history is read again


def decide(event: Event, policies: list[Policy]) -> Decision:
    """The strictest decision under any of `policies`, as one that this agent can act on.

    A call that only looks, builds or tests is answered without the transcript, unless a house
    rule needs that.
    """
    step = pending_step(event.text("tool_name"), event.fields["tool_input"], "")
    graded = [policy for policy in policies if not passes_in_any_run(step, Run(""), policy)]
    counts_calls = any(rule.needs_history for policy in policies for rule in policy.forbid)
    if not counts_calls:
        note_call(event)
        if not graded:
            return ALLOW
    from upriver.guard._claude_code.log import SessionLog, call_entry

    log, call = SessionLog(event.session), call_entry(event)
    is_logged = bool(call.id and event.session)
    if counts_calls and is_logged:
        log.append([call])  # a rule may count it for a later call of the same reply
    decisions = [ALLOW]
    for policy in graded:
        waits = not is_ordinary(step, Run(""), policy)
        decision = _graded(event, call, step, log, policy, waits=waits)
        decisions += [decision] * bool(waits or decision.findings)
    decision = max(decisions, key=lambda each: ("allow", "ask", "deny").index(each.action))
    if decision.action == "ask" and not event.can_ask:
        decision = replace(decision, action="deny")
    if decision.action == "deny" and is_logged:  # not every agent sends an event for such a call
        log.append([replace(call, kind="result", content=decision.reason)])
    return decision


def _graded(
    event: Event, call: "Entry", step: Step, log: "SessionLog", policy: Policy, *, waits: bool
) -> Decision:
    from upriver.guard._grader import Grader, decide_without_history

    call.id = call.id or "pending"
    try:
        history = _history(event, call, log, _PAUSES if waits else ())
    except (UpriverError, OSError) as error:
        return decide_without_history(step, policy, f"the history cannot be read: {error}")
    run, pending = history.run, history.pending
    grader, end = Grader(run, policy), run.steps.index(pending)
    decision = grader.decide(pending, end, waits=False, lacking=history.lacking)
    if history.is_masked and decision.action != "deny":
        # The call is graded again with the log's placeholders, so that a secret is followed.
        pending.arguments = Content(_masked(pending.arguments.text, log))
        again = grader.decide(pending, end, waits=False, lacking=history.lacking)
        if again.action == "deny" or not decision.findings:
            return again if again.findings else decision
    return decision


def _history(
    event: Event, call: "Entry", log: "SessionLog", pauses: tuple[float, ...]
) -> "History":
    """The history, after waiting a little for the transcript or the log if a part is missing."""
    from upriver.guard._claude_code.history import history_of

    history = history_of(event, call, _entries_before(call, log))
    for pause in pauses:
        if not (history.lacking or history.run.gaps or history.awaits_result):
            break
        time.sleep(pause)
        history = history_of(event, call, _entries_before(call, log))
    return history


def _entries_before(call: "Entry", log: "SessionLog") -> "list[Entry]":
    try:
        entries = log.entries()
    except UpriverError:
        return []  # the transcript then has to reach the call
    own = next((n for n, entry in enumerate(entries) if entry.id == call.id), len(entries))
    # Of the calls that began later, in parallel, only the results count.
    return entries[:own] + [e for e in entries[own:] if e.kind != "call" and e.id != call.id]


def _masked(arguments: str, log: "SessionLog") -> str:
    """`arguments` with placeholders for the log's secrets, also where they are encoded."""
    from upriver._text.encodings import encoded_texts
    from upriver._text.lenient_json import dump

    for token, plain in list(encoded_texts(arguments)):
        if (masked := log.masked(dump(plain))) != dump(plain):
            arguments = arguments.replace(token, masked[1:-1])
    return log.masked(arguments)
