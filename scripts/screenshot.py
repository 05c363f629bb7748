"""Makes the pictures in docs/assets: the report that `upriver demo` writes, and the logo.

It needs Playwright for Python, and Chromium or Chrome on PATH or named in UPRIVER_BROWSER.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright

ASSETS = Path(__file__).resolve().parent.parent / "docs" / "assets"
HOW_TO_GET_ONE = (
    "no browser found: install Chromium (on Debian, `apt-get install chromium`), "
    "or set UPRIVER_BROWSER to the path of Chromium or Chrome"
)

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_ON_A_MAC = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_OFFLINE = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
_WIDTH = 1280


def find_browser() -> str | None:
    named = os.environ.get("UPRIVER_BROWSER")
    return next(filter(None, map(shutil.which, [named] if named else [*_NAMES, _ON_A_MAC])), None)


def launch(playwright: Playwright, path: str) -> Browser:
    return playwright.chromium.launch(executable_path=path, args=_OFFLINE)


def photograph(browser: Browser, report: Path, picture: Path) -> None:
    """From the top of the page to the end of the flow."""
    page = browser.new_page(viewport={"width": _WIDTH, "height": 1400}, color_scheme="light")
    page.goto(report.as_uri())
    page.locator(".panel mark.on").first.wait_for()
    bottom = page.evaluate("document.querySelector('.overview').getBoundingClientRect().bottom")
    page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": _WIDTH, "height": bottom + 24})


def main() -> None:
    path = find_browser() or sys.exit(HOW_TO_GET_ONE)
    ASSETS.mkdir(parents=True, exist_ok=True)
    logo = files("upriver._report.html").joinpath("static", "logo.svg")
    (ASSETS / "logo.svg").write_bytes(logo.read_bytes())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo = [sys.executable, "-m", "upriver", "demo", "--out", "runs"]
        subprocess.run(demo, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        report = Path(folder, "runs", "report.html")
        photograph(launch(playwright, path), report, ASSETS / "report.png")


if __name__ == "__main__":
    main()
