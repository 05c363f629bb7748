"""The list of runs, in a real browser. The report and the viewer share it."""

import json

import pytest
from playwright.sync_api import expect
from viewer import traces

from support import write_json


@pytest.fixture
def day(tmp_path):
    folder = tmp_path / "traces"
    write_json(folder / "made_up.json", {"id": "made-up", **traces.made_up()})
    (folder / "day.jsonl").write_text("\n".join(map(json.dumps, traces.a_day())))
    return folder


def times(page):
    return page.locator(".runs tbody .started")


def at(*hours):
    return [f"2026-03-01 {hour:02}:00" for hour in hours]


def test_a_row_has_the_time_the_attributes_and_the_rule(visit, report, day):
    page = visit(report(day))
    row = page.locator(".runs tbody tr", has_text="user-11")
    expect(row.locator(".started")).to_have_text(at(11))
    expect(row.locator(".attributes span")).to_have_text(["user-11", "desk", "2"])
    expect(row.locator(".rule")).to_have_count(1)
    expect(page.get_by_label("Detector").locator("option")).to_contain_text(
        ["untrusted flow", "ungrounded answer"]
    )
    assert "taint" not in page.inner_text("main").lower()


def test_filters_by_detector_rule_version_and_time(visit, report, day):
    page = visit(report(day))
    rule = page.locator(".runs .rule").first.inner_text()
    for label, value, hours in [
        ("Detector", "taint", (11, 9, 7)),
        ("Rule", rule, (11, 9, 7)),
        ("Version", "1", (5, 4, 3, 2, 1, 0)),
    ]:
        page.get_by_label(label).select_option(value)
        expect(times(page)).to_have_text(at(*hours))
        page.get_by_role("link", name="Clear filters").click()
        expect(times(page)).to_have_count(13)
    page.get_by_label("From (UTC)").fill("2026-03-01T10:00")
    expect(times(page)).to_have_text(["–", *at(11, 10)])  # a run with no time is kept


def test_findings_are_grouped_among_the_runs_that_are_shown(visit, report, day):
    page = visit(report(day))
    page.get_by_role("link", name="Findings").click()
    group = page.locator(".groups tbody tr").first
    expect(group.locator("td")).to_have_text(["3 runs", *at(7, 11), "Example"])
    page.get_by_label("Before (UTC)").fill("2026-03-01T10:00")
    expect(group.locator("td")).to_have_text(["2 runs", *at(7, 9), "Example"])
    group.get_by_role("link", name="Example").click()
    expect(page.locator("h1:visible")).to_contain_text("reaches sink send_email")
    page.go_back()
    group.get_by_role("link", name="2 runs").click()
    expect(times(page)).to_have_text(at(9, 7))


def test_the_plot_counts_failing_runs_and_selects_their_time(visit, report, day):
    page = visit(report(day))
    failing = page.locator(".bars a[title*='1 of 1']")
    assert [bar.get_attribute("title")[:16] for bar in failing.all()] == at(7, 9, 11)
    expect(page.locator(".bars a")).to_have_count(12)
    expect(page.locator("figcaption")).to_contain_text("1 run with no time")
    failing.nth(1).click()
    expect(times(page)).to_have_text(["–", *at(9)])


def test_the_address_holds_all_state(visit, serve, day):
    page = visit(serve(day))
    page.get_by_label("Sort").select_option("newest")
    page.get_by_label("Version").select_option("2")
    page.get_by_label("Search").press_sequentially("search_docs")

    def is_in_place(page):
        expect(times(page)).to_have_text(at(10, 8, 6))
        expect(page.get_by_label("Search")).to_have_value("search_docs")

    is_in_place(visit(page.url))
    page.reload()
    is_in_place(page)
    page.go_back()
    expect(times(page)).to_have_text(at(11, 10, 9, 8, 7, 6))
    page.go_forward()
    is_in_place(page)
    page.locator("tbody a").first.click()
    page.reload()
    page.get_by_role("link", name="All runs").click()
    is_in_place(page)


def test_an_address_that_makes_no_sense_does_no_harm(visit, report, day):
    page = visit(f"{report(day).as_uri()}#show=constructor&sort=x&page=-3&since=no&view=y")
    expect(times(page)).to_have_count(13)


def test_the_theme_is_remembered(visit, report, serve, day):
    is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"
    for address in (report(day), serve(day)):
        page = visit(address)
        page.get_by_role("button", name="Light / dark").click()
        page.reload()
        assert page.evaluate(is_dark)
    page.context.unroute("**/*")
    page.goto(serve(day))  # on another port
    assert page.evaluate(is_dark)


def test_view_takes_the_filters_of_check(visit, serve, day):
    flags = ("--since", "2026-03-01T05:00", "--until", "2026-03-01T08:30", "--where", "version=2")
    page = visit(serve(day, *flags))
    expect(times(page)).to_have_text(at(7, 8, 6))
    expect(page.locator(".hero")).to_contain_text("leaves out 10 runs")
    page = visit(serve(day, "--where", "version=3"))
    expect(page.locator("h1")).to_have_text("No run matches the filter")


def test_with_a_key_the_signature_is_checked(visit, serve, demo):
    page = visit(serve(demo / "chains", "--key", demo / "demo.pub"))
    expect(page.locator("tbody .seal", has_text="broken")).to_have_count(7)
    page.locator("tbody tr", has_text="desk-0-1").locator("a").click()
    expect(page.locator("#chain")).to_contain_text("checked against the key")


def test_the_viewer_gates_as_the_policy_says(visit, serve, day, tmp_path):
    (tmp_path / "upriver.toml").write_text('fail_on = ["ungrounded-answer"]')
    expect(visit(serve(day)).locator("h1")).to_have_text("1 of 13 runs failed the check")
