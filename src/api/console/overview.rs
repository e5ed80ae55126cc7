//! The first page: how every cluster is doing, the worst first.

use std::cmp::Reverse;

use axum::response::Response;
use futures_util::future::join_all;
use maud::{Markup, html};

use super::ask;
use super::chart::activity::Activity;
use super::controls::TIME_HINT;
use super::findings::Cards;
use super::parts::{self, badge, status_badge};
use super::visit::{Links, Visit};
use crate::core::error::Result;
use crate::time::now_in_millis;
use crate::triage::words::count;
use crate::triage::{Report, Severity, Status};
use crate::views::{Reader, Voice, Window};

const USUAL_RANGE: &str = "1h";
/// Any more would push the next cluster out of sight.
const MOST_UNFOLDED_GAPS: usize = 4;

/// What was read of one cluster.
struct Survey<'a> {
    reader: Reader<'a>,
    report: Result<Report>,
    /// This is `None` if the cluster cannot be reached.
    activity: Option<Activity>,
}

pub async fn show(visit: Visit) -> Response {
    let tools = |read_at| {
        html! {
            div.toolbar {
                (visit.ranges(Some(USUAL_RANGE)))
                (visit.filters(visit.field("Since", "since", TIME_HINT), "Show"))
                (parts::age_of(read_at))
            }
        }
    };
    let window = match Window::read(visit.given("since").or(Some(USUAL_RANGE)), None, Voice::Form) {
        Ok(window) => window,
        Err(error) => {
            return visit
                .page("Overview", html! { (tools(None)) h1 { "Overview" } (parts::problem(&error)) });
        }
    };
    let readers = if visit.given("cluster").is_some() {
        vec![visit.reader()]
    } else {
        visit.reader().of_every_cluster()
    };
    let mut surveys = join_all(readers.into_iter().map(|reader| Survey::take(reader, window))).await;
    surveys.sort_by_key(Survey::rank);

    let age = surveys.iter().filter_map(|survey| survey.report.as_ref().ok()?.age_millis).max();
    let worst = surveys.first().map_or(Status::Unknown, Survey::status);
    let content = html! {
        @if let [only] = &surveys[..] {
            div class={ "verdict " (worst.word()) } { h1 { (only.headline(&visit)) } (only.tally()) }
            (only.details(&visit))
        } @else {
            (several(&visit, &surveys, worst))
        }
    };
    visit.page(
        &format!("{} · Overview", worst.word().to_uppercase()),
        html! { (tools(age.map(|age| now_in_millis() - age))) (parts::live(content)) },
    )
}

fn several(visit: &Visit, surveys: &[Survey], worst: Status) -> Markup {
    let troubled = surveys.iter().filter(|survey| survey.status() != Status::Ok).count();
    html! {
        h1 {
            (status_badge(worst)) " "
            @if troubled == 0 { "All " (surveys.len()) " clusters are ok" }
            @else { (troubled) " of " (surveys.len()) " clusters " @if troubled == 1 { "is" } @else { "are" } " not ok" }
        }
        div.tiles {
            @for survey in surveys {
                div class={ "card tile " (survey.status().word()) } {
                    p {
                        a href=(survey.links(visit).to("", &[("since", visit.given("since"))])) { strong { (survey.reader.cluster()) } }
                        " " (status_badge(survey.status()))
                    }
                    @if let Some(first) = survey.report.as_ref().ok().and_then(|report| report.findings.first()) { p { (first.summary) } }
                    (survey.tally())
                }
            }
        }
        @for survey in surveys {
            section.cluster aria-label=(survey.reader.cluster()) {
                div class={ "verdict " (survey.status().word()) } { h2 { (survey.headline(visit)) } }
                (survey.details(visit))
            }
        }
    }
}

impl<'a> Survey<'a> {
    async fn take(reader: Reader<'a>, window: Window) -> Self {
        let report = reader.triage(window.since).await;
        // Triage counts the cluster's searches, so the chart's have to wait until it has finished.
        // A cluster that has just let one deadline pass is not given another.
        let mut activity = None;
        if !report.as_ref().is_ok_and(Report::is_unreachable) {
            activity = Some(Activity::during(&reader, window).await);
        }
        Self { reader, report, activity }
    }

    fn status(&self) -> Status {
        self.report.as_ref().map_or(Status::Unknown, |report| report.status)
    }

    fn findings(&self, severity: Severity) -> usize {
        let findings = self.report.iter().flat_map(|report| &report.findings);
        findings.filter(|finding| finding.severity == severity).count()
    }

    /// An outage comes first, however many findings another cluster has. A cluster that could not be
    /// checked comes ahead of every one that is known to be well.
    fn rank(&self) -> impl Ord + use<> {
        let is_red = |report: &Report| report.cluster.as_ref().is_some_and(|cluster| cluster.health == "red");
        let is_out = self.report.as_ref().is_ok_and(|report| {
            report.is_unreachable() || (report.status == Status::Critical && is_red(report))
        });
        let trouble = (is_out, self.findings(Severity::Critical), self.findings(Severity::Warning));
        (Reverse(trouble), self.status() == Status::Ok)
    }

    fn links(&self, visit: &Visit) -> Links<'_> {
        Links { cluster: visit.has_several_clusters().then(|| self.reader.cluster()) }
    }

    fn headline(&self, visit: &Visit) -> Markup {
        html! {
            (status_badge(self.status())) " "
            @if visit.has_several_clusters() { (self.reader.cluster()) ": " }
            (self.report.as_ref().map_or("Triage did not run".to_owned(), Report::headline))
        }
    }

    fn tally(&self) -> Markup {
        let Ok(report) = &self.report else { return html! {} };
        let (critical, warnings) = (self.findings(Severity::Critical), self.findings(Severity::Warning));
        let (gaps, muted, advice) =
            (report.reasons_for_not_checking().len(), report.muted.len(), report.advice.len());
        let counts = [
            ("critical", critical, format!("{critical} critical")),
            ("warning", warnings, count(warnings, "warning")),
            ("gap", gaps, count(gaps, "gap")),
            ("muted", muted, format!("{muted} muted")),
            ("advice", advice, format!("{advice} advice")),
        ];
        html! { p.legend { @for (tone, number, words) in counts { @if number > 0 { span class={ "key " (tone) } { (words) } } } } }
    }

    fn details(&self, visit: &Visit) -> Markup {
        let links = self.links(visit);
        let chart = match &self.activity {
            Some(activity) => activity.draw("Alerts and anomalies", links, None, &[]),
            None => html! { figure { p.problem { "Its alerts and anomalies are not known." } } },
        };
        let report = match &self.report {
            Ok(report) => report,
            Err(error) => return html! { (parts::problem(error)) (chart) },
        };
        let cards = Cards::new(visit, &self.reader, links);
        html! {
            div.survey {
                (chart)
                @if !report.findings.is_empty() {
                    section.findings {
                        h3 { "Findings" span.hint { " need someone now" } }
                        @for finding in &report.findings { (cards.finding(finding)) }
                    }
                }
                div { @if visit.may_ask_a_model { (ask::invitation(links)) } (beside_findings(report, &cards)) }
            }
        }
    }
}

fn beside_findings(report: &Report, cards: &Cards) -> Markup {
    let (hiding, harmless): (Vec<_>, Vec<_>) = report
        .reasons_for_not_checking()
        .into_iter()
        .partition(|(_, reason)| report.may_hide_a_fault(reason));
    html! {
        @if !hiding.is_empty() {
            section.gaps { h3 { "Not checked" span.hint { " a fault here would be missed" } } (gaps(report, &hiding)) }
        }
        @if !harmless.is_empty() {
            section.gaps { h3 { "Not looked at" span.hint { " this leaves the status alone" } } (gaps(report, &harmless)) }
        }
        @if !report.in_progress.is_empty() {
            section.work {
                h3 { "Work in progress" span.hint { " it pages if it stalls or hurts a client" } }
                @for work in &report.in_progress { (cards.in_progress(work)) }
            }
        }
        @if !report.muted.is_empty() {
            section.mutes {
                h3 { "Muted" span.hint { " known, and silenced on purpose" } }
                @for muted in &report.muted { (cards.muted(muted)) }
            }
        }
        @if !report.advice.is_empty() {
            section.risks {
                h3 { "Advice" span.hint { " risks that can wait" } }
                @for advice in &report.advice { (cards.advice(advice)) }
            }
        }
        @if !report.timeline.is_empty() {
            section {
                h3 { "Timeline" span.hint { " UTC" } }
                ul.card.lines { @for incident in &report.timeline { li { div.quiet.small { (incident.period()) } (incident.members()) } } }
            }
        }
        @if !report.remarks.is_empty() {
            section { h3 { "Remarks" } ul.card.lines { @for remark in &report.remarks { li { (remark) } } } }
        }
    }
}

fn gaps(report: &Report, all: &[(String, &str)]) -> Markup {
    let cards = |gaps: &[(String, &str)]| {
        html! {
            @for (checks, reason) in gaps { div.card.gap { p { (badge("gap", "gap")) " " (reason) } p.quiet.small { (checks) } } }
        }
    };
    // The gaps of a cluster that is down all have the same cause.
    let unfolded = if report.is_unreachable() { 1 } else { MOST_UNFOLDED_GAPS };
    let (first, rest) = all.split_at(all.len().min(unfolded));
    html! { (cards(first)) @if !rest.is_empty() { details { summary { (count(rest.len(), "more gap")) } (cards(rest)) } } }
}
