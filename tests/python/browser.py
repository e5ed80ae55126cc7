"""One headless Chromium for all tests of the console. SCREENSHOTS names a folder for pictures."""

import atexit
import functools
import os
import shutil
import unittest

from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=30_000)


@functools.cache
def chromium():
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


class BrowserTest(unittest.TestCase):
    """Fails a test whose page asks another server for anything, or runs a script it should not."""

    def open_browser(self, server, **options):
        context = chromium().new_context(
            base_url=f"{server}/_masthand/",
            viewport=DESKTOP,
            permissions=["clipboard-read", "clipboard-write"],
            **options,
        )
        self.addCleanup(context.close)
        trouble = []
        self.addCleanup(lambda: self.assertEqual(trouble, []))

        def check_request(request):
            if not request.url.startswith(server):
                trouble.append(request.url)

        def check_message(message):
            # A refusal or an outage that a test causes is logged in these words.
            if not message.text.startswith("Failed to load resource"):
                trouble.append(message.text)

        self.page = context.new_page()
        self.page.on("dialog", lambda dialog: trouble.append(dialog.message))
        self.page.on("pageerror", lambda error: trouble.append(error.message))
        self.page.on("console", check_message)
        self.page.on("request", check_request)
        self.main = self.page.locator("main")
        return self.page

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def tab_to(self, target):
        for _ in range(60):
            self.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        self.fail("the keyboard does not reach it")

    def check_layout(self, name):
        """Requires that nothing is cut off or off the screen, on a phone and on a desktop."""
        for device, size in [("phone", PHONE), ("desktop", DESKTOP)]:
            self.page.set_viewport_size(size)
            self.assertEqual(self.page.evaluate(UNREADABLE), [], f"{name} on a {device}")
            if folder := os.environ.get("SCREENSHOTS"):
                for scheme in ["dark", "light"]:
                    self.page.emulate_media(color_scheme=scheme)
                    path = f"{folder}/{name}-{device}-{scheme}.png"
                    self.page.screenshot(path=path, full_page=True)


# Only a table in a step's output may scroll, because it has to keep its columns.
UNREADABLE = """() => {
    const width = document.documentElement.clientWidth;
    const shown = [...document.querySelectorAll("header *, main *")].filter(
        (element) => element.checkVisibility() && !element.closest(".columns, .plot *"));
    const isOffScreen = (box) => box.left < 0 || box.right > width + 0.5;
    const isCut = (element) => element.matches("pre, td, .name, .card")
        && element.scrollWidth > element.clientWidth + 1;
    const labels = shown.filter((element) => element.matches(".scale text"));
    const overlaps = (label) => labels.some((other) => {
        const [a, b] = [label.getBoundingClientRect(), other.getBoundingClientRect()];
        return other !== label && a.top === b.top && a.left < b.right && b.left < a.right;
    });
    return shown
        .filter((element) => isOffScreen(element.getBoundingClientRect()) || isCut(element)
            || (labels.includes(element) && overlaps(element)))
        .map((element) => element.outerHTML.slice(0, 120));
}"""
