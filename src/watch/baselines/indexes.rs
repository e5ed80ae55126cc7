//! What each index that takes writes holds, so that it is noticed when that is gone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Deviations, Look, MOST_KEPT, traffic};
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::streams::{Stream, Traffic};

/// An index is in use once it has taken writes in this many samples.
const FEWEST_ACTIVE_SAMPLES: u32 = 2;
/// An index only grows once it has done nothing else in this many samples.
const FEWEST_GROWING_SAMPLES: u32 = 3;
const FEWEST_DOCUMENTS: u64 = 20;

/// The keys are the indexes' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Baselines(BTreeMap<String, Contents>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Contents {
    stream: String,
    created: i64,
    /// The aliases are kept only for an index that another may replace, as opposed to follow.
    aliases: Vec<String>,
    documents: u64,
    /// This is what it held before the deletions that are going on.
    before_deletions: Option<u64>,
    active_samples: u32,
    last_written: i64,
    growing_samples: u32,
    /// These are the writes of the last window, and the documents that they added.
    last_window: (u64, u64),
}

impl Baselines {
    pub fn learn(&mut self, look: &Look, traffic: &traffic::Baselines, deviations: &mut Deviations) {
        let (Some(settings), Some(state)) =
            (look.facts.index_settings.optional(), look.facts.state.optional())
        else {
            return;
        };
        let is_refilled =
            |index: &str, documents: u64| look.streams.traffic(index).documents >= documents - documents / 10;
        deviations.all.retain(|one| match one.kind {
            Kind::Deleted { created, documents, .. } => {
                // A restore keeps an index's time of creation, also under another name.
                let is_restored = settings.iter().any(|(index, _)| settings.created(index) == Some(created));
                // The usual writes take as long as they did before, and bring back nothing.
                let is_reloaded =
                    is_refilled(&one.subject, documents) && look.now - one.since < (one.since - created) / 4;
                !is_restored && !is_reloaded
            }
            Kind::Emptied { documents } => {
                settings.of(&one.subject).is_some()
                    && settings.of(&format!("restored-{}", one.subject)).is_none()
                    && !is_refilled(&one.subject, documents)
            }
            Kind::Overwritten { .. } => self.0.contains_key(&one.subject),
            _ => true,
        });
        self.0.retain(|index, contents| {
            if settings.created(index) == Some(contents.created) {
                return look.catalog.may_take_writes(index) && look.is_lately(contents.last_written);
            }
            if contents.is_missed(look, traffic, index) {
                let Contents { stream, created, documents, .. } = std::mem::take(contents);
                deviations.set(index, Kind::Deleted { stream, created, documents }, true);
                return false;
            }
            // A slow client makes the index again only some samples later.
            settings.of(index).is_none() && look.is_lately(contents.last_written)
        });
        for stream in look.streams.iter() {
            for index in stream.indexes.iter().filter(|index| state.has_every_primary(index)) {
                let now = look.streams.traffic(index);
                if let Some(contents) = self.0.get_mut(*index) {
                    contents.learn(look, traffic, (index, stream), now, deviations);
                } else if let Some(created) =
                    settings.created(index).filter(|_| now.stored > 0 && self.0.len() < MOST_KEPT)
                {
                    let contents = Contents {
                        created,
                        documents: now.documents,
                        stream: stream.name.clone(),
                        active_samples: 1,
                        last_written: look.now,
                        ..Contents::default()
                    };
                    self.0.insert((*index).to_owned(), contents);
                }
            }
        }
    }
}

impl Contents {
    /// Whether anyone feels that the index has been deleted. Nobody does if a copy has taken its place, or if it was only a job's scratch.
    fn is_missed(&self, look: &Look, traffic: &traffic::Baselines, index: &str) -> bool {
        let holds_as_much = |name: &str| {
            look.streams.traffic_of_all(look.streams.behind(name)).documents > self.documents / 2
        };
        let is_alias_now = look.streams.aliases().any(|alias| alias == index);
        let is_replaced =
            (is_alias_now && holds_as_much(index)) || self.aliases.iter().any(|alias| holds_as_much(alias));
        let was_busy = look.now - self.last_written <= 3 * look.length;
        let is_felt = traffic.is_read(&self.stream)
            || look.streams.named(&self.stream).is_some()
            || look.failed_writes > 0;
        let is_wanted = (was_busy && is_felt) || look.streams.of_index(index).is_some();
        self.active_samples >= FEWEST_ACTIVE_SAMPLES && is_wanted && !is_replaced
    }

    fn learn(
        &mut self,
        look: &Look,
        traffic: &traffic::Baselines,
        (index, stream): (&str, &Stream),
        now: Traffic,
        deviations: &mut Deviations,
    ) {
        self.stream.clone_from(&stream.name);
        let is_behind = |alias: &&&str| !stream.rolls_over && look.streams.behind(alias).contains(&index);
        let aliases =
            Vec::from_iter(stream.aliases.iter().filter(is_behind).take(4).map(ToString::to_string));
        // An alias is moved to the replacement some time before the index is deleted.
        if !aliases.is_empty() {
            self.aliases = aliases;
        }
        if now.stored > 0 {
            self.last_written = look.now;
        }
        self.active_samples = self.active_samples.saturating_add(u32::from(now.stored > 0));
        let had_only_grown = self.growing_samples >= FEWEST_GROWING_SAMPLES;
        let before = std::mem::replace(&mut self.documents, now.documents);

        // The count falls only at the refresh after the deletions.
        if now.deleted > 0 || now.documents < before {
            let documents = *self.before_deletions.get_or_insert(before);
            if had_only_grown
                && documents >= FEWEST_DOCUMENTS
                && now.documents < documents / 2
                && traffic.is_read(&stream.name)
            {
                deviations.set(index, Kind::Emptied { documents }, true);
            }
            self.last_window = (0, 0);
            // An index that always has deletions, such as a queue, never counts as one that only grows.
            self.growing_samples = if had_only_grown { self.growing_samples } else { 0 };
            return;
        }
        if self.before_deletions.take().is_some() {
            self.growing_samples = 0;
        }

        // Documents show a refresh after they are written, so it takes two windows to compare the two.
        let this_window = (now.stored, now.documents - before);
        let last_window = std::mem::replace(&mut self.last_window, this_window);
        let (stored, gained) =
            (this_window.0.saturating_add(last_window.0), this_window.1.saturating_add(last_window.1));
        if now.stored == 0 || now.refreshes == 0 || look.facts.refresh_interval(index) > look.length {
            return;
        }
        // Updates that come on top of the usual writes, or after a load, take nothing away from them.
        let is_usual_load = traffic
            .usual_stored(&stream.name)
            .is_some_and(|usual| (usual * 0.6..=usual * 1.5).contains(&look.rate_of_shards(now.stored)));
        let kind = Kind::Overwritten { stored, gained };
        let has_stalled = stored >= FEWEST_DOCUMENTS && last_window.0 > 0 && gained < stored * 2 / 5;
        let holds = if deviations.has(index, &kind) {
            gained < stored * 3 / 5
        } else {
            had_only_grown && is_usual_load && has_stalled
        };
        deviations.set(index, kind, holds);
        if gained >= stored * 3 / 5 {
            self.growing_samples = self.growing_samples.saturating_add(1);
        } else if has_stalled || !had_only_grown {
            self.growing_samples = 0;
        }
    }
}
