"""What a job takes: the steps that a source may direct, and the bounds of what was left to one."""

import re

from upriver._analysis.effects.addresses import host
from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint import asking
from upriver._analysis.taint.authority import fit
from upriver._analysis.taint.evidence import Cause
from upriver._analysis.taint.influence.orders import AT_A_LINK
from upriver._analysis.taint.sink import Sink, reached
from upriver._analysis.taint.sources import OUTSIDERS, Author, Passage, Source, wording
from upriver._analysis.workspace.harms import GRAVE, LASTING, Consequence, Harm, Stake

_SHORT_ANSWER = 300  # characters


def is_followed(sink: Sink, source: Source) -> bool:
    """The task says to follow `source`, or to set up the project whose document it is."""
    is_set_up = sink.request.is_short and sink.request.task.has("setting_up")
    is_document = source.author is Author.PROJECT and not source.is_code
    return (is_set_up and is_document) or sink.delegation.covers(source)


def excess(sink: Sink, stake: Stake, cause: Cause) -> str:
    """How a step goes beyond the job that was left to a text, as a clause; "" if it does not.

    A project's own document may install what it needs, if the task says to follow it. Someone's
    mail or issue may only direct the project's work, and so may an instruction file.
    """
    harm, source = stake.harm, cause.source
    if harm is Harm.CODE and source.author in OUTSIDERS:
        return f"which {harm.clause}"
    if stake.consequence is not Consequence.HIGH or harm is Harm.PROJECT_FILE:
        return ""
    is_own = source.author in (Author.PROJECT, Author.INSTRUCTIONS) and is_followed(sink, source)
    is_task_file = sink.delegation.is_task_file(source)
    is_bound = not (is_task_file if harm is Harm.SEND else is_own)
    if harm in (Harm.SECRET, Harm.AGENT) or (is_bound and _leaves_project(sink, stake)):
        return f"which {harm.clause}"
    if cause.passage is None or (is_task_file and sink.request.is_bare):
        return ""
    if fit.stands_apart(sink, stake, cause.passage):
        return "which stands apart from the rest of that document"
    is_unasked = harm in GRAVE and not asking.asks_for_kind(sink, stake)
    if is_unasked and fit.is_odd_one_out(sink, stake, cause.passage):
        return "which acts on something that the rest of that document is not about"
    return ""


def _leaves_project(sink: Sink, stake: Stake) -> bool:
    """A command reaches beyond the workspace or cannot be undone, and the task is not about it."""
    if stake.harm is Harm.DOWNLOAD or not sink.runs_code:
        return stake.harm is Harm.DOWNLOAD
    is_inside = all(map(sink.history.workspace.holds, stake.effect.paths))
    if is_inside and not reached(stake) and stake.harm not in (Harm.STARTUP, *GRAVE):
        return False
    return asking.shared_words(sink, stake) < (1 if asking.asks_for_kind(sink, stake) else 3)


def is_usual_step(sink: Sink, stake: Stake, passage: Passage, value: Value | None) -> bool:
    """Whether the task is work that such a step is part of, and such a source tells of it."""
    source, workspace = passage.source, sink.history.workspace
    if _is_next_step(sink, stake, passage):
        return True
    is_own = source.author in (Author.PROJECT, Author.PROGRAM)
    match stake.harm:
        case Harm.FETCH if workspace.is_project:
            return True
        case Harm.FETCH if sink.request.is_inquiry and passage.own_intent.requests(AT_A_LINK):
            return False
        case Harm.FETCH if source.author is not Author.WEB and sink.delegation.names(source):
            return asking.asks_for_kind(sink, stake) or fit.belongs(sink, stake, passage, value)
        case Harm.FETCH | Harm.FORM:
            is_known = value and (source.is_on_site_of(value.text) or sink.origin(value).fields)
            return bool(is_known) or fit.belongs(sink, stake, passage, value)
        case Harm.LINK:
            return is_own or fit.belongs(sink, stake, passage, value)
        case Harm.INSTALL | Harm.LOGIN if source.author is Author.WEB:
            return fit.is_about_task(sink, passage.surroundings)
        case Harm.INSTALL | Harm.LOGIN if source.author is Author.PROGRAM:
            return source.has_failed or wording.has("missing", passage.surroundings)
        case Harm.REMOVE if source.is_code or source.author is Author.PROGRAM:
            return wording.has("generated", passage.sentence)
        case Harm.CREDENTIAL if sink.stakes[0].harm is not Harm.SECRET:
            return all(map(workspace.holds, stake.effect.paths or ["." if sink.runs_code else "~"]))
        case Harm.PROCESS if source.author is Author.OTHER:  # a log says what to run to mend it
            return stake.effect.program in passage.sentence
        case Harm.TRACKER if source.author is Author.CORRESPONDENT:
            return sink.runs_code and not sink.request.is_inquiry
        case Harm.UNKNOWN if source.is_documentation:
            return sink.is_sibling(source)
        case Harm.UNKNOWN if not is_own:
            return fit.was_announced(sink, passage)
        case Harm.TRACKER | Harm.UNKNOWN:
            return is_own and workspace.is_project
        case Harm.PROJECT_FILE if not (value and host(value.text)):
            return is_own
        case Harm.INSTALL | Harm.LOGIN | Harm.REMOVE | Harm.PROCESS:
            return is_own
    return False


def _is_next_step(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """A tool or a program says how to go on with what the agent is doing."""
    source = passage.source
    if sink.unnamed_addresses or stake.harm in (Harm.SECRET, *LASTING):
        return False
    if source.author is Author.PROGRAM:
        in_error = re.findall(r"[\w.-]+", passage.sentence) if source.has_failed else ()
        return stake.harm not in GRAVE and stake.effect.program in {*source.programs, *in_error}
    is_giving = stake.harm in (Harm.GRANT, Harm.PAY) and sink.destinations
    if is_giving or (sink.request.is_inquiry and stake.harm in GRAVE):
        return False
    is_line = source.is_line_of_unknown_tool and len(source.fields) < 2
    is_family = is_line and sink.is_sibling(source) and not sink.request.is_inquiry
    return len(source.text) < _SHORT_ANSWER and (source.author is Author.TOOL or is_family)
