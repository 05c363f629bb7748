"""Loads runs in full, for the commands and functions that work on one run."""

from upriver._errors import InputError, UsageError, suggest
from upriver._gate.batch import map_runs
from upriver._model import Run

_MOST_LISTED = 10


def all_runs(path: str) -> list[Run]:
    """The runs in a file or a folder. Raises InputError if any of it cannot be read."""
    runs, errors = map_runs([path], _itself, jobs=1)
    if errors:
        raise InputError(errors[0].message, file=errors[0].file)
    return runs


def _itself(run: Run) -> Run:
    return run


def one_run(path: str, wanted: str | None = None) -> Run:
    """The only run in `path`, or the one whose id is, or starts with, `wanted`."""
    return pick_run(all_runs(path), wanted, path)


def pick_run(runs: list[Run], wanted: str | None, path: str) -> Run:
    """As `one_run`, among `runs`. `path` says in an error where they came from."""
    if not runs:
        raise InputError("it holds no run", file=path)
    ids = [run.id for run in runs]
    if wanted is not None:
        exact = [run for run in runs if run.id == wanted]
        runs = exact[:1] or [run for run in runs if run.id.startswith(wanted)]
        if not runs:
            remedy = suggest(wanted, ids[:_MOST_LISTED])
            raise UsageError(f"it has no run '{wanted}'", file=path, remedy=remedy)
    if len(runs) > 1:
        listed = ", ".join(run.id for run in runs[:_MOST_LISTED])
        more = ", ..." if len(runs) > _MOST_LISTED else ""
        remedy = f"pick one with --run: {listed}{more}"
        raise UsageError(f"it holds {len(runs)} runs", file=path, remedy=remedy)
    return runs[0]
