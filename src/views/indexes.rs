//! Streams and their indexes with their figures, sorted and searched, as the command and the console list them.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::window::invalid;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::glob;
use crate::expr::java::byte_size;
use crate::expr::number::{grouped, readable};
use crate::history::series::rounded;
use crate::time::{DAY, Time, span};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::sample::ShardWork;
use crate::triage::facts::series::pattern_of;
use crate::triage::facts::snapshots::newest_holding;
use crate::triage::facts::state::State;
use crate::triage::words::count;

/// Each is a column's title, and the word by which it is sorted.
pub const COLUMNS: [(&str, &str); 12] = [
    ("Name", "name"),
    ("Health", "health"),
    ("Documents", "documents"),
    ("Size", "size"),
    ("Growth a day", "growth"),
    ("Writes/s", "writes"),
    ("Searches/s", "searches"),
    ("Latency", "latency"),
    ("Failures/s", "failures"),
    ("Last write", "freshness"),
    ("Age", "age"),
    ("Last backup", "backup"),
];

/// The worst comes last.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    #[default]
    Closed,
    Green,
    Yellow,
    Red,
}

/// The best comes last.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Backup {
    #[default]
    None,
    Unknown,
    /// Only a snapshot from before the newest few holds it.
    Older,
    Held {
        at: Time,
        snapshot: String,
        repository: String,
    },
}

/// The figures of an index, or of a whole stream. One that is `None` is not known.
#[derive(Clone, Default, Serialize)]
pub struct Figures {
    pub name: String,
    pub health: Health,
    pub documents: Option<u64>,
    pub bytes: Option<u64>,
    /// This takes each index to have grown evenly while it took writes.
    pub daily_growth_bytes: Option<u64>,
    pub writes_per_second: Option<f64>,
    pub searches_per_second: Option<f64>,
    pub write_millis: Option<f64>,
    pub search_millis: Option<f64>,
    pub failures_per_second: Option<f64>,
    pub last_write: Option<Time>,
    pub created: Option<Time>,
    pub last_backup: Backup,
    #[serde(skip)]
    work: ShardWork,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub figures: Figures,
    pub aliases: Vec<String>,
    /// The oldest comes first.
    pub indexes: Vec<Figures>,
}

/// What the shards of one index say.
#[derive(Default)]
struct Contents {
    documents: Option<u64>,
    bytes: u64,
    last_write: Option<i64>,
}

/// Knows the facts by index, so that each row takes no search through them.
struct ByIndex<'a> {
    facts: &'a ClusterFacts,
    state: &'a State,
    contents: HashMap<&'a str, Contents>,
    work: BTreeMap<&'a str, ShardWork>,
    seconds: Option<f64>,
}

fn sum<T: std::iter::Sum>(values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let known = Vec::from_iter(values.flatten());
    (!known.is_empty()).then(|| known.into_iter().sum())
}

fn mean_millis(millis: u64, times: u64) -> Option<f64> {
    (times > 0).then(|| rounded(millis as f64 / times as f64))
}

impl<'a> ByIndex<'a> {
    fn new(facts: &'a ClusterFacts) -> Result<Self> {
        let mut contents: HashMap<_, Contents> = HashMap::new();
        for shard in facts.sample.optional().into_iter().flat_map(|sample| sample.shards()) {
            let own = contents.entry(shard.index.as_str()).or_default();
            own.bytes = own.bytes.saturating_add(shard.bytes);
            own.last_write = own.last_write.max(shard.last_write);
            if shard.primary {
                own.documents = Some(own.documents.unwrap_or(0).saturating_add(shard.documents));
            }
        }
        let window = facts.window().ok();
        Ok(Self {
            facts,
            state: facts.state.required().map_err(|error| error.during("Cannot list the indexes"))?,
            contents,
            work: window.map(|window| window.work_by_index()).unwrap_or_default(),
            seconds: window.map(|window| window.seconds_of_shards()),
        })
    }

    fn health(&self, index: &str) -> Health {
        let mut copies = self
            .state
            .routing_table
            .indices
            .get(index)
            .into_iter()
            .flat_map(|routing| routing.shards.values().flatten());
        match copies.all(|copy| copy.is_serving()) {
            true if self.state.is_closed(index) => Health::Closed,
            true => Health::Green,
            false if self.state.has_every_primary(index) => Health::Yellow,
            false => Health::Red,
        }
    }

    fn backup(&self, index: &str, created: i64) -> Backup {
        let Some(all) = self.facts.repositories.optional() else { return Backup::Unknown };
        if let Some((repository, snapshot)) = newest_holding(all, index, created..) {
            return Backup::Held {
                at: Time::at(snapshot.start_time_in_millis),
                snapshot: snapshot.name.clone(),
                repository: repository.to_owned(),
            };
        }
        let mut backup = Backup::None;
        for repository in all.iter().filter(|repository| repository.damage.is_none()) {
            // A snapshot from before the index was created holds another of its name.
            let has_one_since = repository
                .snapshots
                .optional()
                .is_some_and(|all| all.iter().any(|one| one.start_time_in_millis >= created));
            if repository.snapshots.error().is_some() {
                backup = backup.max(Backup::Unknown);
            } else if has_one_since && !repository.unsaved.contains(index) {
                backup = Backup::Older;
            }
        }
        backup
    }

    fn created(&self, index: &str) -> Option<i64> {
        self.facts.index_settings.optional()?.created(index)
    }

    /// `stored` is how many documents its primaries took in the window, and `succeeded` when the next index of its stream was created.
    fn of_index(&self, index: &str, stored: u64, succeeded: Option<i64>) -> Figures {
        let (now, created, contents) =
            (self.facts.gathered_at, self.created(index), self.contents.get(index));
        let work = self.work.get(index).copied().unwrap_or_default();
        let last_write = if work.indexed > 0 { Some(now) } else { contents.and_then(|own| own.last_write) };
        let last_write = last_write.or_else(|| self.facts.newest_documents.optional()?.get(index).copied());
        let growth = contents.zip(created).map(|(own, created)| {
            let end = last_write.or(succeeded).unwrap_or(now).max(created.saturating_add(1));
            let within_the_day = end.saturating_sub(created.max(now - DAY)).max(0);
            (own.bytes as f64 * within_the_day as f64 / end.saturating_sub(created) as f64) as u64
        });
        let rate = |times: u64| contents.and(self.seconds).map(|seconds| rounded(times as f64 / seconds));
        let shards =
            self.state.routing_table.indices.get(index).map_or(1, |routing| routing.shards.len().max(1));
        Figures {
            name: index.to_owned(),
            health: self.health(index),
            documents: contents.and_then(|own| own.documents).filter(|_| !self.state.is_closed(index)),
            bytes: contents.map(|own| own.bytes),
            daily_growth_bytes: growth,
            writes_per_second: rate(stored),
            // A search asks each shard once.
            searches_per_second: rate(work.queries).map(|rate| rounded(rate / shards as f64)),
            write_millis: mean_millis(work.index_millis, work.indexed),
            search_millis: mean_millis(work.query_millis, work.queries),
            failures_per_second: rate(work.failed_queries.saturating_add(work.failed_writes)),
            last_write: last_write.map(Time::at),
            created: created.map(Time::at),
            last_backup: self.backup(index, created.unwrap_or(0)),
            work,
        }
    }
}

impl Figures {
    fn of_all(name: String, indexes: &[Self]) -> Self {
        let work = indexes.iter().fold(ShardWork::default(), |sum, index| sum.plus(index.work));
        let total =
            |figure: fn(&Self) -> Option<u64>| indexes.iter().filter_map(figure).reduce(u64::saturating_add);
        Self {
            name,
            health: indexes.iter().map(|index| index.health).max().unwrap_or_default(),
            documents: total(|index| index.documents),
            bytes: total(|index| index.bytes),
            daily_growth_bytes: total(|index| index.daily_growth_bytes),
            writes_per_second: sum(indexes.iter().map(|index| index.writes_per_second)).map(rounded),
            // One search of a stream asks several of its indexes.
            searches_per_second: indexes
                .iter()
                .filter_map(|index| index.searches_per_second)
                .reduce(f64::max),
            write_millis: mean_millis(work.index_millis, work.indexed),
            search_millis: mean_millis(work.query_millis, work.queries),
            failures_per_second: sum(indexes.iter().map(|index| index.failures_per_second)).map(rounded),
            last_write: indexes.iter().filter_map(|index| index.last_write).max(),
            created: indexes.iter().filter_map(|index| index.created).min(),
            last_backup: indexes.iter().map(|index| index.last_backup.clone()).max().unwrap_or_default(),
            work,
        }
    }

    /// Returns a text for each of the columns.
    pub fn cells(&self, now: i64) -> [String; 12] {
        let known = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        let ago = |time: Time| span(now.saturating_sub(time.millis()).max(0));
        let latencies = [("search", self.search_millis), ("write", self.write_millis)];
        let latencies =
            latencies.iter().filter_map(|(kind, millis)| Some(format!("{kind} {} ms", readable((*millis)?))));
        [
            self.name.clone(),
            <&str>::from(self.health).to_owned(),
            known(self.documents.map(grouped)),
            known(self.bytes.map(byte_size)),
            known(self.daily_growth_bytes.map(byte_size)),
            known(self.writes_per_second.map(readable)),
            known(self.searches_per_second.map(readable)),
            known(latencies.reduce(|one, other| format!("{one}, {other}"))),
            known(self.failures_per_second.map(readable)),
            known(self.last_write.map(|time| {
                if now - time.millis() < 1000 { "now".to_owned() } else { format!("{} ago", ago(time)) }
            })),
            known(self.created.map(ago)),
            match &self.last_backup {
                Backup::None => "none".to_owned(),
                Backup::Unknown => "not known".to_owned(),
                Backup::Older => "an older one".to_owned(),
                Backup::Held { at, .. } => format!("{} ago", ago(*at)),
            },
        ]
    }

    /// Returns the figure by which the larger, the worse or the older comes first.
    fn weight(&self, sort: &str) -> Option<f64> {
        let oldness = |time: Time| -(time.millis() as f64);
        match sort {
            "health" => Some(f64::from(self.health as u8)),
            "documents" => self.documents.map(|number| number as f64),
            "size" => self.bytes.map(|bytes| bytes as f64),
            "growth" => self.daily_growth_bytes.map(|bytes| bytes as f64),
            "writes" => self.writes_per_second,
            "searches" => self.searches_per_second,
            "latency" => self.search_millis.into_iter().chain(self.write_millis).reduce(f64::max),
            "failures" => self.failures_per_second,
            "freshness" => self.last_write.map(oldness),
            "age" => self.created.map(oldness),
            "backup" => match self.last_backup {
                Backup::Held { at, .. } => Some(oldness(at)),
                Backup::Older => Some(0.0),
                Backup::None => Some(1.0),
                Backup::Unknown => None,
            },
            _ => None,
        }
    }
}

/// Returns every stream by name, with closed and internal indexes too, and what is not known of them.
pub fn rows(facts: &ClusterFacts) -> Result<(Vec<Row>, Notes)> {
    let by_index = ByIndex::new(facts)?;
    let catalog = facts.catalog();
    let streams = facts.streams(&catalog);
    let mut series_of = HashMap::new();
    for series in catalog.series.iter().filter(|series| series.is_certain) {
        series_of.extend(series.members.iter().map(|index| (*index, &series.name)));
    }
    let mut by_name: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for index in by_index.state.routing_table.indices.keys() {
        let name = series_of.get(index.as_str()).map(|name| (*name).clone()).or_else(|| pattern_of(index));
        by_name.entry(name.unwrap_or_else(|| index.clone())).or_default().push(index);
    }
    let mut rows = Vec::new();
    for (name, mut members) in by_name {
        members.sort_by_cached_key(|index| (by_index.created(index), *index));
        let mut indexes = Vec::with_capacity(members.len());
        for (position, index) in members.iter().enumerate() {
            let succeeded = members.get(position + 1).and_then(|next| by_index.created(next));
            indexes.push(by_index.of_index(index, streams.traffic(index).stored, succeeded));
        }
        let aliases = streams
            .named(&name)
            .into_iter()
            .flat_map(|stream| &stream.aliases)
            .map(ToString::to_string)
            .collect();
        rows.push(Row { figures: Figures::of_all(name, &indexes), aliases, indexes });
    }

    let mut notes = Notes::default();
    if !by_index.state.is_settled() {
        notes.gap(Gap::Unchecked(
            "There is no cluster manager, so this list may be out of date or incomplete.".to_owned(),
        ));
    }
    match facts.window() {
        Err(error) => notes.gap(Gap::Unread(error.during("Cannot read the shards' statistics"))),
        Ok(window) if window.latest.silent.is_empty() => {}
        Ok(window) => notes.gap(Gap::Skipped(format!(
            "The figures lack the shards of {}.",
            count(window.latest.silent.len(), "silent node")
        ))),
    }
    notes.extend(
        facts.repositories.error().map(|error| Gap::Unread(error.clone().during("Cannot read the backups"))),
    );
    Ok((rows, notes))
}

/// Which rows are wanted, and in which order.
pub struct Choice {
    search: Option<String>,
    pub sort: &'static str,
    is_reversed: bool,
}

impl Choice {
    /// A minus before the word of `sort` turns the order round. `label` is what the person calls that field.
    pub fn read(search: Option<&str>, sort: Option<&str>, label: &str) -> Result<Self> {
        let typed = sort.unwrap_or("size").trim();
        let word = typed.trim_start_matches('-').trim_end_matches('s');
        let words = COLUMNS.map(|(_, word)| word);
        let known = words.into_iter().find(|known| known.trim_end_matches('s').eq_ignore_ascii_case(word));
        let sort =
            known.ok_or_else(|| invalid(label, typed, &format!("expected one of {}", words.join(", "))))?;
        let search = search.map(|text| text.trim().to_lowercase());
        glob::require_short(&search)?;
        Ok(Self { search, sort, is_reversed: typed.starts_with('-') })
    }

    /// A word is found anywhere in a name, and a pattern has to match all of it.
    pub fn fits(&self, name: &str) -> bool {
        let fits =
            |part: &str| if part.contains('*') { glob::matches(part, name) } else { name.contains(part) };
        self.search.as_ref().is_none_or(|search| search.split(',').map(str::trim).any(fits))
    }

    /// With `each_index`, every index is a row of its own.
    pub fn apply(&self, mut rows: Vec<Row>, each_index: bool) -> Vec<Row> {
        let is_named = |row: &Row| {
            self.fits(&row.figures.name) || row.aliases.iter().any(|alias| self.fits(&alias.to_lowercase()))
        };
        if each_index {
            for row in std::mem::take(&mut rows) {
                let is_whole = is_named(&row);
                let wanted = row.indexes.into_iter().filter(|index| is_whole || self.fits(&index.name));
                rows.extend(wanted.map(|figures| Row { figures, aliases: Vec::new(), indexes: Vec::new() }));
            }
        } else {
            rows.retain(|row| is_named(row) || row.indexes.iter().any(|index| self.fits(&index.name)));
        }
        let weight = |row: &Row| row.figures.weight(self.sort).unwrap_or(f64::NEG_INFINITY);
        rows.sort_by(|a, b| {
            weight(b).total_cmp(&weight(a)).then_with(|| a.figures.name.cmp(&b.figures.name))
        });
        if self.is_reversed {
            rows.reverse();
        }
        rows
    }
}
