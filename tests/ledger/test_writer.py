"""Appends: refusals, crashes, a full disk, many writers, and the index."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from upriver import UpriverError, verify
from upriver._ledger import disk, index
from upriver._ledger.event import Event
from upriver._ledger.verifier import ChainVerifier
from upriver._ledger.writer import Chain, Refused

# Prints each id once its append has returned. The small index makes every writer spill it often.
WRITER = """
import sys
from upriver._ledger import index
from upriver._ledger.event import Event
from upriver._ledger.writer import Chain

folder, name, count, size = sys.argv[1:]
index._UNINDEXED = 10 * (int(size) + 300)
chain = Chain(folder, "c")
for number in range(int(count)):
    chain.append([Event(f"{name}-{number}", "c", "step", input={"text": "x" * int(size)})])
    print(f"{name}-{number}", flush=True)
"""


def start_writer(folder, name, count, size=10, setup=""):
    command = [sys.executable, "-c", setup + WRITER, folder, name, str(count), str(size)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ids_in(folder):
    return [event.event_id for event in ChainVerifier(folder / "c.jsonl").read_file()]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def nest(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Event("e1", "c", "t"), "duplicate event id"),
        (Event("new", "c", "t"), "duplicate event id"),
        (Event("x", "c", "t", parent_event="e1"), "the last event is 'new'"),
        (Event("x", "c", "t", timestamp="2001-01-01T00:00:00Z"), "out of order"),
        (Event("x", "c", "t", timestamp="yesterday"), "is not like"),
        (Event("", "c", "t"), "an id is 1 to"),
        (Event("a\nb", "c", "t"), "printable"),
        (Event("x", "c", "t", input=nest(250)), "levels deep"),
        (Event("x", "c", "t", input=nest(5000)), "levels deep"),
        (Event("x", "c", "t", input={"a": object()}), "cannot be stored as JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_event_changes_nothing(sealed, events, tmp_path, event, cause):
    before, chain = snapshot(tmp_path), Chain(sealed.path.parent, "c")
    with pytest.raises(Refused, match=cause):
        chain.append([*events("new"), event])
    assert snapshot(tmp_path) == before
    chain.append(events("new"))
    assert verify(sealed.path).events == 6


def test_a_refused_first_event_leaves_no_file(tmp_path, events):
    with pytest.raises(Refused):
        Chain(tmp_path / "chains", "c").append(events("e", parent_event="none"))
    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize("name", ["../x", "/x", "a/b", "a\\b", "..", ".x", "", "a\0", "x" * 201])
def test_a_chain_id_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(UpriverError, match="cannot be a chain id"):
        Chain(tmp_path, name)


def test_a_resent_event_is_stored_once(sealed, events):
    stored = Chain(sealed.path.parent, "c").append(events("e5", "e6", "e6"), resend=True)
    assert [event.event_id for event in stored] == ["e6"]
    assert verify(sealed.path).events == 6


def test_time_never_runs_backwards(tmp_path, events):
    given = events("a") + events("b", timestamp="2999-01-01T05:30:00+05:30") + events("c", "d")
    stored = Chain(tmp_path, "c").append(given)
    assert {event.timestamp for event in stored[1:]} == {"2999-01-01T05:30:00+05:30"}
    assert verify("c", dir=tmp_path)


def test_an_append_syncs_the_folder_and_the_written_file_before_it_returns(
    tmp_path, events, monkeypatch
):
    synced = []
    monkeypatch.setattr(disk, "sync", lambda descriptor: synced.append(os.fstat(descriptor)))
    chain = Chain(tmp_path, "c")
    chain.append(events("a", "b"))
    assert [stat.st_ino for stat in synced] == [chain.path.stat().st_ino, tmp_path.stat().st_ino]
    assert synced[0].st_size == chain.path.stat().st_size


def test_a_new_chain_is_private_and_an_old_one_keeps_its_mode(tmp_path, events):
    chain = Chain(tmp_path, "c")
    chain.append(events("a"))
    assert chain.path.stat().st_mode & 0o777 == 0o600
    chain.path.chmod(0o640)
    with chain.path.open("a") as file:
        file.write('{"torn')
    chain.append(events("b"))
    assert chain.path.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / ".upriver").stat().st_mode & 0o777 == 0o700  # it holds the torn line


def test_threads_share_syncs_and_none_returns_before_its_own_is_covered(
    tmp_path, events, monkeypatch
):
    chain, durable = Chain(tmp_path, "c"), []
    chain.append(events("first"))

    def slow_sync(_descriptor):
        covered = chain.path.read_bytes()
        time.sleep(0.01)
        durable.append(covered)

    def append(number):
        (stored,) = chain.append(events(number))
        return stored.hash.encode() in durable[-1]

    monkeypatch.setattr(disk, "sync", slow_sync)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(append, range(80)))
    assert len(durable) < 80
    assert verify(chain.path).events == 81


def test_eight_processes_lose_nothing(tmp_path):
    writers = [start_writer(tmp_path, f"w{number}", 100) for number in range(8)]
    acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
    assert len(acknowledged) == 800
    assert sorted(ids_in(tmp_path)) == sorted(acknowledged)
    assert verify("c", dir=tmp_path)


def test_of_processes_that_race_for_one_id_only_one_wins(tmp_path):
    writers = [start_writer(tmp_path, "same", 1) for _ in range(4)]
    assert "".join(writer.communicate()[0] for writer in writers) == "same-0\n"
    assert ids_in(tmp_path) == ["same-0"]


def test_repeated_kills_lose_nothing_acknowledged(tmp_path, events):
    acknowledged, pauses = set(), random.Random(1)
    for attempt in range(6):
        writers = [start_writer(tmp_path, f"{attempt}{name}", 10**6, 20_000) for name in "ab"]
        acknowledged.update(writer.stdout.readline().strip() for writer in writers)
        time.sleep(pauses.random() / 50)
        for writer in writers:
            writer.kill()
        for writer in writers:
            with writer:
                acknowledged.update(line[:-1] for line in writer.stdout if line.endswith("\n"))
            assert writer.returncode == -signal.SIGKILL
        failure = verify("c", dir=tmp_path).failure
        assert failure is None or failure.kind == "torn"
    chain = Chain(tmp_path, "c")
    assert chain.append(events(*acknowledged), resend=True) == []  # the index knows each of them
    chain.append(events("last"))
    assert verify("c", dir=tmp_path)
    assert acknowledged <= set(ids_in(tmp_path))


def test_a_line_torn_anywhere_is_reported_as_torn_and_the_next_append_recovers(tmp_path, events):
    chain = Chain(tmp_path, "c")
    chain.append(events("a", "b"))
    first, second = chain.path.read_bytes().splitlines(keepends=True)
    for scrap in (*(second[:size] for size in range(1, len(second) - 1)), b"\0" * 99):
        chain.path.write_bytes(first + scrap)
        assert verify(chain.path).failure.kind == "torn"
        chain.append(events("b"))
        assert verify(chain.path).ok
        assert ids_in(tmp_path) == ["a", "b"]
        assert (tmp_path / ".upriver/c.torn").read_bytes().endswith(scrap + b"\n")


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\n\n\n", b"\n  "])
def test_a_whole_last_event_is_kept_however_the_file_ends(sealed, events, ending):
    sealed.path.write_bytes(sealed.path.read_bytes().rstrip() + ending)
    Chain(sealed.path.parent, "c").append(events("e6"))
    assert (verify(sealed.path).ok, verify(sealed.path).events) == (True, 6)


def test_nothing_is_appended_after_a_line_that_is_no_event(sealed, events):
    sealed.path.write_bytes(sealed.path.read_bytes() + b"stray\n")
    with pytest.raises(UpriverError, match="not an event"):
        Chain(sealed.path.parent, "c").append(events("e6"))


def test_a_write_that_runs_out_of_room_is_taken_back(tmp_path, events):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    output, error = start_writer(tmp_path, "w", 100, setup=limit).communicate()
    assert "WriteError" in error
    assert ids_in(tmp_path) == output.split() != []
    assert verify("c", dir=tmp_path)


def test_a_failed_sync_is_not_acknowledged(sealed, events, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(disk, "sync", full)
    with pytest.raises(disk.WriteError, match="No space left"):
        Chain(sealed.path.parent, "c").append(events("e6"))


@pytest.fixture
def indexed(tmp_path, events, monkeypatch):
    """A writer whose chain is long enough to have a stored index."""
    monkeypatch.setattr(index, "_UNINDEXED", 2000)
    monkeypatch.setattr(index, "_NEWER", 20)
    chain = Chain(tmp_path, "c")
    for number in range(50):
        chain.append(events(number))
    assert (tmp_path / ".upriver/c.ids").exists()
    return chain


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_a_lost_or_damaged_index_is_rebuilt(indexed, tmp_path, events, content):
    store = tmp_path / ".upriver/c.ids"
    store.unlink()
    if content is not None:
        store.write_bytes(content)
    for chain in (indexed, Chain(tmp_path, "c")):
        assert chain.append(events(*range(50)), resend=True) == []


def test_the_index_of_a_replaced_chain_is_dropped(indexed, tmp_path, events):
    other = Chain(tmp_path / "other", "c")
    other.append(events(*range(100, 200)))
    other.path.replace(indexed.path)
    assert [event.event_id for event in indexed.append(events(1, 100), resend=True)] == ["1"]
    assert verify(indexed.path)


def test_a_new_writer_reads_only_the_end_of_a_long_chain(indexed, tmp_path, events, monkeypatch):
    read, decode = [], index._decode_id
    monkeypatch.setattr(index, "_decode_id", lambda line: read.append(line) or decode(line))
    with pytest.raises(Refused, match="duplicate"):
        Chain(tmp_path, "c").append(events(0))
    assert sum(map(len, read)) < 2000
