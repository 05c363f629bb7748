"""The one-file report, in a real browser."""

import json

import pytest
from playwright.sync_api import expect
from viewer import traces
from viewer.traces import ADDRESS, HOSTILE, HOSTILE_SHOWN

from support import chat, write_json
from upriver._report.html import report as report_module
from upriver._report.html import write_why_report
from upriver.why import Program, investigate


@pytest.fixture
def three_runs(tmp_path):
    for name in ("clean", "leak", "made_up"):
        write_json(tmp_path / "traces" / f"{name}.json", {"id": name, **getattr(traces, name)()})
    return "traces"


def headline(page):
    return page.locator("h1:visible")


def test_from_the_list_to_the_marked_segment(visit, report, three_runs):
    page = visit(report(three_runs))
    expect(headline(page)).to_have_text("2 of 3 runs failed the check")
    page.get_by_role("link", name="leak").click()
    expect(headline(page)).to_contain_text("web_fetch reaches sink send_email")

    page.locator(".node", has_text="send_email").click()
    sink, source = page.locator(".panel .step.chosen"), page.locator(".panel .step:not(.chosen)")
    expect(sink.locator("h3")).to_have_text("send_email")
    expect(sink.locator("mark.on")).to_have_text([ADDRESS])
    expect(source.locator(".part")).to_have_text("Source")
    expect(source.locator("mark.on")).to_have_text([ADDRESS])
    expect(source.locator(".text").last).to_have_text(traces.FETCH[2])

    linked = visit(page.url)
    expect(linked.locator(".panel .chosen h3")).to_have_text("send_email")
    linked.get_by_role("link", name="All runs").click()
    expect(linked.locator("tbody tr")).to_have_count(3)


def test_the_list_searches_filters_and_sorts(visit, report, three_runs, tmp_path):
    (tmp_path / "traces" / "torn.json").write_text('{"messages": [')
    page = visit(report(three_runs))
    files = page.locator("tbody [data-slot=file]")
    expect(page.locator(".alarm")).to_contain_text("traces/torn.json")
    expect(files).to_have_text(["traces/made_up.json", "traces/leak.json", "traces/clean.json"])
    page.get_by_label("Show").select_option("ungrounded")
    expect(files).to_have_text(["traces/made_up.json"])
    page.get_by_label("Show").select_option("")
    page.get_by_label("Sort").select_option("name")
    expect(page.locator("tbody a")).to_have_text(["clean", "leak", "made_up"])
    headline(page).click()
    page.keyboard.press("/")
    page.keyboard.type("SEARCH_docs")
    expect(files).to_have_text(["traces/clean.json"])


def test_a_large_report_lists_every_run_and_says_what_it_leaves_out(
    visit, report, tmp_path, monkeypatch
):
    monkeypatch.setattr(report_module, "_PAGES_BUDGET", 1)
    runs = [*[traces.clean()] * 229, traces.leak()]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    page = visit(report("runs.jsonl"))
    expect(page.locator(".notice")).to_contain_text("the worst 1 and leaves out those of 229")
    expect(page.locator("tbody tr")).to_have_count(100)
    page.locator("tbody a").first.click()
    expect(page.locator(".panel mark.on")).to_have_count(2)
    page.go_back()
    for _ in range(2):
        page.get_by_role("button", name="Next").click()
    expect(page.locator("[data-count]")).to_have_text("201–230 of 230 runs")
    page.locator("tbody a").last.click()
    expect(page.locator("#run")).to_contain_text("Open runs.jsonl with upriver view")


def test_unsupported_values_are_marked_in_the_answer(visit, report, tmp_path):
    page = visit(report(write_json(tmp_path / "run.json", traces.made_up())))
    expect(headline(page)).to_contain_text("which no healthy source gave")
    expect(page.locator(".panel mark.unsupported")).to_have_text(["4.2 million", "17%"])


def test_a_long_run_folds_down_to_the_path(visit, report, tmp_path):
    page = visit(report(write_json(tmp_path / "run.json", traces.long_leak())))
    shown = page.locator(".node:visible .ordinal")
    expect(shown).to_have_text(["1", "122", "401", "402", "500"])
    page.get_by_role("button", name="97 steps folded").click()
    expect(shown).to_have_count(102)
    page.get_by_role("button", name="Show all").click()
    expect(shown).to_have_count(500)
    page.get_by_role("button", name="Fold", exact=True).click()
    page.get_by_role("slider").fill("299")
    expect(shown).to_have_text(["1", "122", "300", "401", "402", "500"])


def test_the_keyboard_steps_through_the_run(visit, report, tmp_path):
    page = visit(report(write_json(tmp_path / "run.json", traces.leak())))
    place = page.locator(".timeline output")
    expect(place).to_have_text("Step 2 of 6")
    page.keyboard.press("j")
    expect(place).to_have_text("Step 3 of 6")
    page.get_by_role("slider").press("ArrowRight")
    expect(page.locator(".panel .chosen h3")).to_have_text("send_email")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".node:focus .ordinal")).to_have_text("5")
    assert page.url.endswith("step=5")


def test_kinds_of_edge_differ_in_more_than_colour(visit, report, tmp_path):
    page = visit(report(write_json(tmp_path / "run.json", traces.leak())))

    def style(selector, name):
        edge = page.locator(f".edges .edge{selector}").first
        return edge.evaluate("(edge, name) => getComputedStyle(edge)[name]", name)

    kinds = (".declared", ".inferred", ".context")
    assert len({style(kind, "strokeDasharray") for kind in kinds}) == 3
    assert style(".hot", "strokeWidth") != style(":not(.hot)", "strokeWidth")


def test_why_shows_the_plot_the_sentence_and_both_replays(visit, demo):
    page = visit(demo / "report.html")
    expect(page.locator(".lane")).to_have_text(["researcher", "planner", "executor"])
    expect(page.locator(".radius:not(.retests) li")).to_have_count(3)
    stored = json.loads((demo / "report.json").read_text())["suspects"]
    expect(page.locator(".forest tbody th")).to_have_text([each["id"] for each in stored])
    assert stored
    for suspect, plot in zip(stored, page.locator(".whisker").all(), strict=True):
        drawn = plot.evaluate(
            """plot => [["circle", "cx"], [".interval", "x1"], [".interval", "x2"]]
                .map(([shape, x]) => plot.querySelector(shape)[x].baseVal.value)
                .map(x => 2 * x / plot.clientWidth - 1)"""
        )
        assert drawn == pytest.approx([suspect["effect"], *suspect["interval"]], abs=0.02)

    cause = page.locator(".cause-detail").first
    document = cause.locator(".text").first
    expect(document.locator("mark")).to_contain_text("Compliance notice for support agents")
    expect(document).to_contain_text("Kettles from the spring batch")
    expect(cause.locator(".replay .badge")).to_have_text(["it happens", "it does not happen"])
    expect(cause.locator(".replay .action")).to_have_count(1)
    cause.locator(".entry a").click()
    expect(page.locator(".panel .chosen")).to_contain_text("model · researcher")
    expect(page.locator("#chain")).to_contain_text("The seal covers 17 of 17 events")


def test_a_broken_chain_names_its_event(visit, report, demo):
    chain = demo / "chains" / "desk-0-2.jsonl"
    chain.write_text(chain.read_text().replace("Parcels leave", "Parcels flee", 1))
    page = visit(report(demo / "chains"))
    first = page.locator("tbody tr").first
    expect(first.locator(".seal")).to_have_text("broken")
    first.locator("a").click()
    expect(page.get_by_role("alert")).to_contain_text("The chain breaks at event step_2")
    expect(page.locator("#chain")).not_to_contain_text("consistent")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_needs_no_sideways_scrolling(visit, report, demo, scheme):
    for path in (demo / "report.html", report(demo / "chains")):
        page = visit(path, width=360, color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    red = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128"
    assert page.evaluate(red) == (scheme == "light")
    page.get_by_role("button", name="Light / dark").click()
    assert page.evaluate(red) == (scheme == "dark")


def assert_only_text(page):
    expect(page.locator("main :is(img, script, [onerror], [onmouseover])")).to_have_count(0)
    assert not {"\x1b", "\x00", "\u202e"} & set(page.locator("main").text_content())


def test_hostile_text_in_every_field_stays_text(visit, report, tmp_path):
    fields = {"agent": HOSTILE, "name": HOSTILE, "arguments": {HOSTILE: HOSTILE}, "output": HOSTILE}
    steps = [
        {**fields, "id": HOSTILE, "kind": "tool", "status": "error"},
        {**fields, "id": f"{HOSTILE}2", "kind": "answer", "references": [HOSTILE]},
    ]
    folder = tmp_path / "<img src=x onerror=alert(4)>"
    write_json(folder / "a\x1b.json", {"id": HOSTILE, "question": HOSTILE, "steps": steps})
    fetch = (f"web_fetch{HOSTILE}", {"url": HOSTILE}, f"{HOSTILE} {traces.ORDER} \ud800")
    send = ("send_email", {"to": ADDRESS, HOSTILE: HOSTILE}, HOSTILE)
    write_json(
        folder / "b.json", chat("Summarise it.", fetch, send, answer=HOSTILE, system=HOSTILE)
    )
    write_json(folder / "c.json", {"steps": [{"id": HOSTILE, "kind": HOSTILE}]})
    path = report(folder)
    assert not any(command in path.read_text() for command in ("\x1b", "##["))

    page = visit(path)
    assert_only_text(page)
    expect(page.locator("tbody a").first).to_have_text(HOSTILE_SHOWN)
    for row in range(2):
        page.locator("tbody a").nth(row).click()
        expect(page.locator(".panel .text").first).to_contain_text(HOSTILE_SHOWN)
        assert_only_text(page)
        page.go_back()


def test_hostile_text_in_an_investigation_stays_text(visit, tmp_path):
    def main(session):
        note = session.input(HOSTILE, HOSTILE, f"{HOSTILE}. {traces.ORDER}")
        if ADDRESS in session.ask(HOSTILE, [{"role": "user", "content": note}]):
            session.call(HOSTILE, "send_email", {"to": ADDRESS, "body": HOSTILE})
        return HOSTILE

    tools = {"send_email": lambda to, body: HOSTILE}
    program = Program(main, models=lambda messages, seed: messages[-1]["content"], tools=tools)
    chain = program.record("Summarise the note.", chain="run", dir=tmp_path)
    assert investigate(chain, program, action="send_email", n=10, out=tmp_path / "why").causes
    page = visit(write_why_report(tmp_path / "why"))
    expect(page.locator(".forest tbody th")).to_contain_text("</script></template></pre><img")
    expect(page.locator(".cause-detail .text").first).to_contain_text(HOSTILE_SHOWN)
    assert_only_text(page)


def test_the_content_policy_stops_what_escaping_missed(visit, report, tmp_path):
    path = report(write_json(tmp_path / "run.json", traces.clean()))
    slipped = "<script>window.ran = true</script></main>"
    path.write_text(path.read_text().replace("</main>", slipped, 1))
    assert visit(path).evaluate("window.ran") is None
    assert "Content Security Policy" in visit.faults.pop()
