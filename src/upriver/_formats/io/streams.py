"""Opens a file, standard input or a URL as a stream of UTF-8 or binary data, with size limits."""

import codecs
import io
import json
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, cast

from upriver._errors import InputError, needs_extra

MAX_DOCUMENT = 512 * 2**20  # bytes in one JSON document or protobuf message, once unpacked
MAX_UNPACKED = 4 * 2**30
MAX_RATIO = 200  # applies above MAX_DOCUMENT / 4; real traces compress 5 to 50 times
MAX_LINES = 500_000  # each takes time to read, however short it is
MAX_LINE_RATIO = 10  # more lines are allowed up to this many for each packed byte
STREAM_ABOVE = 64 * 2**20  # smaller files are quicker to read in one go

_CHUNK = 2**20
_UNPACK_IT = "if it really is a trace, unpack it first"
_ZSTD = b"\x28\xb5\x2f\xfd"
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"\xfd7zX": "xz"}


def is_url(path: str) -> bool:
    """Whether `path` is for fsspec, which may chain protocols, as in `simplecache::s3://`."""
    scheme, found, _ = path.partition("://")
    return bool(found) and all(link.isalnum() for link in scheme.split("::"))


@contextmanager
def opened(path: str, folder: str = "") -> Iterator[IO[bytes]]:
    """The content of `path`, unpacked, in a seekable stream. A relative path starts at `folder`."""
    with ExitStack() as stack:
        stream: IO[bytes]
        if path == "-":
            stream = io.BytesIO(read_rest(sys.stdin.buffer))
        elif is_url(path):
            stream = _downloaded(path, stack)
        else:
            stream = stack.enter_context(open(os.path.join(folder, path), "rb"))
            size = os.fstat(stream.fileno()).st_size
            if size <= STREAM_ABOVE:  # includes pipes, whose size is 0
                stream = io.BytesIO(stream.read() if size else read_rest(stream))
        yield unpacked(stream)


def storage_at(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    with needs_extra("cluster", "reading a URL"):
        import fsspec  # type: ignore[import-untyped]

    with storage_errors():
        system, path = fsspec.url_to_fs(url)
    return system, path


@contextmanager
def storage_errors() -> Iterator[None]:
    """Raises any error of a remote file system as an InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError("no such file") from None
    except Exception as error:  # each storage library has errors of its own
        raise InputError(f"cannot be fetched: {error}") from None


def _downloaded(url: str, stack: ExitStack) -> IO[bytes]:
    import shutil
    import tempfile

    system, path = storage_at(url)
    copy = stack.enter_context(tempfile.SpooledTemporaryFile(STREAM_ABOVE))  # noqa: SIM115
    with storage_errors(), system.open(path, "rb") as remote:
        shutil.copyfileobj(remote, copy)
    is_small = copy.tell() <= STREAM_ABOVE
    copy.seek(0)
    return io.BytesIO(copy.read()) if is_small else copy


def unpacked(stream: IO[bytes]) -> IO[bytes]:
    """`stream` without gzip, zstd or a byte order mark. UTF-16 is converted to UTF-8."""
    start = peek(stream, 4)
    if start.startswith((b"\x1f\x8b", _ZSTD)):
        stream = _from_zstd(stream) if start == _ZSTD else _from_gzip(stream)
        start = peek(stream, 4)
    if start.startswith(codecs.BOM_UTF8):
        stream.seek(len(codecs.BOM_UTF8))
    elif start.startswith(_WIDE_MARKS):  # PowerShell's `>` writes UTF-16
        return io.BytesIO(read_rest(stream).decode(json.detect_encoding(start)).encode())
    return stream


def refuse_archive(head: bytes) -> None:
    """Raises InputError if `head` is the start of an archive other than gzip or zstd."""
    if archive := _OTHER_ARCHIVES.get(head[:4]):
        raise InputError(f"this is a {archive} archive", remedy="unpack it, or use gzip")


def _from_gzip(packed: IO[bytes]) -> IO[bytes]:
    import gzip

    stream = cast(IO[bytes], gzip.GzipFile(fileobj=packed))
    return _measured(stream, packed, "gzip", (EOFError, zlib.error, gzip.BadGzipFile))


def _from_zstd(packed: IO[bytes]) -> IO[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _measured(
        cast(IO[bytes], zstd.ZstdFile(packed)), packed, "zstd", (EOFError, zstd.ZstdError)
    )


def _measured(
    stream: IO[bytes], packed: IO[bytes], method: str, errors: tuple[type[Exception], ...]
) -> IO[bytes]:
    """`stream`, which unpacks `packed`. Its size is checked first, so that it fills no memory."""
    size = lines = 0
    try:
        while chunk := stream.read(_CHUNK):
            size, lines = size + len(chunk), lines + chunk.count(b"\n")
            check_unpacked(size, packed.tell())
            if lines > max(MAX_LINES, MAX_LINE_RATIO * packed.tell()):
                cause = f"it unpacks to over the limit of {MAX_LINE_RATIO} lines for each byte"
                raise InputError(cause, remedy=_UNPACK_IT)
    except errors as error:
        raise InputError(f"the {method} data is damaged or cut off ({error})") from None
    stream.seek(0)
    return io.BytesIO(stream.read()) if size <= STREAM_ABOVE else stream


def check_unpacked(size: int, packed_size: int) -> None:
    """Raises InputError if data of `packed_size` bytes may not unpack to `size` bytes."""
    if size > min(MAX_UNPACKED, max(MAX_DOCUMENT // 4, MAX_RATIO * packed_size)):
        raise InputError(
            f"it unpacks to over the limit of {MAX_RATIO} times its size, or of "
            f"{MAX_UNPACKED // 2**30} GiB",
            remedy=_UNPACK_IT,
        )


def peek(stream: IO[bytes], size: int) -> bytes:
    """The next `size` bytes, without moving the position."""
    position = stream.tell()
    start = stream.read(size)
    stream.seek(position)
    return start


def read_rest(stream: IO[bytes]) -> bytes:
    """The rest of `stream`. Raises InputError if that is over `MAX_DOCUMENT`."""
    data = stream.read(MAX_DOCUMENT + 1)
    if len(data) > MAX_DOCUMENT:
        raise too_large()
    return data


def too_large(subject: str = "one document", place: str = "") -> InputError:
    return InputError(
        f"{subject} is larger than the limit of {MAX_DOCUMENT // 2**20} MiB",
        place=place,
        remedy="split it, or write it as a file of JSON Lines",
    )
