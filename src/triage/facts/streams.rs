//! The names that clients use, and what went to and from each of them during the window.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::indexes::is_internal;
use super::sample::ShardStats;
use super::series::{Catalog, pattern_of};
use super::window::Window;

/// What clients did to one index, or to all of a stream's.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    // Only the primaries count towards these, so that each document counts once.
    pub documents: u64,
    pub stored: u64,
    pub deleted: u64,
    pub conflicts: u64,
    pub missed_lookups: u64,
    pub refreshes: u64,
    pub translog_bytes: u64,
    pub primaries: u64,
    /// These are queries of single shards, without masthand's own.
    pub queries: u64,
    /// This stays 0 unless shard indexing pressure is switched on.
    pub arrived_bytes: u64,
}

/// A data stream, a series or a plain index.
#[derive(Default)]
pub struct Stream<'a> {
    pub name: String,
    /// These are its open indexes, the oldest first.
    pub indexes: Vec<&'a str>,
    pub aliases: BTreeSet<&'a str>,
    /// Whether its indexes are known to follow one another, as by rollover.
    pub rolls_over: bool,
    /// This is the index that stored the most, or else the newest.
    pub live: &'a str,
    pub traffic: Traffic,
}

#[derive(Default)]
pub struct Streams<'a> {
    by_name: BTreeMap<String, Stream<'a>>,
    name_by_index: HashMap<&'a str, String>,
    traffic_by_index: HashMap<&'a str, Traffic>,
    indexes_by_alias: BTreeMap<&'a str, &'a [String]>,
}

impl Traffic {
    fn add(&mut self, other: Self) {
        let sums = [
            (&mut self.documents, other.documents),
            (&mut self.stored, other.stored),
            (&mut self.deleted, other.deleted),
            (&mut self.conflicts, other.conflicts),
            (&mut self.missed_lookups, other.missed_lookups),
            (&mut self.refreshes, other.refreshes),
            (&mut self.translog_bytes, other.translog_bytes),
            (&mut self.primaries, other.primaries),
            (&mut self.queries, other.queries),
            (&mut self.arrived_bytes, other.arrived_bytes),
        ];
        for (sum, more) in sums {
            *sum = sum.saturating_add(more);
        }
    }
}

impl Stream<'_> {
    /// A data stream's templates match its own name, and not those of its indexes.
    pub fn name_for_templates(&self) -> &str {
        if self.live.starts_with(".ds-") { &self.name } else { self.live }
    }

    /// Returns what people may know it by.
    pub fn known_as(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str(), self.live].into_iter().chain(self.aliases.iter().copied())
    }
}

fn traffic_by_index<'a>(window: &Window<'a>) -> HashMap<&'a str, Traffic> {
    let mut by_index: HashMap<_, Traffic> = HashMap::new();
    for node in window.nodes() {
        let key = |shard: &'a ShardStats| (shard.index.as_str(), shard.shard);
        let earlier: HashMap<_, _> =
            node.earlier.shards.iter().map(|shard| (key(shard), shard.work)).collect();
        for shard in &node.latest.shards {
            // A copy that is new, or that belongs to a new index of the same name, counts from nothing.
            let work = match earlier.get(&key(shard)) {
                Some(before) if before.indexed <= shard.work.indexed => shard.work.since(*before),
                _ => shard.work,
            };
            let mut traffic = Traffic { queries: work.queries, ..Traffic::default() };
            if shard.primary {
                traffic = Traffic {
                    documents: shard.documents,
                    stored: work.indexed,
                    deleted: work.deleted,
                    conflicts: work.failed_writes,
                    missed_lookups: work.missed_lookups,
                    refreshes: work.refreshes,
                    translog_bytes: work.translog_bytes,
                    primaries: 1,
                    ..traffic
                };
            }
            by_index.entry(shard.index.as_str()).or_default().add(traffic);
        }
        for (index, bytes) in &node.latest.arrived_bytes {
            let arrived_bytes =
                bytes.saturating_sub(node.earlier.arrived_bytes.get(index).copied().unwrap_or(0));
            by_index.entry(index).or_default().add(Traffic { arrived_bytes, ..Traffic::default() });
        }
    }
    by_index
}

impl<'a> Streams<'a> {
    /// `indexes` are the open ones, and each pair of `aliases` is a name with its indexes.
    pub(super) fn new(
        indexes: impl Iterator<Item = &'a str>,
        aliases: impl Iterator<Item = (&'a str, &'a [String])>,
        catalog: &Catalog<'a>,
        window: Option<Window<'a>>,
    ) -> Self {
        let mut streams = Self {
            traffic_by_index: window.as_ref().map(traffic_by_index).unwrap_or_default(),
            indexes_by_alias: aliases.collect(),
            ..Self::default()
        };
        let mut series_by_index = HashMap::new();
        // Names that merely end in numbers may well be those of different tenants.
        for series in catalog.series.iter().filter(|series| series.is_certain) {
            series_by_index
                .extend(series.members.iter().zip(0..).map(|(index, position)| (*index, (series, position))));
        }
        let mut indexes =
            Vec::from_iter(indexes.filter(|index| !is_internal(index) && !index.starts_with("masthand-")));
        indexes.sort_by_key(|index| series_by_index.get(index).map(|(_, position)| *position));
        for index in indexes {
            let (name, rolls_over) = match (series_by_index.get(index), pattern_of(index)) {
                (Some((series, _)), _) => (series.name.clone(), true),
                (None, Some(pattern)) => (pattern, true),
                (None, None) => (index.to_owned(), false),
            };
            let traffic = streams.traffic(index);
            let stream = streams.by_name.entry(name.clone()).or_default();
            let stored_by_live =
                streams.traffic_by_index.get(stream.live).map_or(0, |traffic| traffic.stored);
            if traffic.stored >= stored_by_live {
                stream.live = index;
            }
            (stream.name, stream.rolls_over) = (name.clone(), rolls_over);
            stream.indexes.push(index);
            stream.traffic.add(traffic);
            streams.name_by_index.insert(index, name);
        }
        for (alias, indexes) in &streams.indexes_by_alias {
            for name in indexes.iter().filter_map(|index| streams.name_by_index.get(index.as_str())) {
                streams.by_name.entry(name.clone()).or_default().aliases.insert(alias);
            }
        }
        streams
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stream<'a>> {
        self.by_name.values()
    }

    pub fn named(&self, name: &str) -> Option<&Stream<'a>> {
        self.by_name.get(name)
    }

    pub fn of_index(&self, index: &str) -> Option<&Stream<'a>> {
        self.by_name.get(self.name_by_index.get(index)?)
    }

    pub fn aliases(&self) -> impl Iterator<Item = &'a str> {
        self.indexes_by_alias.keys().copied()
    }

    /// Returns the open indexes behind an alias, a stream or an index.
    pub fn behind(&self, name: &str) -> Vec<&'a str> {
        let open = |index: &str| self.name_by_index.get_key_value(index).map(|(index, _)| *index);
        match (self.indexes_by_alias.get(name), self.by_name.get(name)) {
            (Some(indexes), _) => indexes.iter().filter_map(|index| open(index)).collect(),
            (None, Some(stream)) => stream.indexes.clone(),
            (None, None) => open(name).into_iter().collect(),
        }
    }

    /// Returns the streams that an alias, a stream or an index is part of.
    pub fn touched_by(&self, name: &str) -> Vec<&Stream<'a>> {
        let names = BTreeSet::from_iter(
            self.behind(name).into_iter().filter_map(|index| self.name_by_index.get(index)),
        );
        names.into_iter().filter_map(|name| self.by_name.get(name)).collect()
    }

    pub fn traffic(&self, index: &str) -> Traffic {
        self.traffic_by_index.get(index).copied().unwrap_or_default()
    }

    pub fn traffic_of_all(&self, indexes: impl IntoIterator<Item = impl AsRef<str>>) -> Traffic {
        let mut sum = Traffic::default();
        for index in indexes {
            sum.add(self.traffic(index.as_ref()));
        }
        sum
    }
}
