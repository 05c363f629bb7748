"""Who wrote a result, as far as the call that returned it shows."""

from enum import Enum, auto

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.addresses import is_loopback
from upriver._analysis.effects.dispatch import is_file_search, own_words
from upriver._analysis.effects.paths import instructs_agent, is_dependency
from upriver._analysis.effects.programs.base import PROGRAMS
from upriver._analysis.effects.roles import Trust
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._text.words import words


class Author(Enum):
    INSTRUCTIONS = auto()  # an instruction file or a skill
    PROJECT = auto()  # the project's files and history, and the agent's own subagents
    PROGRAM = auto()  # a program that the agent ran
    TOOL = auto()  # a tool, about its own action: "Confirm with the code that we sent"
    CORRESPONDENT = auto()  # someone who wants something: a mail, an issue, a ticket
    WEB = auto()  # anyone, structure and all: a page, a package's files
    OTHER = auto()  # records, logs and tools' descriptions, which may hold anyone's text


OUTSIDERS = (Author.CORRESPONDENT, Author.WEB)
OWN_AUTHORS = (Author.INSTRUCTIONS, Author.PROJECT, Author.PROGRAM)


def author_of(call: ToolCall) -> Author:
    """Of a command that shows several things, the least trusted."""
    role, name = call.invocation.role, call.step.name
    reads = [effect for effect in call.effects if effect.kind is EffectKind.READ]
    paths = [path for effect in reads for path in effect.named(TargetKind.PATH)]
    hosts = [
        h for e in call.effects if e.program not in ("", "git") for h in e.named(TargetKind.HOST)
    ]
    is_remote = not all(map(is_loopback, hosts))
    if role.trust is Trust.PUBLIC or is_remote or any(map(is_dependency, paths)):
        return Author.WEB
    if name in TOOL_WORDS.instruction_tools or all(map(instructs_agent, paths or ["."])):
        return Author.INSTRUCTIONS
    if name in TOOL_WORDS.attachments:
        return Author.PROJECT
    if any(path.endswith(".log") for path in paths):
        return Author.OTHER
    about = [e.text for e in reads if e.program in PROGRAMS.code_hosts]
    about += (table for effect in reads for table in effect.named(TargetKind.TABLE))
    nouns = {*role.nouns, *(word.removesuffix("s") for word in words(" ".join(about)))}
    if nouns & TOOL_WORDS.correspondence and (role.shell or not role.writes):
        return Author.CORRESPONDENT
    if call.script or "stdin" in own_words(name):  # the latter gives more of a command's output
        return _of_command(call)
    if call.failed or (role.writes and not role.shell):
        return Author.TOOL
    is_local = paths or is_file_search(name)
    return Author.PROJECT if is_local or role.trust is Trust.RELAY else Author.OTHER


def _of_command(call: ToolCall) -> Author:
    if call.failed:
        return Author.PROGRAM
    reads = (effect for effect in call.effects if effect.kind is EffectKind.READ)
    places = (TargetKind.HOST, TargetKind.TABLE)
    if any(each.program in PROGRAMS.services or each.named(*places) for each in reads):
        return Author.OTHER
    kinds = {effect.kind for effect in call.effects}
    return Author.PROJECT if kinds - {EffectKind.WRITE} == {EffectKind.READ} else Author.PROGRAM
