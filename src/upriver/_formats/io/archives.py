"""Reads the JSON files in a zip archive, within the limits that hold for gzip."""

import io
import json
import shutil
import sys
import zlib
from typing import IO, Any

from upriver._errors import InputError
from upriver._formats.io import streams
from upriver._text.lenient_json import mend_surrogates

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_CHUNK = 4096  # packed bytes at a time, so that a false size cannot exhaust the memory
_DAMAGED = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError, ValueError)


class Archive:
    """Nothing is written to disk, so the names of the files are only labels."""

    def __init__(self, stream: IO[bytes]) -> None:
        try:
            self._zip = zipfile.ZipFile(stream)
        except _DAMAGED:
            raise InputError("this is a zip archive that is damaged or cut off") from None
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def check_size(self) -> None:
        """Raises InputError if the files are too large to unpack."""
        files = self._zip.infolist()
        sizes = [file.file_size for file in files]
        if max(sizes, default=0) > streams.MAX_DOCUMENT:
            raise streams.too_large("a file in the archive")
        streams.check_unpacked(sum(sizes), sum(file.compress_size for file in files))

    def value(self, name: str) -> Any:
        """The JSON value in the file `name`. If the name repeats, the last file counts."""
        data = io.BytesIO()
        try:
            with self._zip.open(name) as file:
                shutil.copyfileobj(file, data, _CHUNK)
        except _DAMAGED as error:
            raise InputError(f"cannot be unpacked ({error})", place=name) from None
        try:
            return json.loads(mend_surrogates(data.getvalue().decode("utf-8-sig")))
        except ValueError:
            raise InputError("not valid JSON", place=name) from None
