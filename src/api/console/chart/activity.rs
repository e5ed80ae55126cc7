//! Alerts as bars and anomalies as dots, in a lane for each monitor and detector.

use std::cmp::Reverse;
use std::collections::HashSet;

use maud::{Markup, html};

use super::Axis;
use crate::api::console::parts::{self, along, typed_time};
use crate::api::console::rows::link_to_logs;
use crate::api::console::visit::{Links, in_time};
use crate::cluster::alerts::{AlertActivity, Spell};
use crate::cluster::anomalies::{AnomalyActivity, Burst};
use crate::cluster::search::Found;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::number::grouped;
use crate::time::Time;
use crate::triage::words::count;
use crate::views::{Filter, Reader, Subject, Window, grade};

/// Any further monitors share one lane, and so do any further detectors.
const MOST_LANES: usize = 10;
/// A later state is drawn over an earlier one.
const STATES: [&str; 6] = ["audit", "deleted", "completed", "acknowledged", "error", "active"];

/// What was read for a chart. A part is `None` if it was not asked for.
pub struct Activity {
    window: Window,
    /// A name in the chart leads to its list with these filters too.
    pub filters: Vec<(&'static str, String)>,
    pub alerts: Option<Result<Found<AlertActivity>>>,
    pub anomalies: Option<Result<Found<AnomalyActivity>>>,
}

impl Activity {
    /// Reads all alerts and anomalies of a range.
    pub async fn during(reader: &Reader<'_>, window: Window) -> Self {
        let filters = [Subject::Alerts, Subject::Anomalies].map(|subject| Filter::during(subject, window));
        let (alerts, anomalies) = tokio::join!(Self::of(reader, &filters[0]), Self::of(reader, &filters[1]));
        Self { anomalies: anomalies.anomalies, ..alerts }
    }

    pub async fn of(reader: &Reader<'_>, filter: &Filter) -> Self {
        let mut activity = Self { window: filter.window, filters: Vec::new(), alerts: None, anomalies: None };
        if filter.subject == Subject::Alerts {
            let query = filter.alert_query();
            let read = reader.read("chart", |session| async move { session.alert_activity(&query).await });
            activity.alerts = Some(in_time(read).await);
        } else {
            let query = filter.anomaly_query();
            let read = reader.read("chart", |session| async move { session.anomaly_activity(&query).await });
            activity.anomalies = Some(in_time(read).await);
        }
        activity
    }

    /// `told` are the notes that the page shows elsewhere.
    pub fn draw(&self, title: &str, links: Links, marked: Option<i64>, told: &[String]) -> Markup {
        let (monitors, detectors) = (items(&self.alerts), items(&self.anomalies));
        let spells = || monitors.iter().flat_map(|monitor| &monitor.spells);
        let bursts = detectors.iter().flat_map(|detector| &detector.bursts);
        let earliest = spells().map(|spell| spell.start).chain(bursts.map(|burst| burst.start)).min();
        let now = Time::now().millis();
        let end = self.window.until.map_or(now, |until| until.min(now));
        let axis = Axis { start: self.window.since.or(earliest).unwrap_or(end).min(end), end, marked };
        let chart = Chart { axis, window: self.window, filters: &self.filters, links };

        let is_drawn = |state: &&str| spells().any(|spell| spell.state.eq_ignore_ascii_case(state));
        let mut keys: Vec<_> =
            STATES.into_iter().rev().filter(is_drawn).map(|state| (state, state)).collect();
        if !detectors.is_empty() {
            keys.push(("anomaly", "anomaly"));
        }
        html! {
            figure.card.activity {
                (axis.caption(title, &keys))
                @if earliest.is_some() {
                    div.chart { (chart.alert_lanes(monitors)) (chart.anomaly_lanes(detectors)) (axis.scale()) }
                }
                @if let Some(read) = &self.alerts { (caveats(Subject::Alerts, read, told)) }
                @if let Some(read) = &self.anomalies { (caveats(Subject::Anomalies, read, told)) }
            }
        }
    }
}

fn items<T>(read: &Option<Result<Found<T>>>) -> &[T] {
    match read {
        Some(Ok(found)) => &found.items,
        _ => &[],
    }
}

fn caveats<T>(subject: Subject, read: &Result<Found<T>>, told: &[String]) -> Markup {
    let found = match read {
        Ok(found) => found,
        Err(error) => return parts::problem(error),
    };
    let mut notes = found.notes.sentences();
    notes.retain(|note| !told.contains(note));
    let is_partial = found.notes.gaps().any(Gap::may_hide_results);
    html! {
        @if found.total == 0 {
            p.quiet { "No " (subject.plural()) " in this time" @if is_partial { ", as far as could be seen" } "." }
        }
        (parts::notes(&notes))
    }
}

pub fn alert_count(monitor: &AlertActivity) -> u64 {
    monitor.spells.iter().map(|spell| spell.alerts).sum()
}

pub fn anomaly_count(detector: &AnomalyActivity) -> u64 {
    detector.bursts.iter().map(|burst| burst.anomalies).sum()
}

fn urgency(spell: &Spell) -> Option<usize> {
    STATES.iter().position(|state| spell.state.eq_ignore_ascii_case(state))
}

struct Chart<'a> {
    axis: Axis,
    window: Window,
    filters: &'a [(&'static str, String)],
    links: Links<'a>,
}

impl Chart<'_> {
    fn alert_lanes(&self, monitors: &[AlertActivity]) -> Markup {
        let mut own: Vec<_> = monitors.iter().collect();
        own.sort_by_key(|monitor| Reverse((monitor.spells.iter().map(urgency).max(), alert_count(monitor))));
        let others = split_off_others(&mut own);
        own.sort_by_key(|monitor| monitor.spells.iter().map(|spell| spell.start).min());
        let lane = |sharing: &[&AlertActivity]| {
            let mut spells = Vec::new();
            for monitor in sharing {
                spells.extend(monitor.spells.iter().map(|spell| (*monitor, spell)));
            }
            spells.sort_by_key(|(_, spell)| urgency(spell));
            // Of bars that lie exactly on each other, only one can be seen.
            let mut drawn = HashSet::new();
            spells
                .retain(|(_, spell)| drawn.insert((&spell.state, self.axis.extent(spell.start, spell.end))));
            let sources: Vec<_> = sharing.iter().map(|monitor| (&*monitor.id, &*monitor.name)).collect();
            let total = sharing.iter().map(|monitor| alert_count(monitor)).sum();
            self.lane(
                Subject::Alerts,
                &sources,
                total,
                html! { @for (monitor, spell) in spells { (self.bar(monitor, spell)) } },
            )
        };
        html! { @for monitor in own { (lane(&[monitor])) } @if !others.is_empty() { (lane(&others)) } }
    }

    fn anomaly_lanes(&self, detectors: &[AnomalyActivity]) -> Markup {
        let highest = |detector: &AnomalyActivity| {
            detector.bursts.iter().map(|burst| burst.highest_grade).fold(0.0, f64::max)
        };
        let mut own: Vec<_> = detectors.iter().collect();
        own.sort_by(|a, b| highest(b).total_cmp(&highest(a)));
        let others = split_off_others(&mut own);
        own.sort_by_key(|detector| detector.bursts.first().map(|burst| burst.start));
        let lane = |sharing: &[&AnomalyActivity]| {
            let mut bursts = Vec::new();
            for detector in sharing {
                bursts.extend(detector.bursts.iter().map(|burst| (*detector, burst)));
            }
            // Of dots in one place, the largest hides the rest.
            bursts.sort_by(|(_, a), (_, b)| b.highest_grade.total_cmp(&a.highest_grade));
            let mut drawn = HashSet::new();
            bursts.retain(|(_, burst)| drawn.insert((self.axis.place(burst.start) * 300.0) as u32));
            let sources: Vec<_> = sharing.iter().map(|detector| (&*detector.id, &*detector.name)).collect();
            let total = sharing.iter().map(|detector| anomaly_count(detector)).sum();
            self.lane(
                Subject::Anomalies,
                &sources,
                total,
                html! { @for (detector, burst) in bursts { (self.dot(detector, burst)) } },
            )
        };
        html! { @for detector in own { (lane(&[detector])) } @if !others.is_empty() { (lane(&others)) } }
    }

    /// Each of the `sources` is an ID with its name.
    fn lane(&self, subject: Subject, sources: &[(&str, &str)], total: u64, marks: Markup) -> Markup {
        let (name, only) = match sources {
            [(id, name)] => ((*name).to_owned(), Some(*id)),
            _ => (format!("{} other {}s", sources.len(), subject.source_field()), None),
        };
        let address = link_to_list(self.links, subject, only, self.window, self.filters);
        let label = html! { a href=(address) { (name) } " " span.count { (grouped(total)) } };
        self.axis.lane(label, &format!("{name}, {}: {total}", subject.plural()), marks)
    }

    fn bar(&self, monitor: &AlertActivity, spell: &Spell) -> Markup {
        let state = spell.state.to_ascii_lowercase();
        let (x, width) = self.axis.extent(spell.start, spell.end);
        let end = spell.end.map_or(String::new(), |end| format!(" to {}", Time::at(end).to_the_second()));
        let alerts = count(spell.alerts as usize, &format!("{state} alert"));
        let logs = link_to_logs(self.links, Subject::Alerts, &monitor.id, spell.start, spell.end);
        html! {
            a href=(logs) tabindex="-1" {
                title { (monitor.name) ": " (alerts) " from " (Time::at(spell.start).to_the_second()) (end) " UTC" }
                rect class=(state) x=(x) width=(width) y="6" height="12" rx="3" {}
                @for start in &spell.later_starts {
                    line.onset x1=(along(self.axis.place(*start))) x2=(along(self.axis.place(*start))) y1="6" y2="18" {}
                }
            }
        }
    }

    fn dot(&self, detector: &AnomalyActivity, burst: &Burst) -> Markup {
        let radius = 3.0 + 4.0 * burst.highest_grade.clamp(0.0, 1.0);
        let logs = link_to_logs(self.links, Subject::Anomalies, &detector.id, burst.start, Some(burst.end));
        html! {
            a href=(logs) tabindex="-1" {
                title {
                    (detector.name) ": " (count(burst.anomalies as usize, "anomaly")) " at "
                    (Time::at(burst.start).to_the_second()) " UTC, highest grade " (grade(burst.highest_grade))
                }
                circle.anomaly cx=(along(self.axis.place(burst.start))) cy="12" r=(format!("{radius:.1}")) {}
            }
        }
    }
}

/// Leaves those that get a lane of their own. A single other would take as much room as its own lane.
fn split_off_others<T>(ranked: &mut Vec<T>) -> Vec<T> {
    if ranked.len() > MOST_LANES + 1 { ranked.split_off(MOST_LANES) } else { Vec::new() }
}

/// Returns the address of the alerts or anomalies of a range, from one source or from all.
pub fn link_to_list(
    links: Links,
    subject: Subject,
    source: Option<&str>,
    window: Window,
    filters: &[(&str, String)],
) -> String {
    let (since, until) = (window.since.map(typed_time), window.until.map(typed_time));
    let mut parameters =
        vec![(subject.source_field(), source), ("since", since.as_deref()), ("until", until.as_deref())];
    let others = filters.iter().filter(|(name, _)| source.is_none() || *name != subject.source_field());
    parameters.extend(others.map(|(name, value)| (*name, Some(value.as_str()))));
    links.to(subject.plural(), &parameters)
}
