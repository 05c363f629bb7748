"""Times the viewer on a day of runs: its start, the list in a browser, a new run and a run's page.

    python benchmarks/browsing.py [RUNS [FILES]]

It needs what the browser tests need.
"""

import json
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from viewer import traces  # noqa: E402


def line_of(number: int, runs: int) -> str:
    """One run as OTLP JSON. Few leak in the morning, and more after a release at 14:00."""
    hour = 24 * number / runs
    leaks = number % (23 if hour >= 14 else 311) == 0
    leak = [traces.FETCH, traces.SEND] if leaks else []
    version = "2.4.0" if hour >= 14 else "2.3.1"
    return json.dumps(traces.traced(number, hour, version, *traces.lookups(2), *leak)) + "\n"


def write_day(folder: Path, runs: int, files: int) -> None:
    for file in range(files):
        numbers = range(file * runs // files, (file + 1) * runs // files)
        (folder / f"{file:05}.jsonl").write_text("".join(line_of(n, runs) for n in numbers))


@contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"{what:32}{time.perf_counter() - began:6.2f} s", flush=True)


def browse(page: Page, address: str, folder: Path, runs: int) -> None:
    count = page.locator("[data-count]")
    with timed("open the list"):
        page.goto(address)
        count.filter(has_text=f"{runs:,} runs").wait_for()
    for what, place in (
        ("filter", "version=2.4.0"),
        ("search", "q=user-7"),
        ("group", "view=findings"),
    ):
        with timed(what):
            page.evaluate(
                """place => new Promise(drawn => {
                    window.onhashchange = () => requestAnimationFrame(drawn);
                    location.hash = place;
                })""",
                place,
            )
    with timed("open a run"):
        page.locator(".example").first.click()
        page.locator(".panel mark.on").first.wait_for()
    page.goto(f"{address}#")
    with timed("a new run shows"):
        (folder / "new.jsonl").write_text(line_of(runs, runs))
        expect(count).to_contain_text(f"{runs + 1:,} runs", timeout=120_000)


def main(runs: int = 20_000, files: int = 20) -> None:
    script = runpy.run_path(str(ROOT / "scripts" / "screenshot.py"))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_day(Path(folder), runs, files)
        page = script["launch"](playwright, script["find_browser"]()).new_page()
        command = [sys.executable, "-m", "upriver"]
        with timed("upriver check, to compare"):
            subprocess.run([*command, "check", folder], stdout=subprocess.DEVNULL, check=False)
        with subprocess.Popen(
            [*command, "view", folder], stdout=subprocess.PIPE, text=True
        ) as view:
            try:
                with timed("upriver view starts"):
                    address = view.stdout.readline().split()[-1]
                browse(page, address, Path(folder), runs)
                if (status := Path(f"/proc/{view.pid}/status")).exists():
                    print(*(line for line in status.read_text().splitlines() if "VmHWM" in line))
            finally:
                view.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
