"""`upriver check` with a filter on 20,000 runs, beside the same without one and on fewer runs.

Also the time that the receiver takes to answer, with `--check` and without.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import speed
import workload

RUNS, FEW, CALLS = 20_000, 2_000, 6
KEPT = 200  # runs that have the version which the filter asks for, whatever the input's size
TRIES = 2
RUNS_IN_A_FILE = 1000  # as the Collector's file exporter writes them: a request on each line


def write(root: Path, runs: int) -> tuple[Path, Path]:
    """Writes the runs twice: a file for each, and many in a file. Returns the two folders."""
    single, rotated = root / f"single-{runs}", root / f"rotated-{runs}"
    workload.write(single, runs, CALLS, history=False)
    rotated.mkdir()
    for number, path in enumerate(sorted(single.iterdir())):
        request = json.loads(path.read_bytes())
        version = {"key": "service.version", "value": {"stringValue": f"v{number // KEPT}"}}
        request["resourceSpans"][0]["resource"] = {"attributes": [version]}
        path.write_text(line := json.dumps(request, separators=(",", ":")) + "\n")
        with (rotated / f"{number // RUNS_IN_A_FILE:03}.jsonl").open("a") as file:
            file.write(line)
    return single, rotated


def check(folder: Path, *flags: str) -> list[object]:
    return [Path(sys.executable).with_name("upriver"), "check", folder, "--jobs", "1", *flags]


def filtered(folder: Path, runs: int) -> list[object]:
    """The filtered command, once it has been seen to keep the right runs."""
    command = check(folder, "--where", "version=v0")
    found = json.loads(subprocess.run([*command, "--format", "json"], capture_output=True).stdout)
    if (len(found["runs"]), found["left_out"]) != (KEPT, runs - KEPT):
        raise SystemExit(f"{folder.name}: the filter kept {len(found['runs'])} runs, not {KEPT}")
    return command


def answer_time(root: str, requests: list[bytes], *flags: str) -> float:
    """The median time that a new receiver takes to store one of `requests`."""
    folder, times = tempfile.mkdtemp(dir=root), []
    command = [sys.executable, "-m", "upriver", "serve", "--port=0", f"--dir={folder}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, headers = (
                server.stdout.readline().split()[-1],
                {"Content-Type": "application/json"},
            )
            with httpx.Client(base_url=url, headers=headers, trust_env=False) as http:
                for request in requests:
                    began = time.perf_counter()
                    http.post("/v1/traces", content=request).raise_for_status()
                    times.append(time.perf_counter() - began)
        finally:
            server.terminate()
            alerts = len(server.stdout.readlines())
    if flags and alerts != len(requests) // 10:
        raise SystemExit(f"{alerts} alerts came for {len(requests) // 10} leaks")
    return statistics.median(times)


def receiver_ratio(root: str) -> float:
    workload.write(sent := Path(root, "sent"), 1000, CALLS, history=False)
    requests = [path.read_bytes() for path in sorted(sent.iterdir())]
    pairs = [
        (answer_time(root, requests, "--check"), answer_time(root, requests)) for _ in range(3)
    ]
    checking, plain = map(min, zip(*pairs, strict=True))
    return checking / plain


def main() -> int:
    with tempfile.TemporaryDirectory() as root:
        print(f"the receiver's answer, with --check / without: {receiver_ratio(root):.2f}")
        layouts = zip(write(Path(root), RUNS), write(Path(root), FEW), strict=True)
        for name, (many, few) in zip(("a file each", "1,000 a file"), layouts, strict=True):
            large, small = filtered(many, RUNS), filtered(few, FEW)
            figures = {
                "filtered / unfiltered": speed.ratio(large, check(many), TRIES),
                f"filtered, {RUNS:,} / {FEW:,} runs": speed.ratio(large, small, TRIES),
            }
            for what, cost in figures.items():
                print(f"{name:14}{what:32}time {cost.cpu:5.2f}  memory {cost.memory:5.2f}")
    return 0
