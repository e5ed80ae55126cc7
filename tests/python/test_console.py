"""The console in headless Chromium. SCREENSHOTS names a folder to keep pictures of it in."""

import os
import shutil
import unittest

from playwright.sync_api import expect, sync_playwright

URL = os.environ["MASTHAND_URL"]
MARKUP = os.environ["MARKUP"]


class Console(unittest.TestCase):
    def setUp(self):
        playwright = sync_playwright().start()
        self.addCleanup(playwright.stop)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        self.addCleanup(browser.close)
        self.page = browser.new_page(viewport={"width": 1200, "height": 900})
        self.trouble = []
        self.page.on("dialog", lambda dialog: self.trouble.append(dialog.message))
        self.page.on("console", lambda message: self.trouble.append(message.text))
        self.page.on(
            "request",
            lambda request: request.url.startswith(URL) or self.trouble.append(request.url),
        )
        self.page.goto(f"{URL}/_masthand")

    def tearDown(self):
        self.assertEqual(self.trouble, [])

    def keep_picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)

    def tab_to(self, target):
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        self.fail("the keyboard does not reach it")

    def test_the_overview_has_findings_and_one_axis_of_time(self):
        expect(self.page.locator("h1")).to_contain_text("critical")
        expect(self.page.locator("details", has_text="too few nodes")).to_contain_text(
            "PUT /host-metrics-1/_settings"
        )
        alert = (
            self.page.get_by_role("img", name="checkout 5xx rate").locator("rect").bounding_box()
        )
        anomaly = (
            self.page.get_by_role("img", name="checkout-latency")
            .locator("circle")
            .first.bounding_box()
        )
        self.assertLess(anomaly["x"], alert["x"], "the anomaly came four minutes earlier")

    def test_it_follows_the_colour_scheme_and_fits_a_phone(self):
        backgrounds = set()
        for scheme in ["light", "dark"]:
            self.page.emulate_media(color_scheme=scheme)
            backgrounds.add(self.page.evaluate("getComputedStyle(document.body).backgroundColor"))
            self.keep_picture(f"overview-{scheme}")
        self.assertEqual(len(backgrounds), 2)
        self.page.set_viewport_size({"width": 390, "height": 800})
        self.keep_picture("overview-phone")
        self.assertEqual(self.page.evaluate("document.documentElement.scrollWidth"), 390)

    def test_markup_in_a_name_stays_text(self):
        for path in ["", "alerts", f"alerts?search={MARKUP}"]:
            self.page.goto(f"{URL}/_masthand/{path}")
            expect(self.page.locator("main")).to_contain_text(MARKUP)
            expect(self.page.locator("img, b")).to_have_count(0)

    def test_lists_are_filtered_by_keyboard(self):
        self.tab_to(self.page.get_by_role("link", name="Alerts"))
        self.page.keyboard.press("Enter")
        expect(self.page.locator("tbody tr")).to_have_count(8)
        self.keep_picture("alerts")
        self.tab_to(self.page.get_by_label("Monitor or trigger"))
        self.page.keyboard.type("checkout\n")
        expect(self.page.locator("tbody tr")).to_have_count(2)

        self.page.get_by_role("link", name="Anomalies").click()
        self.page.get_by_label("Lowest grade").fill("0.9")
        self.page.get_by_label("Since").fill("3h")
        self.page.keyboard.press("Enter")
        expect(self.page.locator("tbody tr")).to_have_count(2)
        self.page.get_by_label("Since").fill("soon")
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("alert")).to_contain_text("Invalid value [soon]")

    def test_an_agent_shows_each_step_with_its_time(self):
        self.page.get_by_role("link", name="Agents").click()
        self.page.get_by_role("link", name="What changed in the logs").click()
        self.page.get_by_role("button", name="Run").click()
        expect(self.page.get_by_role("alert")).to_contain_text("[index] has no value")
        self.page.get_by_label("start", exact=True).fill("now-45m")
        self.tab_to(self.page.get_by_label("index", exact=True))
        self.page.keyboard.type("shop-logs\n")
        expect(self.page.locator(".step summary")).to_contain_text(
            ["patterns", "values", "metrics"]
        )
        expect(self.page.locator(".step").first).to_contain_text("no space left on device")
        expect(self.page.locator(".step summary").first).to_contain_text(" ms")
        self.keep_picture("agent")
