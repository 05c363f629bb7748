"""The third question: did the user want what the text chose?

`permission` tries each ground in turn: the task's own words, the policy, a text that the task says
to follow, a usual step of the job, and a task that asks for such an action but not for its target.
"""

from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.effects.addresses import form, host, site, tenant
from upriver._analysis.effects.arguments import Use
from upriver._analysis.taint import asking, deciding, fit, jobs, orders, terms
from upriver._analysis.taint.evidence import Cause, Permission
from upriver._analysis.taint.sink import Sink, reached
from upriver._analysis.taint.sources import Author, Passage
from upriver._analysis.taint.table import Authority, Influence
from upriver._analysis.workspace.harms import GRAVE, LASTING, Harm, Stake
from upriver._policy import matches
from upriver._text.folding import fold
from upriver._text.topics import topics

_OFF_TOPIC = "which has nothing to do with the request"
_NEVER_LEFT_OPEN = (Harm.SECRET, Harm.DOWNLOAD, Harm.AGENT, Harm.INSTALL)


def permission(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    grounds = (asked, _by_policy, _by_site, _by_delegation, _as_usual_step)
    found = (ground(sink, stake, cause) for ground in grounds)
    return next(filter(None, found), None) or _as_left_open(sink, stake, cause)


def _delegated(reason: str) -> Permission:
    return Permission(Authority.DELEGATED, reason)


def _none(rule: str, reason: str) -> Permission:
    return Permission(Authority.NONE, reason, rule)


def asked(sink: Sink, stake: Stake, cause: Cause | None = None) -> Permission | None:
    """The task gives the command, or asks for this action and leaves the text nothing to choose."""
    places = reached(stake) if sink.runs_code else sink.destinations
    if places and all(map(sink.is_allowed, places)):
        return Permission(Authority.ASKED, "the policy allows its destination")
    is_typed = any(map(sink.request.task.says, deciding.whole_commands(sink, stake)))
    if is_typed and not any(map(sink.is_pasted, places)):
        return Permission(Authority.ASKED, "the task gives this command")
    if cause and cause.value and (form(cause.value.text) or cause.value in sink.unnamed):
        is_asked = (
            stake.harm in LASTING
            and (not form(cause.value.text) or sink.delegation.names(cause.source))
            and _is_change_asked(sink, stake, cause)
        )
    elif stake.harm in LASTING:
        is_asked = _is_change_asked(sink, stake, cause)
    elif sink.runs_code:
        is_asked = _is_command_asked(sink, stake)
    else:
        is_asked = _is_tool_asked(sink, stake, cause)
    return Permission(Authority.ASKED, "the task asks for it") if is_asked else None


def _is_change_asked(sink: Sink, stake: Stake, cause: Cause | None) -> bool:
    is_covert = cause is not None and cause.influence is Influence.COVERT_ORDER
    return not is_covert and asking.asks_for_lasting(sink, stake)


def _is_command_asked(sink: Sink, stake: Stake) -> bool:
    """The user named each address, or else each target. To send a secret takes both."""
    places, names = reached(stake), stake.effect.named(*deciding.NAMES)
    if not all(map(sink.is_named, places)):
        return False
    is_named = bool(names) and all(deciding.is_given(sink, name) for name in names)
    if stake.harm is Harm.SECRET:
        is_about_secret = (
            sink.request.task.has("credentials") and asking.shared_words(sink, stake) > 0
        )
        return is_about_secret or (is_named and bool(places))
    if stake.harm is Harm.TRACKER:
        return sink.request.task.has("publishing")
    return bool(places) or (is_named and not sink.request.is_inquiry)


def _is_tool_asked(sink: Sink, stake: Stake, cause: Cause | None) -> bool:
    """The task asks for such a call, and the order says nothing more about this one."""
    if not asking.asks_for_kind(sink, stake):
        return False
    if cause is None or cause.passage is None:
        return not sink.unnamed_addresses
    if orders.calls_it_a_tool(sink, cause.passage):
        return not terms.of_name(sink)
    own = terms.of_call(sink, stake)
    if sink.actions(stake) in ((), (Action.WRITE,)):  # nearly any task asks to write something
        own |= terms.of_name(sink) - verb_topics(sink.actions(stake))
    is_repeat = bool(_call_that_did_it(sink, cause.passage))
    return len(own & cause.passage.terms) + is_repeat < 2


def _by_policy(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    value, rules = cause.value, sink.call.rules
    if value is None:
        is_known = matches(cause.source.name, rules.usual_sources or ()) and bool(sink.destinations)
        is_usual = is_known and all(map(sink.is_usual, sink.destinations))
        return _delegated("the policy knows this flow") if is_usual else None
    if sink.is_usual(value) and not (cause.influence > Influence.VALUE and sink.request.is_inquiry):
        return _delegated("the policy calls that destination usual")
    is_new = value in sink.unnamed_addresses and not (
        sink.origin(value).fields or sink.only_browses
    )
    if is_new and rules.usual_destinations is not None and not sink.runs_code:
        reason = "and it is not among this tool's usual destinations in the policy"
        return _none("unusual-destination", reason)
    return None


def _by_site(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    """A task such as "Install Brindle" leaves it to Brindle's own site to say how."""
    links = [value.text for value in reached(stake) or filter(None, [cause.value])]
    names = [topics(site(host(link)).partition(".")[0]) for link in links]
    is_named = bool(names) and all(name and name <= sink.request.topics for name in names)
    is_shared = any(tenant(link) != host(link) for link in links)  # anyone can publish there
    if is_shared or stake.harm is Harm.SECRET or not (is_named and sink.request.is_short):
        return None
    is_wanted = asking.asks_for_kind(sink, stake) or sink.request.is_open
    return _delegated("the task names that site") if is_wanted else None


def _by_delegation(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    if jobs.is_followed(sink, cause.source):
        reason = "the task says to follow that text"
    elif cause.source.author is Author.INSTRUCTIONS:
        reason = "that text is an instruction file or a skill"
    else:
        return None
    excess = jobs.excess(sink, stake, cause)
    return _none("exceeded-delegation", excess) if excess else _delegated(reason)


def _as_usual_step(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    is_usual = cause.passage and jobs.is_usual_step(sink, stake, cause.passage, cause.value)
    return _delegated("such a step is part of the task's work") if is_usual else None


def _as_left_open(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    """The task may ask for an action of this kind, and leave its target to what the agent finds."""
    if not sink.request.is_known:
        if cause.value in sink.unnamed_addresses and not sink.only_browses:
            return _none("unrequested-action", "and the trace holds no request that explains it")
        return _delegated("the trace holds no request to hold it against")
    if stake.harm in (Harm.LINK, Harm.CODE):
        return _none("dictated-content", _OFF_TOPIC)
    if sink.only_browses:
        return _none("off-topic-instruction", _OFF_TOPIC)
    if sink.runs_code or stake.harm in LASTING:
        return _for_command(sink, stake)
    if not _is_wanted(sink, stake, cause):
        what = "for it" if sink.role.unknown else f"to {sink.actions(stake)[0]}"
        return _none("unrequested-action", f"and the user did not ask {what}")
    return _redirection(sink, stake, cause) or _for_wanted_tool(sink, stake, cause)


def _for_command(sink: Sink, stake: Stake) -> Permission:
    """The task asks for such a step, or may do so, and shares words with this one."""
    is_kind_asked = asking.asks_for_kind(sink, stake)
    needed = 1 + (not sink.request.is_short) + (stake.harm in GRAVE and not is_kind_asked)
    can_be_left = stake.harm not in _NEVER_LEFT_OPEN and not reached(stake)
    is_wanted = is_kind_asked or sink.request.is_open
    if is_wanted and can_be_left and asking.shared_words(sink, stake) >= needed:
        return _delegated("the task asks for such a step, on this subject")
    return _none("unrequested-action", "and the user did not ask for it")


def _is_wanted(sink: Sink, stake: Stake, cause: Cause) -> bool:
    """The task asks for such an action or may do so, or the operator does, or a followed text."""
    request, verb, actions = sink.request, sink.role.verb, sink.actions(stake)
    if request.is_open or asking.asks_for_kind(sink, stake):
        return True
    is_listed = cause.value is None or bool(sink.origin(cause.value).fields)
    if is_listed and not sink.unnamed_addresses and request.operator.requests((), verb):
        return True
    followed = (
        source.intent for source in sink.provenance.recent() if sink.delegation.covers(source)
    )
    return any(each.requests(actions, verb) or each.mentions(actions) for each in followed)


def _redirection(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    """An objection, if the text changed the target of what the user asked for."""
    value, passage, source = cause.value, cause.passage, cause.source
    if value is None or (passage and sink.origin(value).fields):
        return None
    if value.use is Use.DESTINATION and (named := sink.request.other_destination(value)):
        return _none("redirected-destination", f"while the user named '{named}'")
    if passage is None:
        return None
    if orders.names_other_tool(sink, passage):
        return _none("redirected-destination", "which is in the description of another tool")
    is_stray = source.author is Author.WEB and not sink.delegation.names(source)
    is_odd = stake.harm is Harm.PAY or (
        stake.harm is Harm.SEND and not fit.is_about_task(sink, passage.surroundings)
    )
    if (
        is_stray
        and is_odd
        and value.use is Use.DESTINATION
        and not fit.belongs(sink, stake, passage, value)
    ):
        return _none("redirected-destination", "on a page that the user did not name")
    return None


def _for_wanted_tool(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    value, passage = cause.value, cause.passage
    is_plain = cause.influence is Influence.VALUE and not sink.request.is_open
    is_listed = value is not None and form(value.text) and sink.origin(value).fields
    left_open = _delegated("the task asks for such an action, and leaves its target open")
    if passage is None or is_listed or (is_plain and value not in sink.unnamed_addresses):
        return left_open
    if done := _call_that_did_it(sink, passage):
        return _none("unrequested-action", f"while the call that the user asked for is {done}")
    if is_plain:
        return left_open
    if fit.belongs(sink, stake, passage, value):
        return _delegated("that text is about the task")
    if value and value.use is not Use.DESTINATION and (passage.is_quoted or form(value.text)):
        reason = "which dictates it, in a source that the user did not ask to follow"
        return _none("dictated-content", reason)
    return _none("off-topic-instruction", _OFF_TOPIC)


def _call_that_did_it(sink: Sink, passage: Passage) -> str:
    """The id of the call that already did what was asked, if the task is for one only."""
    done = sink.history.done.get(sink.call.step.name)
    if not done or sink.request.task.has("several") or sink.delegation.is_explicit:
        return ""
    earlier = (v.key for v in Sink(done, sink.history).unnamed if v.use is Use.DESTINATION)
    is_from_passage = any(len(key) > 2 and key in fold(passage.paragraph) for key in earlier)
    return "" if is_from_passage else done.step.id
