"""The text of a seal: a checkpoint (c2sp.org/tlog-checkpoint) in a note (c2sp.org/signed-note).

Nothing here checks a signature, so reading a chain as a trace loads no cryptography.
"""

import re
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from upriver._errors import InputError

_VERSION = 1
_ORIGIN = "upriver-chain/v{}/"
_MAX_NOTE = 1 << 20  # bytes


class Signature(NamedTuple):
    name: str
    key_id: bytes
    value: bytes


class Note(NamedTuple):
    text: str
    signatures: tuple[Signature, ...]

    def __str__(self) -> str:
        lines = (
            f"\u2014 {name} {b64encode(key_id + value).decode()}\n"
            for name, key_id, value in self.signatures
        )
        return f"{self.text}\n{''.join(lines)}"


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes
    note: Note


def origin_of(chain_id: str) -> str:
    """The first line of a chain's checkpoint, which names the chain and the format's version."""
    return _ORIGIN.format(_VERSION) + quote(chain_id, safe="")


def checkpoint_text(chain_id: str, size: int, root: bytes) -> str:
    return f"{origin_of(chain_id)}\n{size}\n{b64encode(root).decode()}\n"


def parse_note(note: str) -> Note:
    """Raises ValueError unless `note` has the form of a signed note."""
    text, blank, block = note.rpartition("\n\n")
    if not blank or not block.endswith("\n") or re.search("[\0-\t\v-\x1f\ud800-\udfff]", note):
        raise ValueError("it is not a signed note")
    signatures = []
    for line in block[:-1].split("\n"):
        found = re.fullmatch(r"\u2014 ([^\s+]+) (\S{8,})", line)
        if not found:
            raise ValueError("a signature line is malformed")
        blob = decode_base64(found[2])
        signatures.append(Signature(found[1], blob[:4], blob[4:]))
    return Note(text + "\n", tuple(signatures))


def parse_checkpoint(note: str) -> Checkpoint:
    """Raises ValueError unless `note` has the form of a signed checkpoint."""
    parsed = parse_note(note)
    found = re.match(r"(.+)\n(0|[1-9][0-9]{0,18})\n(\S{44})\n", parsed.text)
    if not found:
        raise ValueError("it is not a checkpoint")
    version = re.match(_ORIGIN.format("([0-9]{1,9})"), found[1])
    if version and int(version[1]) > _VERSION:
        raise newer_format("seal", int(version[1]))
    return Checkpoint(found[1], int(found[2]), decode_base64(found[3]), parsed)


def read_checkpoint(path: Path) -> Checkpoint:
    """Raises ValueError unless the file holds a signed checkpoint."""
    try:
        return parse_checkpoint(read_small_text(path).strip() + "\n")
    except InputError as error:
        error.file = str(path)
        raise


def read_small_text(path: Path) -> str:
    """The text of a seal or a key file. A byte order mark and CRLF make no difference."""
    with path.open(encoding="utf-8-sig") as file:
        return file.read(_MAX_NOTE)


def decode_base64(text: str) -> bytes:
    """Decodes base64, refusing any but the canonical form, so that no edit of a seal is missed."""
    data = b64decode(text, validate=True)
    if b64encode(data).decode() != text:
        raise ValueError("its base64 is malformed")
    return data


def newer_format(what: str, version: object, file: str = "") -> InputError:
    """The error for a stored file whose version is too new for this release."""
    return InputError(
        f"this {what} has version {version}, which a newer Upriver wrote",
        file=file,
        remedy="upgrade Upriver to read it",
    )
