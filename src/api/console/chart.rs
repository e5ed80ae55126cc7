//! Alerts as bars and anomalies as dots, in a lane for each monitor and detector.

use indexmap::IndexMap;
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;

use super::page;
use crate::core::error::Result;
use crate::views::{Listing, Subject, instant, source};

const MOST_LANES: usize = 12;
const MOST_TICKS: i64 = 8;
const TICK_MINUTES: [i64; 12] = [1, 2, 5, 10, 15, 30, 60, 180, 360, 720, 1440, 7 * 1440];

type Asked = Result<(Listing, Vec<String>)>;

/// The chart covers these times, in epoch milliseconds.
struct Axis {
    start: i64,
    end: i64,
}

impl Axis {
    /// Returns where a time lies, in per cent of the width.
    fn place(&self, millis: i64) -> f64 {
        ((millis - self.start) as f64 / (self.end - self.start).max(1) as f64 * 100.0).clamp(0.0, 100.0)
    }

    fn place_of(&self, time: &Value) -> Option<f64> {
        instant(time).map(|time| self.place(time.as_millisecond()))
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let least = (self.end - self.start) / MOST_TICKS;
        let step =
            TICK_MINUTES.iter().map(|minutes| minutes * 60_000).find(|step| *step >= least).unwrap_or(least);
        let format = if step >= 86_400_000 {
            "%Y-%m-%d"
        } else if step > 3 * 3_600_000 {
            "%a %H:%M"
        } else {
            "%H:%M"
        };
        let times = (self.start / step + 1..=self.end / step).map(|n| n * step);
        let ticks = times.filter_map(|millis| {
            Some((self.place(millis), Timestamp::from_millisecond(millis).ok()?.strftime(format).to_string()))
        });
        ticks.filter(|(place, _)| (3.0..97.0).contains(place)).collect()
    }
}

fn percent(place: f64) -> String {
    format!("{place:.2}%")
}

fn mark(axis: &Axis, subject: Subject, item: &Value) -> Markup {
    let tip = html! { title { (subject.row(item).into_iter().filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(" · ")) } };
    if subject == Subject::Anomalies {
        let radius = 3.0 + 4.0 * item["grade"].as_f64().unwrap_or(0.0).clamp(0.0, 1.0);
        return html! { circle.anomaly cx=(percent(axis.place_of(&item["data_start_time"]).unwrap_or(0.0))) cy="11" r=(format!("{radius:.1}")) { (tip) } };
    }
    let state = item["state"].as_str().unwrap_or_default().to_ascii_lowercase();
    let last_heard = axis.place_of(&item["last_notification_time"]).filter(|_| state == "deleted");
    let (from, to) = (
        axis.place_of(&item["start_time"]).unwrap_or(0.0),
        axis.place_of(&item["end_time"]).or(last_heard).unwrap_or(100.0),
    );
    html! { rect class=(state) x=(percent(from.min(99.6))) width=(percent((to - from).max(0.4))) y="5" height="12" rx="3" { (tip) } }
}

fn lanes(axis: &Axis, subject: Subject, listing: &Listing) -> Markup {
    let mut by_source: IndexMap<_, Vec<_>> = IndexMap::new();
    for item in subject.distinct(listing.items.iter().rev()) {
        by_source.entry(source(item)).or_default().push(item);
    }
    let others: Vec<_> =
        by_source.drain(MOST_LANES.min(by_source.len())..).flat_map(|(_, items)| items).collect();
    let others = (!others.is_empty()).then(|| (format!("other {}", subject.plural()), others));
    html! {
        @for (name, items) in by_source.into_iter().chain(others) {
            span.lane title=(name) { (name) }
            svg role="img" aria-label={ (name) ", " (subject.plural()) ": " (items.len()) } {
                @for (place, _) in axis.ticks() { line x1=(percent(place)) x2=(percent(place)) y1="0" y2="100%" {} }
                @for item in items { (mark(axis, subject, item)) }
            }
        }
    }
}

pub fn draw(start: i64, alerts: &Asked, anomalies: &Asked) -> Markup {
    let axis = Axis { start, end: Timestamp::now().as_millisecond() };
    let both = [(Subject::Alerts, alerts), (Subject::Anomalies, anomalies)];
    html! {
        figure.card {
            figcaption {
                strong { "Alerts and anomalies" }
                @for key in ["active", "error", "acknowledged", "completed", "anomaly"] { span class={ "key " (key) } { (key) } }
            }
            div.chart {
                @for (subject, asked) in both { @if let Ok((listing, _)) = asked { (lanes(&axis, subject, listing)) } }
                span.lane.quiet { "UTC" }
                svg aria-hidden="true" { @for (place, label) in axis.ticks() { text x=(percent(place)) y="16" { (label) } } }
            }
            @for (subject, asked) in both {
                @match asked {
                    Err(error) => (page::problem(error)),
                    Ok((listing, notes)) => {
                        @if listing.total == 0 || listing.total > listing.items.len() as u64 { p.quiet { (listing.tally(subject)) " in this time." } }
                        (page::notes(notes))
                    }
                }
            }
        }
    }
}
