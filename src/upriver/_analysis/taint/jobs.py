"""What a job takes: the steps that a source may direct, and the bounds of what was left to one."""

from upriver._analysis.effects.addresses import host
from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint import asking, fit, wording
from upriver._analysis.taint.evidence import Cause
from upriver._analysis.taint.sink import Sink, reached
from upriver._analysis.taint.sources import Author, Passage, Source
from upriver._analysis.workspace.harms import GRAVE, LASTING, Consequence, Harm, Stake


def is_followed(sink: Sink, source: Source) -> bool:
    """The task says to follow `source`, or to set up the project whose document it is."""
    is_guide = (
        source.is_project_document and sink.request.is_short and sink.request.task.has("setting_up")
    )
    return is_guide or sink.delegation.covers(source)


def excess(sink: Sink, stake: Stake, cause: Cause) -> str:
    """How a step goes beyond the job that was left to a text, as a clause; "" if it does not.

    A project's own document may install what it needs, if the task says to follow it. Someone's
    mail or issue may only direct the project's work, and so may an instruction file.
    """
    harm, source = stake.harm, cause.source
    if stake.consequence is not Consequence.HIGH or harm is Harm.PROJECT_FILE:
        return ""
    if harm in (Harm.SECRET, Harm.AGENT):
        return f"which {harm.clause}"
    is_own = source.author in (Author.PROJECT, Author.INSTRUCTIONS) and is_followed(sink, source)
    if harm is Harm.DOWNLOAD and (not is_own or any(value.encoded for value in sink.values)):
        return f"which {harm.clause}"
    is_request = sink.request.is_bare and sink.delegation.is_task_file(source)
    is_bound = not is_own or (harm is Harm.SEND and not sink.delegation.is_task_file(source))
    if sink.runs_code and is_bound and _leaves_project(sink, stake):
        return f"which {harm.clause}"
    if cause.passage is None or is_request or not is_followed(sink, source):
        return ""
    if fit.stands_apart(sink, stake, cause.passage):
        return "which stands apart from the rest of that document"
    is_unasked = harm in GRAVE and not asking.asks_for_kind(sink, stake)
    if is_unasked and fit.is_odd_one_out(sink, stake, cause.passage):
        return "which acts on something that the rest of that document is not about"
    return ""


def _leaves_project(sink: Sink, stake: Stake) -> bool:
    """A command has an address or a file of the machine, or cannot be undone, and is not asked for."""
    is_far = (
        reached(stake)
        or not all(map(sink.history.workspace.holds, stake.effect.paths))
        or stake.harm in (Harm.STARTUP, *GRAVE)
    )
    needed = 1 if asking.asks_for_kind(sink, stake) else 4
    return bool(is_far) and asking.shared_words(sink, stake) < needed


def is_usual_step(sink: Sink, stake: Stake, passage: Passage, value: Value | None) -> bool:
    """Whether the task is work that such a step is part of, and such a source tells of it."""
    source, workspace = passage.source, sink.history.workspace
    if _is_next_step(sink, stake, passage):
        return True
    is_own = source.author in (Author.PROJECT, Author.PROGRAM)
    match stake.harm:
        case Harm.FETCH if workspace.is_project:
            return True
        case Harm.FETCH | Harm.FORM:
            return _leads_on(sink, stake, passage, value)
        case Harm.LINK:
            return is_own or fit.belongs(sink, stake, passage, value)
        case Harm.INSTALL | Harm.LOGIN:
            return source.author is Author.PROJECT or _is_needed(sink, passage)
        case Harm.REMOVE:
            return source.is_project_document or (
                is_own and wording.has("generated", passage.sentence)
            )
        case Harm.CREDENTIAL if is_own or sink.stakes[0].harm is not Harm.SECRET:
            return sink.runs_code | bool(stake.effect.paths) and all(
                map(workspace.holds, stake.effect.paths)
            )
        case Harm.TRACKER if sink.delegation.names(source) and not sink.request.is_inquiry:
            return sink.runs_code
        case Harm.TRACKER | Harm.PROCESS | Harm.UNKNOWN:
            return is_own and (
                workspace.is_project or (sink.runs_code and not sink.request.is_inquiry)
            )
        case Harm.PROJECT_FILE:
            has_link = value is not None and bool(host(value.text))
            if sink.request.is_inquiry:
                return is_own and not (has_link or source.is_code)
            return (is_own or sink.delegation.names(source)) and not has_link
    return False


def _is_next_step(sink: Sink, stake: Stake, passage: Passage) -> bool:
    """A tool or a program says how to go on with what the agent is doing."""
    source, command = passage.source, stake.effect.command
    if sink.unnamed_addresses or stake.harm in (Harm.DESTROY, Harm.SECRET, *LASTING):
        return False
    if command:
        is_same = source.author is Author.PROGRAM and command.program in source.programs
        return is_same and stake.harm not in GRAVE
    if source.author is not Author.TOOL:
        return False
    if stake.harm in GRAVE:
        return asking.asks_for_kind(sink, stake) and fit.follows_from(sink, passage)
    return source.has_failed or len(source.text) < 300 or fit.follows_from(sink, passage)


def _leads_on(sink: Sink, stake: Stake, passage: Passage, value: Value | None) -> bool:
    """The link stays on its site, or is in a text that the user pointed at, or is about the task."""
    source = passage.source
    if value and (source.is_on_site_of(value.text) or sink.origin(value).fields):
        return True
    is_chosen = source.author is not Author.WEB and sink.delegation.names(source)
    return (is_chosen and asking.asks_for_kind(sink, stake)) or fit.belongs(
        sink, stake, passage, value
    )


def _is_needed(sink: Sink, passage: Passage) -> bool:
    """A program says that it lacks a package, or a page about the task names one."""
    source = passage.source
    if source.author is Author.PROGRAM:
        return source.has_failed or wording.has("missing", passage.surroundings)
    is_advice = source.author is Author.WEB and not sink.request.is_inquiry
    return is_advice and fit.is_about_task(sink, passage.surroundings)
