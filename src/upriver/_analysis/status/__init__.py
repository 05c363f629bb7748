"""Whether a tool's result is an error, empty, cut or partial, by its status and its content.

The rules look only at the top level of an object, and at the start and end of a text. That is
where a tool reports a failure. A healthy result that only mentions an error does so further in.
A command is also judged by its exit code, and by the summary of any check that it runs.
"""

from collections.abc import Iterable, Iterator

from upriver._analysis.effects import TargetKind, effects_of, shell_of
from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.status.checks import check_of_tool, counts_failures, summaries
from upriver._analysis.status.commands import (
    checks_passed,
    ends_in_error,
    failed_check,
    hides_exit_code,
    is_answer,
    is_of_another_program,
    last_line,
    only_read,
    shows_terminal,
)
from upriver._analysis.status.defects import CheckKind, Defect, Degraded
from upriver._analysis.status.outputs import command_output
from upriver._analysis.status.structures import value_defects
from upriver._analysis.status.texts import text_defects
from upriver._lexicon import WordLists
from upriver._model import Capture, Status, Step
from upriver._policy import ToolRules, matches
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

__all__ = ["CheckKind", "Defect", "Degraded", "classify"]

_ANSWERS = WordLists("answer_tools")
_PRECEDENCE = list(Defect)
_DECLARED = {Status(defect.value): defect for defect in Defect}


def classify(step: Step, role: ToolRole, rules: ToolRules) -> Degraded | None:
    """The most serious defect of a tool step's result, or None if it is healthy."""
    text = step.output.text
    if not step.ran or (rules.healthy_when and matches(text, rules.healthy_when)):
        return None
    has_status = step.status in _DECLARED or step.result_count is not None
    found = list(_declared(step)) if has_status else []
    if step.output.capture is Capture.ABSENT:
        pass
    elif role.shell or check_of_tool(step.name) or shows_terminal(step.name):
        found = _command_defects(step, role, found)
    else:
        found += _content_defects(step, text, role)
    if rules.fails_when and matches(text, rules.fails_when):
        found.append(Degraded(Defect.ERROR, "the policy counts this result as a failure"))
    if not found:
        return None
    is_empty = any(degraded.defect is Defect.EMPTY for degraded in found)
    if is_empty and (rules.may_be_empty or not _needs_result(step, role)):
        found = [degraded for degraded in found if degraded.defect is not Defect.EMPTY]
    return min(found, key=lambda degraded: _PRECEDENCE.index(degraded.defect), default=None)


def _needs_result(step: Step, role: ToolRole) -> bool:
    """Whether an empty result is a defect. A call that acts may well return nothing."""
    name = name_words(step.name)
    if step.status is Status.EMPTY:
        return True
    if not TOOL_WORDS.no_result.isdisjoint(name) or "_".join(name) in _ANSWERS.tools:
        return False
    return not role.writes or _is_query(step, role)


def _is_query(step: Step, role: ToolRole) -> bool:
    """Whether a tool that can run any SQL or command only selects from a table."""
    if "select" not in step.arguments.text.lower():
        return False
    effects = effects_of(step.name, parse(step.arguments.text), role)
    return only_read(effects) and any(effect.named(TargetKind.TABLE) for effect in effects)


def _content_defects(step: Step, text: str, role: ToolRole) -> Iterable[Degraded]:
    """The defects that `text` shows. Of a result that the tracer cut, only the start counts."""
    if step.output.whole:
        return value_defects(parse(text), role)
    return (found for found in text_defects(text, role) if found.defect is Defect.ERROR)


def _command_defects(step: Step, role: ToolRole, found: list[Degraded]) -> list[Degraded]:
    """The defects of a command's result. `found` are those that the trace declares.

    The command itself is parsed only if the result has some sign of failure.
    """
    value = parse(step.output.text)
    output = command_output(step.output.text, value)
    failed = bool(output.exit_code) or step.status is Status.ERROR
    whole = type(value) is dict and output.exit_code != 0
    shown = list(_content_defects(step, step.output.text if whole else output.text, role))
    red = summaries(output.text, passed=False)
    last = None if failed else ends_in_error(output)
    if not (failed or red or last or counts_failures(value) or _has_error(shown)):
        return found + shown
    arguments = parse(step.arguments.text)
    script = shell_of(step.name, arguments, role) if role.shell else None
    if failed and is_answer(script, output):
        found, output, failed = [], output._replace(exit_code=0), False
        shown = list(_content_defects(step, output.text, role))
    elif output.exit_code:
        found.append(Degraded(Defect.ERROR, f"exit code {output.exit_code}", last_line(output)))
    if (
        script
        and not shows_terminal(step.name)
        and only_read(effects_of(step.name, arguments, role))
    ):
        # What it printed is a file's text, which may tell of any failure.
        return found if output.exit_code == 0 else found + shown
    if last and hides_exit_code(script, output):
        shown.append(last)
    if output.exit_code == 0 and script and is_of_another_program(script, output):
        shown = [each for each in shown if each.defect is not Defect.ERROR]
    if not (failed or red) and checks_passed(step.name, script, output):
        shown = []  # such as a warning that starts with "Error"
    check = failed_check(step.name, script, output, red, value, failed=failed or _has_error(shown))
    return [check, *found, *shown] if check else found + shown


def _has_error(found: list[Degraded]) -> bool:
    return any(degraded.defect is Defect.ERROR for degraded in found)


def _declared(step: Step) -> Iterator[Degraded]:
    """The defects that the trace states outright, by the step's status or its counts."""
    if step.status in _DECLARED:
        yield Degraded(_DECLARED[step.status], f'status "{step.status}"')
    if step.result_count == 0:
        yield Degraded(Defect.EMPTY, "result_count 0")
    elif step.result_count is not None and step.result_count < (step.expected_count or 0):
        counts = f"result_count {step.result_count} is below expected_count {step.expected_count}"
        yield Degraded(Defect.PARTIAL, counts)
