"""Keeps, beside a chain, what its writers have to know to replace its secrets.

That is the folder's masking key, and a line for each secret that may turn up again without its
label: `DIGEST LENGTH`, and for a part of a secret also the placeholder of the whole.
"""

import os
import re
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.paths import private_folder, private_path
from upriver._secrets.redactor import Redactor

_KEY_BYTES = 32
_LINE = r"(\[secret:\w{16}\]) (\d{1,3})(?: (\[secret:\w{16}\]))?"


def mask_key(folder: Path) -> bytes:
    """The key of the placeholders in a folder's chains. It is made on first use."""
    path = private_folder(folder) / "mask.key"
    with disk.writing(path):
        if not path.exists():
            disk.make_private_folder(path.parent)
            with suppress(FileExistsError):
                disk.publish(path, os.urandom(_KEY_BYTES), mode=0o600, replace=False)
        key = path.read_bytes()
    if len(key) != _KEY_BYTES:
        raise InputError(
            "the masking key is damaged", file=str(path), remedy="restore or delete it"
        )
    return key


class ChainSecrets:
    """The `SecretMemory` of one chain, which other processes share. Threads may share one."""

    def __init__(self, chain: Path) -> None:
        self.lengths: set[int] = set()
        self._chain = chain
        self._path = private_path(chain, ".secrets")
        self._lock = threading.Lock()
        self._bytes_read = 0
        self._replacements: dict[str, str] = {}
        self._redactor = Redactor(self)

    def redact(self, data: bytes) -> bytes:
        """The JSON of one append's events, with placeholders for its secrets."""
        with self._lock, disk.writing(self._path):
            self._read_new_lines()
            return self._redactor(data.decode()).encode()

    @cached_property
    def key(self) -> bytes:
        return mask_key(self._chain.parent)

    def recall(self, digest: str) -> str | None:
        return self._replacements.get(digest)

    def remember(self, digest: str, length: int, replacement: str) -> None:
        self._add(digest, length, replacement)
        with self._path.open("a") as file:
            file.write(f"{digest} {length}{'' if replacement == digest else f' {replacement}'}\n")

    def _add(self, digest: str, length: int, replacement: str) -> None:
        self._replacements.setdefault(digest, replacement)
        self.lengths.add(length)

    def _read_new_lines(self) -> None:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._bytes_read)
            lines, newline, _ = file.read().rpartition(b"\n")
            self._bytes_read += len(lines + newline)
            for digest, length, whole in re.findall(_LINE, lines.decode(errors="replace")):
                self._add(digest, int(length), whole or digest)
