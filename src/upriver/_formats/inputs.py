"""The entry points: from a path or bytes to runs. Every failure is raised as an InputError."""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import DecodeError

from upriver._errors import InputError
from upriver._formats.assemble.assembled_run import AssembledRun
from upriver._formats.assemble.traces import runs_of
from upriver._formats.io import streams
from upriver._formats.io.paging import MISSING_PAGE
from upriver._formats.io.side_files import Lookups, SideFiles
from upriver._formats.reader import InputReader
from upriver._formats.span import Trace
from upriver._model import Run


def read(path: str) -> Iterator[Run]:
    """The runs in a file, in `-` (standard input) or at an fsspec URL."""
    return _without_blanks(scan(path))


def read_bytes(data: bytes, name: str) -> list[Run]:
    """The runs in `data`. `name` stands for the file in runs and in errors."""
    with _input_errors(name):
        return list(
            _without_blanks(
                runs_of(InputReader(name, read_chain).read(streams.unpacked(io.BytesIO(data))))
            )
        )


def read_chain(data: bytes, path: str) -> list[Run]:
    """The runs in the chain `data`, which was read from `path`. Its seal is looked for there."""
    from upriver._formats.containers import (
        chain,  # loads the ledger, which other inputs do not need
    )

    return chain.read_chain(data, path, read_otlp=read_bytes)


def scan(path: str, folder: str = "", lookups: Lookups | None = None) -> Iterator[AssembledRun]:
    """As `read`, but keeps traces that have no step, because another file may hold their rest.

    A relative `path` is resolved against `folder`. `lookups` gets the file and its side files.
    """
    with _input_errors(path):
        files = SideFiles.beside(path, folder, lookups)  # notes the content before it is read
        with streams.opened(path, folder) as stream:
            yield from runs_of(InputReader(path, read_chain, files).read(stream))


def gather(paths: Sequence[str], ids: Collection[str], folder: str = "") -> Iterator[AssembledRun]:
    """The runs of the traces with these ids, each made from its spans in all of `paths`."""
    whole: dict[str, Trace] = {}
    for path in paths:
        with _input_errors(path), streams.opened(path, folder) as stream:
            for part in InputReader(path, read_chain).read(stream):
                if isinstance(part, Trace) and part.id in ids:
                    trace = whole.setdefault(part.id, part)
                    if trace is not part:
                        for span in part.spans:
                            span.line = 1  # the run is reported under its first file
                        trace.spans += part.spans
                        trace.gaps += [f"in {path}, {gap}" for gap in part.gaps]
                        trace.on_last_page |= part.on_last_page
    for trace in whole.values():
        if trace.on_last_page:
            trace.gaps = [gap for gap in trace.gaps if not gap.endswith(MISSING_PAGE)]
    with _input_errors(paths[0]):
        yield from runs_of(whole.values())


def _without_blanks(found: Iterable[AssembledRun]) -> Iterator[Run]:
    """The runs that have steps. If there are none, the first blank run, so that it is reported."""
    blank, any_steps = None, False
    for item in found:
        if item.blank:
            blank = blank or item.run
        else:
            any_steps = True
            yield item.run
    if blank and not any_steps:
        yield blank


@contextmanager
def _input_errors(name: str) -> Iterator[None]:
    """Raises what goes wrong in reading the input `name` as an InputError that names it."""
    try:
        yield
    except InputError as error:
        error.file = error.file or name
        raise
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        cause = "no such file" if missing else (error.strerror or str(error)).lower()
        raise InputError(cause, file=name) from None
    except (UnicodeError, DecodeError):  # a string that was left undecoded until it was needed
        raise InputError("not UTF-8", file=name, remedy="save it as UTF-8") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply", file=name) from None
    except MemoryError:
        raise InputError("too large for the memory here", file=name, remedy="split it") from None
