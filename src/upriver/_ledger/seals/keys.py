"""Ed25519 keys in the text form of c2sp.org/signed-note."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from upriver._errors import InputError, UsageError
from upriver._ledger import disk
from upriver._ledger.paths import StrPath
from upriver._ledger.seals.checkpoint import Note, Signature, decode_base64, read_small_text

_ED25519 = b"\1"
_PRIVATE = "PRIVATE+KEY+"


class PublicKey:
    def __init__(self, name: str, raw: bytes) -> None:
        self.name = name
        self.id = sha256(name.encode() + b"\n" + _ED25519 + raw).digest()[:4]
        self._raw = raw

    def __str__(self) -> str:
        return _key_text(self, self._raw)

    def signed(self, note: Note) -> bool:
        """Whether `note` has a signature with this key's name and id, and all such are valid."""
        ours = {each.value for each in note.signatures if each[:2] == (self.name, self.id)}
        key = Ed25519PublicKey.from_public_bytes(self._raw)
        try:
            for signature in ours:
                key.verify(signature, note.text.encode())
        except InvalidSignature:
            return False
        return bool(ours)


class PrivateKey:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(name, self._key.public_key().public_bytes_raw())

    def sign(self, text: str) -> Note:
        signature = Signature(self.public.name, self.public.id, self._key.sign(text.encode()))
        return Note(text, (signature,))


def keygen(out: StrPath) -> tuple[Path, Path]:
    """Writes a new pair to OUT.key and OUT.pub, and returns those paths. Overwrites nothing."""
    private, public = Path(f"{out}.key"), Path(f"{out}.pub")
    name = private.name.removesuffix(".key")
    if not (name.isprintable() and re.fullmatch(r"[^\s+]+", name)):
        raise UsageError(f"'{name}' cannot name a key", remedy="use a name without spaces or '+'")
    for path in (private, public):
        if path.exists():
            raise UsageError("it exists already", file=str(path), remedy="choose another name")
    seed = Ed25519PrivateKey.generate().private_bytes_raw()
    key = PrivateKey(name, seed).public
    with disk.writing(private):
        disk.publish(
            private, f"{_PRIVATE}{_key_text(key, seed)}\n".encode(), mode=0o600, replace=False
        )
        disk.publish(public, f"{key}\n".encode(), replace=False)
    return private, public


def load_public_key(path: StrPath) -> PublicKey:
    name, key_id, raw = _read(Path(path), private=False)
    key = PublicKey(name, raw)
    _check_id(key, key_id, path)
    return key


def load_private_key(path: StrPath) -> PrivateKey:
    name, key_id, seed = _read(Path(path), private=True)
    key = PrivateKey(name, seed)
    _check_id(key.public, key_id, path)
    return key


def _key_text(key: PublicKey, material: bytes) -> str:
    return f"{key.name}+{key.id.hex()}+{b64encode(_ED25519 + material).decode()}"


def _read(path: Path, *, private: bool) -> tuple[str, str, bytes]:
    try:
        text = read_small_text(path).strip()
        name, key_id, encoded = text.removeprefix(_PRIVATE).split("+", 2)
        material = decode_base64(encoded)
    except OSError as error:
        raise InputError(f"cannot read the key: {error.strerror}", file=str(path)) from None
    except ValueError:
        remedy = "make a pair with `upriver keygen`"
        raise InputError("this is not a key", file=str(path), remedy=remedy) from None
    if text.startswith(_PRIVATE) != private:
        found, wanted = ("public", ".key") if private else ("private", ".pub")
        raise InputError(f"this is a {found} key", file=str(path), remedy=f"give the {wanted} file")
    if len(material) != 33 or not material.startswith(_ED25519):
        remedy = "if a newer Upriver made it, upgrade"
        raise InputError("this is not an Ed25519 key", file=str(path), remedy=remedy)
    return name, key_id, material[1:]


def _check_id(key: PublicKey, key_id: str, path: StrPath) -> None:
    if key.id.hex() != key_id:
        raise InputError("the key is damaged: it does not match its id", file=str(path))
