"""Reproduces the figures in the docs: python benchmarks/run.py [NAME...] [--data DIR]."""

import argparse
import os
from pathlib import Path

import accuracy
import causes
import hook
import ledger
import sessions
import speed
import triage

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help="speed, triage, sessions, hook, ledger, causes, accuracy (default: all)",
    )
    parser.add_argument("--data", type=Path, default=DATA, help="the recorded runs")
    args = parser.parse_args()
    benchmarks = {
        "speed": lambda: speed.main(args.data),
        "triage": triage.main,
        "hook": hook.main,
        "sessions": sessions.main,
        "ledger": ledger.main,
        "causes": causes.main,
        "accuracy": lambda: accuracy.main(args.data),
    }
    if unknown := set(args.names) - benchmarks.keys():
        parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
    os.environ["UPRIVER_NO_CACHE"] = "1"  # the figures are of a first check
    missed = 0
    for name in args.names or benchmarks:
        print(f"\n== {name}", flush=True)
        missed |= benchmarks[name]()
    return missed


if __name__ == "__main__":
    raise SystemExit(main())
