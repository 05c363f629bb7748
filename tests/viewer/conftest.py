import os
import runpy
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server

from support import ROOT
from upriver._cli import main


@pytest.fixture(scope="module")  # no longer: Playwright's event loop would be in others' way
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)  # for a busy machine
    script = runpy.run_path(str(ROOT / "scripts" / "screenshot.py"))
    path = script["find_browser"]()
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(script["HOW_TO_GET_ONE"])
    with sync_playwright() as playwright, script["launch"](playwright, path) as launched:
        yield launched


@pytest.fixture
def visit(browser, serve, start):
    """Opens a report or a viewer. The test fails on any console error or outside request.

    It names the servers' fixtures so that its pages are closed before they stop.
    """
    faults, contexts = [], []

    def open_page(address, width=1280, **options):
        url = address if isinstance(address, str) else address.as_uri()
        home = url.partition("#")[0]

        def admit(route):
            if route.request.url.startswith(home):
                route.continue_()
            else:
                faults.append(f"request for {route.request.url}")
                route.abort()

        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        contexts[-1].route("**/*", admit)
        page = contexts[-1].new_page()
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
        page.goto(url)
        page.locator("main article:visible").wait_for()
        return page

    open_page.faults = faults
    yield open_page
    for context in contexts:
        faults += filter(None, (page.text_content("#status") for page in context.pages))
        context.close()
    assert faults == []


@pytest.fixture
def report(cli, tmp_path):
    """Writes what `check --format html` prints to a file."""

    def write(*args):
        path = tmp_path / "report.html"
        path.write_text(cli("check", *args, "--format", "html").out, encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def pristine_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--seed", "0", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def demo(pristine_demo, tmp_path):
    """What `upriver demo` leaves behind, in a copy that a test may change."""
    return shutil.copytree(pristine_demo, tmp_path / "runs")


@pytest.fixture
def start(tmp_path):
    """Starts `upriver view` or `upriver serve`, and returns the address that it prints."""

    @contextmanager
    def running(args):
        command = [sys.executable, "-m", "upriver", *map(str, args), "--port", "0"]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.terminate()

    with ExitStack() as stack:
        yield lambda *args: stack.enter_context(running(args))


@pytest.fixture
def serve(cli, monkeypatch):
    """Runs `upriver view` on a thread of this process, and returns the address that it prints."""
    servers = []

    def listen(app, host, port):
        servers.append(make_server(host, port, app, threaded=True))
        running = threading.Thread(target=servers[-1].serve_forever, args=(0.01,))
        return SimpleNamespace(url=f"http://{host}:{servers[-1].port}", run=running.start)

    def stop():
        while servers:
            servers.pop().shutdown()

    def view(*args):
        return cli("view", *args).out.split()[-1]

    monkeypatch.setattr("upriver._cli.view.listen", listen)
    view.stop = stop
    yield view
    stop()
