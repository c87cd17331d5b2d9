"""A real browser on ComfyUI's editor."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def browser_page(size=(1800, 1000)):
    playwright = pytest.importorskip("playwright.sync_api")
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium on PATH, and CHROMIUM is not set")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page(viewport={"width": size[0], "height": size[1]})
        page.route(lambda url: url.startswith("http") and "//127.0.0.1" not in url, lambda route: route.abort())
        yield page


@contextmanager
def editor(host):
    # Drawing in software at full rate would take a core from the server.
    calm = {"Comfy.Minimap.Visible": False, "LiteGraph.Canvas.MaximumFps": 2}
    host.call("/settings", {"Comfy.TutorialCompleted": True, **calm})
    with browser_page() as page:
        page.on("dialog", lambda dialog: pytest.fail(f"the editor raised an alert: {dialog.message}"))
        page.goto(host.url)
        page.wait_for_function(
            "() => Boolean(window.app?.graph && window.LiteGraph?.registered_node_types.ReCatLoader)", timeout=120_000
        )
        page.wait_for_timeout(2000)  # the editor loads its default graph last, which would replace ours
        page.keyboard.press("Escape")
        yield page


def exported(page):
    """The open graph in API format."""
    return json.loads(page.evaluate("async () => JSON.stringify((await app.graphToPrompt()).output)"))
