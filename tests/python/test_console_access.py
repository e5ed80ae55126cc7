"""Signing in to the console, and what each caller is then shown."""

import os

from browser import BrowserTest
from playwright.sync_api import expect

SECURED_URL = os.environ["SECURED_URL"]
KEYS_URL = os.environ["KEYS_URL"]
PASSWORD = os.environ["PASSWORD"]
API_KEY = os.environ["API_KEY"]


class Access(BrowserTest):
    def sign_in(self, server, user, password):
        return self.open_browser(server, http_credentials={"username": user, "password": password})

    def test_a_wrong_password_or_key_shows_nothing(self):
        for server in [SECURED_URL, KEYS_URL]:
            page = self.sign_in(server, "admin", "wrong")
            self.assertEqual(page.goto("alerts").status, 401)
            expect(page.locator("h1")).to_have_text("Not signed in")
        self.check_layout("not-signed-in")

    def test_a_password_signs_in_and_stays_out_of_a_copied_fix(self):
        page = self.sign_in(SECURED_URL, "admin", PASSWORD)
        page.goto("")
        expect(page.locator("header")).to_contain_text("admin")
        expect(self.main).to_contain_text("checkout 5xx rate")
        expect(page.locator("[data-text=curl]").first).to_contain_text("-u admin http://")
        self.assertNotIn(PASSWORD, page.content())

    def test_one_team_sees_only_its_own_and_is_told_so(self):
        page = self.sign_in(SECURED_URL, "platform", PASSWORD)
        for address in ["alerts", "anomalies", ""]:
            page.goto(address)
            expect(page.locator("figure")).to_contain_text("disk")
            expect(self.main).to_contain_text("only what is visible to [platform]")
            expect(self.main).not_to_contain_text("checkout")
        expect(page.locator(".gaps").first).to_contain_text("[platform]")
        self.check_layout("one-team")
        page.goto("alerts?state=completed")
        expect(self.main).to_contain_text("as far as could be seen")
        page.goto("logs?detector=d-latency")
        expect(self.main).not_to_contain_text("shop-logs")
        self.assertEqual(page.goto("history").status, 403)

    def test_a_key_signs_in_to_all_clusters_the_worst_first(self):
        page = self.sign_in(KEYS_URL, "anyone", API_KEY)
        page.goto("")
        expect(page.locator("header")).to_contain_text("pager")
        expect(page.locator(".tile a")).to_have_text(["down", "busy", "default"])
        expect(page.get_by_role("region", name="down")).to_contain_text("Cannot connect")
        self.assertNotIn(API_KEY, page.content())
        self.check_layout("clusters")

        self.follow("Agents")
        page.get_by_label("Clusters").get_by_role("link", name="busy").click()
        self.follow("Where the disk went")
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_role("heading", name="Result on busy")).to_be_visible()
        expect(self.main).to_contain_text("host-metrics-1")
