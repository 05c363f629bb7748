"""Where a chain and the files that belong to it are kept."""

import os
import re
from hashlib import sha256
from pathlib import Path

from upriver._errors import InputError

StrPath = str | os.PathLike[str]

DEFAULT_FOLDER = "chains"
CHAIN_SUFFIX = ".jsonl"
SEAL_SUFFIX = ".seal"
_MAX_ID = 200  # bytes, so that every file named after a chain fits a file system's 255


def _is_chain_id(name: str) -> bool:
    return (
        name.isprintable()
        and 0 < len(name.encode()) <= _MAX_ID
        and not name.startswith(".")
        and not re.search(r"[/\\]", name)
    )


def chain_path(folder: StrPath, chain_id: str) -> Path:
    """The file of a chain. Refuses an id that would leave `folder`."""
    if not _is_chain_id(chain_id):
        raise InputError(
            f"'{chain_id[:_MAX_ID]}' cannot be a chain id",
            remedy=f"use 1 to {_MAX_ID} printable bytes with no slash and no leading dot",
        )
    return Path(folder, chain_id + CHAIN_SUFFIX)


def chain_id_for(name: str) -> str:
    """A chain id for a run called `name`: the name if it is safe, else a cleaned one and a hash."""
    plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")[:100]
    if plain and plain == name:
        return name
    return f"{plain or 'run'}-{sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"


def locate(chain: StrPath, folder: StrPath) -> tuple[Path, str | None]:
    """The file of `chain`, which is an id in `folder` or a path; and the id, or None for a path."""
    name = os.fspath(chain)
    if isinstance(chain, str) and _is_chain_id(name):
        path = chain_path(folder, name)
        if path.is_file():
            return path, name
        if not os.path.isfile(name):
            raise InputError(
                f"chain '{name}' not found",
                file=str(path),
                remedy="give the chain's path, or its folder with --dir",
            )
    if not os.path.isfile(name):
        raise InputError("no such chain file", file=name)
    return Path(name), None


def seal_path(chain: Path) -> Path:
    return chain.parent / (chain.name.removesuffix(CHAIN_SUFFIX) + SEAL_SUFFIX)


def private_path(chain: Path, suffix: str) -> Path:
    """The path of a working file of `chain`, such as its index. Verifying needs none of them."""
    return private_folder(chain.parent) / (chain.name.removesuffix(CHAIN_SUFFIX) + suffix)


def private_folder(folder: Path) -> Path:
    return folder / ".upriver"
