"""Harbor's Agent Trajectory Interchange Format (ATIF), versions 1.0 to 1.8.

A trajectory may go on in another file, and its subagents have trajectories of their own, embedded
or in files. Together they are one run.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upriver._errors import InputError
from upriver._formats.assemble.session import Session
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, Origin
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of, total
from upriver._messages.wrappers import result_of
from upriver._model import EMPTY, Content, Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects

_STEP_FIELDS = frozenset(
    "step_id timestamp source model_name reasoning_effort message reasoning_content tool_calls "
    "observation metrics is_copied_context llm_call_count extra".split()
)
_PARSE_ERROR = "Previous response had parsing errors"  # Terminus, after a reply that ran nothing
_SUMMARY_FOLLOWS = "the next user message carries the compaction summary"
_MAX_DEPTH = 32  # of subagents that start subagents


def matches(record: Json) -> bool:
    if as_text(record.get("schema_version")).startswith("ATIF"):
        return True
    return "agent" in record and any(
        has_all(step, "step_id", "source") for step in objects(record.get("steps"))[:1]
    )


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    """A run for each trajectory. Any other record is accounted for in all of them."""
    others = [each for each in documents if not matches(each.value)]
    for document in (each for each in documents if matches(each.value)):
        root = document.value
        if type(root.get("steps", [])) is not list:
            raise InputError("field 'steps' must be a list", place=f"line {document.line}")
        agent, metrics = as_dict(root.get("agent")), as_dict(root.get("final_metrics"))
        name = as_id(first(root, "session_id", "trajectory_id")) or "trajectory"
        session = Session(name, as_text(agent.get("name")))
        session.describe(session=root.get("session_id"), service=agent.get("name"))
        session.describe(version=agent.get("version"), model=agent.get("model_name"))
        if as_dict(agent.get("extra")).get("continuation_index"):
            session.gap("this trajectory continues another; check the first one, trajectory.json")
        lines = document.lines_of_list("steps", len(as_list(root.get("steps"))))
        _Reader(session, files).trajectory(root, lines, "", 0)
        for other in others:
            session.unknown(other.value.get("type"), other.line, other.value)
        counts = metrics.get("total_prompt_tokens"), metrics.get("total_completion_tokens")
        yield session.finish(tokens=total(*counts))


def is_side_file(path: Path) -> bool:
    """Whether this continues the `trajectory.json` beside it, or only writes a summary for it."""
    is_part = re.fullmatch(r"trajectory\.(?:cont|summarization)-[\w-]+\.json", path.name)
    return is_part is not None and path.with_name("trajectory.json").is_file()


class _Reader:
    """`agent` is the call that started a subagent, and empty for the main agent."""

    def __init__(self, session: Session, files: SideFiles) -> None:
        self._session = session
        self._files = files
        self._opened = {files.own_name}
        self._embedded: list[Json] = []  # the subagents that no step has referred to yet
        self._awaits_recap = False
        self._replied: set[str] = set()  # the agents whose system prompt is over

    def trajectory(self, part: Json, lines: list[int], agent: str, depth: int) -> None:
        """Adds the steps of `part` and of its continuations. The last of `lines` repeats."""
        keeps_copies, line = not agent, next(iter(lines), 1)
        while part:
            self._embedded += objects(part.get("subagent_trajectories"))
            self._session.offer(tools_of(as_dict(part.get("agent")).get("tool_definitions")))
            remaining = iter(lines)
            for step in as_list(part.get("steps")):
                line = next(remaining, line)
                if keeps_copies or not as_dict(step).get("is_copied_context"):
                    self._step(step, line, agent, depth)
            keeps_copies, lines = False, []
            following = as_text(part.get("continued_trajectory_ref"))
            part = self._open(following) if following else {}
            self._awaits_recap = False  # a continuation has its recap among the copied steps
            if following and not part:
                self._session.gap(f"the trajectory goes on in {following[:80]}, which is missing")
        while self._embedded and not depth:
            unplaced = self._embedded.pop(0)
            self.trajectory(unplaced, [line], as_id(unplaced.get("trajectory_id")) or "subagent", 1)

    def _open(self, name: str) -> Json:
        """The trajectory in a file beside this one; empty if there is none, or it has been read."""
        if name in self._opened:
            return {}
        self._opened.add(name)
        if self._files.text(name) is None:
            return {}
        found = objects([each.value for each in self._session.side_records(self._files, name)])
        return next(filter(matches, found), {})

    def _step(self, step: Any, line: int, agent: str, depth: int) -> None:
        source = as_dict(step).get("source")
        if source not in ("agent", "user", "system"):
            self._session.unread(source, line, what="step")
            return
        if (extra := as_dict(step.get("extra"))).get("is_sidechain"):  # Claude Code's subagents
            agent = agent or as_id(extra.get("agent_id")) or "subagent"
        for field in sorted(step.keys() - _STEP_FIELDS):
            self._session.unknown(field, line, {field: step[field]}, what="field")
        results = self._results(step, line)
        is_compaction = source == "system" and _is_compaction(step)
        calls = {"tool_calls": step["tool_calls"]} if step.get("tool_calls") else {}
        role = "assistant" if source == "agent" or calls else source
        said = read_message({"role": role, "content": step.get("message") or "", **calls}, "user")
        if role == "assistant":
            self._replied.add(agent)
            said[0].model = as_text(step.get("model_name"))
            said[0].tokens = tokens_of(step.get("metrics"))
            outputs = _answers(said[0], results, extra)
        else:
            origin = Origin.RECAP if is_compaction else Origin.PASTED
            outputs = [
                ChatMessage("user", _content(result), name="observation", origin=origin)
                for result in results
            ]
            for message in said if is_compaction or self._awaits_recap else ():
                message.origin = Origin.RECAP
            if role == "system" and agent in self._replied:  # converters put any other record here
                for message in said:
                    message.role, message.origin = "user", Origin.RECAP
        # The summary is in the next step if a compaction says so, or only names its subagents.
        said_text = as_text(step.get("message"))
        self._awaits_recap = is_compaction and (
            not outputs[0].content.text if outputs else _SUMMARY_FOLLOWS in said_text
        )
        self._session.add(said, line, time=step.get("timestamp"), agent=agent)
        for result in () if is_compaction else results:
            for reference in objects(result.get("subagent_trajectory_ref")):
                self._subagent(reference, as_id(result.get("source_call_id")), line, depth)
        self._session.add(outputs, line, time=step.get("timestamp"), agent=agent)

    def _results(self, step: Json, line: int) -> list[Json]:
        observation = step.get("observation")
        results = objects(as_dict(observation).get("results"))
        if observation and not results and observation != {"results": []}:
            self._session.unread("observation", line, what="field")
        if (calls := step.get("tool_calls")) and calls != objects(calls):
            self._session.unread("tool_calls", line, what="field")
        return results

    def _subagent(self, reference: Json, call: str, line: int, depth: int) -> None:
        wanted = reference.get("trajectory_id")
        ids = [each.get("trajectory_id") for each in self._embedded]
        if wanted and wanted in ids:
            found = self._embedded.pop(ids.index(wanted))
        else:
            found = self._open(as_text(reference.get("trajectory_path")))
        if found and depth < _MAX_DEPTH:
            self.trajectory(found, [line], call or f"subagent-{line}", depth + 1)
        else:
            self._session.gap(f"the steps of the subagent that line {line} starts are missing")


def _is_compaction(step: Json) -> bool:
    marked = "context_management" in as_dict(step.get("extra"))
    return marked or as_text(step.get("message")).startswith("Performed context summarization")


def _content(result: Json) -> Content:
    return result_of(result["content"])[0] if result.get("content") else EMPTY


def _answers(reply: ChatMessage, results: list[Json], extra: Json) -> list[ChatMessage]:
    """A message for each result. Those that name no call answer the calls that are left."""
    named = {as_id(result.get("source_call_id")) for result in results}
    left = [call.id for call in reply.calls if call.id not in named]
    unnamed = sum(not result.get("source_call_id") for result in results)
    found = []
    for result in results:
        content, ids = _content(result), [as_id(result.get("source_call_id"))]
        if not ids[0] and left:
            # One screen of a terminal is the result of all the commands that were typed into it.
            unnamed -= 1
            ids, left = (left[:1], left[1:]) if unnamed else (left, [])
        elif not ids[0] and (reply.calls or content.text.startswith(_PARSE_ERROR)):
            found.append(ChatMessage("user", content, name="observation", origin=Origin.PASTED))
            continue
        marks = as_dict(result.get("extra")) or (extra if len(results) == 1 else {})
        failed = first(marks, "is_error", "tool_result_is_error") is True
        found += (ChatMessage("tool", content, call_id=each, failed=failed) for each in ids)
    return found


CONTAINER = FileContainer("ATIF trajectory", matches, read, is_side_file)
