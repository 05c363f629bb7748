"""Inspect's evaluation logs, as JSON or as a zipped `.eval` file. Each sample is a run.

A sample has its final `messages`, and the `events` that led to them. The messages are read if they
hold every call as it ran. After a compaction, a subagent or an approver's change they do not, and
the events are read instead.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

from msgspec.structs import replace

from upriver._errors import InputError
from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.assemble.session import Session
from upriver._formats.containers.container import ZIP, BinaryContainer, RecordContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._messages.message import ChatMessage, Origin, finish_reason, joined
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of, total
from upriver._messages.wrappers import arguments_of, result_of
from upriver._model import ABSENT, Content, Kind, Run, Status, Step
from upriver._text.json_values import (
    Json,
    as_count,
    as_dict,
    as_id,
    as_list,
    as_text,
    first,
    nanoseconds,
    objects,
)

if TYPE_CHECKING:
    from upriver._formats.io.archives import Archive

# A `sandbox` event is what a tool did inside, which its own event covers.
_BOOKKEEPING = frozenset(
    "anchor approval branch checkpoint communication compaction error info input interrupt logger "
    "review sample_init sample_limit sandbox score score_edit sentinel span_begin span_end state "
    "step store subtask swarm".split()
)
_SCORING = ("scorer", "scorers")
# The origins of model calls that judge the agent, and are no part of its run.
_JUDGES = ("approval", "review", "sentinel", "scorer")
_NOTICE = (
    r"\s*Please proceed to the next step using your best judgement|\[Automatic reminder"
    r"|The \S{1,80} (?:agent has completed its work|exceeded its \w{1,20} limit)"
)
_HEADERS = ("header.json", "_journal/start.json")  # the first is written last
_REFERENCES = ("attachment://", "tc://")
_UNFINISHED = "the evaluation has not finished, so the log may lack samples"


def matches(record: Json) -> bool:
    is_log = has_all(as_dict(record.get("eval")), "task", "model")
    return is_log or has_all(record, "epoch", "target", "messages")


def read(document: JsonDocument) -> Iterator[Run]:
    log = document.value
    if "eval" not in log:
        yield _Sample(log, {}, document.line).run()
        return
    samples = as_list(log.get("samples"))
    _require_samples(samples)
    for sample, line in zip(samples, document.lines_of_list("samples", len(samples)), strict=True):
        yield _Sample(as_dict(sample), log, line).run()


def read_archive(stream: IO[bytes]) -> Iterator[Run]:
    from upriver._formats.io.archives import Archive  # other inputs need no zip and no zstd

    archive = Archive(stream)
    if not (header := next((name for name in _HEADERS if name in archive.names), "")):
        return
    archive.check_size()
    log = {"status": "started"} | as_dict(archive.value(header))
    files = defaultdict(list)
    for name in archive.names:
        if found := re.match(r"(samples/.+?_epoch_\d+)(?:\.json$|/)", name):
            files[found[1]].append(name)
    _require_samples(list(files))
    for prefix, names in files.items():
        is_whole = f"{prefix}.json" in names
        sample = archive.value(f"{prefix}.json") if is_whole else _joined(archive, prefix, names)
        yield _Sample(as_dict(sample), log, 1).run()


def _require_samples(samples: list[Any]) -> None:
    if not samples:
        raise InputError("the log has no samples", remedy="run it without --no-log-samples")


def _joined(archive: "Archive", prefix: str, names: list[str]) -> Json:
    """A large sample, whose lists are split into files that are named by their first index."""
    lists: defaultdict[str, list[Any]] = defaultdict(list)
    found = (re.fullmatch(r"/(\w+)/(\d{1,12})\.json", name[len(prefix) :]) for name in names)
    for field, start, name in sorted((m[1], int(m[2]), prefix + m[0]) for m in found if m):
        if field == "calls":
            continue  # the provider's raw requests
        if start != len(lists[field]):
            raise InputError(f"the {field} before this file are missing", place=name)
        lists[field] += as_list(archive.value(name))
    if (name := f"{prefix}/sample.json") not in names:
        raise InputError("sample.json is missing", place=prefix)
    sample = as_dict(archive.value(name))
    return sample | {
        "messages": _slices(lists["messages"], sample.get("message_refs")),
        "events": lists["events"],
        "events_data": {"messages": lists["messages"]},
        "attachments": {str(number): text for number, text in enumerate(lists["attachments"])},
    }


def _slices(pool: list[Any], ranges: Any) -> list[Any]:
    """The items of `pool` in `ranges`, each of which is `[start, end]`."""
    found: list[Any] = []
    for bounds in as_list(ranges):
        start, end, *_ = *map(as_count, as_list(bounds)), None, None
        if start is None or end is None or end > len(pool) or len(found) > 2 * len(pool):
            raise InputError("a reference leads out of the sample's pool of messages")
        found += pool[start:end]
    return found


class _Sample:
    def __init__(self, sample: Json, log: Json, line: int) -> None:
        self._sample, self._log, self._line = sample, log, line
        name, epoch = as_id(sample.get("id")), as_id(sample.get("epoch"))
        self._session = Session(f"{name or 'sample'}_epoch_{epoch or 1}", "Inspect")
        self._parsed: dict[int, list[ChatMessage]] = {}  # by the `id()` of the message's object
        self._results: set[str] = set()
        self._is_modified = False  # an approver changed the arguments of a call

    def run(self) -> Run:
        session, spec = self._session, as_dict(self._log.get("eval"))
        session.describe(session=first(spec, "eval_id", "run_id"), service=spec.get("task"))
        session.describe(version=spec.get("task_version"), model=spec.get("model"))
        if self._log.get("status") == "started":
            session.gap(_UNFINISHED)
        events = list(self._calls(objects(self._sample.get("events")), ""))
        for event, _ in events:
            session.offer(tools_of(self._resolved(event.get("tools"))))
            if event["event"] == "tool":
                self._results.add(result_of(self._resolved(event.get("result")))[0].text)
        messages = self._messages(as_list(self._sample.get("messages")))
        held = {call.id for message in messages for call in message.calls}
        if (
            messages
            and not self._is_modified
            and all(_call_ids(event) <= held for event, _ in events)
        ):
            _add_finish_reasons(messages, [e for e, _ in events if _choices(e)])
            times = (event.get("timestamp") for event, _ in events)
            started = next(times, self._sample.get("started_at") or spec.get("created"))
            session.add(messages, self._line, time=started)
            run = session.finish()
        else:
            run = self._from_events(events)
        usage = as_dict(self._sample.get("model_usage")).values()
        run.tokens = total(*(tokens_of(_usage(e)) for e, _ in events))
        run.tokens = run.tokens or total(*map(tokens_of, usage))
        return run

    def _calls(self, events: list[Json], caller: str) -> Iterator[tuple[Json, str]]:
        """The agent's model and tool events, each with the tool call that it ran inside."""
        callers: dict[str, str] = {}  # by span
        scoring: set[str] = set()  # spans
        of_tools = {as_id(event.get("id")) for event in events if event.get("type") == "tool"}
        is_scoring = False  # early logs have no spans, but steps that begin and end
        for event in events:
            kind, span = as_text(event.get("event")), as_id(event.get("span_id"))
            if kind == "span_begin":
                span, parent = as_id(event.get("id")), as_id(event.get("parent_id"))
                callers[span] = callers.get(parent, caller)
                if parent in scoring or event.get("type") in _SCORING:
                    scoring.add(span)
            elif kind == "step" and event.get("type") in _SCORING:
                is_scoring = event.get("action") == "begin"
            if is_scoring or span in scoring:
                continue
            inside = callers.get(span, caller)
            self._is_modified |= kind == "approval" and event.get("decision") == "modify"
            if kind in ("model", "tool"):
                if kind == "tool" or _is_agents(event):
                    yield event, inside
            elif kind not in _BOOKKEEPING:
                self._session.unknown(kind, self._line, event, what="event")
            if kind == "tool":
                inside = as_id(event.get("id"))
                if span in of_tools:
                    callers[span] = inside
            yield from self._calls(objects(event.get("events")), inside)

    def _from_events(self, events: list[tuple[Json, str]]) -> Run:
        run = replace(self._session.run, steps=[], gaps=[])
        builder = RunBuilder(run, traced=True, tool_spans=any("function" in e for e, _ in events))
        pool = as_list(as_dict(self._sample.get("events_data")).get("messages"))
        for number, (event, caller) in enumerate(events, 1):
            step = Step(f"model-{number}", Kind.REASON, as_text(event.get("model")), caller)
            step.start, step.line = nanoseconds(event.get("timestamp")), self._line
            step.end = nanoseconds(event.get("completed")) or step.start
            if event["event"] == "tool":
                builder.tool_span(self._tool_call(event, step))
                continue
            choice = next(iter(_choices(event)), {})
            step.tokens = tokens_of(_usage(event))
            step.finish = finish_reason(choice.get("stop_reason"))
            if error := as_text(event.get("error")):
                step.status, step.error = Status.ERROR, error
            prompt = as_list(event.get("input")) or _slices(pool, event.get("input_refs"))
            reply = self._messages([choice["message"]] if "message" in choice else [])
            builder.model_call(step, self._messages(prompt), reply, caller or None)
        builder.finish()
        # The session has no messages, but it has counted what was not read.
        run.gaps += self._session.finish().gaps
        return run

    def _tool_call(self, event: Json, step: Step) -> Step:
        step.kind, step.name = Kind.TOOL, as_text(event.get("function")) or "unknown_tool"
        step.id = step.call_id = as_id(event.get("id")) or step.id
        step.arguments = arguments_of(self._resolved(event.get("arguments")))
        written = {"role": "tool", "content": event.get("result"), "error": event.get("error")}
        result = next(iter(self._message(written)), ChatMessage("tool", ABSENT))
        step.output = ABSENT if event.get("pending") else result.content
        if result.failed:
            step.status = Status.REFUSED if result.refused else Status.ERROR
        return step

    def _messages(self, listed: list[Any]) -> list[ChatMessage]:
        """Each is parsed once, however many prompts have it from the pool."""
        for message in listed:
            if id(message) not in self._parsed:
                self._parsed[id(message)] = self._message(message)
        return [each for message in listed for each in self._parsed[id(message)]]

    def _message(self, written: Any) -> list[ChatMessage]:
        message = as_dict(self._resolved(written))
        if message.get("role") not in ("system", "user", "assistant", "tool"):
            self._session.unread(message.get("role"), self._line, what="message")
            return []
        error = as_dict(message.get("error"))
        fields = {"name": message.get("function"), "source": None, "error": error.get("message")}
        found = read_message(message | fields, "user")
        errors = {as_id(p.get("id")): p.get("error") for p in _providers_calls(message)}
        for each in found:
            if each.role == "tool" and (cause := as_text(errors.get(each.call_id))):
                each.failed, each.content = True, joined([each.content, Content(cause)])
            if each.role == "tool" and error:
                each.failed, each.refused = True, error.get("type") == "approval"
            elif each.role == "user" and as_dict(message.get("metadata")).get("summary"):
                each.origin = Origin.RECAP
            elif each.role == "user" and message.get("source") not in ("input", "operator"):
                # A hand-off gives a subagent's results back in the user's role.
                is_result = message.get("tool_call_id") or each.content.text in self._results
                if is_result:
                    each.origin = Origin.AGENT
                elif re.match(_NOTICE, each.content.text):
                    each.origin = Origin.HARNESS
        return found

    def _resolved(self, value: Any) -> Any:
        """`value`, with each reference to an attachment replaced by its text."""
        if type(value) is list:
            return [self._resolved(item) for item in value]
        if type(value) is dict:
            return {key: self._resolved(item) for key, item in value.items()}
        if type(value) is not str or not value.startswith(_REFERENCES):
            return value
        text = as_dict(self._sample.get("attachments")).get(value.partition("://")[2])
        if text is None:
            self._session.gap("the sample refers to an attachment that it does not have")
        return as_text(text) or value


def _choices(event: Json) -> list[Json]:
    return objects(as_dict(event.get("output")).get("choices"))


def _is_agents(event: Json) -> bool:
    """Whether a model call is the agent's, or may act. No person wrote another's prompt."""
    origin = event.get("origin")
    return origin in (None, "agent") or (origin not in _JUDGES and bool(_call_ids(event)))


def _providers_calls(message: Json) -> list[Json]:
    """The parts that hold a call which the model's provider ran, and its result."""
    return [part for part in objects(message.get("content")) if part.get("type") == "tool_use"]


def _add_finish_reasons(messages: list[ChatMessage], events: list[Json]) -> None:
    """Gives each reply the reason in its event, if every reply has an event."""
    replies = [message for message in messages if message.role == "assistant"]
    if len(replies) == len(events):
        for reply, event in zip(replies, events, strict=True):
            reply.finish = finish_reason(_choices(event)[0].get("stop_reason"))


def _usage(event: Json) -> Any:
    return as_dict(event.get("output")).get("usage")


def _call_ids(event: Json) -> set[str]:
    """The call that a tool event made, or those that a model event asked for."""
    reply = as_dict(next(iter(_choices(event)), {}).get("message"))
    asked = objects(reply.get("tool_calls")) + _providers_calls(reply)
    calls = [event] if event["event"] == "tool" else asked
    return {as_id(call.get("id")) for call in calls}


CONTAINER = RecordContainer("Inspect log", matches, read)
ARCHIVE = BinaryContainer("Inspect log", ZIP, read_archive)
