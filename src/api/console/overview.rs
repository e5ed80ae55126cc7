//! The first page: triage's findings, and alerts and anomalies on one axis of time.

use axum::response::Response;
use maud::{Markup, html};

use super::chart;
use super::page::{self, Visit};
use crate::expr::time::Moment;
use crate::triage::{Finding, Report, Status};
use crate::views::{Listing, Subject};

const MOST_MARKS: &str = "1000";

pub async fn show(visit: Visit) -> Response {
    let since = visit.time("since").unwrap_or_else(|| "now-1h".to_owned());
    let marks = |subject: Subject, bound, sort: &str| {
        let given =
            [(bound, since.as_str()), ("size", MOST_MARKS), ("sortString", sort), ("sortOrder", "desc")];
        visit.ask::<Listing>(subject.tool(), given.map(|(name, value)| (name, Some(value.to_owned()))).into())
    };
    // Triage has a deadline of its own, and a silent cluster must not hold the page for longer.
    let in_time = async |asking| {
        let late =
            |_| crate::core::error::Error::internal("The cluster gave no answer in time for the chart.");
        tokio::time::timeout(std::time::Duration::from_secs(10), asking).await.map_err(late)?
    };
    let (report, alerts, anomalies) = tokio::join!(
        visit.ask::<Report>("TriageTool", vec![("since", Some(since.clone()))]),
        in_time(marks(Subject::Alerts, "startTime", "start_time")),
        in_time(marks(Subject::Anomalies, "dataStartTime", "data_start_time")),
    );
    let content = html! {
        div.heading {
            @match &report {
                Ok((report, _)) => h1 { (badge(report.status)) " " (report.headline()) },
                Err(_) => h1 { (badge(Status::Unknown)) " Triage did not run" },
            }
            (visit.filters(visit.field("Since", "since", "1h")))
        }
        @if let Err(error) = &report { (page::problem(error)) }
        @if let Ok(start) = since.parse::<Moment>() { (chart::draw(start.first, &alerts, &anomalies)) }
        @if let Ok((report, _)) = &report { (details(report)) }
    };
    visit.page("Overview", content)
}

fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (status.word()) } { (status.word()) } }
}

fn details(report: &Report) -> Markup {
    html! {
        @if !report.findings.is_empty() {
            h2 { "Findings" }
            @for each in &report.findings { (card(each, badge(each.severity.into()), !each.fix.is_empty())) }
        }
        @if !report.timeline.is_empty() {
            h2 { "Timeline" }
            ul {
                @for incident in &report.timeline {
                    li { span.quiet { (incident.period()) } " " (incident.members()) }
                }
            }
        }
        @if !report.not_checked.is_empty() {
            h2 { "Not checked" }
            ul { @for (checks, reason) in report.gaps() { li { span.quiet { (checks) } " " (reason) } } }
        }
        @if !report.muted.is_empty() {
            h2 { "Muted" }
            @for muted in &report.muted {
                @let label = html! {
                    span.quiet { "Muted: " (muted.reason) @if let Some(time) = &muted.expires { ", until " (time) } "." }
                };
                (card(&muted.finding, label, false))
            }
        }
        @if !report.advice.is_empty() {
            h2 { "Advice" }
            @for advice in &report.advice { (card(advice, html! {}, false)) }
        }
        @if !report.remarks.is_empty() {
            h2 { "Remarks" }
            ul { @for remark in &report.remarks { li { (remark) } } }
        }
    }
}

fn card(finding: &Finding, label: Markup, is_open: bool) -> Markup {
    html! {
        details.card open[is_open] {
            summary { (label) " " strong { (finding.summary) } span.cause { (finding.cause) } }
            dl {
                @if !finding.changes.is_empty() {
                    dt { "Changes" }
                    dd { @for change in &finding.changes { div { span.quiet { (change.at.to_the_second()) " UTC" } " " (change.summary) } } }
                }
                @if !finding.effects.is_empty() { dt { "Effects" } dd { @for effect in &finding.effects { div { (effect.summary) } } } }
                @if !finding.subjects.is_empty() { dt { "Affects" } dd { (finding.affected()) } }
                @if !finding.evidence.is_empty() { dt { "Evidence" } dd { @for line in &finding.evidence { div { (line) } } } }
                @for fix in &finding.fix {
                    dt { @if fix.continues { "Then" } @else { "Fix" } }
                    dd {
                        div.danger[fix.loses_data] { (fix.why) }
                        pre { (fix.method) " " (fix.uri) @if let Some(body) = &fix.body { "\n" (body.to_string()) } }
                    }
                }
                @if let Some(next) = &finding.investigate {
                    dt { "Look" }
                    dd { (next.tools.join(", ")) ", with:" pre { (next.parameters.to_string()) } }
                }
                dt { "Check" }
                dd.quiet { (finding.check) ", id " (finding.id) }
            }
        }
    }
}
