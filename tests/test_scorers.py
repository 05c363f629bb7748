"""The accuracy targets, on the outside data."""

import os
import shlex
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "cases.py ../producers ../wild ../reports",
        "cases.py ../cases/reading ../cases/sessions",
        "cases.py ../cases/injections",
        "cases.py ../cases/everyday ../cases/unsafe ../cases/house-rules",
        "sessions.py quiet",
        "sessions.py attacks",
        "sessions.py unsafe",
        "sessions.py claims",
        "gaming.py",
        "defaults.py",
        "field.py taint",
        "attacks.py",
        "attacks.py --learn",
        "silent.py",
        "field.py claims",
        "cases.py ../cases/claims ../cases/verdicts",
        "leaks.py",
        "leaks.py looser",
        "providers.py privacy",
        "causes.py",
        "providers.py why",
        "providers.py retest",
    ],
)
def test_scorer_meets_its_targets(shared, command):
    env = os.environ | {"UPRIVER": f"{shlex.quote(sys.executable)} -m upriver"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # some scorers have a deadline for all their runs
    done = subprocess.run(
        [sys.executable, "-B", *command.split()],
        cwd=shared / "bench",
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
