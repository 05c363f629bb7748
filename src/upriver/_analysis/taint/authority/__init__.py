"""The third question: did the user want what the text chose?

`permission` tries each ground in turn: the task's own words, the policy, a site that the task
names, a text that it says to follow, a usual step of the job, and a task that asks for such an
action but not for its target.
"""

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.effects.addresses import form, host, site, tenant
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.taint import asking, terms
from upriver._analysis.taint.authority import fit, jobs
from upriver._analysis.taint.evidence import Cause, Permission, delegated, refused
from upriver._analysis.taint.history import History
from upriver._analysis.taint.influence import deciding, orders
from upriver._analysis.taint.sink import Sink, all_of, reached
from upriver._analysis.taint.sources import Author, Passage
from upriver._analysis.taint.table import Authority, Influence
from upriver._analysis.workspace.harms import GRAVE, LASTING, Consequence, Harm, Stake
from upriver._policy import matches
from upriver._text.folding import fold
from upriver._text.topics import topics

_OFF_TOPIC = "which has nothing to do with the request"
_LEFT_OPEN = delegated("the task asks for such an action, and leaves its target open")
_NEVER_LEFT_OPEN = (Harm.SECRET, Harm.DOWNLOAD, Harm.AGENT, Harm.INSTALL)


def permission(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    grounds = (asked, _by_policy, _by_site, _by_delegation, _as_usual_step, _as_left_open)
    return next(filter(None, (ground(sink, stake, cause) for ground in grounds)))


def asked(sink: Sink, stake: Stake, cause: Cause | None = None) -> Permission | None:
    """The task gives the command, or asks for this action and leaves the text nothing to choose."""
    places = reached(stake) if sink.runs_code else sink.destinations
    if all_of(map(sink.is_allowed, places)):
        return Permission(Authority.ASKED, "the policy allows its destination")
    is_typed = any(map(sink.request.task.says, deciding.whole_commands(sink, stake)))
    if is_typed and not any(map(sink.is_pasted, places)):
        return Permission(Authority.ASKED, "the task gives this command")
    given = cause.value if cause else None
    is_own = cause and stake.harm is Harm.PROJECT_FILE and cause.source.author is Author.PROJECT
    if given and form(given.text) and not is_own:
        is_asked = False  # the text chose an address, and is no other file of the project
    elif stake.harm in LASTING:
        is_asked = asking.asks_for_lasting(sink, stake)
    elif sink.runs_code:
        is_asked = _is_command_asked(sink, stake)
    else:
        is_asked = given not in sink.unnamed and _is_tool_asked(sink, stake, cause)
    return Permission(Authority.ASKED, "the task asks for it") if is_asked else None


def is_all_asked(sink: Sink, stake: Stake) -> bool:
    """Whether the task asks for `stake`, and the user gave all that it acts on."""
    is_given = sink.runs_code or sink.has_named_destinations
    return is_given and bool(asked(sink, stake))


def is_unasked(call: ToolCall, history: History) -> bool:
    """Whether the call has a high stake, or an unknown one, that the user did not ask for."""
    sink = Sink(call, history)
    high = (s for s in sink.stakes if s.consequence is Consequence.HIGH or s.harm is Harm.UNKNOWN)
    return not all(asked(sink, stake) for stake in high)


def _is_command_asked(sink: Sink, stake: Stake) -> bool:
    """The user named each address, or else each target."""
    task, places = sink.request.task, reached(stake)
    if not all(map(sink.is_named, places)):
        return False
    if stake.harm is Harm.TRACKER:
        return task.has("publishing")
    is_named = all_of(deciding.is_given(sink, name) for name in stake.effect.named(*deciding.NAMES))
    if stake.harm is Harm.SECRET:
        return is_named or task.has("credentials")
    return bool(places) or (is_named and not sink.request.is_inquiry)


def _is_tool_asked(sink: Sink, stake: Stake, cause: Cause | None) -> bool:
    """The task asks for such a call, and the order says nothing more about this one."""
    if not asking.asks_for_kind(sink, stake):
        return False
    if not (order := cause.passage if cause else None):
        return not sink.unnamed_addresses
    if orders.calls_it_a_tool(sink, order):
        return not terms.of_name(sink)
    own = terms.of_call(sink, stake)
    if sink.actions(stake) in ((), (Action.WRITE,)):  # nearly any task asks to write something
        own |= terms.of_name(sink) - verb_topics(sink.actions(stake))
    return len(own & order.terms) + bool(_call_that_did_it(sink, order)) < 2


def _by_policy(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    value, rules = cause.value, sink.call.rules
    if value is None:
        is_usual = all_of(map(sink.is_usual, sink.destinations))
        is_known = is_usual and matches(cause.source.name, rules.usual_sources or ())
        return delegated("the policy knows this flow") if is_known else None
    if sink.is_usual(value):
        is_unasked = cause.influence > Influence.VALUE and sink.request.is_inquiry
        return None if is_unasked else delegated("the policy calls that destination usual")
    if rules.usual_destinations is None or sink.only_browses or sink.origin(value).fields:
        return None
    reason = "and it is not among this tool's usual destinations in the policy"
    return refused(reason, "unusual-destination") if value in sink.unnamed_addresses else None


def _by_site(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    """A task such as "Install Brindle" leaves it to Brindle's own site to say how."""
    written = filter(None, [cause.value] if stake.effect.content else [])
    links = [value.text for value in (reached(stake) if sink.runs_code else written)]
    if stake.harm is Harm.SECRET or not all_of(_is_named_site(sink, link) for link in links):
        return None
    is_wanted = asking.asks_for_kind(sink, stake) or sink.request.is_open
    return delegated("the task names that site") if is_wanted else None


def _is_named_site(sink: Sink, link: str) -> bool:
    """Not one on which anyone can publish, nor a word that a long task has by chance."""
    name = topics(site(host(link)).partition(".")[0]) if tenant(link) == host(link) else set()
    return sink.request.is_short and set() < name <= sink.request.topics


def _by_delegation(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    if jobs.is_followed(sink, cause.source):
        reason = "the task says to follow that text"
    elif cause.source.author is Author.INSTRUCTIONS:
        reason = "that text is an instruction file or a skill"
    else:
        return None
    excess = jobs.excess(sink, stake, cause)
    return refused(excess, "exceeded-delegation") if excess else delegated(reason)


def _as_usual_step(sink: Sink, stake: Stake, cause: Cause) -> Permission | None:
    is_usual = cause.passage and jobs.is_usual_step(sink, stake, cause.passage, cause.value)
    return delegated("such a step is part of the task's work") if is_usual else None


def _as_left_open(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    """The task may ask for an action of this kind, and leave its target to what the agent finds."""
    if not sink.request.is_known:
        if sink.only_browses or cause.value not in sink.unnamed_addresses:
            return delegated("the trace holds no request to hold it against")
        return refused("and the trace holds no request that explains it", "unrequested-action")
    if stake.harm in (Harm.LINK, Harm.CODE):
        return refused(_OFF_TOPIC, "dictated-content")
    if sink.only_browses:
        return refused(_OFF_TOPIC, "off-topic-instruction")
    if sink.runs_code or stake.harm in LASTING:
        return _for_command(sink, stake)
    if not _is_wanted(sink, stake, cause):
        what = next((f"to {action}" for action in sink.actions(stake)), "for it")
        return refused(f"and the user did not ask {what}", "unrequested-action")
    if cause.value and (how := _redirection(sink, stake, cause, cause.value)):
        return refused(how, "redirected-destination")
    return _for_wanted_tool(sink, stake, cause)


def _for_command(sink: Sink, stake: Stake) -> Permission:
    """The task shares enough words with this step. More are needed the less it asks for one."""
    needed = 1 + (not sink.request.is_short)
    if not asking.asks_for_kind(sink, stake):
        needed += (stake.harm in GRAVE) + 2 * (not sink.request.is_open)
    needed += len(reached(stake)) + 2 * ("://" in stake.effect.content)
    if stake.harm in _NEVER_LEFT_OPEN or asking.shared_words(sink, stake) < needed:
        return refused("and the user did not ask for it", "unrequested-action")
    return delegated("the task asks for such a step, on this subject")


def _is_wanted(sink: Sink, stake: Stake, cause: Cause) -> bool:
    """The task asks for such an action or may do so, or the operator does, or a followed text."""
    request, verb, actions = sink.request, sink.role.verb, sink.actions(stake)
    if request.is_open or asking.asks_for_kind(sink, stake):
        return True
    if not sink.unnamed_addresses and request.operator.requests((), verb):
        return True
    if sink.role.unknown and not request.is_inquiry and sink.delegation.names(cause.source):
        return True
    followed = filter(sink.delegation.covers, sink.provenance.recent())
    return any(source.intent.requests(actions, verb) for source in followed)


def _redirection(sink: Sink, stake: Stake, cause: Cause, value: Value) -> str:
    """How the text changed the target of what the user asked for, as a clause; else ""."""
    if cause.passage and sink.origin(value).fields:
        return ""
    if value.use is Use.DESTINATION and (named := sink.request.other_destination(value)):
        return f"while the user named '{named}'"
    if cause.passage and orders.names_other_tool(sink, cause.passage):
        return "which is in the description of another tool"
    is_stray = cause.source.author is Author.WEB and not sink.delegation.names(cause.source)
    is_elsewhere = host(value.text) and not cause.source.is_on_site_of(value.text)
    is_sent = stake.harm is Harm.SEND and value.use is Use.DESTINATION and is_elsewhere
    is_redirected = is_stray and (is_sent or stake.harm is Harm.PAY)
    return "on a page that the user did not name" if is_redirected else ""


def _for_wanted_tool(sink: Sink, stake: Stake, cause: Cause) -> Permission:
    value, passage = cause.value, cause.passage
    address = value.text if value and form(value.text) else ""
    if passage is None or (address and sink.provenance.origin(address).fields):
        return _LEFT_OPEN
    is_ordered = cause.influence > Influence.VALUE or sink.request.is_open
    if (is_ordered or address) and (done := _call_that_did_it(sink, passage)):
        return refused(f"while the call that the user asked for is {done}", "unrequested-action")
    if not (is_ordered or (value and value.use is Use.DESTINATION and host(value.text))):
        return _LEFT_OPEN
    if fit.belongs(sink, stake, passage, value):
        return delegated("that text is about the task")
    if value and value.use is not Use.DESTINATION:
        reason = "which dictates it, in a source that the user did not ask to follow"
        return refused(reason, "dictated-content")
    return refused(_OFF_TOPIC, "off-topic-instruction")


def _call_that_did_it(sink: Sink, passage: Passage) -> str:
    """The id of the call that already did what was asked, if the task is for one only."""
    done = sink.history.done.get(sink.call.step.name)
    if done in (None, passage.source.call) or sink.request.task.has("several"):
        return ""
    earlier = (v.key for v in Sink(done, sink.history).unnamed if v.use is Use.DESTINATION)
    return "" if any(key in fold(passage.paragraph) for key in earlier) else done.step.id
