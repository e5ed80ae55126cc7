//! `IndexSummaryTool`.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{meant, narrowing};
use super::{extremes, fields, listed, those_that_are};
use crate::cluster::{Request, Session};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::expr::java::byte_size;
use crate::expr::uri;
use crate::logs::{Fields, Source};
use crate::tools::indexes::list::Index;
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
use crate::triage::facts::indexes::is_internal;
use crate::triage::words::{count, some_of};

const CUSTOM_RESULTS: &str = "opensearch-ad-plugin-result-";

/// Gives an index's mapping (its fields and their types), its size, its primary shards and its replicas, or lists all indexes.
#[derive(Deserialize, JsonSchema)]
pub struct IndexSummary {
    /// An index's name, or all.
    index: Option<String>,
    /// The fields that the question is about, with commas between them, or all.
    field: Option<String>,
}

impl Typed for IndexSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let session = context.cluster;
        let notes: Notes = session.hidden_indexes().await?.into_iter().collect();
        let mut summary = Statements::default();
        let Some(wanted) = narrowing(self.index.as_deref()) else {
            let (internal, indexes): (Vec<_>, Vec<_>) =
                largest_first(session, "").await?.into_iter().partition(|index| is_internal(&index.index));
            summary.all =
                [by_state(&indexes, &internal), by_size(&indexes, &internal), by_shards(&indexes)].concat();
            let unmeasured = Vec::from_iter(
                indexes.iter().filter(|index| index.bytes.is_none()).map(|index| &index.index),
            );
            if !unmeasured.is_empty() {
                summary.remarks.push(format!("The size of these is not known: {}.", some_of(unmeasured)));
            }
            return Ok(Output::new(summary, notes));
        };
        let named = Named::find(session, wanted, &mut summary.remarks).await?;
        summary.all = fields::mapping(&named.name, &named.fields, narrowing(self.field.as_deref()));
        summary.all.extend(of_some(&largest_first(session, &named.segment).await?));
        Ok(Output::new(summary, notes))
    }
}

/// An index, an alias or a pattern that exists, with its fields.
pub(super) struct Named {
    pub name: String,
    pub segment: String,
    pub fields: Fields,
}

impl Named {
    /// A name that no index has is taken for the only one that it is part of, as `logs` is of `shop-logs`.
    pub async fn find(session: &Session, wanted: &str, remarks: &mut Vec<String>) -> Result<Self> {
        match Self::read(session, wanted).await {
            Err(error) if error.code == Code::IndexMissing => {}
            outcome => return outcome,
        }
        let mut indexes = largest_first(session, "").await?;
        indexes.retain(|index| !is_internal(&index.index));
        let names = || indexes.iter().map(|index| index.index.as_str());
        if let Some(name) = meant(wanted, names()).filter(|name| *name != wanted) {
            remarks.push(format!("There is no index [{wanted}], so this is about {name}."));
            return Self::read(session, name).await;
        }
        let message = format!(
            "There is no index [{wanted}] that is open and that the caller can search. The indexes are {}.",
            listed(names())
        );
        Err(Error::new(Code::IndexMissing, message))
    }

    pub async fn read(session: &Session, name: &str) -> Result<Self> {
        let segment = uri::segment(name).unwrap_or_default();
        let source = Source::new(session, name, &segment)?;
        let fields = Fields::read(&source).await?.require_index(&source)?;
        Ok(Self { name: name.to_owned(), segment, fields })
    }
}

#[derive(Deserialize)]
struct Resolved {
    indices: Vec<Name>,
    aliases: Vec<Name>,
    data_streams: Vec<Name>,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

/// Returns the names of the indexes, aliases and data streams that hold users' data.
pub async fn searchable_names(session: &Session) -> Result<Vec<String>> {
    let Resolved { indices, aliases, data_streams } =
        session.fetch(Request::get("_resolve/index/*?expand_wildcards=open,closed")).await?;
    let names = indices.into_iter().chain(aliases).chain(data_streams).map(|named| named.name);
    let is_of_users =
        |name: &String| !is_internal(name) && !name.starts_with(CUSTOM_RESULTS) && !name.starts_with('.');
    Ok(names.filter(is_of_users).collect())
}

/// Without a `segment`, this returns every index, hidden ones too.
async fn largest_first(session: &Session, segment: &str) -> Result<Vec<Index>> {
    let states = if segment.is_empty() { "all" } else { "open,closed" };
    let target = format!("_cat/indices/{segment}?format=json&bytes=b&expand_wildcards={states}&s=index");
    let mut indexes: Vec<Index> = session.fetch(Request::get(target)).await?;
    indexes.sort_by_key(|index| Reverse(index.bytes));
    Ok(indexes)
}

/// The indexes that OpenSearch and its plugins keep for themselves are not counted, unless they are in trouble.
fn by_state(indexes: &[Index], internal: &[Index]) -> Vec<Statement> {
    let names = listed(indexes.iter().map(|index| &index.index));
    let all = Statement::new(format!(
        "Found {}, not counting system indexes: {names}.",
        count(indexes.len(), "index")
    ));
    let mut statements = vec![all.about([Topic::Count, Topic::Which, Topic::Any, Topic::Name, Topic::Total])];
    for (word, topic) in [("red", Topic::Red), ("yellow", Topic::Yellow), ("closed", Topic::Closed)] {
        let are_so = indexes.iter().chain(internal).filter(|index| state(index) == word);
        let are_so = Vec::from_iter(are_so.map(|index| &index.index));
        statements.push(those_that_are("index", word, &are_so).asked_by([topic]).about([Topic::Health]));
    }
    statements.into_iter().map(|statement| statement.of(Topic::Index)).collect()
}

/// A system index may be what fills the disk, so it is named if it is the largest.
fn by_size(indexes: &[Index], internal: &[Index]) -> Vec<Statement> {
    let sizes = Vec::from_iter(indexes.iter().filter_map(|index| Some((&index.index, index.bytes?))));
    let sized = |(name, bytes): &(&String, u64)| format!("{name} ({})", byte_size(*bytes));
    let mut statements = Vec::new();
    if let (Some(largest), Some(smallest)) = (sizes.first(), sizes.last()) {
        let on_disk =
            |text: String| Statement::new(text).about([Topic::Size, Topic::Disk, Topic::Data, Topic::Which]);
        statements.push(
            on_disk(format!("The largest index on disk is {}.", sized(largest))).asked_by([Topic::Most]),
        );
        if let Some(system) = internal.first().filter(|system| system.bytes > Some(largest.1)) {
            let larger = Statement::new(format!("A system index is larger still: {}.", described(system)));
            statements.push(larger.asked_by([Topic::Most]).sequel());
        }
        statements.push(
            on_disk(format!("The smallest index on disk is {}.", sized(smallest))).asked_by([Topic::Least]),
        );
        let total = byte_size(sizes.iter().map(|(_, bytes)| bytes).sum());
        let each = on_disk(format!("The indexes take {total} on disk: {}.", listed(sizes.iter().map(sized))));
        statements.push(
            each.asked_by([Topic::Size, Topic::Disk])
                .asked_by([Topic::Index, Topic::Data])
                .about([Topic::Each, Topic::Total]),
        );
    }
    let mut documents =
        Vec::from_iter(indexes.iter().filter_map(|index| Some((index.index.as_str(), index.docs?))));
    documents.sort_by_key(|(_, number)| Reverse(*number));
    let extremes = extremes("index", "documents", &documents, true);
    statements.extend(extremes.into_iter().map(|statement| statement.asked_by([Topic::Document])));
    statements.into_iter().map(|statement| statement.of(Topic::Index)).collect()
}

fn by_shards(indexes: &[Index]) -> Vec<Statement> {
    let mut shards =
        Vec::from_iter(indexes.iter().filter_map(|index| Some((index.index.as_str(), index.primaries?))));
    shards.sort_by_key(|(_, number)| Reverse(*number));
    let extremes = extremes("index", "primary shards", &shards, true).into_iter();
    let mut statements =
        Vec::from_iter(extremes.map(|statement| statement.asked_by([Topic::Shard]).about([Topic::Primary])));
    let replicated = indexes.iter().filter(|index| index.replicas != Some(0)).map(|index| &index.index);
    statements.push(
        those_that_are("index", "set to have replicas", &Vec::from_iter(replicated))
            .asked_by([Topic::Replica]),
    );
    statements.into_iter().map(|statement| statement.of(Topic::Index)).collect()
}

/// Describes the indexes behind one name.
fn of_some(indexes: &[Index]) -> Vec<Statement> {
    let each = |words: &dyn Fn(&Index) -> String| {
        let sentences = indexes.iter().map(|index| format!("{} {}", index.index, words(index)));
        Statement::new(format!("The index {}.", listed(sentences))).about([Topic::Which, Topic::Index])
    };
    let number = |number: Option<u64>, noun| {
        number.map_or(format!("an unknown number of {noun}s"), |number| count(number as usize, noun))
    };
    let size = |index: &Index| index.bytes.map_or("an unknown size".to_owned(), byte_size);
    vec![
        each(&|index| format!("is {}", state(index))).asked_by([
            Topic::Health,
            Topic::State,
            Topic::Green,
            Topic::Yellow,
            Topic::Red,
            Topic::Closed,
        ]),
        each(&|index| format!("takes {} on disk, with {}", size(index), number(index.docs, "document")))
            .asked_by([Topic::Size, Topic::Disk])
            .about([Topic::Data, Topic::Total]),
        each(&|index| format!("has {}", number(index.primaries, "primary shard")))
            .asked_by([Topic::Shard, Topic::Primary])
            .about([Topic::Count])
            .of(Topic::Shard),
        each(&|index| format!("has {} of each shard", number(index.replicas, "replica")))
            .asked_by([Topic::Replica])
            .about([Topic::Count, Topic::Any, Topic::Shard])
            .of(Topic::Replica),
    ]
}

fn state(index: &Index) -> &str {
    if index.status.as_deref() == Some("close") {
        "closed"
    } else {
        index.health.as_deref().unwrap_or("unknown")
    }
}

fn described(index: &Index) -> String {
    format!("{} ({})", index.index, index.bytes.map_or("size unknown".to_owned(), byte_size))
}
