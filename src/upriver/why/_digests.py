"""x"""

import hashlib

from upriver._ledger.event import to_json
from upriver._model import Run


def digest(*parts: object) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()[:16]


def run_digest(run: Run) -> str:
    return digest([(s.id, s.name, s.arguments.text, s.output.text) for s in run.steps])
