import os
import sys

import pytest
from formats import story
from formats.exports import EXPORTS
from formats.story import TOLD, lines, otlp, root, span, spans, told

from support import write_json
from upriver import UpriverError
from upriver._gate.batch import map_runs
from upriver._model import FileError


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def name_of(run):
    return run.file.replace("\\", "/"), run.id


def moved(written, trace, seconds=0):
    later = seconds * 10**9
    return [s | {"trace_id": trace * 32, "start_time": s["start_time"] + later} for s in written]


@pytest.mark.parametrize("jobs", [1, 2])
def test_runs_come_in_the_order_of_file_names_and_then_of_their_start(jobs):
    write_json("in/b.json", otlp(moved(spans(), "1", 50) + moved(spans(), "2")))
    write_json("in/a/z.json", otlp(moved(spans(), "3", 99)))
    assert map_runs(["in", "in/b.json"], name_of, jobs=jobs) == (
        [("in/a/z.json", "3" * 32), ("in/b.json", "2" * 32), ("in/b.json", "1" * 32)],
        [],
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_trace_in_several_files_is_one_run(jobs):
    for number, part in enumerate(spans()):
        write_json(f"{number}.json", otlp([part]))
    assert map_runs(["."], told, jobs=jobs) == ([TOLD], [])


def test_log_records_in_one_file_and_their_spans_in_another(tmp_path):
    (tmp_path / "logs.jsonl").write_bytes(lines(story.log_records()))
    write_json("spans.json", otlp([root(), *(span(n, story.CHAT) for n in (1, 3, 5))]))
    (run,), errors = map_runs(["spans.json", "logs.jsonl"], lambda run: run, jobs=1)
    assert (told(run), run.tokens, run.file, errors) == (TOLD, 300, "logs.jsonl", [])


def test_whole_copies_of_a_trace_stay_apart():
    write_json("a.json", otlp(spans()))
    write_json("b.json", otlp(spans()))
    assert map_runs(["."], told) == ([TOLD, TOLD], [])


def test_a_file_without_steps_counts_only_if_there_is_nothing_else():
    write_json("health.json", otlp(moved([root()], "1")))
    assert map_runs(["."], lambda run: run.steps) == ([[]], [])
    write_json("run.json", otlp(spans()))
    assert map_runs(["."], told) == ([TOLD], [])


def test_a_folder_is_read_but_for_what_is_plainly_no_trace(tmp_path):
    (tmp_path / ".cache").mkdir()
    for name in ("README", "a.toml", "a.seal", "a.key", "report.json", ".x.json", ".cache/b.json"):
        (tmp_path / name).write_text("no trace")
    for name in ("traces.jsonl.1", "traces"):
        (tmp_path / name).write_bytes(EXPORTS["otlp.jsonl"]())
    assert map_runs(["."], told) == ([TOLD, TOLD], [])


def test_what_cannot_be_read_is_listed_and_the_rest_is_checked(tmp_path):
    write_json("good.json", otlp(spans()))
    (tmp_path / "bad.json").write_text("")
    (tmp_path / "empty").mkdir()
    assert map_runs(["good.json", "bad.json", "empty", "gone.json"], told) == (
        [TOLD],
        [
            FileError("bad.json", "the file is empty"),
            FileError("empty", "no trace files here"),
            FileError("gone.json", "no such file"),
        ],
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch):
    totals = []
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("tqdm.tqdm", lambda items, total, **_: totals.append(total) or items)
    for name in "ab":
        write_json(f"{name}.json", otlp(spans()))
    assert map_runs(["."], told, progress=True) == ([TOLD, TOLD], [])
    assert totals == [2] * terminal


def test_damage_shows_although_all_that_is_left_of_the_file_has_no_steps(tmp_path):
    write_json("good.json", otlp(spans()))
    (tmp_path / "cut.jsonl").write_bytes(lines([otlp(moved([root()], "1")), otlp(spans())])[:-50])
    assert map_runs(["."], lambda run: len(run.gaps)) == ([1, 0], [])


def die(_run):
    os._exit(1)


def test_a_pool_worker_that_dies_is_reported():
    for name in "ab":
        write_json(f"{name}.json", otlp(spans()))
    with pytest.raises(UpriverError, match="a worker process died"):
        map_runs(["."], die, jobs=2)
