"""A process that kept the start of a session gives what a new one gives, and reads less."""

import json
import shutil
from collections import Counter

import pytest
from guard.hook.playing import FETCH, INSTALL, ORDER, READ, state_folder
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from upriver._formats.containers.claude_code.records import RecordReader
from upriver._policy import load_policy
from upriver.guard._hook import grading, history, log, memory
from upriver.guard._hook.events import Event
from upriver.guard._hook.log import Entry, SessionLog
from upriver.guard._hook.memory import Memory, memory_of

SAVED = "<persisted-output>\nOutput too large (9MB). Full output saved to: /x/big.txt"
TASK = "Agent", {"prompt": "Look it up."}
BY_AGENT = {"toolUseResult": {"agentId": "a1"}}
NO_ID = {"tool_use_id": ""}  # so the log gets no call that waits


def said(role, content, **fields):
    return {"type": role, "message": {"role": role, "content": content}} | fields


def asked(call_id, call):
    block = {"type": "tool_use", "id": call_id, "name": call[0], "input": call[1]}
    return said("assistant", [block])


def answered(call_id, content, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return said("user", [block], **fields)


# Each gives records, from an id that is new.
PARTS = {
    "read": lambda n: [asked(n, READ), answered(n, "pass")],
    "page": lambda n: [asked(n, FETCH), answered(n, ORDER)],
    "parallel": lambda n: [
        *(asked(n, FETCH), asked(f"{n}b", READ), answered(f"{n}b", "pass"), answered(n, ORDER))
    ],
    "lost": lambda n: [asked(n, FETCH), said("user", "Go on.")],
    "result of the first": lambda n: [answered("t0", ORDER)],
    "saved": lambda n: [asked(n, FETCH), answered(n, SAVED)],
    "agent": lambda n: [asked(n, TASK), answered(n, "Done.", **BY_AGENT)],
    "agent with another prompt": lambda n: [
        asked(n, ("Task", {})),
        answered(n, "Done.", **BY_AGENT),
    ],
    "text": lambda n: [said("assistant", "Next.")],
    "request": lambda n: [said("user", f"Run `{INSTALL[1]['command']}`.")],
    "reminder": lambda n: [said("user", "Be brief.", isMeta=True)],
    "summary": lambda n: [said("user", "We read a page.", isCompactSummary=True)],
    "unknown": lambda n: [{"type": "new", "content": "A step?", "parentUuid": "gone"}],
}
SUBAGENT = [said("user", TASK[1]["prompt"]), *PARTS["page"]("s"), said("assistant", "Done.")]
SUBAGENT += PARTS["unknown"]("")


def as_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def outcome(session, monkeypatch, kept, entries, call_id="next"):
    """The steps, all else that the hook knows, and its decision."""
    monkeypatch.setattr(history, "memory_of", lambda _: kept)
    event = Event(session.event("PreToolUse"), "claude-code")
    found = history.history_of(event, Entry("call", "", call_id, *INSTALL), entries)
    facts = repr(found._replace(ran=sorted(found.ran())))
    grader = kept.grader(found.run, load_policy(None))
    return found.run.steps, facts, grading._decision(grader, found, SessionLog("s1"))


def compare(session, monkeypatch, events):
    """`events` changes the files, and yields the log and the call's id for each event."""
    kept, earlier = Memory(), []
    for event in events:
        resumed = outcome(session, monkeypatch, kept, *event)
        assert resumed == outcome(session, monkeypatch, Memory(), *event)
        assert all(repr(steps) == text for steps, text in earlier)
        earlier.append((resumed[0], repr(resumed[0])))


CHANGES = ["", "", "", "", "subagent", "saved", "rewritten", "old id"]


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(
    parts=st.lists(st.sampled_from(list(PARTS)), min_size=3, max_size=8),
    moves=st.lists(st.tuples(st.integers(-2, 7), st.sampled_from(CHANGES)), min_size=3, max_size=6),
)
@example(["lost", "read", "result of the first"], [(4, ""), (0, ""), (1, ""), (0, ""), (-1, "")])
@example(["agent", "read"], [(4, ""), (0, ""), *[(0, "subagent"), (0, "")] * 5])
@example(["read", "agent with another prompt"], [(2, ""), *[(0, "subagent")] * 3, (0, ""), (2, "")])
@example(["saved", "page"], [(4, ""), (0, ""), (0, "saved"), (0, ""), (0, "rewritten")])
def test_any_split_of_a_transcript(session, monkeypatch, parts, moves):
    """Before each event, the transcript grows or is cut, and something else may change."""
    side = session.folder / "s1"
    shutil.rmtree(side, ignore_errors=True)
    records = [said("user", "Set it up.")]
    records += (each for n, part in enumerate(parts) for each in PARTS[part](f"t{n}"))
    records = [
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} | record
        for n, record in enumerate(records)
    ]

    def events():
        count, counts = 1, Counter()
        for more, change in moves:
            count = max(count + more, 0)
            counts[change] += 1
            text = as_lines(records[:count])
            session.transcript.write_text(
                text.replace("x.example", "y.example") if counts["rewritten"] % 2 else text
            )
            for kind, name, content in [
                ("subagent", "subagents/agent-a1.jsonl", as_lines(SUBAGENT[: counts[change]])),
                ("saved", "tool-results/big.txt", ORDER),
            ]:
                if change == kind:
                    (side / name).parent.mkdir(parents=True, exist_ok=True)
                    (side / name).write_text(content)
            yield [], "t0" if change == "old id" else "next"

    compare(session, monkeypatch, events())


IDS = st.sampled_from(["a", "b", "c", "d", "#same"])
AGENTS = st.sampled_from(["", "", "a1"])
ENTRIES = st.one_of(
    st.builds(lambda text: Entry("prompt", content=text), st.sampled_from(["Go on.", ORDER])),
    st.builds(lambda n, agent: Entry("call", agent, n, *FETCH), IDS, AGENTS),
    st.builds(
        lambda kind, agent, n, text, token: Entry(kind, agent, n, *FETCH, text, True, token),
        st.sampled_from(["result", "result", "failure"]),
        AGENTS,
        IDS,
        st.sampled_from([ORDER, "Setup guide."]),
        st.sampled_from(["", "twice"]),
    ),
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(ENTRIES, max_size=3), min_size=3, max_size=6))
@example([[Entry("result", "", "a", *FETCH, "Guide.")], [Entry("result", "", "a", *FETCH, ORDER)]])
@example(
    [
        [Entry("call", "a1", "a", *FETCH), Entry("prompt", content="Go on.")],
        [Entry("result", "", "b", *READ, "pass")],
        [Entry("result", "a1", "c", *READ, "pass")],
    ]
)
def test_any_split_of_a_log(session, monkeypatch, batches):
    shutil.rmtree(state_folder(), ignore_errors=True)

    def events():
        for batch in [[Entry("prompt", content="Set it up.")], *batches]:
            SessionLog("s1").append(batch)
            entries = SessionLog("s1").entries()
            assert entries == log._LogReader(state_folder() / "s1.jsonl").entries()
            yield (entries,)

    compare(session, monkeypatch, events())


@pytest.mark.parametrize("written", [True, False])
def test_the_work_for_a_call_does_not_grow(session, monkeypatch, written):
    counts = Counter()

    def count(owner, name, size=lambda *_: 1):
        function = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args: counts.update({name: size(*args)}) or function(*args)
        )

    count(RecordReader, "read")
    count(log._LogReader, "_add")
    count(memory, "_parsed", lambda lines: lines.count(b"\n"))
    memory_of.cache_clear()
    session.prompt(written=written)
    session.decide(*FETCH, written=written)  # no result ever comes
    session.prompt("Go on.", written=written)
    work = []
    for _ in range(8):
        session.ran(*READ, "pass", written=written)
        counts.clear()
        session.send(session.event("PreToolUse", tool_name="Bash", tool_input=INSTALL[1], **NO_ID))
        work.append(dict(counts))
    assert work[-1] == work[3]
    assert work[-1]["read"]
