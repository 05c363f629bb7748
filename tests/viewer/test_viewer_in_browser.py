"""`upriver view`, in a real browser."""

from playwright.sync_api import expect
from viewer import traces

from upriver._ledger.verifier import verify


def test_a_replay_started_from_the_viewer_updates_the_plot(visit, start, demo):
    page = visit(start("view", "--why", demo, "--allow-program", "upriver.demo:SYSTEM"))
    page.locator("tbody a").click()
    row = page.locator(".forest tbody tr").first
    width = "line => line.x2.baseVal.value - line.x1.baseVal.value"
    before = row.locator(".interval").evaluate(width)
    known = int(row.locator("[data-label=Without]").inner_text().split()[0].partition("/")[2])

    row.get_by_role("button").click()
    expect(page.locator(".replay-note")).to_contain_text("counted in, and stored")
    expect(page.locator(".why")).to_contain_text("and by more replays since")
    expect(row.locator("[data-label=Without]")).to_contain_text(f"/{known + 10} ")
    assert row.locator(".interval").evaluate(width) < before
    expect(row.get_by_role("button")).to_be_focused()
    assert f"/{known + 10} " in (demo / "report.html").read_text()
    assert verify(next((demo / "investigations").glob("*.jsonl"))).ok


def test_without_a_program_the_button_says_why(visit, start, demo):
    stored = (demo / "report.json").read_bytes()
    page = visit(start("view", demo / "chains", "--why", demo))
    expect(page.locator("tbody tr")).to_have_count(8)
    page.locator("tbody tr", has_text="replayed").locator("a").click()
    button = page.locator("[data-replay]").first
    expect(button).to_be_disabled()
    button.press("Enter")
    expect(page.locator(".replay-note.notice")).to_contain_text(
        "--allow-program upriver.demo:SYSTEM"
    )
    assert (demo / "report.json").read_bytes() == stored


def test_runs_appear_as_serve_records_them(visit, start, tmp_path):
    (tmp_path / "chains").mkdir()
    page = visit(start("view", "chains"))
    expect(page.locator("h1")).to_have_text("No runs yet")
    page.get_by_label("Search").fill("get_weather")

    request = traces.spans("ab" * 16, ("0000000000000001", "get_weather"))
    traces.post(start("serve", "--dir", "chains"), request)
    page.locator("tbody a").click()
    expect(page.locator(".panel h3")).to_have_text("get_weather")
    expect(page.locator("#chain")).to_contain_text("consistent")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("get_weather")
