"""The log of the guard's objections, which `upriver log` lists.

It is JSON Lines in the state folder: `{"upriver_objections":1}`, then an `Objection` a line.
Only its owner can read it. It holds no arguments or results, and its reasons are masked.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from upriver._errors import InputError
from upriver._folders import state_folder
from upriver._gate.runner import action_id
from upriver._model import Finding, Step, iso_time
from upriver._secrets.masker import mask
from upriver._text.lenient_json import dump, mend_surrogates
from upriver.guard._lines import append_lines

_HEADER = b'{"upriver_objections":1}\n'
NOT_CHECKED = "not-checked"


class Objection(msgspec.Struct, frozen=True):
    time: str
    agent: str
    session: str
    project: str
    call: str  # its id; for a reply, its turn
    tool: str
    action: str  # ask, deny or send-back
    enforced: bool
    rule: str
    reason: str
    ids: tuple[str, ...]  # one for each finding, or one for a call that could not be checked
    fingerprints: tuple[str, ...]  # as `check` gives them

    @property
    def id(self) -> str:
        return self.ids[0]


def ids_of(findings: Sequence[Finding], call: Step | None) -> tuple[str, ...]:
    """The ids by which a person accepts `findings`; without any, this very `call`."""
    if findings or call is None:
        return tuple(dict.fromkeys(map(action_id, findings)))
    text = f"{call.name}\0{call.arguments.text}"
    return (sha256(text.encode(errors="replace")).hexdigest()[:16],)


def add(
    *, tool: str, findings: Sequence[Finding], step: Step | None = None, **fields: str | bool
) -> None:
    """Logs the objection to `findings`, or to `step` if that could not be checked."""
    line = {"time": iso_time(time.time_ns()), **fields, "tool": mask(tool)} | {
        "rule": findings[0].rule or findings[0].detector if findings else NOT_CHECKED,
        "ids": list(ids_of(findings, step)),
        "fingerprints": [each.fingerprint for each in findings],
    }
    append_lines(str(path()), _HEADER, lambda: [mend_surrogates(dump(line))])


def path() -> Path:
    return Path(state_folder(), "objections.jsonl")


def read() -> list[Objection]:
    """All objections, oldest first. A line that a crash cut short is left out."""
    data = path().read_bytes() if os.path.isfile(path()) else b""
    if data and not data.startswith(_HEADER):
        remedy = "upgrade Upriver, or move the file away"
        raise InputError("the log is of an unknown version", file=str(path()), remedy=remedy)
    found = []
    for line in data.splitlines()[1:]:
        with suppress(msgspec.DecodeError):
            found.append(msgspec.json.decode(line, type=Objection))
    return found


def of_session(session: str) -> list[Objection]:
    return [each for each in read() if session and each.session == session]
