"""Reads Claude Code sessions of 100 MB and 10 MB, to show that the cost is in proportion."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import ratio

READ = """
import sys, upriver
(run,) = upriver.load(sys.argv[1])
assert run.tool_calls and not run.gaps
"""
PARSE = "import json, sys\nrecords = [json.loads(line) for line in open(sys.argv[1], 'rb')]"
CALLS_IN_A_TURN = 20


def write(path: Path, size: int) -> None:
    """A seeded session of `size` bytes, with about 4 kB in each result."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]
    number = 0
    with path.open("w", encoding="utf-8") as file:

        def add(role: str, content: object) -> None:
            record = {"type": role, "sessionId": "s1", "uuid": f"{role}-{file.tell()}"}
            print(json.dumps(record | {"message": {"role": role, "content": content}}), file=file)

        while file.tell() < size:
            add("user", f"Explain the module {chance.choice(words)}.")
            for _ in range(CALLS_IN_A_TURN):
                call, given = f"toolu_{(number := number + 1)}", {"file_path": f"src/m{number}.py"}
                text = " ".join(chance.choices(words, k=600))
                add("assistant", [{"type": "tool_use", "id": call, "name": "Read", "input": given}])
                add("user", [{"type": "tool_result", "tool_use_id": call, "content": text}])
            add("assistant", [{"type": "text", "text": "It has no side effects."}])


def main() -> int:
    with tempfile.TemporaryDirectory() as root:
        large, small = Path(root, "large.jsonl"), Path(root, "small.jsonl")
        write(large, 100 * 10**6)
        write(small, 10 * 10**6)
        read = [sys.executable, "-c", READ]
        subprocess.run([*read, large], check=True)
        for name, other in (
            ("10 MB", [*read, small]),
            ("bare parse", [sys.executable, "-c", PARSE, large]),
        ):
            cost = ratio([*read, large], other)
            print(f"100 MB session / {name}: time {cost.cpu:.2f}, memory {cost.memory:.2f}")
    return 0
