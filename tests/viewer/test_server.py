"""The viewer's answers, without a browser."""

import html
import json
import re
import shutil

import pytest
from viewer import traces
from werkzeug.test import Client

from support import ROOT, write_json
from upriver._gate.gate import gate_on
from upriver._policy import Policy
from upriver._viewer import run_index
from upriver._viewer.app import Viewer
from upriver._viewer.investigations import InvestigationFolder
from upriver._viewer.pages import ViewerPages
from upriver._viewer.run_index import RunIndex, Settings
from upriver.demo import SYSTEM
from upriver.guard import _objections

HOST = "127.0.0.1:8123"
OWN = {"Host": HOST, "Origin": f"http://{HOST}"}


class Visitor:
    def __init__(self, *paths, why=None, program=None):
        index = RunIndex([str(path) for path in paths], Settings(Policy(), gate_on(None, Policy())))
        viewer = Viewer(ViewerPages(index, why and InvestigationFolder(why, program, None)))
        self.client, self.token = Client(viewer), viewer.token

    def ask(self, path, method="GET", headers=OWN, token=None):
        return self.client.open(f"/{token or self.token}/{path}", method=method, headers=headers)

    def rows(self):
        return json.loads(html.unescape(re.search("data-rows>(.*?)<", self.ask("runs").text)[1]))

    def page(self, row=0):
        return self.ask(f"runs/{self.rows()[row]['key']}").text

    def replay_path(self, suspect=0):
        investigation = re.search('class="why" id="(.*?)"', self.page())[1]
        return f"runs/{self.rows()[0]['key']}/replays/{investigation}/{suspect}"


@pytest.mark.parametrize(
    "request_",
    [
        {"token": "guess"},
        {"token": "é"},
        {"headers": {"Host": "other.example:8123", "Origin": "http://other.example:8123"}},
        {"headers": {"Host": "127.0.0.1.other.example"}},
        {"headers": {"Host": "[::1"}},
        {"headers": {**OWN, "Origin": "https://other.example"}},
        {"headers": {**OWN, "Origin": "http://127.0.0.1:9000"}},
        {"headers": {**OWN, "Origin": "null"}},
    ],
)
def test_another_page_can_neither_read_nor_replay(demo, request_):
    visitor = Visitor(why=demo, program=SYSTEM)
    stored = (demo / "report.json").read_bytes()
    pages = [(path, "GET") for path in ("", "runs", f"runs/{visitor.rows()[0]['key']}")]
    for path, method in [*pages, (visitor.replay_path(), "POST")]:
        answer = visitor.ask(path, method, **request_)
        assert answer.status_code == 403
        assert "desk" not in answer.text and visitor.token not in answer.text
    assert (demo / "report.json").read_bytes() == stored


def test_a_replay_takes_a_post_with_an_origin_and_a_program(demo):
    visitor = Visitor(why=demo, program=SYSTEM)
    assert visitor.ask(visitor.replay_path()).status_code == 405
    assert visitor.ask(visitor.replay_path(), "POST", {"Host": HOST}).status_code == 403
    assert "no such suspect" in visitor.ask(visitor.replay_path(99), "POST").text
    assert visitor.ask(visitor.replay_path(), "POST").status_code == 200
    visitor = Visitor(why=demo)
    refused = visitor.ask(visitor.replay_path(), "POST")
    assert (refused.status_code, "--allow-program" in refused.text) == (409, True)


def test_each_launch_has_its_own_token_and_cannot_be_framed(tmp_path):
    one, other = Visitor(tmp_path), Visitor(tmp_path)
    assert one.ask("", token=other.token).status_code == 403
    index = one.ask("", headers={"Host": "localhost:9000"})  # as through a tunnel
    assert index.status_code == 200
    assert "frame-ancestors 'none'" in index.headers["Content-Security-Policy"]
    assert one.client.get(f"/{one.token}", headers=OWN).location.endswith(f"{one.token}/")


def test_the_list_follows_the_files(tmp_path):
    first = write_json(tmp_path / "b.json", traces.clean())
    visitor = Visitor(tmp_path)
    (before,) = visitor.rows()
    version = visitor.ask("runs").headers["Upriver-Version"]
    assert visitor.ask(f"runs?known={version}").status_code == 204

    (tmp_path / "a.json").write_text('{"messages": [')
    assert "1 file not read" in visitor.ask(f"runs?known={version}").text
    write_json(tmp_path / "a.json", traces.leak())
    assert "not read" not in visitor.ask("runs").text
    assert [row.get("errors") for row in visitor.rows()] == [1, None]
    assert visitor.rows()[1] == before
    first.unlink()
    assert len(visitor.rows()) == 1
    assert "Run not found" in visitor.ask(f"runs/{before['key']}").text


def test_a_new_seal_shows(cli, demo):
    chain = demo / "chains" / "desk-0-2.jsonl"
    visitor = Visitor(chain)
    assert visitor.rows()[0]["seal"] == "unsealed"
    assert cli("seal", chain, "--key", demo / "demo.key").code == 0
    assert visitor.rows()[0]["seal"] == "sealed"


def test_a_trace_that_goes_on_in_a_new_file_stays_one_run(tmp_path):
    root = "0000000000000001"
    write_json(tmp_path / "a.json", traces.spans("ab" * 16, (root, "first_tool")))
    visitor = Visitor(tmp_path)
    later = traces.spans("ab" * 16, ("0000000000000002", "second_tool"), parent=root)
    write_json(tmp_path / "b.json", later)
    assert len(visitor.rows()) == 1
    assert "first_tool" in visitor.page() and "second_tool" in visitor.page()
    (tmp_path / "b.json").unlink()
    assert "second_tool" not in visitor.rows()[0]["words"]


def test_runs_that_share_an_id_each_open(tmp_path):
    runs = [{"id": "same", "steps": [{"id": name, "kind": "answer"}]} for name in ("one", "two")]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    visitor = Visitor(tmp_path)
    assert "· one ·" in visitor.page(0) and "· two ·" in visitor.page(1)


def test_an_investigation_outlives_its_trace(demo):
    shutil.rmtree(demo / "chains")
    page = Visitor(why=demo, program=SYSTEM).page()
    assert "vendor:portal/notes.md" in page and "The trace has moved or changed" in page


def test_an_investigation_that_breaks_is_no_longer_shown(demo):
    visitor = Visitor(demo / "chains", why=demo)
    chain = next((demo / "investigations").glob("*.jsonl"))
    chain.write_text(chain.read_text().replace('"happened":true', '"happened":false', 1))
    assert "chain is broken" in visitor.ask("runs").text
    assert {bool(row.get("investigated")) for row in visitor.rows()} == {False}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "nothing to view"),
        (["missing"], "missing: no such file or folder"),
        (["-"], "cannot read a stream twice"),
        ([".", "--allow-program", "a:b"], "goes with --why"),
        (["--why", "."], "holds no investigation"),
        ([".", "--port", "70000"], "cannot listen"),
    ],
)
def test_bad_usage_gets_one_message(cli, args, message):
    done = cli("view", *args)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_a_change_checks_only_the_runs_that_it_touches(tmp_path, monkeypatch):
    lines = [json.dumps(request) + "\n" for request in traces.a_day()]
    (tmp_path / "old.jsonl").write_text("".join(lines[:8]))
    (tmp_path / "new.jsonl").write_text("".join(lines[8:11]))
    visitor = Visitor(tmp_path)
    analysed, analysis = [], run_index.Analysis
    monkeypatch.setattr(
        run_index, "Analysis", lambda run, *a, **k: analysed.append(run) or analysis(run, *a, **k)
    )
    (tmp_path / "new.jsonl").write_text("".join(lines[8:]))
    assert (len(visitor.rows()), len(analysed)) == (12, 1)


def test_a_run_of_a_large_file_opens_without_reading_it(tmp_path, monkeypatch):
    monkeypatch.setattr(run_index, "_LARGE_FILE", 0)
    visitor = Visitor(write_json(tmp_path / "run.json", traces.leak()))
    monkeypatch.delattr(run_index, "map_runs")
    assert traces.ADDRESS in visitor.page()


def test_a_run_opens_though_the_rest_of_its_file_does_not(tmp_path):
    good = json.dumps(traces.clean())
    (tmp_path / "runs.jsonl").write_text(f"{good}\n{good[:40]}\n{good}\n")
    page = Visitor(tmp_path).page()
    assert "search_docs" in page and "Nothing found in what could be read" in page


def test_the_guards_objections_stand_beside_their_session(tmp_path, user_policy):
    with (tmp_path / "s1.jsonl").open("w") as file:
        for role in ("user", "assistant"):
            message = {"role": role, "content": "Hello"}
            print(json.dumps({"type": role, "sessionId": "s1", "message": message}), file=file)
    visitor = Visitor(tmp_path / "s1.jsonl")
    assert 'id="objections"' not in visitor.page()
    _objections.path().parent.mkdir(parents=True)
    golden = (ROOT / "tests/golden/objections-v1.jsonl").read_text()
    _objections.path().write_text(golden.replace("WebFetch", "<b>"))
    page = visitor.page()
    assert "faf6de9e1209152d" in page and "&lt;b&gt;" in page
    assert "19ed9edb0f6a546f" not in page  # of another session


def test_no_cache_keeps_the_viewer_from_the_cache(serve, tmp_path, monkeypatch):
    monkeypatch.delenv("UPRIVER_NO_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "cache"))
    path = write_json(tmp_path / "run.json", traces.leak())
    serve(path, "--no-cache")
    assert not cache.exists()
    serve(path)
    assert any(file.is_file() for file in cache.rglob("*"))
