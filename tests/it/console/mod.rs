//! The console, as the HTML that it serves. What needs a browser is in `tests/python/test_console*.py`.

mod agents;
mod browser;
mod incidents;
mod indexes;
mod lists;
mod logs;
mod repairs;

use devcluster::Api;
use devcluster::double::{Security, Setup, User};
use regex::Regex;
use serde_json::Value;

use crate::commands::RUNBOOKS;
use crate::support::{Masthand, NOWHERE, behind_double, sample_node};

struct Page {
    status: u16,
    html: String,
    /// Its words, with one space wherever there was markup.
    text: String,
}

fn unescaped(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

fn words_of(html: &str) -> String {
    let text = Regex::new("<[^>]*>").unwrap().replace_all(html, " ").into_owned();
    unescaped(&Vec::from_iter(text.split_whitespace()).join(" "))
}

impl Page {
    fn of(status: u16, html: String) -> Self {
        Self { status, text: words_of(&html), html }
    }

    /// `address` is a link from another page, or what follows `/_masthand/`.
    fn open(masthand: &Masthand, address: &str) -> Self {
        let path = format!("_masthand/{}", address.trim_start_matches("/_masthand/"));
        let request = masthand.api.request("GET", &path, &Value::Null).unwrap();
        let reply = Api::finish(request.header("accept", "text/html")).unwrap();
        Self::of(reply.status, reply.text)
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "[{words}] is not in: {}", self.text);
        self
    }

    #[track_caller]
    fn lacks(&self, words: &str) -> &Self {
        assert!(!self.text.contains(words), "[{words}] is in: {}", self.text);
        self
    }

    /// Returns the first group of each match of a regular expression in the HTML.
    fn all(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.html).map(|found| found[1].to_owned()).collect()
    }

    /// Returns the words of each row of its tables.
    fn rows(&self) -> Vec<String> {
        self.all("(?s)<tr>(<td.*?)</tr>").iter().map(|row| words_of(row)).collect()
    }

    /// Returns where the first link leads whose text has these words.
    #[track_caller]
    fn link(&self, words: &str) -> String {
        let found =
            self.all(&format!(r#"(?s)<main.*?<a [^>]*href="([^"]*)"[^>]*>[^<]*{}"#, regex::escape(words)));
        unescaped(found.first().unwrap_or_else(|| panic!("no link [{words}] in: {}", self.text)))
    }

    #[track_caller]
    fn section(&self, label: &str) -> Self {
        let found = self.all(&format!(r#"(?s)<section aria-label="{label}">(.*?)</section>"#)).pop();
        Self::of(self.status, found.unwrap_or_else(|| panic!("no section [{label}] in: {}", self.text)))
    }
}

#[test]
fn a_cluster_that_is_down_never_looks_quiet() {
    let masthand = Masthand::start(NOWHERE);
    for address in [
        "",
        "alerts",
        "anomalies",
        "nodes",
        "indexes",
        "indexes/a",
        "shards",
        "top",
        "logs?index=a",
        "logs?detector=d",
        "findings/abc",
    ] {
        Page::open(&masthand, address)
            .says("Cannot connect")
            .lacks(" found")
            .lacks("No alerts")
            .lacks("No anomalies");
    }
    for address in ["history", "history?at=5m"] {
        Page::open(&masthand, address).says("holds no history").lacks("no finding").lacks("no change");
    }
}

#[test]
fn a_final_slash_gives_the_page_and_a_wrong_address_gives_a_way_back() {
    let masthand = Masthand::start_with(sample_node().url(), &["--agents", RUNBOOKS]);
    for (address, words) in [
        ("alerts/?state=active", "1–2 of 2 alerts"),
        ("anomalies/", "checkout-latency"),
        ("logs/", "What changed in the logs"),
        ("history/", "History"),
        ("nodes/", "Disk forecast"),
        ("agents/", "All green"),
        ("agents/last-hour/", "Steps: health"),
    ] {
        assert_eq!(Page::open(&masthand, address).says(words).status, 200);
    }
    assert_eq!(Page::open(&masthand, "alert").says("Go to the overview").status, 404);
    Page::open(&masthand, "nodes?cluster=mars").says("the known clusters are [default]");
    Page::open(&masthand, "ask").says("--llm-url");
    let for_a_program = masthand.api.send("GET", "_masthand/alert", &Value::Null).unwrap();
    assert!(for_a_program.status == 400 && for_a_program.text.contains("no handler found"));
}

#[test]
fn it_asks_for_a_login_and_shows_what_that_allows() {
    let users = vec![User {
        name: "reader",
        roles: &["alerting_read_access", "cluster_monitor"],
        backend_roles: &[],
    }];
    let (mut masthand, _double) =
        behind_double(sample_node(), Setup::secured(Security { users, ..Security::default() }));
    let refused = masthand.api.send("GET", "_masthand/", &Value::Null).unwrap();
    assert!(refused.status == 401 && refused.headers.contains_key("www-authenticate"));
    masthand.login("reader");
    let page = |address: &str| Page::open(&masthand, address);
    page("alerts").says("checkout 5xx rate");
    page("anomalies").says("no permissions");
    page("logs?index=shop-logs").says("no permissions");
    assert_eq!([page("agents").status, page("agents/any").status, page("history").status], [403; 3]);
}

#[test]
fn another_site_may_link_to_a_page_and_do_nothing_more() {
    let masthand = Masthand::start_with(NOWHERE, &["--agents", RUNBOOKS]);
    let from_elsewhere = |method, uri, destination| {
        let request = masthand.api.request(method, uri, &Value::Null).unwrap();
        Api::finish(request.header("sec-fetch-site", "cross-site").header("sec-fetch-dest", destination))
            .unwrap()
            .status
    };
    assert_eq!(from_elsewhere("GET", "_masthand/agents/last-hour", "document"), 200);
    assert_eq!(from_elsewhere("GET", "_masthand/history/", "document"), 200);
    assert_eq!(from_elsewhere("GET", "_masthand/findings/abc", "document"), 404);
    assert_eq!(from_elsewhere("GET", "_masthand/agents/last-hour", "iframe"), 403);
    assert_eq!(from_elsewhere("POST", "_masthand/agents/last-hour", "document"), 403);
    assert_eq!(from_elsewhere("POST", "_masthand/ask", "document"), 403);
    assert_eq!(from_elsewhere("GET", "_masthand/_flush", "document"), 403);
}
