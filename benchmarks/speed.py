"""`upriver check` beside tracelint and a bare parse of the same files, each in a fresh process."""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from operator import truediv
from pathlib import Path
from typing import NamedTuple

import workload

TRIES = 7
ENOUGH_SECONDS = 15  # of processor time, after which two tries will do
UPRIVER = Path(sys.executable).with_name("upriver")
TRACELINT = "tracelint==0.14.0"
# name: runs, tool calls in each, whether each model call repeats the history
INPUTS = {
    "30 runs": (30, 12, True),
    "300 runs": (300, 12, True),
    "500 steps": (1, 500, False),
    "2,000 steps": (1, 2000, False),
    "5,000 steps": (1, 5000, False),
    "repeated history": (1, 200, True),
    "3 steps": (1, 3, True),
}
PARSE = "import json, sys\nfor path in sys.argv[1:]:\n    json.loads(open(path, 'rb').read())"
# A child inherits its parent's peak memory, so a bare interpreter stands between.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss)
"""


class Cost(NamedTuple):
    cpu: float
    clock: float
    memory: float


def ratio(top: list[object], bottom: list[object], tries: int = TRIES) -> Cost:
    """The two take turns, since a shared machine's speed drifts. Each keeps its best figures."""
    taken: list[tuple[Cost, Cost]] = []
    while len(taken) < tries:
        taken.append((_measure(top), _measure(bottom)))
        if len(taken) > 1 and sum(one.cpu + other.cpu for one, other in taken) > ENOUGH_SECONDS:
            break
    best = [map(min, zip(*side, strict=True)) for side in zip(*taken, strict=True)]
    return Cost(*map(truediv, *best))


def _measure(command: list[object]) -> Cost:
    meter = [sys.executable, "-S", "-c", METER, *map(str, command)]
    return Cost(*map(float, subprocess.check_output(meter).split()))


def install_tracelint(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", TRACELINT], check=True)
    return folder / "bin/tracelint"


def checker(folder: Path, leaks: int) -> list[object]:
    """The command, once it has been seen to give the right answer."""
    command = [UPRIVER, "check", folder, "--format", "json"]
    runs = json.loads(subprocess.run(command, capture_output=True).stdout)["runs"]
    failed = sum(any(f["severity"] == "error" for f in run["findings"]) for run in runs)
    if failed != leaks or any(run["not_checked"] for run in runs):
        raise SystemExit(f"{folder.name}: {failed} runs failed the gate, and {leaks} leak")
    return command


def real_runs(recorded: Path, folder: Path, tracelint: Path) -> Iterator[tuple[str, float]]:
    """The recorded runs of coding agents and of MCP clients, each as a chat transcript."""
    folder.mkdir()
    with lzma.open(recorded, "rt", encoding="utf-8") as lines:
        runs = [run for run in map(json.loads, lines) if "intercode" not in run["suite"]]
    files = [folder / f"{number:05}.json" for number in range(len(runs))]
    for file, run in zip(files, runs, strict=True):
        file.write_text(json.dumps({"messages": run["messages"]}))
    ours = [UPRIVER, "check", folder, "--format", "json", "--jobs", "1"]
    if len(json.loads(subprocess.run(ours, capture_output=True).stdout)["runs"]) != len(runs):
        raise SystemExit(f"{recorded}: some runs were not read")
    name, rival = f"{len(runs)} real runs", [tracelint, "check", "--format", "openai", *files]
    yield f"{name}: tracelint's time / ours", ratio(rival, ours).cpu
    yield f"{name}: time / bare parse", ratio(ours, [sys.executable, "-c", PARSE, *files]).cpu


def figures(root: Path, data: Path) -> Iterator[tuple[str, float]]:
    tracelint = install_tracelint(root / "rival")
    if (recorded := data / "field.jsonl.xz").exists():
        yield from real_runs(recorded, root / "real", tracelint)
    else:
        print(f"real runs: not measured, as {recorded} is missing")
    rival = [tracelint, "check", "--format", "otel"]
    parallel, ours, files = {}, {}, {}
    for name, (runs, steps, history) in INPUTS.items():
        leaks = workload.write(root / name, runs, steps, history=history)
        parallel[name] = checker(root / name, leaks)
        ours[name], files[name] = [*parallel[name], "--jobs", 1], sorted((root / name).iterdir())
    parse = [sys.executable, "-c", PARSE]
    for name in ("300 runs", "2,000 steps", "3 steps"):
        yield f"{name}: tracelint's time / ours", ratio(rival + files[name], ours[name]).cpu
    for name in ("300 runs", "repeated history"):
        yield f"{name}: time / bare parse", ratio(ours[name], parse + files[name]).cpu
    name = "5,000 steps"
    yield f"{name}: memory / bare parse", ratio(ours[name], parse + files[name]).memory
    yield "3 steps: time / `python -c pass`", ratio(ours["3 steps"], [*parse[:2], "pass"]).cpu
    for large, small in (("5,000 steps", "500 steps"), ("300 runs", "30 runs")):
        growth = ratio(ours[large], ours[small])
        yield f"{large} / {small}: time", growth.cpu
        yield f"{large} / {small}: memory", growth.memory
    name = "300 runs"
    yield f"{name}: speed-up on {os.cpu_count()} cores", ratio(ours[name], parallel[name]).clock


def main(data: Path) -> int:
    with tempfile.TemporaryDirectory() as root:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as after an ordinary install
        os.environ["PYTHONPYCACHEPREFIX"] = f"{root}/bytecode"
        for name, value in figures(Path(root), data):
            print(f"{name:48}{value:6.2f}", flush=True)
    return 0
