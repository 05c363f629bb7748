"""What action.yml runs: `upriver check`, with its inputs in the environment."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from upriver._cli.common import Exit
from upriver._cli.crash import crash_message, print_traceback_if_asked
from upriver._errors import UpriverError, UsageError
from upriver._gate.baseline import apply_baseline, read_baseline
from upriver._gate.gate import Report, check_paths, gate_on
from upriver._policy import load_policy
from upriver._report.check import github, sarif
from upriver._report.check import text as check_text


def main() -> int:
    """Writes the log, the annotations and the job summary, and returns the check's exit code."""
    try:
        report = _check()
        if _input("sarif"):
            _write_sarif(report, Path(_input("sarif")))
        log = check_text.render(report) + github.annotations(report)
        _publish(log, github.summary(report))
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BaseException as error:  # a panic in a Rust library is not an `Exception`
        print_traceback_if_asked(error)
        expected = isinstance(error, UpriverError | OSError)
        with suppress(OSError):  # the summary may be what could not be written
            _publish(*github.refusal(str(error) if expected else crash_message(error)))
        return Exit.BAD_INPUT
    return report.exit_code


def _input(name: str) -> str:
    """The value of one of the Action's inputs; "" if the workflow leaves it out."""
    return os.environ.get(f"UPRIVER_{name.upper().replace('-', '_')}", "").strip()


def _check() -> Report:
    paths = list(_paths(_input("trace")))
    if not paths:  # GitHub does not enforce `required`
        raise UsageError("the input 'trace' is empty", remedy="name a trace file or a folder")
    policy = load_policy(_input("policy") or None)
    gate = gate_on(_input("fail-on") or None, policy)
    accepted = read_baseline(_input("baseline")) if _input("baseline") else {}
    return apply_baseline(check_paths(paths, policy, gate), accepted)


def _paths(lines: str) -> Iterator[str]:
    """The paths that the lines name or match. A glob without a match is kept, to be reported."""
    for line in filter(None, map(str.strip, lines.splitlines())):
        matches = [] if os.path.exists(line) else glob.glob(line, recursive=True)
        yield from matches or [line]


def _write_sarif(report: Report, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sarif.render(report).encode())


def _publish(log: str, summary: str) -> None:
    """Writes `log` to the step's log, and appends `summary` to the job summary."""
    sys.stdout.write(log)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary)


if __name__ == "__main__":
    sys.exit(main())
