"""Fixtures that drive Chromium."""

import os
import shutil

import pytest

# Chromium would spend half of its time on its own toolbar. This list replaces Playwright's, hence the second line.
UNUSED_FEATURES = (
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI", "WebUIReloadButton"),
    *("OptimizationHints", "Translate", "MediaRouter", "HttpsUpgrades", "PaintHolding"),
    *("SpareRendererForSitePerProcess", "RenderDocument"),
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not on PATH, and CHROMIUM does not name it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=[
                "--disable-background-networking",
                "--disable-gpu",
                "--disable-site-isolation-trials",
                "--renderer-process-limit=1",
                f"--disable-features={','.join(UNUSED_FEATURES)}",
            ],
        )


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.faults, page.requested = [], []
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: page.faults.append("a script ran") or dialog.dismiss())
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
