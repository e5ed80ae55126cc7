//! A finding in brief. Findings, advice and muted findings each look different.

use maud::{Markup, html};

use super::fixes;
use crate::api::console::parts::{badge, status_badge, time};
use crate::api::console::visit::{Links, Visit};
use crate::triage::words::count;
use crate::triage::{Finding, InProgress, Muted};
use crate::views::Reader;
use crate::views::fix::Curl;

pub struct Cards<'a> {
    links: Links<'a>,
    /// Which anomalies are findings depends on the range, so a link keeps it.
    since: Option<&'a str>,
    curl: Curl,
}

impl<'a> Cards<'a> {
    pub fn new(visit: &'a Visit, reader: &Reader, links: Links<'a>) -> Self {
        Self { links, since: visit.given("since"), curl: fixes::curl_for(reader, &visit.caller.owner) }
    }

    pub fn finding(&self, finding: &Finding) -> Markup {
        let alternatives = fixes::alternatives(&finding.fix);
        html! {
            article id=(self.element_id(finding)) class={ "card finding " (finding.severity.word()) } {
                (self.title(finding, status_badge(finding.severity)))
                p { (finding.cause) }
                @for change in &finding.changes { p.quiet.small { (time(change.at)) " UTC: " (change.summary) } }
                @for effect in &finding.effects { p.quiet.small { "Effect: " (effect.summary) } }
                @if !finding.evidence.is_empty() {
                    details.small {
                        summary { "Evidence" }
                        ul { @for line in &finding.evidence { li { (line) } } }
                    }
                }
                @if let Some(safest) = alternatives.first() { (fixes::steps(safest, &self.curl)) }
                @if alternatives.len() > 1 {
                    p.small { a href=(self.address(finding)) { (count(alternatives.len() - 1, "other fix")) } }
                }
            }
        }
    }

    pub fn advice(&self, advice: &Finding) -> Markup {
        html! {
            article id=(self.element_id(advice)) .card.finding.advice {
                (self.title(advice, badge("advice", "advice")))
                p.quiet.small { (advice.cause) }
                @if let Some(safest) = fixes::alternatives(&advice.fix).first() {
                    details { summary { "Show the fix" } (fixes::steps(safest, &self.curl)) }
                }
            }
        }
    }

    pub fn muted(&self, muted: &Muted) -> Markup {
        html! {
            article id=(self.element_id(&muted.finding)) .card.finding.muted {
                (self.title(&muted.finding, badge("muted", "muted")))
                p.quiet.small { (mute_reason(muted)) }
            }
        }
    }

    pub fn in_progress(&self, work: &InProgress) -> Markup {
        html! {
            article id=(self.element_id(&work.finding)) .card.finding.muted {
                (self.title(&work.finding, badge("muted", "in progress")))
                p.quiet.small { "This is part of " (work.work) "." }
            }
        }
    }

    fn title(&self, finding: &Finding, label: Markup) -> Markup {
        html! { h4 { (label) " " a href=(self.address(finding)) { (finding.summary) } } }
    }

    fn address(&self, finding: &Finding) -> String {
        self.links.to_item("findings", &finding.id, &[("since", self.since)])
    }

    /// The script finds a card again by this after a refresh.
    fn element_id(&self, finding: &Finding) -> String {
        format!("finding-{}-{}", self.links.cluster.unwrap_or_default(), finding.id)
    }
}

pub fn mute_reason(muted: &Muted) -> String {
    match &muted.expires {
        Some(expiry) => format!("{}, until {expiry}", muted.reason),
        None => muted.reason.clone(),
    }
}
