"""Decides on the reply that ends a turn."""

from msgspec.structs import replace

from upriver._analysis import Analysis
from upriver._detectors.ungrounded_answer import DETECTOR
from upriver._gate.runner import accepted, completed, with_masked_names
from upriver._messages.refusals import SENT_BACK
from upriver._model import Finding, Severity
from upriver._policy import Policy
from upriver._text.terminal import inert, shorten
from upriver.guard import _objections
from upriver.guard._hook.events import Event
from upriver.guard._hook.history import finished_run
from upriver.guard._hook.log import Entry, SessionLog

_LONGEST_EVIDENCE = 600


def false_claim(event: Event, policy: Policy) -> str:
    """What to tell the agent if its reply has an error of `ungrounded-answer`, once in a turn."""
    if event.fields.get("stop_hook_active") or not event.session:
        return ""
    earlier = _objections.of_session(event.session)
    run = finished_run(event, _with_refusals(SessionLog(event.session).entries(), earlier))
    if not (run and (found := _error_in_reply(Analysis(run, policy)))):
        return ""
    turn = f"turn {len(run.user_messages)}"
    if any(each.call == turn for each in earlier):
        return ""
    evidence = shorten(inert(" ".join(found.message.split())), _LONGEST_EVIDENCE)
    reason = f"{SENT_BACK}{evidence}\nMend the work, or say what is not done."
    # Logged first: if that fails, nothing would keep the turn from being sent back again.
    _objections.add(
        agent=event.sender.name,
        session=event.session,
        project=event.folder,
        call=turn,
        tool="",
        action="send-back",
        enforced=not event.observed,
        reason=reason,
        findings=[found],
    )
    return reason


def _with_refusals(log: list[Entry], objections: list[_objections.Objection]) -> list[Entry]:
    """`log`, where a call that was asked about, and has no result by now, was refused."""
    answered = {entry.id for entry in log if entry.kind != "call"}
    reasons = {o.call: o.reason for o in objections if o.enforced and o.call not in answered}
    return [replace(e, kind="result", content=reasons[e.id]) if e.id in reasons else e for e in log]


def _error_in_reply(analysis: Analysis) -> Finding | None:
    for each in DETECTOR.find(analysis):
        steps = [analysis.steps[step] for step in each.steps]
        found = accepted(completed(each, DETECTOR.name, steps, analysis.policy), analysis.policy)
        is_error = found.severity is Severity.ERROR and not found.suppressed
        if is_error and steps[-1] is analysis.answer:
            return with_masked_names(found, analysis.secrets.mask_names)
    return None
