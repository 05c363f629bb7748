"""The part of the cache's key that all files of one check share."""

import sys
from collections.abc import Iterator
from hashlib import sha256
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from upriver._formats.io.side_files import digest_of

_PLUGIN_GROUPS = ("upriver.detectors", "upriver.readers")


def shared_key(settings: object) -> str:
    """A digest of `repr(settings)`, and of the code that runs: Upriver's and its plug-ins'.

    Python and the other installed packages count by their versions.
    """
    points = metadata.entry_points()
    plugins = [point for group in _PLUGIN_GROUPS for point in points.select(group=group)]
    packages = {"upriver", *(point.module.partition(".")[0] for point in plugins)}
    code = [(str(file), digest_of(file)) for name in sorted(packages) for file in _files_of(name)]
    installed = [info.name for folder in sys.path for info in Path(folder).glob("*.dist-info")]
    parts = (settings, sorted(map(repr, plugins)), sorted(code), sorted(installed), sys.version)
    return sha256(ascii(parts).encode()).hexdigest()


def _files_of(package: str) -> Iterator[Path]:
    """The code and the data of a top-level package or module, which is not imported for this."""
    spec = find_spec(package)
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            yield from (f for f in Path(folder).rglob("*") if "__pycache__" not in f.parts)
    elif spec and spec.origin:
        yield Path(spec.origin)
