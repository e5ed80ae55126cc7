//! When each monitor had alerts open. The cluster counts them, so a storm is drawn whole.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::composite::Grouping;
use super::document::Alert;
use super::groups::NEWEST_FIRST;
use super::{AlertQuery, AlertSearch};
use crate::cluster::Session;
use crate::cluster::clause::Clause;
use crate::cluster::search::{Found, MAX_WINDOW, Page, Sort, TopHits};
use crate::cluster::slices::Slices;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{Time, TimeRange};

/// Each group can have 360 buckets, and the cluster allows a reply 65,535.
const GROUPS_PER_PAGE: usize = 150;
/// Alerts in these states never get an end time, and count as open until they were last heard from.
const ENDLESS_STATES: [&str; 2] = ["DELETED", "AUDIT"];

/// The alerts of one monitor, or a workflow's own.
pub struct AlertActivity {
    pub id: String,
    pub name: String,
    pub spells: Vec<Spell>,
}

/// A time in which alerts of one state were open without a break. Times are epoch milliseconds.
#[derive(Debug, PartialEq)]
pub struct Spell {
    pub state: String,
    /// When its first alert began, which may be before the range that was asked about.
    pub start: i64,
    /// This is `None` if it outlasts that range.
    pub end: Option<i64>,
    pub alerts: u64,
    /// When further alerts began, with one time for all those of a slice.
    pub later_starts: Vec<i64>,
}

/// The alerts of one source that are in one state.
struct Group {
    example: Alert,
    starts: Vec<Tally>,
    ends: Vec<Tally>,
}

/// So many alerts began at this time or just after it, or ended at it or just before it.
struct Tally {
    time: i64,
    alerts: u64,
}

#[derive(Deserialize)]
struct GroupBucket {
    newest: TopHits<Alert>,
    begun_earlier: TallyBucket,
    begun: Sliced,
    ended: Sliced,
    last_heard: Sliced,
}

#[derive(Deserialize)]
struct Sliced {
    slices: Histogram,
}

#[derive(Deserialize)]
struct Histogram {
    buckets: Vec<TallyBucket>,
}

#[derive(Deserialize)]
struct TallyBucket {
    doc_count: u64,
    time: Extreme,
}

#[derive(Deserialize)]
struct Extreme {
    value: Option<Time>,
}

impl Session {
    /// Sums up the alerts that match. The query's order and page do not matter, and the total counts alerts.
    pub async fn alert_activity(&self, query: &AlertQuery) -> Result<Found<AlertActivity>> {
        // Looking for the oldest alert also rules out the ways of finding none by mistake.
        let oldest_first = Sort { descending: false, ..NEWEST_FIRST };
        let oldest = AlertQuery { sort: oldest_first, page: Page { from: 0, size: 1 }, ..query.clone() };
        let mut search = AlertSearch::new(self, &oldest);
        let Found { total, items, mut notes, .. } = search.run().await?;
        let Some(oldest) = items.first() else { return Ok(Found::whole(Vec::new(), notes)) };
        let slices = Slices(TimeRange {
            first: query.from.or(oldest.start_time.map(Time::millis)).unwrap_or(0),
            last: query.until.unwrap_or(Time::now().millis()),
        });

        let groups = match grouping(slices).read(search.lookup, query, &search.meaning).await? {
            Some((buckets, more_notes)) => {
                notes.append(more_notes);
                buckets.into_iter().filter_map(Group::counted).collect()
            }
            None => {
                let page = Page { from: 0, size: MAX_WINDOW };
                let listed = self.alerts(&AlertQuery { sort: NEWEST_FIRST, page, ..query.clone() }).await?;
                notes.append(listed.notes);
                if listed.total > listed.items.len() as u64 {
                    notes.gap(Gap::Capped(format!(
                        "Only the newest {} alerts are drawn.",
                        listed.items.len()
                    )));
                }
                Group::listed(listed.items, slices)
            }
        };
        Ok(Found { total, ..Found::whole(by_source(groups, slices), notes) })
    }
}

fn grouping(slices: Slices) -> Grouping {
    let sliced = |field: &'static str, extreme: &str, mut filters: Vec<Clause>| {
        filters.extend([Clause::From(field, slices.0.first), Clause::Until(field, slices.0.last)]);
        let histogram = slices.histogram(field, json!({"time": {extreme: {"field": field}}}));
        json!({"filter": Clause::All(filters).to_dsl(), "aggs": {"slices": histogram}})
    };
    let is_endless = vec![
        Clause::OneOf("state", ENDLESS_STATES.map(str::to_owned).into()),
        Clause::Exists("end_time").negated(),
    ];
    let named = ["monitor_id", "monitor_name", "workflow_id", "workflow_name", "state"];
    let aggregations: Value = json!({
        "newest": {"top_hits": {"size": 1, "sort": [NEWEST_FIRST.to_json()], "_source": named}},
        "begun_earlier": {
            "filter": Clause::Until("start_time", slices.0.first - 1).to_dsl(),
            "aggs": {"time": {"min": {"field": "start_time"}}},
        },
        "begun": sliced("start_time", "min", Vec::new()),
        "ended": sliced("end_time", "max", Vec::new()),
        "last_heard": sliced("last_notification_time", "max", is_endless),
    });
    let fields = &["monitor_id", "workflow_id", "state"];
    Grouping { fields, noun: "monitors and states", page_size: GROUPS_PER_PAGE, aggregations }
}

fn by_source(groups: Vec<Group>, slices: Slices) -> Vec<AlertActivity> {
    let mut sources: IndexMap<String, AlertActivity> = IndexMap::new();
    for group in groups {
        let (id, name) = source_of(&group.example);
        let new = || AlertActivity { id: id.to_owned(), name: name.to_owned(), spells: Vec::new() };
        sources.entry(id.to_owned()).or_insert_with(new).spells.extend(group.spells(slices));
    }
    sources.into_values().collect()
}

/// Returns the ID and the name of the monitor, or else of the workflow.
fn source_of(alert: &Alert) -> (&str, &str) {
    let (id, name) = if alert.monitor_id.is_empty() {
        (&alert.workflow_id, &alert.workflow_name)
    } else {
        (&alert.monitor_id, &alert.monitor_name)
    };
    (id, if name.is_empty() { id } else { name })
}

impl Group {
    fn counted(bucket: GroupBucket) -> Option<Self> {
        let tally =
            |bucket: TallyBucket| Some(Tally { time: bucket.time.value?.millis(), alerts: bucket.doc_count });
        let starts = [bucket.begun_earlier].into_iter().chain(bucket.begun.slices.buckets);
        let ends = bucket.ended.slices.buckets.into_iter().chain(bucket.last_heard.slices.buckets);
        Some(Self {
            example: bucket.newest.into_hits().pop()?.source,
            starts: starts.filter_map(tally).collect(),
            ends: ends.filter_map(tally).collect(),
        })
    }

    /// Makes the same groups of alerts that were listed, for a caller who gets no aggregations.
    fn listed(alerts: Vec<Alert>, slices: Slices) -> Vec<Self> {
        let mut groups: IndexMap<(String, String), Self> = IndexMap::new();
        for alert in alerts {
            let Some(start) = alert.start_time else { continue };
            let last_heard = alert.last_notification_time.filter(|_| ENDLESS_STATES.contains(&&*alert.state));
            let end = alert.end_time.or(last_heard).filter(|end| end.millis() <= slices.0.last);
            let key = (source_of(&alert).0.to_owned(), alert.state.clone());
            let group =
                groups.entry(key).or_insert(Self { example: alert, starts: Vec::new(), ends: Vec::new() });
            group.starts.push(Tally { time: start.millis(), alerts: 1 });
            group.ends.extend(end.map(|end| Tally { time: end.millis(), alerts: 1 }));
        }
        groups.into_values().collect()
    }

    /// A spell lasts until as many alerts have ended as have begun. A break within one slice does not show.
    fn spells(&self, slices: Slices) -> Vec<Spell> {
        let starts = self.starts.iter().map(|tally| (false, tally));
        let mut tallies: Vec<_> = starts.chain(self.ends.iter().map(|tally| (true, tally))).collect();
        tallies.sort_by_key(|(is_end, tally)| (slices.number_of(tally.time), *is_end, tally.time));

        let mut spells: Vec<Spell> = Vec::new();
        let mut open: u64 = 0;
        for (is_end, &Tally { time, alerts }) in tallies {
            if !is_end && open == 0 {
                let state = self.example.state.clone();
                spells.push(Spell { state, start: time, end: None, alerts: 0, later_starts: Vec::new() });
            }
            let Some(spell) = spells.last_mut() else { continue };
            if is_end {
                open = open.saturating_sub(alerts);
                spell.end = (open == 0).then_some(time);
                continue;
            }
            open += alerts;
            spell.alerts += alerts;
            let previous = spell.later_starts.last().unwrap_or(&spell.start);
            if time >= slices.0.first && slices.number_of(time) > slices.number_of(*previous) {
                spell.later_starts.push(time);
            }
        }
        spells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alerts_that_overlap_are_one_spell_with_exact_ends() {
        let tallies = |times: &[i64]| times.iter().map(|time| Tally { time: *time, alerts: 1 }).collect();
        let group = Group {
            example: Alert::default(),
            starts: tallies(&[-500, 1003, 5001, 9007]),
            ends: tallies(&[2002, 3004, 5009]),
        };
        let spells = group.spells(Slices(TimeRange { first: 0, last: 11_999 }));
        let outlines: Vec<_> = spells.iter().map(|spell| (spell.start, spell.end, spell.alerts)).collect();
        assert_eq!(outlines, [(-500, Some(3004), 2), (5001, Some(5009), 1), (9007, None, 1)]);
        assert_eq!(spells[0].later_starts, [1003]);
    }
}
