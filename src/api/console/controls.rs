//! The controls of a filter. What they hold is always in the URL, so that it can be shared.

use maud::{Markup, html};

use super::visit::Visit;
use crate::core::error::{Error, Result};
use crate::expr::number::grouped;
use crate::triage::words::noun_for;

pub const TIME_HINT: &str = "2h, 03:10, a date";

impl Visit {
    pub fn field(&self, label: &str, name: &str, hint: &str) -> Markup {
        field(label, name, self.given(name), hint)
    }

    /// Draws a drop-down list, whose first choice is the default.
    pub fn choice(&self, label: &str, name: &str, choices: &[&str]) -> Markup {
        choice(label, name, self.given(name), choices)
    }

    /// Draws a form that shows this page again, about the same cluster.
    pub fn filters(&self, controls: Markup, action: &str) -> Markup {
        html! {
            form.filters method="get" {
                (controls)
                @if let Some(cluster) = self.given("cluster") { input type="hidden" name="cluster" value=(cluster); }
                button { (action) }
            }
        }
    }

    /// Draws links to the usual ranges up to now. `default` is the one that applies without `since`.
    pub fn ranges(&self, default: Option<&str>) -> Markup {
        let is_plain = self.given("until").is_none() && self.given("at").is_none();
        let current = self.given("since").or(default).filter(|_| is_plain);
        html! {
            nav.segments aria-label="Ranges" {
                @for range in ["15m", "1h", "6h", "24h", "7d"] {
                    @let address = self.link_with(&[("since", Some(range)), ("until", None), ("at", None), ("skip", None)]);
                    a href=(address) aria-current=[(current == Some(range)).then_some("true")] { (range) }
                }
            }
        }
    }

    /// Returns how many rows come before the page.
    pub fn skip(&self) -> Result<u64> {
        let Some(text) = self.given("skip") else { return Ok(0) };
        text.parse().map_err(|_| Error::invalid("The address does not give a position in the list."))
    }

    pub fn link_to_position(&self, skip: u64) -> String {
        self.link_with(&[("skip", (skip > 0).then(|| skip.to_string()).as_deref()), ("after", None)])
    }

    /// Draws where a page of `size` rows is in a list, and the ways on from it.
    pub fn pager(&self, skip: u64, size: u64, total: u64, noun: &str) -> Markup {
        let noun = noun_for(total as usize, noun);
        let last = total.saturating_sub(1) / size * size;
        let next = skip.saturating_add(size);
        html! {
            nav.pager aria-label="Position in the list" {
                @if skip < total {
                    span { (grouped(skip + 1)) "–" (grouped(next.min(total))) " of " (grouped(total)) " " (noun) }
                } @else {
                    span { "This page is past the end of the " (grouped(total)) " " (noun) "." }
                }
                @if skip > 0 {
                    a href=(self.link_to_position(0)) { "First" }
                    a href=(self.link_to_position(skip.saturating_sub(size).min(last))) rel="prev" { "Previous" }
                }
                @if next < total {
                    a href=(self.link_to_position(next)) rel="next" { "Next" }
                    a href=(self.link_to_position(last)) { "Last" }
                }
            }
        }
    }
}

pub fn field(label: &str, name: &str, value: Option<&str>, hint: &str) -> Markup {
    html! {
        label { (label) input name=(name) value=[value] placeholder=(hint) autocapitalize="none" spellcheck="false"; }
    }
}

pub fn choice(label: &str, name: &str, chosen: Option<&str>, choices: &[&str]) -> Markup {
    let is_chosen = |choice: &str| chosen.is_some_and(|chosen| chosen.eq_ignore_ascii_case(choice));
    html! {
        label {
            (label)
            select name=(name) aria-label=(label) { @for choice in choices { option selected[is_chosen(choice)] { (choice) } } }
        }
    }
}
