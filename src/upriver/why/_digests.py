"""Short hashes for investigation ids and cache keys. They are stored, so they must not change."""

import hashlib

from upriver._ledger.event import to_json
from upriver._model import Run


def digest(*parts: object) -> str:
    """16 hex digits of the SHA-256 of `parts` as JSON."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:16]


def run_digest(run: Run) -> str:
    """A hash of the run's steps. It shows whether a trace changed after it was investigated."""
    return digest([(s.id, s.name, s.arguments.text, s.output.text) for s in run.steps])
