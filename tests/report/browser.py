"""Opening a page in headless Chromium."""

import contextlib
import os
import shutil

import pytest


@contextlib.contextmanager
def opened(path):
    """The page, once drawn. On the way out it must have logged no error and asked for nothing but itself."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        names = ("chromium", "chromium-browser", "google-chrome", driver.chromium.executable_path)
        program = next(filter(None, map(shutil.which, names)), None)
        if program is None:
            pytest.skip("no Chromium")
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # its sandbox refuses to start then
        page = driver.chromium.launch(executable_path=program, chromium_sandbox=not as_root).new_page()
        page.set_default_timeout(120_000)
        complaints, requests = [], []
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn")
        yield page
        assert complaints == []
        assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
