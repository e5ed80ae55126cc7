//! `ListIndexTool`, and `CatIndexTool` as it was called before OpenSearch 3.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Indexes, no_results};
use crate::cluster::Request;
use crate::cluster::remotes::{Placed, RemoteIndex};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::java::{byte_size, nullable};
use crate::tools::output::{Answer, Content, listing};
use crate::tools::paging::{Count, Order};
use crate::tools::{Context, Output, Typed};

const HEADER: &str = "row,health,status,index,uuid,pri(number of primary shards),rep(number of replica shards),\
    docs.count(number of available documents),docs.deleted(number of deleted documents),\
    store.size(store size of primary and replica shards),pri.store.size(store size of primary shards)\n";
const COLUMNS: [&str; 10] = [
    "index",
    "health",
    "status",
    "uuid",
    "pri",
    "rep",
    "docs.count",
    "docs.deleted",
    "store.size",
    "pri.store.size",
];

/// Lists indexes with health, document counts and sizes. For the biggest, give `sort` as
/// `store.size:desc` and a `limit`.
#[derive(Deserialize, JsonSchema)]
pub struct ListIndex {
    /// Names or patterns. Default every index that is not hidden.
    indices: Option<Indexes>,
    /// A column and a direction, such as `store.size:desc`. Default `index`.
    sort: Option<Sort>,
    /// How many indexes to list. Default all.
    limit: Option<Count>,
    /// Whether to list hidden indexes too, such as the plugins' own and those of data streams. Default false.
    include_hidden: Option<bool>,
    /// Ask only the node that gets the request, which works without a cluster manager.
    local: Option<bool>,
    /// Count segments that are not loaded into memory.
    include_unloaded_segments: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Sort {
    column: String,
    order: Order,
}

impl TryFrom<String> for Sort {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (name, direction) = text.split_once([':', ' ']).unwrap_or((&text, "asc"));
        let order = [("asc", Order::Asc), ("desc", Order::Desc)]
            .into_iter()
            .find(|(word, _)| *word == direction.trim());
        let sort = COLUMNS
            .into_iter()
            .find(|column| *column == name)
            .zip(order)
            .map(|(column, (_, order))| Self { column: column.to_owned(), order });
        sort.ok_or_else(|| format!("expected one of {}, with :asc or :desc", COLUMNS.join(", ")))
    }
}

/// A closed or red index has no counts or sizes.
#[derive(Default, Deserialize, Serialize)]
pub(in crate::tools) struct Index {
    pub index: String,
    pub health: Option<String>,
    pub status: Option<String>,
    uuid: Option<String>,
    #[serde(rename(deserialize = "pri"), deserialize_with = "quoted")]
    pub primaries: Option<u64>,
    #[serde(rename(deserialize = "rep"), deserialize_with = "quoted")]
    pub replicas: Option<u64>,
    #[serde(rename(deserialize = "docs.count"), deserialize_with = "quoted")]
    pub docs: Option<u64>,
    #[serde(rename(deserialize = "docs.deleted"), deserialize_with = "quoted")]
    deleted_docs: Option<u64>,
    #[serde(rename(deserialize = "store.size"), deserialize_with = "quoted")]
    pub bytes: Option<u64>,
    #[serde(rename(deserialize = "pri.store.size"), deserialize_with = "quoted")]
    primary_bytes: Option<u64>,
}

fn quoted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}

impl From<RemoteIndex> for Index {
    fn from(remote: RemoteIndex) -> Self {
        let status = remote.is_closed.map(|is_closed| if is_closed { "close" } else { "open" }.to_owned());
        Self { index: remote.name, status, docs: remote.documents, ..Self::default() }
    }
}

impl Index {
    /// Rows are sorted here, because `_cat` puts an index without a size ahead of the smallest.
    fn key(&self, column: &str) -> Option<(u64, String)> {
        let number = match column {
            "pri" => self.primaries,
            "rep" => self.replicas,
            "docs.count" => self.docs,
            "docs.deleted" => self.deleted_docs,
            "store.size" => self.bytes,
            "pri.store.size" => self.primary_bytes,
            "health" => ["green", "yellow", "red"]
                .iter()
                .position(|health| Some(*health) == self.health.as_deref())
                .map(|rank| rank as u64),
            "status" => return Some((0, self.status.clone()?)),
            "uuid" => return Some((0, self.uuid.clone()?)),
            _ => return Some((0, self.index.clone())),
        };
        Some((number?, String::new()))
    }
}

impl Typed for ListIndex {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let Placed { local, remote } =
            Placed::of(self.indices.as_ref().map_or("", |indexes| &indexes.segment));
        let with_hidden = self.include_hidden == Some(true);
        let target = format!(
            "_cat/indices/{local}?format=json&bytes=b&expand_wildcards={}&s=index&local={}&include_unloaded_segments={}",
            if with_hidden { "all" } else { "open,closed" },
            self.local.unwrap_or(false),
            self.include_unloaded_segments.unwrap_or(false),
        );
        let mut rows: Vec<Index> = Vec::new();
        if !local.is_empty() || remote.is_empty() {
            rows = context.cluster.fetch(Request::get(target)).await?;
        }
        let mut notes = context.cluster.hidden_indexes().await?.into_iter().collect::<Notes>();
        if !remote.is_empty() {
            let (indexes, more_notes) = context.cluster.remote_indexes(&remote, with_hidden).await?;
            notes.append(more_notes);
            if !indexes.is_empty() {
                let sentence = "A remote cluster does not tell its indexes' health, shards or sizes, and their counts leave out nested documents.";
                notes.gap(Gap::MissingDetails(sentence.to_owned()));
            }
            rows.extend(indexes.into_iter().map(Index::from));
            notes.judge(rows.is_empty())?;
        }
        if let Some(Sort { column, order }) = self.sort {
            order.sort(&mut rows, |row| row.key(&column));
        }
        let total = rows.len();
        rows.truncate(self.limit.map_or(total, |limit| limit.0 as usize));
        if rows.len() < total {
            notes.gap(Gap::Capped(format!(
                "{} of {total} indexes are listed; raise [limit] for more.",
                rows.len()
            )));
        }
        Ok(Output::new(Listed { total: total as u64, rows, asked: self.indices }, notes))
    }
}

struct Listed {
    total: u64,
    rows: Vec<Index>,
    asked: Option<Indexes>,
}

impl Answer for Listed {
    fn gist(&self) -> Option<String> {
        Some(format!("indexes: {}", self.total))
    }

    fn text(&self) -> Content {
        if self.total == 0 {
            return Content::Text(no_results("indices", self.asked.as_ref()));
        }
        let lines = self.rows.iter().zip(1..).map(|(row, number): (_, usize)| {
            let words =
                [row.health.as_ref(), row.status.as_ref(), Some(&row.index), row.uuid.as_ref()].map(nullable);
            let counts = [row.primaries, row.replicas, row.docs, row.deleted_docs].map(nullable);
            let sizes = [row.bytes, row.primary_bytes].map(|bytes| nullable(bytes.map(byte_size)));
            format!("{number},{},{},{}\n", words.join(","), counts.join(","), sizes.join(","))
        });
        Content::Text(HEADER.to_owned() + &lines.collect::<String>())
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total, "indices", &self.rows, notes)
    }
}
