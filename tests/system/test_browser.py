import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from support import GKX

pytestmark = pytest.mark.system
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    """A page of the Chromium on the path, which can reach nothing beyond this machine."""
    closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=program, args=[*QUIET, closed])
        page = browser.new_page(viewport={"width": 2000, "height": 1100})
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
        browser.close()


@pytest.fixture
def address(study):
    """What `gkx ui` tells the user to open, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {"cwd": study.out.parent, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*GKX, "ui", f"ui.port={port}"], text=True, **options) as server:
        try:
            (printed,) = re.findall(r"http://\S+", server.stdout.readline())
            for _ in range(240):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            yield printed
        finally:
            os.killpg(server.pid, 9)


def test_the_ui_opens_on_the_runs_and_compares_two_models(address, page, study):
    page.goto(address)
    for metric in ("r2", "sharpe_vw", "complexity", "fit_seconds"):
        expect(page.get_by_role("columnheader").get_by_text(metric, exact=True)).to_be_visible()
    for label in ("RF", "NN3"):
        name = page.get_by_text(f"{label} in out (simulated)", exact=True)
        page.get_by_role("row").filter(has=name).get_by_label("toggle row selection").check()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Comparing 2 Runs from 1 Experiment")).to_be_visible()
    for label in ("RF", "NN3"):
        r2 = study.tables["table1_monthly_r2"][0, label]
        expect(page.get_by_text(f"{r2:.3f}".rstrip("0"), exact=True).first).to_be_attached()
    expect(page.get_by_text("overview.png").first).to_be_attached()


@pytest.mark.parametrize("width", [400, 1300])
def test_the_report_shows_its_figures_and_names_within_the_window(width, page, complete):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": width, "height": 900})
    page.goto((complete.study.out / "report.html").as_uri())
    assert len([url for url in requested if not url.startswith("data:")]) == 1
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(complete.study.figures) and min(widths) > 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    section = page.locator("#figure4_importance")
    section.get_by_text("The numbers").click()
    expect(section.get_by_role("cell", name="<b>", exact=True)).to_be_visible()
