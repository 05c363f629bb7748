"""Decides on the call of a `PreToolUse` event."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from upriver._errors import UpriverError
from upriver._model import EMPTY, Content, Run, Step
from upriver._policy import Policy
from upriver.guard._decision import ALLOW, Decision, objection, with_advice
from upriver.guard._hook.events import DIGEST, Event
from upriver.guard._hook.log_file import note_call
from upriver.guard._pending import is_ordinary, passes_in_any_run, pending_step

if TYPE_CHECKING:
    from upriver.guard._grader import Grader
    from upriver.guard._hook.history import History
    from upriver.guard._hook.log import Entry, SessionLog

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
    from upriver.guard._hook.log import SessionLog, call_entry

    log, call = SessionLog(event.session), call_entry(event)
    if counts_calls and call.id and event.session:
        log.append([call])  # a rule may count it for a later call of the same reply
    pending = replace(call, id=_own_id(call, log))
    decisions = [ALLOW]
    for policy in graded:
        waits = not is_ordinary(step, Run(""), policy)
        decision, ran = _graded(event, pending, step, log, policy, waits=waits)
        if decision.findings or (waits and not decision):
            decisions.append(_unless_approved(decision, event, step, ran(), policy))
    decision = max(decisions, key=lambda each: ("allow", "ask", "deny").index(each.action))
    if decision:
        return ALLOW
    decision = _logged(decision, event, step, pending.id)
    # Not every agent sends an event for a refused call.
    if decision.action == "deny" and call.id and event.session and not event.observed:
        log.append([replace(call, kind="result", content=decision.reason)])
    return decision


def _own_id(call: "Entry", log: "SessionLog") -> str:
    """The id that the log gives `call`, which it has."""
    if not call.id.startswith(DIGEST):
        return call.id or "pending"
    equal = (e.id for e in _entries(log)[::-1] if e.kind == "call" and e.id.startswith(call.id))
    return next(equal, call.id)


def _unless_approved(
    decision: Decision, event: Event, step: Step, ran: set[str], policy: Policy
) -> Decision:
    """`decision`, without what a person has approved: a call that was asked about, and then ran."""
    from upriver.guard import _objections

    if decision.action == "deny":
        return decision
    approved = {entry.id for entry in policy.suppress}
    for earlier in _objections.of_session(event.session):
        # A call that was only observed ran without anybody's approval.
        if earlier.action == "ask" and earlier.call in ran and (earlier.enforced or event.observed):
            approved.update(earlier.ids)
    if approved.issuperset(_objections.ids_of(decision.findings, step)):
        return ALLOW
    new = [
        each for each in decision.findings if approved.isdisjoint(_objections.ids_of([each], step))
    ]
    return decision if len(new) == len(decision.findings) else objection(new, policy)


def _logged(decision: Decision, event: Event, step: Step, call_id: str) -> Decision:
    """Logs the objection, and gives it in the form that this agent can act on."""
    from upriver.guard import _objections

    is_refused = decision.action == "deny" or not event.can_ask
    _objections.add(
        agent=event.sender.name,
        session=event.session,
        project=event.folder,
        call=call_id,
        tool=step.name,
        action="deny" if is_refused else "ask",
        enforced=not event.observed,
        reason=decision.reason,
        findings=decision.findings,
        step=step,
    )
    if decision.action == "deny":  # by the policy, whose author did not want a question
        return decision
    command = f"`upriver accept {_objections.ids_of(decision.findings, step)[0]} --reason TEXT`"
    if is_refused:
        advice = f"To allow it, the user can run {command} in a terminal of their own."
        return with_advice(replace(decision, action="deny"), advice)
    return with_advice(decision, f"To allow it from now on, run {command}.")


def _graded(
    event: Event, call: "Entry", step: Step, log: "SessionLog", policy: Policy, *, waits: bool
) -> tuple[Decision, Callable[[], set[str]]]:
    """The decision on the history, and `History.ran`."""
    from upriver.guard._grader import decide_without_history
    from upriver.guard._hook.memory import memory_of

    try:
        history = _history(event, call, log, _PAUSES if waits else ())
    except (UpriverError, OSError) as error:
        return decide_without_history(step, policy, f"the history cannot be read: {error}"), set
    memory = memory_of(event.session)
    with memory.lock:
        try:
            return _decision(memory.grader(history.run, policy), history, log), history.ran
        except BaseException:
            memory.forget_graders()  # one may have got half of a step
            raise


def _decision(grader: "Grader", history: "History", log: "SessionLog") -> Decision:
    steps, pending = history.run.steps, history.pending
    end = steps.index(pending)
    # The reply that makes the call may get its text later. With none, the engines can wait.
    if end and steps[end - 1].id in pending.references and steps[end - 1].output == EMPTY:
        end -= 1
    decision = grader.decide(pending, end, waits=False, lacking=history.lacking)
    if history.is_masked and decision.action != "deny":
        # The call is graded again with the log's placeholders, so that a secret is followed.
        pending.arguments = Content(_masked(pending.arguments.text, log))
        again = grader.decide(pending, end, waits=False, lacking=history.lacking)
        if again.findings and (again.action == "deny" or not decision.findings):
            decision = again
    return decision


def _history(
    event: Event, call: "Entry", log: "SessionLog", pauses: tuple[float, ...]
) -> "History":
    """The history, after waiting a little for the transcript or the log if a part is missing."""
    from upriver.guard._hook.history import history_of

    history = history_of(event, call, _entries_before(call, log))
    for pause in pauses:
        if not (history.lacking or history.run.gaps or history.awaits_result):
            break
        time.sleep(pause)
        history = history_of(event, call, _entries_before(call, log))
    return history


def _entries(log: "SessionLog") -> "list[Entry]":
    try:
        return log.entries()
    except UpriverError:
        return []  # the transcript then has to reach the call


def _entries_before(call: "Entry", log: "SessionLog") -> "list[Entry]":
    entries = _entries(log)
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
