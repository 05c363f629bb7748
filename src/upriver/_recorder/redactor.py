"""Takes the secrets out of a chain's events, also where `_masking` alone would not see them.

- A secret that a label gave away once is found again bare, by any process. The chain's folder
  keeps its placeholder and length for that, never the secret.
- One that the chain shows bare in any case is left as it is. Masking it where it has its label
  would hide nothing, and would cut the flow from the one place to the other.
- Base64 is decoded, redacted and encoded again, so a detector that decodes it finds the same
  placeholder as in the plain text.
"""

import os
import re
import threading
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.paths import private_folder, private_path
from upriver._secrets.find import (
    WORD,
    find_secrets,
    long_runs,
    placeholder,
    replace_secrets,
    replace_spans,
    secrets_with,
    unescaped,
)

_KEY_BYTES = 32
_SHORTEST_BASE64 = 11  # of eight bytes, the shortest secret that is remembered
_LONGEST = 256  # characters of a secret that is sought by value
_LOOK_BACK = 2 << 20  # bytes
_MOST_SEARCHES = 50  # for one append, which keeps its time linear
_WORDS = re.compile(rf"({WORD})|\\++(?:[nrtbf]|u[0-9a-fA-F]{{4}})?")
# A bare secret may be a word, or else a part of one, such as a URL's parameter or path.
_SEPARATORS = (re.compile(r"(\?|(?<!=)=(?=[^=])|(?<![.:!])[.:!]++\Z)"), re.compile(r"([:/@#|*])"))
# A page must not get the record's own structure masked by calling it a password: a plain word may
# be a tool or a key, a dotted name an attribute, and a number may stand outside quotes.
_TOO_COMMON = re.compile(r"[A-Za-z_.-]+|\w+(?:\.\w+){3,}|:?[\d.eE+-]+")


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


class Redactor:
    """Rewrites the JSON of one chain's events. Threads may share it."""

    def __init__(self, chain: Path) -> None:
        self._chain = chain
        self._memory = private_path(chain, ".secrets")
        self._turn = threading.Lock()
        self._recalled = 0  # bytes of the memory
        self._known: set[str] = set()
        self._lengths: set[int] = set()
        self._view = _View(chain)

    @cached_property
    def _key(self) -> bytes:
        return mask_key(self._chain.parent)

    def __call__(self, data: bytes) -> bytes:
        with self._turn, disk.writing(self._memory):
            self._recall()
            try:
                return self._redact(data.decode()).encode()
            finally:
                self._view = _View(self._chain)

    def _redact(self, text: str) -> str:
        runs = list(long_runs(text))
        secrets = secrets_with(text, runs)
        rest = cache(lambda: replace_spans(text, secrets, lambda _: " "))
        redacted = replace_secrets(text, secrets, cache(lambda found: self._hide(found, rest)))
        if self._known:
            runs = list(long_runs(text, _SHORTEST_BASE64))
        # Base64 in base64 is a quarter shorter each time, so the recursion stays linear.
        mixed = (run for run in runs if not text[run[0] : run[1]].islower())
        suspects = {text[slice(*_base64_span(text, *run))] for run in mixed}
        recoded = cache(self._redact_run)
        if any(recoded(run) != run for run in suspects):
            spans = [_base64_span(redacted, *run) for run in long_runs(redacted, _SHORTEST_BASE64)]
            redacted = replace_spans(redacted, spans, recoded)
        return self._redact_bare(redacted) if self._known else redacted

    def _hide(self, found: str, rest: Callable[[], str]) -> str:
        """`rest` gives the text around the secrets."""
        secret = unescaped(found)
        hidden = placeholder(secret, self._key)
        if hidden in self._known or find_secrets(found):
            return hidden
        distinct = (
            8 <= len(secret) <= _LONGEST and " " not in found and not _TOO_COMMON.fullmatch(secret)
        )
        if self._view.shows(found, "" if distinct else rest()):
            return found
        if distinct:
            self._know(hidden, len(secret))
            with self._memory.open("a") as memory:
                memory.write(f"{hidden} {len(secret)}\n")
        return hidden

    def _know(self, hidden: str, length: int) -> None:
        self._known.add(hidden)
        self._lengths.add(length)

    def _recall(self) -> None:
        with suppress(FileNotFoundError), self._memory.open("rb") as memory:
            memory.seek(self._recalled)
            lines = memory.read().rpartition(b"\n")
            self._recalled += len(lines[0] + lines[1])
            for hidden, length in re.findall(rb"(\[secret:\w{16}\]) (\d{1,3})", lines[0]):
                self._know(hidden.decode(), int(length))

    def _redact_bare(self, text: str) -> str:
        words = {word for word in _WORDS.findall(text) if len(word) >= 8}
        changed = {word: new for word in words if (new := self._redact_word(word, 0)) != word}
        return _WORDS.sub(lambda found: changed.get(found[0], found[0]), text) if changed else text

    def _redact_word(self, word: str, level: int) -> str:
        secret = unescaped(word)
        if (
            len(secret) in self._lengths
            and (hidden := placeholder(secret, self._key)) in self._known
        ):
            return hidden
        if level == len(_SEPARATORS) or len(word) <= 8:
            return word
        parts = _SEPARATORS[level].split(word)
        # An escaped slash leaves its backslashes at the end of the part before it.
        return "".join(
            self._redact_word(stem := part.rstrip("\\"), level + 1) + part[len(stem) :]
            for part in parts
        )

    def _redact_run(self, run: str) -> str:
        if run.islower() or run.isdigit():
            return run
        return self._redact_base64(run) or "".join(
            self._redact_base64(part) or part
            for part in re.split("([./])", run)  # as in a URL
        )

    def _redact_base64(self, run: str) -> str | None:
        """None unless `run` is text in base64."""
        if len(run) < _SHORTEST_BASE64:
            return None
        digits = unescaped(run).rstrip("=")
        alphabet = b"-_" if "-" in digits or "_" in digits else None
        try:
            plain = b64decode(digits + "=" * (-len(digits) % 4), alphabet, validate=True).decode()
        except ValueError:
            return None
        redacted = self._redact(plain)
        return run if redacted == plain else b64encode(redacted.encode(), alphabet).decode()


class _View:
    """What a reader sees whatever is masked now: the end of the chain, as of one append."""

    def __init__(self, chain: Path) -> None:
        self._chain = chain
        self._searches = 0

    def shows(self, secret: str, beside: str) -> bool:
        self._searches += 1
        if self._searches > _MOST_SEARCHES or len(secret) > _LONGEST:
            return False
        literal = re.escape(secret)
        # The look behind comes second, so that the search can start from a literal.
        word = re.compile(rf"{literal}(?![^\W_])(?:(?<![^\W_]{literal})|(?<=\\[nrt]{literal}))")
        return bool(word.search(self._stored) or word.search(beside))

    @cached_property
    def _stored(self) -> str:
        with suppress(FileNotFoundError), self._chain.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LOOK_BACK, 0))
            return file.read().decode(errors="replace")
        return ""


def _base64_span(text: str, start: int, end: int) -> tuple[int, int]:
    """A run with its padding, and without the rest of an escape that it begins in."""
    if text[start - 1 : start] == "\\":
        start += 5 if text[start] == "u" else 1
    if text.startswith("=", end):
        end += 2 if text.startswith("==", end) else 1
    return start, end
