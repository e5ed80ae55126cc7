//! `IndexSummaryTool`.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{meant, narrowing};
use super::{Summary, bulleted, first_line, listed};
use crate::cluster::{Request, Session};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::expr::java::byte_size;
use crate::expr::uri;
use crate::logs::{Fields, Source};
use crate::tools::indexes::list::Index;
use crate::tools::{Context, Output, Typed};
use crate::triage::facts::indexes::is_internal;
use crate::triage::words::{count, first_of};

const MOST_FIELDS: usize = 60;
const CUSTOM_RESULTS: &str = "opensearch-ad-plugin-result-";

/// Gives an index's mapping (its fields and their types), its size, its primary shards and its replicas, or lists all indexes.
#[derive(Deserialize, JsonSchema)]
pub struct IndexSummary {
    /// An index's name, or all.
    index: Option<String>,
}

impl Typed for IndexSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let session = context.cluster;
        let notes: Notes = session.hidden_indexes().await?.into_iter().collect();
        let Some(wanted) = narrowing(self.index.as_deref()) else {
            return Ok(Output::new(Summary(of_all(largest_first(session, "").await?)), notes));
        };
        let mut remarks = Vec::new();
        let Named { name, segment, fields } = Named::find(session, wanted, &mut remarks).await?;
        let types = fields.with_types();
        let named = first_of(MOST_FIELDS, types.iter().map(|(field, kind)| format!("{field} (type {kind})")));
        let headline =
            format!("The fields of {name} are: {}.", if types.is_empty() { "none" } else { &named });
        let mut lines = vec![first_line(headline, remarks)];
        lines.extend(bulleted(largest_first(session, &segment).await?.iter().map(|index| {
            let shards = count(index.primaries.unwrap_or(0) as usize, "primary shard");
            format!(
                "{} It has {shards} and {}.",
                described(index),
                count(index.replicas.unwrap_or(0) as usize, "replica")
            )
        })));
        Ok(Output::new(Summary(lines), notes))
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
        if let Some(name) = meant(wanted, names()) {
            remarks.push(format!("There is no index [{wanted}], so this is about {name}."));
            return Self::read(session, name).await;
        }
        let example = serde_json::json!({"index": names().next().unwrap_or("logs-*")});
        let message = format!(
            "There is no index [{wanted}]. The indexes are {}. Call it again, as in {example}.",
            listed(names())
        );
        Err(Error::new(Code::IndexMissing, message))
    }

    async fn read(session: &Session, name: &str) -> Result<Self> {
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

/// The indexes that OpenSearch and its plugins keep for themselves are not listed, but one of them may be what fills the disk.
fn of_all(all: Vec<Index>) -> Vec<String> {
    let (internal, indexes): (Vec<_>, Vec<_>) = all.into_iter().partition(|index| is_internal(&index.index));
    let names = listed(indexes.iter().map(|index| &index.index));
    let mut lines =
        vec![format!("Found {}, not counting system indexes: {names}.", count(indexes.len(), "index"))];
    lines.extend(indexes.first().map(|largest| format!("The largest on disk is {}.", largest.index)));
    if let (Some(largest), Some(system)) = (indexes.first(), internal.first())
        && system.bytes > largest.bytes
    {
        lines.push(format!("A system index is larger still: {}", described(system)));
    }
    let fullest = indexes.iter().max_by_key(|index| index.docs);
    lines.extend(fullest.map(|fullest| format!("The one with the most documents is {}.", fullest.index)));
    for state in ["red", "yellow", "close"] {
        let is_so =
            |index: &&Index| [&index.health, &index.status].iter().any(|word| word.as_deref() == Some(state));
        let names: Vec<_> = indexes.iter().filter(is_so).map(|index| &index.index).collect();
        let word = if state == "close" { "closed" } else { state };
        lines.extend((!names.is_empty()).then(|| format!("These are {word}: {}.", listed(names))));
    }
    lines.extend(bulleted(indexes.iter().map(described)));
    lines
}

fn described(index: &Index) -> String {
    let state = if index.status.as_deref() == Some("close") {
        "closed"
    } else {
        index.health.as_deref().unwrap_or("unknown")
    };
    match index.docs.zip(index.bytes) {
        Some((documents, bytes)) => format!(
            "{} is {state}, with {} in {}.",
            index.index,
            count(documents as usize, "document"),
            byte_size(bytes)
        ),
        None => format!("{} is {state}.", index.index),
    }
}
