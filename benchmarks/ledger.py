"""Measures the ledger against bare loops that do the least that its format allows.

Every figure is a ratio of two measurements of one run. Usage: ledger.py [EVENTS]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from statistics import median
from unittest import mock

from upriver import verify
from upriver._ledger import disk
from upriver._ledger.event import Event
from upriver._ledger.index import Index
from upriver._ledger.sealer import seal
from upriver._ledger.seals.keys import keygen
from upriver._recorder.store import Store

BATCH = 1_000
ROUNDS = 5
WRITERS = 8
PROSE = (
    "the order was shipped on Monday and should arrive within three working days, unless the"
    " carrier reports a delay; customer asked about a refund for invoice 20931 from warehouse B"
)
PEAK_MEMORY = """
import resource, sys
sys.path.insert(0, sys.argv[1])
import ledger
getattr(ledger, sys.argv[2])(*sys.argv[3:])
status = "/proc/self/status"  # on Linux, ru_maxrss starts at the parent's
try:
    print(next(line.split()[1] for line in open(status) if line.startswith("VmHWM")))
except OSError:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""


def batches(count: int, words: int = 32, chain: str = "c") -> Iterator[list[Event]]:
    """Tool calls with random ids, which are the worst case for an index. 1 in 100 has a secret."""
    rng = random.Random(count)
    texts = [" ".join(rng.choices(PROSE.split(), k=words)) for _ in range(100)]
    texts[0] += " API_KEY=sk-test-0000a1b2c3d4e5f6a7b8"
    for start in range(0, count, BATCH):
        yield [
            Event(
                f"{rng.getrandbits(128):032x}",
                chain,
                "tool_call",
                "search_orders",
                {"query": f"order {number}", "limit": 10},
                {"text": texts[number % 100], "score": 0.5},
            )
            for number in range(start, min(start + BATCH, count))
        ]


def bare_append(folder: Path, work: list[list[Event]]) -> None:
    """Serialises each event once, for both its hash and its line."""
    parent = parent_hash = None
    with open(folder / "bare.jsonl", "ab") as file:
        for batch in work:
            lines = []
            for event in batch:
                data = {
                    "event_id": event.event_id,
                    "chain_id": event.chain_id,
                    "type": event.type,
                    "name": event.name,
                    "input": event.input,
                    "output": event.output,
                    "timestamp": datetime.now(UTC).isoformat(),
                    "parent_event": parent,
                }
                text = json.dumps({"data": data, "parent_hash": parent_hash}, sort_keys=True)
                parent, parent_hash = event.event_id, sha256(text.encode()).hexdigest()
                lines.append(f"{text} {parent_hash}\n")
            file.write("".join(lines).encode())
            file.flush()
            os.fsync(file.fileno())


def our_append(folder: Path, work: list[list[Event]]) -> None:
    store = Store(folder)
    for batch in work:
        store.append(batch)


def bare_verify(path: Path) -> None:
    parent_hash = None
    with path.open("rb") as file:
        for line in file:
            data = json.loads(line)
            stored = data.pop("hash")
            data["timestamp"] = datetime.fromisoformat(data["timestamp"]).isoformat()
            text = json.dumps({"data": data, "parent_hash": parent_hash}, sort_keys=True)
            parent_hash = sha256(text.encode()).hexdigest()
            assert parent_hash == stored


def fill(folder: str, count: str) -> None:
    store = Store(folder)
    for batch in batches(int(count)):
        store.append(batch)


def check(folder: str, key: str | None = None) -> None:
    assert verify("c", dir=folder, key=key)


def cost(action: Callable[[], object]) -> float:
    """Processor time plus waits for the disk, which leaves out most of other processes' load."""
    waited = [0.0]

    def timed(function: Callable[..., None]) -> Callable[..., None]:
        def call(*args: object) -> None:
            start = time.perf_counter() - time.process_time()
            function(*args)
            waited[0] += time.perf_counter() - time.process_time() - start

        return call

    # SQLite's syncs are its own, and happen when the index is written.
    with (
        mock.patch("os.fsync", timed(os.fsync)),
        mock.patch.object(Index, "_spill", timed(Index._spill)),
    ):
        start = time.process_time()
        action()
        return time.process_time() - start + waited[0]


def ratio(ours: Callable[[], object], bare: Callable[[], object], rounds: int = ROUNDS) -> float:
    return median(cost(ours) / cost(bare) for _ in range(rounds))


def append_ratio(root: Path, words: int) -> float:
    work = list(batches(30 * BATCH, words))
    return ratio(
        lambda: our_append(Path(tempfile.mkdtemp(dir=root)), work),
        lambda: bare_append(Path(tempfile.mkdtemp(dir=root)), work),
    )


def verify_ratios(root: Path) -> tuple[float, float]:
    """Without a seal, and with one and its key."""
    folder = root / "verify"
    fill(str(folder), str(30 * BATCH))
    plain = ratio(lambda: check(str(folder)), lambda: bare_verify(folder / "c.jsonl"))
    private, public = keygen(root / "bench")
    seal("c", dir=folder, key=private)
    return plain, ratio(
        lambda: check(str(folder), str(public)), lambda: bare_verify(folder / "c.jsonl")
    )


def peak_memory(function: str, *args: object) -> int:
    here = str(Path(__file__).parent)
    command = [sys.executable, "-c", PEAK_MEMORY, here, function, *map(str, args)]
    return int(subprocess.run(command, check=True, capture_output=True).stdout)


def one_event() -> list[Event]:
    return [Event(os.urandom(16).hex(), "c", "tool_call", "ping", {"n": 1})]


def append_singly(store: Store, count: int) -> None:
    for _ in range(count):
        store.append(one_event())


def append_from_process(folder: Path, count: int) -> None:
    append_singly(Store(folder), count)


def record_once(folder: Path) -> float:
    """The time of a whole `upriver record` command."""
    event = json.dumps({"event_id": os.urandom(16).hex(), "chain_id": "c", "type": "ping"})
    command = [sys.executable, "-m", "upriver", "record", "--dir", str(folder)]
    start = time.perf_counter()
    subprocess.run(command, input=event.encode(), check=True, capture_output=True)
    return time.perf_counter() - start


def syncs_per_append(folder: Path, each: int = 200) -> float:
    store, syncs, turn, sync = Store(folder), [0], threading.Lock(), disk.sync

    def counted(descriptor: int) -> None:
        with turn:
            syncs[0] += 1
        sync(descriptor)

    with mock.patch.object(disk, "sync", counted), ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(append_singly, [store] * WRITERS, [each] * WRITERS))
    return syncs[0] / (WRITERS * each)


def time_with_processes(folder: Path, writers: int, total: int = 1_600) -> float:
    with ProcessPoolExecutor(writers) as pool:
        list(pool.map(time.sleep, [0.2] * writers))  # start them all first
        start = time.perf_counter()
        list(pool.map(append_from_process, [folder] * writers, [total // writers] * writers))
        return time.perf_counter() - start


def figures(root: Path, events: int) -> Iterator[tuple[str, float, float]]:
    """Each figure's name, its value, and the most that it may be."""
    yield "append, 0.5 kB lines / bare loop", append_ratio(root, 32), 2
    yield "append, 2.3 kB lines / bare loop", append_ratio(root, 330), 2
    plain, sealed = verify_ratios(root)
    yield "verify / bare loop", plain, 1
    yield "verify --key / bare loop", sealed, 1
    tiny, short, long = root / "tiny", root / "short", root / "long"
    fill(str(tiny), "10")
    growth = peak_memory("fill", long, events) / peak_memory("fill", short, events // 20)
    yield f"memory to append, {events:,} / {events // 20:,} events", growth, 1.25
    growth = peak_memory("check", long) / peak_memory("check", short)
    yield f"memory to verify, {events:,} / {events // 20:,} events", growth, 1.25
    onto_long, onto_tiny = Store(long), Store(tiny)
    growth = ratio(lambda: append_singly(onto_long, 1), lambda: append_singly(onto_tiny, 1), 51)
    yield f"one append, onto {events:,} / onto 10 events", growth, 1.25
    growth = min(record_once(long) for _ in range(9)) / min(record_once(tiny) for _ in range(9))
    yield f"`upriver record`, onto {events:,} / onto 10 events", growth, 1.25
    more = list(batches(110 * BATCH))  # a whole cycle of the index, its rare large write included
    growth = ratio(lambda: our_append(long, more), lambda: bare_append(root, more), rounds=1)
    yield f"append onto {events:,} events / bare loop", growth, 2
    yield f"syncs for each append, {WRITERS} threads", syncs_per_append(root / "threads"), 0.9
    shared = time_with_processes(root / "many", WRITERS) / time_with_processes(root / "one", 1)
    yield f"time for the same appends, {WRITERS} processes / 1", shared, 0.9


def main(events: int = 1_000_000) -> int:
    """Prints each figure, and returns 1 if any misses its target."""
    missed = False
    # Not the system's temporary folder: that may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=".", prefix=".benchmark-") as root:
        for name, value, most in figures(Path(root).resolve(), events):
            missed |= value > most
            print(
                f"{name:56}{value:6.2f}  at most {most:<5}{'MISSED' * (value > most)}", flush=True
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
