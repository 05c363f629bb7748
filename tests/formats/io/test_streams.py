import codecs
import gzip
import io
import sys
from types import SimpleNamespace

import pytest
from formats.exports import EXPORTS
from formats.story import TOLD, one, refusal, told

from upriver._formats import read
from upriver._formats.io import streams

TEXT = [name for name in EXPORTS if not name.endswith((".gz", ".pb"))]
SAVED = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n") + b"\n\n",
    "log lines": lambda data: b'[INFO] up\n{"level": "info"}\n' + data + b"\n{'bye': 1}\nDone.\n",
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", TEXT)
def test_a_file_as_people_save_it(name, way):
    run = one(SAVED[way](EXPORTS[name]()))
    assert (told(run), run.tokens, run.gaps) == (TOLD, 300, [])


def test_limits_on_size(monkeypatch):
    monkeypatch.setattr(streams, "MAX_DOCUMENT", 2**20)
    assert "unpacks to over the limit of 200 times its size" in refusal(gzip.compress(b" " * 2**24))
    assert "line 1: this line is larger than the limit of 1 MiB" in refusal(b"x" * 2**21)
    assert "one document is larger" in refusal(b"[\n" + b"1,\n" * 2**20)


@pytest.mark.parametrize("line", [b"\n", b" \r\n", b"x\n", b"{}\n"])
def test_a_small_archive_of_a_million_lines_is_refused_unread(line):
    assert "limit of 10 lines for each byte" in refusal(gzip.compress(line * 2**20))


def test_zstd():
    zstd = pytest.importorskip(
        "backports.zstd" if sys.version_info < (3, 14) else "compression.zstd"
    )
    packed = zstd.compress(EXPORTS["otlp.jsonl"]())
    assert told(one(packed)) == TOLD
    assert "the zstd data is damaged or cut off" in refusal(packed[:-9])


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(EXPORTS["otlp.json.gz"]())))
    assert [told(run) for run in read("-")] == [TOLD]
