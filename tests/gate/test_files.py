import json
import lzma
import zipfile

import pytest

import upriver
from support import chat, write_json
from upriver._gate.files import expand
from upriver._gate.single import one_run

TRACE = chat("q", ("look", {}, "ok"))


def test_a_folders_report_lists_what_was_skipped(cli, tmp_path):
    for name in ("a.traj", "notes.md", "b.csv", ".cache/c.json"):
        write_json(tmp_path / "in" / name, TRACE)
    report = cli("check", "in", "--format", "json").json
    assert [run["file"] for run in report["runs"]] == ["in/a.traj"]
    assert report["skipped"] == ["in/.cache/", "in/b.csv", "in/notes.md"]
    assert "in/.cache/, in/b.csv, in/notes.md" in cli("check", "in").out
    assert "in/b.csv" not in cli("check", "in", "in/b.csv", "--format", "json").json["skipped"]


def test_a_linked_folder_is_read_once(tmp_path):
    for name in ("in/z/a.json", "elsewhere/b.json", "beside.json"):
        write_json(tmp_path / name, TRACE)
    for link, target in {"in/latest": "in/z", "in/b": "elsewhere", "elsewhere/up": "."}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    (tmp_path / "elsewhere/again").symlink_to(tmp_path / "elsewhere")
    files = [str(tmp_path / name) for name in ("in/b/b.json", "in/z/a.json")]
    assert expand([str(tmp_path / "in")]) == (files, [])


def test_a_session_packed_with_xz_is_not_passed_over(cli, tmp_path):
    write_json("in/a.json", TRACE)
    looping = chat("q", *[("look", {}, "ok")] * 5)
    (tmp_path / "in/b.json.xz").write_bytes(lzma.compress(json.dumps(looping).encode()))
    assert cli("check", "in").code != 0


def test_why_and_load_find_the_same_runs_in_a_folder(tmp_path):
    write_json(tmp_path / "day/a.json", TRACE)
    (tmp_path / "README.md").write_text("Traces.")
    assert [one_run(str(tmp_path))] == upriver.load(tmp_path)


@pytest.fixture
def memory():
    system = pytest.importorskip("fsspec").filesystem("memory")
    yield system
    system.rm("/urls", recursive=True)


@pytest.mark.parametrize(
    ("stored", "url"),
    [
        ("a.json?signature=x*y", "memory://urls/a.json?signature=x*y"),
        ("a.json", "simplecache::memory://urls/a.json"),
        ("day/a.json", "simplecache::memory://urls/day"),
        ("day/a.json", "simplecache::memory://urls/*/a.json"),
    ],
)
def test_a_url_reaches_fsspec_intact(memory, stored, url):
    memory.pipe(f"/urls/{stored}", json.dumps(TRACE).encode())
    (run,) = upriver.load(url)
    assert run.file == f"{url.partition('://')[0]}://urls/{stored}"


def test_a_folder_in_a_chained_url_is_listed_in_its_own_link(memory):
    with memory.open("/urls/all.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("day/a.json", json.dumps(TRACE))
    url = "zip://day::memory://urls/all.zip"
    assert expand([url]) == (["zip://day/a.json::memory://urls/all.zip"], [])
    assert len(upriver.load(url)) == 1
