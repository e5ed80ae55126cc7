//! What readers usually find through each name: how new it is, how much of it, and in which indexes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::level::Level;
use super::{Deviations, Look, MOST_KEPT, shapes_searches, shapes_writes, traffic};
use crate::time::{DAY, MINUTE};
use crate::triage::change;
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::streams::Streams;
use crate::triage::facts::visibility::Visible;
use crate::triage::facts::watched::Watched;

/// A name follows the present once its newest document has moved on in this many samples.
const FEWEST_ADVANCES: u32 = 3;
const FEWEST_UNSEEN_DOCUMENTS: u64 = 5;
/// A stream whose documents are older than this when they arrive is being loaded, not fed.
const LONGEST_LAG_OF_A_FEED: i64 = 5 * MINUTE;
/// A name hides documents if it shows less than this share of what it did.
const FALLEN: f64 = 0.95;
/// An alias is remembered with this many of its indexes.
const MOST_INDEXES: usize = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baselines {
    views: BTreeMap<String, View>,
    /// These are the aliases whose indexes have been searched lately.
    aliases: BTreeMap<String, Target>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct View {
    stream: String,
    newest: Option<i64>,
    advances: u32,
    longest_lag: i64,
    /// This many documents have been stored since `newest` moved on.
    unseen: u64,
    /// The stream held this many documents in the last sample.
    documents: u64,
    share: Level,
}

#[derive(Serialize, Deserialize)]
struct Target {
    /// These leave out the retired ones, which an alias loses as a matter of course.
    indexes: Vec<String>,
    documents: u64,
    has_options: bool,
    last_read: i64,
}

impl Baselines {
    /// Whether the stream's documents are dated about when they arrive.
    pub fn is_current(&self, stream: &str) -> bool {
        self.views.get(stream).is_some_and(View::is_current)
    }

    /// Returns the streams behind the names that have a deviation.
    pub fn deviating(&self, watched: &Watched) -> impl Iterator<Item = String> {
        watched.deviations.iter().filter_map(|one| Some(self.views.get(&one.subject)?.stream.clone()))
    }

    pub fn learn(&mut self, look: &Look, traffic: &traffic::Baselines, deviations: &mut Deviations) {
        let exists = |name: &str| !look.streams.behind(name).is_empty();
        self.views.retain(|name, _| exists(name));
        deviations.all.retain(|one| {
            !matches!(one.kind, Kind::Stale { .. } | Kind::Hidden { .. }) || exists(&one.subject)
        });
        for (name, visible) in
            look.facts.visibility.optional().into_iter().flat_map(|visibility| &visibility.names)
        {
            if self.views.len() < MOST_KEPT || self.views.contains_key(name) {
                let view = self.views.entry(name.clone()).or_default();
                view.learn_lag(look, traffic, name, visible, deviations);
                view.learn_share(look, name, visible, deviations);
            }
        }
        self.follow_aliases(look, deviations);
    }

    fn follow_aliases(&mut self, look: &Look, deviations: &mut Deviations) {
        let streams = look.streams;
        let is_lost = |alias: &str, from: &[String], documents: u64| {
            let indexes = streams.behind(alias);
            let now = streams.traffic_of_all(&indexes);
            // Searches that reach only the old indexes show that the readers use another name.
            let is_read_otherwise = now.queries == 0 && streams.traffic_of_all(from).queries > 0;
            let has_rolled_over = from.iter().any(|former| is_followed(streams, former, &indexes));
            now.documents <= documents / 2 && !is_read_otherwise && !has_rolled_over && !indexes.is_empty()
        };
        deviations.all.retain(|one| match &one.kind {
            Kind::Moved { from, documents, .. } => is_lost(&one.subject, from, *documents),
            _ => true,
        });
        let mut known = std::mem::take(&mut self.aliases);
        let is_closed = |index: &str| look.facts.state.optional().is_some_and(|state| state.is_closed(index));
        for alias in streams.aliases() {
            let indexes = streams.behind(alias);
            let traffic = streams.traffic_of_all(&indexes);
            let mut last_read = Some(look.now).filter(|_| traffic.queries > 0);
            if let Some(before) = known.remove(alias) {
                last_read = last_read.or(Some(before.last_read).filter(|time| look.is_lately(*time)));
                // A closed index has findings of its own.
                let has_left = |index: &String| !indexes.contains(&index.as_str()) && !is_closed(index);
                let from = Vec::from_iter(before.indexes.into_iter().filter(has_left));
                if !from.is_empty() && before.documents > 0 && is_lost(alias, &from, before.documents) {
                    let kind =
                        Kind::Moved { from, documents: before.documents, had_options: before.has_options };
                    deviations.set(alias, kind, true);
                }
            }
            if let Some(last_read) = last_read.filter(|_| self.aliases.len() < MOST_KEPT) {
                let current =
                    indexes.iter().filter(|index| indexes.len() == 1 || look.catalog.may_take_writes(index));
                let definition = look.facts.aliases.optional().and_then(|all| all.get(alias));
                let target = Target {
                    indexes: current.take(MOST_INDEXES).map(ToString::to_string).collect(),
                    documents: traffic.documents,
                    has_options: definition.is_none_or(|alias| alias.has_options),
                    last_read,
                };
                self.aliases.insert(alias.to_owned(), target);
            }
        }
    }
}

/// Whether one of `indexes` comes after `former` in its series, and takes the writes.
fn is_followed(streams: &Streams, former: &str, indexes: &[&str]) -> bool {
    let series = streams.of_index(former).filter(|stream| stream.rolls_over);
    let mut later =
        series.into_iter().flat_map(|stream| stream.indexes.iter().skip_while(|index| **index != former));
    later.any(|index| indexes.contains(index) && streams.traffic(index).stored > 0)
}

impl View {
    fn is_current(&self) -> bool {
        self.advances >= FEWEST_ADVANCES && self.longest_lag <= LONGEST_LAG_OF_A_FEED
    }

    fn learn_lag(
        &mut self,
        look: &Look,
        traffic: &traffic::Baselines,
        name: &str,
        visible: &Visible,
        deviations: &mut Deviations,
    ) {
        let streams = look.streams.touched_by(name);
        let Some(stream) = streams.into_iter().max_by_key(|stream| stream.traffic.stored) else { return };
        self.stream.clone_from(&stream.name);
        if !visible.has_time_field {
            return;
        }
        let has_advanced = visible.newest > self.newest;
        self.newest = self.newest.max(visible.newest);
        // An update of a document need not make it newer. Only a refresh shows how many writes were such.
        let gained = stream
            .traffic
            .documents
            .saturating_sub(std::mem::replace(&mut self.documents, stream.traffic.documents));
        let added = if stream.traffic.refreshes > 0 {
            gained.min(stream.traffic.stored)
        } else {
            stream.traffic.stored
        };
        self.unseen = if has_advanced { 0 } else { self.unseen.saturating_add(added) };
        let lag = self.newest.map_or(DAY, |newest| (look.now - newest).max(0));
        let refresh = look.facts.refresh_interval(stream.live);
        let expected = self.longest_lag + if refresh > MINUTE { 0 } else { refresh };
        let allowed = expected + 1000;
        let kind = Kind::Stale { lag, usual_lag: self.longest_lag.max(1000) };
        // An alias may be left behind on purpose, as long as its stream's readers use another name.
        let lacks_live_index = !look.streams.behind(name).contains(&stream.live);
        let is_left_behind = lacks_live_index && look.streams.traffic(stream.live).queries > 0;
        let holds = if deviations.has(name, &kind) {
            !is_left_behind && (!has_advanced || lag > 2 * allowed)
        } else {
            let is_read = stream.traffic.queries > 0 || traffic.is_read(&stream.name);
            // A filter may pass documents only now and then, so its silence counts only just after a change.
            let is_filtered = visible.found < visible.held / 2;
            let is_stuck =
                if look.follows_a_change_to(name, |kind| shapes_searches(kind) || shapes_writes(kind)) {
                    added >= FEWEST_UNSEEN_DOCUMENTS && lag > expected
                } else {
                    self.unseen >= FEWEST_UNSEEN_DOCUMENTS
                        && stream.traffic.stored > 0
                        && lag > allowed
                        && !is_filtered
                        && !has_just_resumed(look, added, self.unseen, refresh)
                };
            // Numbered indexes may belong to different tenants, so an alias misses only one that is new.
            let is_meant_to_show = !lacks_live_index
                || look.follows_a_change_to(name, |kind| {
                    matches!(kind, change::Kind::Index | change::Kind::Alias)
                });
            self.is_current() && is_read && is_stuck && is_meant_to_show && !is_left_behind
        };
        deviations.set(name, kind, holds);
        if has_advanced && !holds {
            self.advances = self.advances.saturating_add(1);
            // The lag at the end of a pause says nothing of how long a document takes to show.
            if stream.traffic.stored > 0 {
                self.longest_lag = self.longest_lag.max(lag.min(2 * allowed));
            }
        }
    }

    /// What a filter shows varies with the documents, so a fall counts only just after a change.
    fn learn_share(&mut self, look: &Look, name: &str, visible: &Visible, deviations: &mut Deviations) {
        if visible.held == 0 {
            return;
        }
        let (usual, now) =
            (self.share.usual().unwrap_or(0.0), (visible.found as f64 / visible.held as f64).min(1.0));
        let kind = Kind::Hidden { usual, now };
        let is_refreshed = look
            .streams
            .touched_by(name)
            .iter()
            .all(|stream| look.facts.refresh_interval(stream.live) <= MINUTE);
        let holds = now < usual * FALLEN
            && (deviations.has(name, &kind)
                || (is_refreshed && look.follows_a_change_to(name, shapes_searches)));
        deviations.set(name, kind, holds);
        if !holds {
            self.share.learn(now);
        }
    }
}

/// Documents that all came in this window, after a pause, may only be waiting for their refresh.
fn has_just_resumed(look: &Look, stored: u64, unseen: u64, refresh: i64) -> bool {
    unseen == stored && refresh <= MINUTE && look.length < 10 * refresh
}
