"""Opens a local page in the machine's own Chromium or Firefox, headless. Each starts once in a test session."""

import asyncio
import atexit
import shutil
import subprocess
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import Browser, CDPSession, Page, sync_playwright

_LOCAL_SCHEMES = ("file:", "data:", "blob:", "about:")
# Each browser's programs, Debian's first. The channel drives a stock Firefox, over WebDriver BiDi.
_PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
# Firefox's panel of downloads would take the keyboard from the page.
_OPTIONS = {"firefox": {"channel": "moz-firefox", "firefox_user_prefs": {"browser.download.alwaysOpenPanel": False}}}
BROWSERS = tuple(_PROGRAMS)
SCREENS = {"laptop": (1366, 768), "tablet": (820, 1180), "phone": (390, 760)}
_open_pages: list[Page] = []


@cache
def _driver():
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    atexit.register(lambda: (asyncio._set_running_loop(loop), playwright.stop()))
    return playwright, loop


@cache
def _browser(name: str, program: str) -> Browser:
    return getattr(_driver()[0], name).launch(executable_path=program, **_OPTIONS.get(name, {}))


@contextmanager
def open_page(path: Path, browser: str = "chromium") -> Iterator[Page]:
    """The page, offline and with empty storage. The test fails if it asks for anything remote or a script raises."""
    program = next(filter(None, map(shutil.which, _PROGRAMS[browser])), None)
    if program is None:
        pytest.skip(f"{browser} is not on PATH (on Debian: apt install {_PROGRAMS[browser][0]})")
    problems: list[str] = []

    def note_remote(request):
        if not request.url.startswith(_LOCAL_SCHEMES):
            problems.append(f"asked for {request.url}")

    asyncio._set_running_loop(_driver()[1])
    page = _browser(browser, program).new_context(offline=True).new_page()
    _open_pages.append(page)
    try:
        page.on("request", note_remote)
        page.on("pageerror", lambda error: problems.append(f"raised {error}"))
        page.goto(path.resolve().as_uri())
        yield page
    finally:
        page.context.close()
        _open_pages.remove(page)
        if not _open_pages:
            # Playwright leaves its loop marked as running, and then no later test could call `asyncio.run`.
            asyncio._set_running_loop(None)
    assert not problems, problems


def is_chromium(page: Page) -> bool:
    """Only Chromium can emulate a touch screen and the medium `print`. Both can give `printed_pages`."""
    return page.context.browser.browser_type.name == "chromium"


@contextmanager
def on_screen(page: Page, screen: str, sideways: bool = False) -> Iterator[CDPSession | None]:
    """The open page at one of `SCREENS`. In Chromium, all but the laptop have a touch screen."""
    before, (width, height) = page.viewport_size, SCREENS[screen][:: -1 if sideways else 1]
    page.set_viewport_size({"width": width, "height": height})
    session = page.context.new_cdp_session(page) if is_chromium(page) else None
    if session:
        session.send("Emulation.setTouchEmulationEnabled", {"enabled": screen != "laptop", "maxTouchPoints": 2})
    try:
        yield session
    finally:
        if session:
            session.detach()
        page.set_viewport_size(before)


def printed_pages(page: Page) -> list[str]:
    """The text of each sheet of A4 that the page prints on."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext (on Debian: apt install poppler-utils)")
    unit = "cm" if is_chromium(page) else "in"  # Playwright hands Firefox inches, which it takes for centimetres
    margin = dict.fromkeys(("top", "right", "bottom", "left"), f"1{unit}")
    pdf = page.pdf(width=f"21{unit}", height=f"29.7{unit}", margin=margin)
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    return [" ".join(unicodedata.normalize("NFKC", sheet).split()) for sheet in text.split("\f")[:-1]]
