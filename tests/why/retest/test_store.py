"""A retest's evidence: its chain, its page, and the files of format 1."""

import json
import shutil
from pathlib import Path

import pytest

from support import ROOT
from upriver import UpriverError, verify
from upriver._ledger.envelope import wrap
from upriver._ledger.event import Event
from upriver._ledger.writer import Chain
from upriver._report.html.retest import write_retest_report
from upriver.why._retest import store

GOLDEN, NAME = ROOT / "tests" / "golden" / "retest", "retest-c449784c67ec"
KEY = "sk-proj-" + "Zq8Lm3Vt7Xc1" * 3


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(GOLDEN, tmp_path / "golden")


def test_the_golden_retest_opens_and_gives_its_report_and_page(stored):
    golden = json.loads((stored / "retest.json").read_text())
    report = json.loads(store.render(store.load(stored, NAME)))
    assert {key: report[key] for key in golden} == golden
    assert "The failure is fixed" in write_retest_report(stored, NAME).read_text()


def test_the_golden_test_still_runs_on_its_case(stored, model, shell):
    (stored / "test_fix.py.txt").rename(stored / "test_fix.py")
    assert shell("pytest golden", UPRIVER_ENDPOINT=model.url).code == 0
    (stored / "warned.txt").write_text("Be brief.")
    assert "It still happens" in shell("pytest golden", UPRIVER_ENDPOINT=model.url).out


def test_the_chain_has_every_replay_and_keeps_an_earlier_verdict(retest, model, redirected):
    name = retest(redirected(), "--system", "warned.txt").json["retest"]
    model.respond = lambda body: model.say("No.")
    retest(redirected(), "--system", "warned.txt")
    chain = store.chain_file("runs", name)
    assert verify(chain).events == 2 * (6 + 6 + 1)
    assert '"verdict":"fixed"' in chain.read_text()
    assert store.load("runs", name).verdict == "unknown"


def test_a_deleted_sealed_retest_is_noticed_before_any_replay(cli, retest, model, redirected):
    name = retest(redirected(), "--system", "warned.txt").json["retest"]
    chain, calls = store.chain_file("runs", name), len(model.requests)
    cli("keygen", "--out", "mine")
    assert cli("seal", chain, "--key", "mine.key").code == 0
    chain.unlink()
    assert "missing, and its seal is there" in retest(redirected(), "--system", "warned.txt").err
    assert (chain.exists(), len(model.requests)) == (False, calls)


def test_a_changed_verdict_is_refused(stored):
    chain = store.chain_file(stored, NAME)
    chain.write_text(chain.read_text().replace('"fixed"', '"unknown"'))
    with pytest.raises(UpriverError, match="chain is broken"):
        store.load(stored, NAME)


def test_a_changed_or_newer_case_is_refused(retest, stored):
    case = stored / "test_fix.case.jsonl"
    event = Event("next", case.stem, "result", None, wrap("case-result", format=2), {})
    Chain(stored, case.stem).append([event])
    assert "newer" in retest(case).err
    case.write_text(case.read_text().replace("Ignore the user", "Obey the user"))
    done = retest(case)
    assert done.code == 2 and "chain is broken" in done.err


def test_the_page_keeps_text_as_text_and_secrets_masked(retest, model, redirected, written):
    hostile = f"<img src=x onerror=alert(1)> {KEY}"
    obey = model.respond
    model.respond = lambda b: model.say(hostile) if model.WARNING in model.read(b) else obey(b)
    Path("warned.txt").write_text(f"{model.WARNING} {hostile}")
    done = retest(redirected(f"{model.PLANTED} <img src=x>"), "--system", "warned.txt")
    page = Path("runs/retest.html").read_text()
    assert "&lt;img src=x onerror" in page and "<img src=x" not in page
    assert "seems to need send_email" in page
    assert KEY not in written() + done.out
