"""Headless Chromium that can reach only loopback, and a page that must log no error."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def visit(browser, address, width=1400, requests_may_fail=False):
    page, errors = browser.new_page(viewport={"width": width, "height": 1000}), []
    page.set_default_timeout(60_000)

    def note(message):
        is_expected = requests_may_fail and message.text.startswith("Failed to load resource")
        if message.type == "error" and not is_expected:
            errors.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: errors.append(str(error)))
    own = "data:", "blob:", address.partition("#")[0]
    page.on("request", lambda request: request.url.startswith(own) or errors.append(request.url))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert errors == []


#: For `evaluate`: the figures that are split over lines, or do not fit in the window.
BROKEN_NUMBERS = """() => {
    const broken = [];
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const text = texts.currentNode;
        if (!text.parentElement.closest(".number, .tight")) continue;
        for (const { 0: figure, index } of text.data.matchAll(/\\d[\\d.]*/g)) {
            const range = new Range();
            range.setStart(text, index);
            range.setEnd(text, index + figure.length);
            const boxes = [...range.getClientRects()];
            const isCut = boxes.some((box) => box.right > innerWidth);
            if (boxes.length > 1 || isCut) broken.push(figure);
        }
    }
    return broken;
}"""
