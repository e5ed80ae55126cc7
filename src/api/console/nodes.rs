//! The nodes as they are now, with the watcher's forecast for each disk.

use axum::response::Response;
use maud::{Markup, html};

use super::parts::{self, badge, bar, time};

use super::visit::{Links, Visit, in_time};
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::expr::number::{grouped, percentage};
use crate::history::Reading;
use crate::time::{Time, WEEK, span};
use crate::triage::change::Action;
use crate::triage::facts::nodes::{self, Node, Nodes};
use crate::triage::facts::sample::Disk;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::words::count;
use crate::triage::{DiskOutlook, room_before_high_watermark, watermark_passed};
use crate::views::history::forecast;

/// A heap that stays above this is collecting garbage most of the time.
const FULL_HEAP_PERCENT: u64 = 90;

pub async fn show(visit: Visit) -> Response {
    let reader = visit.reader();
    let (listed, recorded) = tokio::join!(
        in_time(reader.read("nodes", async |session| nodes::read(&session).await)),
        reader.ask::<Reading>("HistoryTool", &[("at", Some("now"))]),
    );
    let recorded = recorded.map(|(reading, _)| reading);
    let outlooks = recorded.as_ref().map_or(&[][..], |reading| &reading.disks);
    let content = html! {
        @match &listed {
            Ok(listed) => (table(listed, outlooks, visit.links())),
            Err(error) => { (parts::problem(error)) (last_known(outlooks)) }
        }
        (about_the_record(&recorded, listed.as_ref().ok()))
    };
    visit.page("Nodes", html! { div.heading { h1 { "Nodes" } (parts::age()) } (parts::live(content)) })
}

fn table(listed: &Nodes, outlooks: &[DiskOutlook], links: Links) -> Markup {
    let most_shards = listed.nodes.iter().map(|node| node.shards).max().unwrap_or(0).max(1);
    html! {
        (parts::notes(&listed.notes.sentences()))
        @if listed.unassigned_shards > 0 {
            p.note { "The cluster has " (count(listed.unassigned_shards as usize, "unassigned shard")) ". The overview says why." }
        }
        div.card.flush {
            table.rows.nodes {
                thead { tr { @for column in ["Node", "Disk", "Heap", "Host CPU", "Shards", "Disk forecast"] { th scope="col" { (column) } } } }
                tbody {
                    @for node in &listed.nodes { (row(node, links, listed.settings.as_ref(), most_shards, outlooks.iter().find(|disk| disk.node == node.name))) }
                }
            }
        }
    }
}

fn row(
    node: &Node,
    links: Links,
    settings: Option<&ClusterSettings>,
    most_shards: u64,
    outlook: Option<&DiskOutlook>,
) -> Markup {
    let stats = node.stats.as_ref();
    let unknown = || html! { span.quiet { "not known" } };
    let gauge =
        |tone, percent: u64| html! { strong { (percent) "%" } (bar(tone, percent as f64 / 100.0, None)) };
    let heap = |percent| {
        html! {
            (gauge(if percent >= FULL_HEAP_PERCENT { "warning" } else { "change" }, percent))
            @if let Some(bytes) = stats.and_then(|stats| stats.heap_bytes) { div.quiet.small { "of " (byte_size(bytes)) } }
        }
    };
    html! {
        tr {
            td data-label="Node" {
                div {
                    a href=(links.to_item("nodes", &node.name, &[])) { strong { (node.name) } }
                    @if node.is_manager { " " (badge("change", "manager")) }
                    div.quiet.small { (details(node).join(" · ")) }
                }
            }
            td data-label="Disk" { div { (stats.and_then(|stats| stats.disk).map_or_else(unknown, |one| disk(one, settings))) } }
            td data-label="Heap" { div { (stats.and_then(|stats| stats.heap_percent).map_or_else(unknown, heap)) } }
            td data-label="Host CPU" { div { (stats.and_then(|stats| stats.host_cpu_percent).map_or_else(unknown, |percent| gauge("change", percent))) } }
            td data-label="Shards" { div { strong { (grouped(node.shards)) } (bar("change", node.shards as f64 / most_shards as f64, None)) } }
            td data-label="Forecast" { div { (outlook.map_or_else(unknown, prospect)) } }
        }
    }
}

/// Returns a node's address, roles and uptime, as far as they are known.
fn details(node: &Node) -> Vec<String> {
    let mut details = Vec::from_iter(node.address.clone());
    if let Some(stats) = &node.stats {
        details.extend(
            (!stats.roles.is_empty()).then(|| Vec::from_iter(stats.roles.iter().cloned()).join(", ")),
        );
        details.extend(stats.uptime_millis.map(|uptime| format!("up for {}", span(uptime as i64))));
    }
    details
}

fn disk(disk: Disk, settings: Option<&ClusterSettings>) -> Markup {
    let room = settings.and_then(|settings| room_before_high_watermark(disk, settings));
    let high_watermark = room.map(|room| (disk.used() as f64 + room) / disk.total as f64);
    let passed = settings.and_then(|settings| watermark_passed(disk, settings));
    let is_past_high = high_watermark.is_some_and(|limit| disk.used_share() > limit);
    let tone = match passed {
        Some(_) if is_past_high => "critical",
        Some(_) => "warning",
        None => "change",
    };
    html! {
        strong { (percentage(disk.used_share())) }
        @if let Some(watermark) = passed { " " (badge(tone, &format!("past {watermark}"))) }
        (bar(tone, disk.used_share(), high_watermark))
        div.quiet.small {
            (byte_size(disk.used())) " of " (byte_size(disk.total))
            @if let Some(limit) = high_watermark { ", high watermark at " (percentage(limit.clamp(0.0, 1.0))) }
        }
    }
}

fn prospect(outlook: &DiskOutlook) -> Markup {
    let left = outlook.reaches_high_watermark.map(|time| time.millis() - Time::now().millis());
    html! {
        @if let Some(left @ 1..WEEK) = left { (badge("warning", &format!("in {}", span(left)))) " " }
        (forecast(outlook))
        @if let Some(growth @ 1..) = outlook.daily_growth_bytes {
            div.quiet.small { "It gains " (byte_size(growth.unsigned_abs())) " a day." }
        }
    }
}

/// When the cluster cannot be asked, the watcher's last sample is the best that there is.
fn last_known(outlooks: &[DiskOutlook]) -> Markup {
    html! {
        @if !outlooks.is_empty() {
            h2 { "The disks, as the watcher last saw them" }
            ul.card.lines {
                @for disk in outlooks {
                    li { strong { (disk.node) } ": " (byte_size(disk.used_bytes)) " of " (byte_size(disk.total_bytes)) ". " (forecast(disk)) }
                }
            }
        }
    }
}

/// Says where the forecasts come from, and names the nodes that a list of those present cannot show.
fn about_the_record(recorded: &Result<Reading>, listed: Option<&Nodes>) -> Markup {
    let reading = match recorded {
        Ok(reading) => reading,
        Err(error) => return html! { p.note { "There is no forecast. " (error.message) } },
    };
    let is_absent =
        |name: &str| listed.is_some_and(|listed| listed.nodes.iter().all(|node| node.name != name));
    let departures = reading.changes.iter().filter(|change| change.action == Action::Left);
    html! {
        @for change in departures.filter(|change| is_absent(&change.subject)) {
            p.problem { (time(change.at)) " UTC: " (change.summary) " It has not come back." }
        }
        @match reading.last_good_sample.or(reading.last_sample.filter(|_| listed.is_some())) {
            Some(sampled) => p.quiet.small { @if listed.is_some() { "Forecasts" } @else { "These figures" } " are from the watcher's sample of " (time(sampled)) " UTC." },
            None if reading.last_sample.is_some() => p.note { "The watcher has never seen the disks." },
            None => p.note { "Forecasts need the watcher: " code { "masthand serve --watch 30s" } },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_fills_within_a_week_is_flagged_with_its_date_and_its_growth() {
        let in_days = |days: i64| {
            let date = Time::at(Time::now().millis() + days * 86_400_000 + 3_600_000);
            let outlook = DiskOutlook {
                node: "os-1".to_owned(),
                used_bytes: 1 << 30,
                total_bytes: 1 << 40,
                daily_growth_bytes: Some(2 << 30),
                reaches_high_watermark: Some(date),
            };
            let html = prospect(&outlook).into_string();
            assert!(html.contains(&date.to_the_second()) && html.contains("gains 2gb a day"), "{html}");
            html
        };
        assert!(in_days(3).contains("in 3 days") && !in_days(30).contains("badge"));
    }
}
