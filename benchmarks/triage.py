"""`upriver check` with a filter on 20,000 runs, beside the same without one and on fewer runs."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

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


def main() -> int:
    with tempfile.TemporaryDirectory() as root:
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
