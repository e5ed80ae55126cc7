"""The console of one watched cluster, as someone on call uses it."""

import os
import re
import subprocess

from browser import BrowserTest
from playwright.sync_api import expect

URL = os.environ["MASTHAND_URL"]
MARKUP = os.environ["MARKUP"]
LONG_NAME = os.environ["LONG_NAME"]


class Console(BrowserTest):
    def setUp(self):
        self.open_browser(URL)

    def copied(self, card, button):
        self.page.evaluate("navigator.clipboard.writeText('')")
        card.get_by_role("button", name=button).press("Enter")
        for _ in range(1000):
            if text := self.page.evaluate("navigator.clipboard.readText()"):
                return text
        self.fail("nothing was copied")

    def test_the_overview_tells_its_lists_apart_and_leads_to_a_finding(self):
        page = self.page
        page.goto(f"{URL}/_masthand")
        expect(page.locator("h1")).to_contain_text("critical")
        expect(page.locator(".mutes")).to_contain_text("a sale is on")
        expect(page.locator(".risks .badge").first).to_have_text("advice")
        expect(page.locator(".findings")).not_to_contain_text("card-declines: 1 anomaly")
        expect(page.locator(".findings")).to_contain_text(MARKUP)
        expect(page.locator("main img, b")).to_have_count(0)
        alert = page.get_by_role("img", name="checkout 5xx rate").locator("rect")
        anomaly = page.get_by_role("img", name="checkout-latency").locator("circle").first
        self.assertLess(anomaly.bounding_box()["x"], alert.bounding_box()["x"])
        backgrounds = set()
        for scheme in ["dark", "light"]:
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        self.assertEqual(len(backgrounds), 2)
        self.check_layout("overview")

        self.follow("checkout 5xx rate: 1 active alert")
        expect(page.locator("tbody tr", has_text="checkout-latency")).to_have_count(2)
        self.check_layout("finding-of-an-alert")
        page.locator("tbody tr", has_text="0.92").get_by_role("link", name="Logs").click()
        expect(page.get_by_label("Index")).to_have_value("shop-logs")
        expect(self.main).to_contain_text("no space left on device")
        page.get_by_label("Since").fill("39m")
        page.get_by_label("Until").fill("")
        page.keyboard.press("Enter")
        expect(page.get_by_label("New patterns")).to_contain_text("%")
        self.check_layout("logs")

    def test_a_copied_fix_works_and_the_overview_keeps_itself_fresh(self):
        page = self.page
        page.clock.install()
        page.goto("")
        card = page.locator("article", has_text="too few nodes")
        self.assertEqual(
            self.copied(card, "Copy for Dev Tools"),
            'PUT /host-metrics-1/_settings\n{\n  "index.number_of_replicas": 0\n}',
        )
        command = self.copied(card, "Copy as curl")
        address = card.get_by_role("link").first.get_attribute("href")
        ran = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
        self.assertEqual(ran.stdout, '{"acknowledged":true}')

        opened = page.locator(".risks details").first
        opened.locator("summary").first.press("Enter")
        page.clock.fast_forward(31_000)
        expect(card).to_have_count(0)
        expect(opened).to_have_attribute("open", "")
        expect(opened.locator("summary").first).to_be_focused()
        expect(page.locator("#age")).to_have_text(re.compile(r"^[12]?\d s ago"))
        page.context.set_offline(True)
        page.clock.fast_forward(200_000)
        expect(page.get_by_role("alert")).to_contain_text("out of date. masthand does not answer")
        expect(page.locator("#age")).to_have_text("3 min ago")
        page.context.set_offline(False)

        page.goto(address)
        expect(page.locator("h1")).to_contain_text("too few nodes")
        page.get_by_text("Show curl").click()
        self.check_layout("finding")

    def test_lists_are_filtered_by_keyboard(self):
        page = self.page
        page.goto("nodes")
        expect(page.locator("tbody tr")).to_contain_text("high watermark")
        self.check_layout("nodes")
        self.tab_to(page.get_by_role("link", name="Alerts"))
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(9)
        expect(page.locator(".name", has_text=LONG_NAME)).to_be_visible()
        self.check_layout("alerts")
        self.tab_to(page.get_by_label("Monitor", exact=True))
        page.keyboard.type(f"{MARKUP}\n")
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("main img, b")).to_have_count(0)

        self.follow("Anomalies")
        page.get_by_label("Lowest grade").fill("0.7")
        page.get_by_label("Sort").select_option("grade")
        page.get_by_label("Since").fill("3h")
        page.keyboard.press("Enter")
        expect(page.locator("tbody .grade")).to_have_text(["1.00", "0.92", "0.75"])
        self.check_layout("anomalies")
        page.get_by_label("Since").fill("soon")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("Invalid value [soon] for Since")

    def test_indexes_lead_to_a_stream_and_shards_and_load_can_be_seen(self):
        page = self.page
        page.goto("indexes")
        expect(self.main.get_by_role("row").filter(has_text="host-metrics-1")).to_be_visible()
        self.check_layout("indexes")
        self.follow("shop-logs")
        expect(page.get_by_role("heading", level=1)).to_contain_text("shop-logs")
        self.check_layout("stream")
        self.follow("Shards")
        expect(self.main).to_contain_text("node-1")
        self.check_layout("shards")
        self.follow("Top")
        expect(page.get_by_role("heading", name="By client")).to_be_visible()
        self.check_layout("top")

    def test_a_click_on_the_history_opens_that_moment(self):
        page = self.page
        page.goto("history")
        self.check_layout("history")
        plot = page.get_by_role("img", name="Old heap")
        plot.click(position={"x": plot.bounding_box()["width"] - 2, "y": 10})
        expect(page.locator("article", has_text="checkout 5xx rate")).to_contain_text("still open")
        self.check_layout("moment")

    def test_an_agent_shows_each_step_and_a_reload_runs_nothing(self):
        page = self.page
        page.goto("agents")
        self.check_layout("agents")
        self.follow("What changed in the logs")
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_role("alert")).to_contain_text("[index] has no value")
        expect(page.locator(".step .badge")).to_have_text(["failed", "skipped", "skipped"])
        self.check_layout("agent-failed")
        page.get_by_label("start", exact=True).fill("45m")
        self.tab_to(page.get_by_label("index", exact=True))
        page.keyboard.type("shop-logs\n")
        expect(page.locator(".step .badge")).to_have_text(["done"] * 3)
        expect(page.locator(".step").first).to_contain_text("no space left on device")
        times = page.locator(".step summary").all_inner_texts()
        page.reload()
        self.assertEqual(page.locator(".step summary").all_inner_texts(), times)
        self.check_layout("agent")

    def test_an_answer_comes_with_its_evidence_or_not_at_all(self):
        page = self.page
        page.goto("ask")
        page.get_by_label("Question").fill("How many alerts are active?")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Answer")).to_contain_text("Found 4 active alerts.")
        expect(page.get_by_label("Evidence")).to_contain_text("count_alerts")
        self.check_layout("ask")
        page.get_by_label("Question").fill("Will it rain?")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("There is no answer")
        expect(self.main).not_to_contain_text("All is well.")

    def test_it_can_be_read_without_a_script(self):
        page = self.open_browser(URL, java_script_enabled=False)
        page.goto("")
        expect(page.locator(".age")).to_contain_text("As of")
        expect(page.get_by_role("button", name="Copy as curl")).to_have_count(0)
        advice = page.locator("article", has_text="One DELETE with a wildcard")
        advice.get_by_text("Show the fix").click()
        advice.get_by_text("Show curl").click()
        expect(advice.get_by_text("destructive_requires_name").last).to_be_visible()
