"""An open page never goes on showing what is no longer true."""

import json
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect
from viewer import traces
from viewer.traces import FETCH, SEND

from support import chat, write_json
from upriver._viewer import investigations
from upriver.demo import FIXED, SYSTEM
from upriver.why import investigate, retest


def look_again(page):
    """Has the page ask the viewer now, as it does when its tab is shown."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    return page.locator("h1:visible")


def opened(page, text=""):
    page.locator("tbody tr", has_text=text).locator("a").first.click()
    page.locator("#run article").wait_for()
    return page


def expect_refusals(visit, text):
    """The browser logs each request that fails."""
    assert all(text in fault for fault in visit.faults)
    visit.faults.clear()


def test_an_open_run_follows_its_file(visit, serve, tmp_path):
    path = write_json(tmp_path / "traces" / "run.json", chat("Sum up.", FETCH))
    page = opened(visit(serve("traces")))
    page.locator(".node", has_text="web_fetch").click()

    write_json(path, chat("Sum up.", FETCH, SEND))
    expect(page.locator("h1:visible")).to_contain_text("reaches sink send_email")  # by itself
    expect(page.locator(".panel .chosen h3")).to_have_text("web_fetch")
    page.reload()
    expect(page.locator(".node")).to_have_count(6)

    write_json(path, chat("Sum up.", (*FETCH[:2], "Sales fell.")))
    expect(look_again(page)).not_to_contain_text("send_email")
    path.write_text('{"messages": [')
    expect(look_again(page)).to_have_text("This run can no longer be read")
    path.unlink()
    expect(look_again(page)).to_have_text("This run is gone")


def test_an_open_run_gets_spans_from_a_new_file(visit, serve, tmp_path):
    root = "0000000000000001"
    write_json(tmp_path / "t" / "a.json", traces.spans("ab" * 16, (root, "first_tool")))
    page = opened(visit(serve("t")))
    later = traces.spans("ab" * 16, ("0000000000000002", "second_tool"), parent=root)
    write_json(tmp_path / "t" / "b.json", later)
    look_again(page)
    expect(page.locator(".node b")).to_have_text(["first_tool", "second_tool"])


def test_a_page_says_that_the_viewer_has_stopped(visit, serve, tmp_path):
    address = serve(write_json(tmp_path / "run.json", traces.leak()))
    pages = [visit(address), opened(visit(address))]
    serve.stop()
    for page in pages:
        look_again(page)
        expect(page.locator("#status")).to_contain_text("The viewer has stopped")
        expect(page.locator("#status")).to_be_in_viewport()
    pages[0].locator("tbody a").click()
    expect(pages[0].locator("h1:visible")).to_have_text("This run could not be opened")
    for page in pages:
        page.close()
    expect_refusals(visit, "net::ERR_")


@pytest.mark.parametrize("content", [None, "", json.dumps(traces.clean())])
def test_a_sealed_chain_that_is_lost_shows_as_broken(visit, serve, demo, content):
    page = opened(visit(serve(demo / "chains")), "desk-0-1")
    chain = demo / "chains" / "desk-0-1.jsonl"
    chain.unlink() if content is None else chain.write_text(content)
    expect(look_again(page)).to_have_text("The record of this run cannot be relied on")
    expect(page.get_by_role("alert")).to_contain_text("17")
    fresh = visit(serve(demo / "chains"))
    expect(fresh.locator("tbody tr", has_text="desk-0-1").locator(".seal")).to_have_text("broken")


@pytest.mark.parametrize("lose", [Path.unlink, lambda chain: chain.write_text("")])
def test_a_report_shows_a_lost_chain_too(visit, report, demo, lose):
    lose(demo / "chains" / "desk-0-1.jsonl")
    page = visit(report(demo / "chains", "--fail-on", "none"))
    expect(page.locator("h1")).to_have_text("The events of 1 sealed chain are lost")
    expect(opened(page, "desk-0-1").get_by_role("alert").first).to_contain_text("17")


def test_a_chain_that_was_cut_links_to_its_last_step(visit, report, demo):
    chain = demo / "chains" / "desk-0-1.jsonl"
    chain.write_text("".join(chain.read_text().splitlines(keepends=True)[:6]))
    link = visit(report(chain)).get_by_role("alert").get_by_role("link")
    expect(link).to_have_text("Go to step 4, the last before the break")


def test_a_list_of_unreadable_files_is_not_headed_clean(visit, serve, tmp_path):
    write_json(tmp_path / "t" / "good.json", traces.clean())
    page = visit(serve("t"))
    expect(page.locator("h1")).to_have_text("1 run passed the check")
    (tmp_path / "t" / "torn.json").write_text('{"messages": [')
    expect(look_again(page)).to_have_text("1 file could not be read")


def test_one_damaged_investigation_does_not_hide_another(visit, serve, demo, monkeypatch):
    (damaged,) = (demo / "investigations").glob("*.jsonl")
    monkeypatch.chdir(demo)
    investigate("chains/desk-0-1.jsonl", SYSTEM, n=3, out=".")
    monkeypatch.chdir(demo.parent)
    damaged.write_text(damaged.read_text().replace('"happened":true', '"happened":false', 1))
    page = visit(serve("--why", "runs"))
    expect(page.locator(".alarm")).to_contain_text(damaged.name)
    why = opened(page).locator(".why")
    expect(why.locator(".forest")).to_contain_text("inconclusive")
    expect(why).to_contain_text("would settle what is inconclusive")
    command = why.locator(".command").first.inner_text().split()
    assert (demo.parent / command[2]).is_file() and "--out" not in command  # `runs` is the default


def test_more_replays_that_fail_say_so_and_change_nothing(visit, serve, demo, monkeypatch):
    def down(*_, **__):
        raise ConnectionError("the model is down")

    page = opened(visit(serve("--why", demo, "--allow-program", "upriver.demo:SYSTEM")))
    stored, table = (demo / "report.json").read_bytes(), page.inner_text(".forest")
    monkeypatch.setattr(SYSTEM, "_functions", SYSTEM._functions._replace(models=down))
    page.locator("[data-replay]").first.click()
    expect(page.locator(".replay-status.alarm")).to_contain_text("the model is down")
    assert ((demo / "report.json").read_bytes(), page.inner_text(".forest")) == (stored, table)
    expect_refusals(visit, "409")


def test_more_replays_of_a_changed_program_are_refused(visit, serve, demo):
    page = opened(visit(serve("--why", demo, "--allow-program", "upriver.demo:FIXED")))
    page.locator("[data-replay]").first.click()
    expect(page.locator(".replay-status.alarm")).to_contain_text("the program has changed")
    expect_refusals(visit, "409")


def test_more_replays_spare_other_reports_and_survive_a_rerun(visit, serve, demo, monkeypatch):
    monkeypatch.setattr(investigations, "_PAIRS", 2)
    chain = demo / "chains" / "desk-0-1.jsonl"
    first = investigate(chain, SYSTEM, n=3, out=demo)
    investigate(chain, SYSTEM, n=4, out=demo)
    reports = {name: (demo / name).read_bytes() for name in ("report.json", "report.html")}
    page = opened(visit(serve("--why", demo, "--allow-program", "upriver.demo:SYSTEM")))
    row = page.locator(f"#{first.id} .forest tbody tr").first
    row.get_by_role("button").click()
    expect(row.locator("[data-label=Without]")).to_contain_text("/5 ")
    assert {name: (demo / name).read_bytes() for name in reports} == reports

    investigate(chain, SYSTEM, n=3, out=demo)
    page.reload()
    expect(row.locator("[data-label=Without]")).to_contain_text("/5 ")


def test_running_replays_show_everywhere_and_can_be_cancelled(visit, serve, demo, monkeypatch):
    go_on, models = threading.Event(), SYSTEM._functions.models

    def slow(*args, **options):
        go_on.wait(30)
        return models(*args, **options)

    page = opened(visit(serve("--why", demo, "--allow-program", "upriver.demo:SYSTEM")))
    stored = (demo / "report.json").read_bytes()
    monkeypatch.setattr(SYSTEM, "_functions", SYSTEM._functions._replace(models=slow))
    page.locator("[data-replay]").first.click()
    expect(page.locator(".why .replay-status")).to_contain_text("Replays are running")
    page.get_by_role("link", name="All runs").click()
    with page.expect_response("**/cancel"):
        page.locator("#list [data-cancel]").click()
    go_on.set()
    expect(page.locator("#list .replay-status")).to_contain_text("cancelled")
    expect(opened(page).locator(".why .replay-status")).to_contain_text("cancelled")
    assert (demo / "report.json").read_bytes() == stored
    expect_refusals(visit, "409")


def test_the_demos_folder_shows_its_investigation(visit, serve, demo):
    page = visit(serve(demo))
    expect(page.locator(".alarm")).to_have_count(0)
    expect(page.locator("[data-value=ungrounded]")).to_have_text("none")
    stopped = page.locator("tbody tr", has_text="call refused").all_inner_texts()
    assert stopped and all("guarded" in row for row in stopped)
    expect(opened(page, "replayed").locator(".verdicts")).to_contain_text("Ruled out: any effect")


def test_an_investigation_leads_to_its_retests(visit, serve, demo, monkeypatch):
    expect(visit(demo / "report.html").locator(".retests .badge")).to_have_text(["fixed"])
    page = opened(visit(serve(demo)), "replayed")
    expect(page.locator(".why .command").first).to_contain_text("upriver retest")
    expect(page.locator(".retests")).to_contain_text("It happened in none of 20 replays")
    monkeypatch.chdir(demo)
    retest("guarded/desk-0-1.jsonl", FIXED, n=2, out=".")  # another run's
    retest("chains/desk-0-1.jsonl", SYSTEM, n=5, out=".")
    expect(page.locator(".retests")).to_contain_text("not fixed")
    expect(page.locator(".retests li")).to_have_count(2)
    next((demo / "retests").glob("*.jsonl")).write_text("{}")
    page.get_by_role("link", name="All runs").click()
    expect(page.locator("#list .alarm")).to_contain_text("retest's chain is broken")


def test_more_replays_that_never_start_say_why(visit, serve, demo):
    page = opened(visit(serve("--why", demo, "--allow-program", "upriver.demo:SYSTEM")))
    button = page.locator("[data-replay]").first
    button.evaluate("button => button.dataset.replay = 'none'")
    button.click()
    expect(page.locator(".why .alarm")).to_contain_text("No replay was added: The requested URL")
    expect_refusals(visit, "404")


def test_more_replays_make_up_for_a_budget_that_ran_out(visit, serve, demo, tmp_path):
    out = tmp_path / "short"
    found = investigate(demo / "chains" / "desk-0-1.jsonl", SYSTEM, n=10, budget=6, out=out)
    why = opened(visit(serve("--why", out, "--allow-program", "upriver.demo:SYSTEM"))).locator(
        ".why"
    )
    expect(why).to_contain_text("the budget of 6 replays ran out")
    expect(why.locator(".command").last).to_contain_text("upriver retest")
    for row in range(len(found.suspects)):
        expect(why).to_contain_text("A larger budget")
        why.locator("[data-replay]").nth(row).click()
        expect(why.locator(".updated th")).to_have_text(found.suspects[row].id)
    expect(why).to_contain_text("on each side would settle")
    assert "budget" not in why.inner_text() and "stopped early" not in why.inner_text()
