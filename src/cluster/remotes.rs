//! Indexes on remote clusters, named as in `far:orders*`. Only searches, `_field_caps` and `_resolve`
//! reach them, and the last two pass over a remote cluster that is down or unknown without a word.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::request::Request;
use super::search::MAX_WINDOW;
use super::session::Session;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::glob;

/// The names in one escaped path segment, as two such segments. Either may be empty.
pub struct Placed {
    pub local: String,
    pub remote: String,
}

impl Placed {
    pub fn of(segment: &str) -> Self {
        let (remote, local): (Vec<_>, Vec<_>) =
            segment.split(',').partition(|name| cluster_of(name).is_some());
        Self { local: local.join(","), remote: remote.join(",") }
    }
}

/// Returns the remote cluster in an escaped name. Date math, such as `<logs-{now/d{yyyy|+01:00}}>`, has colons of its own.
fn cluster_of(name: &str) -> Option<String> {
    let name = percent_decode_str(name).decode_utf8_lossy();
    name.split_once(':').filter(|_| !name.starts_with('<')).map(|(cluster, _)| cluster.to_owned())
}

pub struct RemoteIndex {
    /// The name starts with its cluster's, as in `far:orders-1`.
    pub name: String,
    /// This is not known for an index that was reached only through an alias or a data stream.
    pub is_closed: Option<bool>,
    pub documents: Option<u64>,
}

#[derive(Deserialize)]
struct Resolved {
    indices: Vec<ResolvedName>,
    aliases: Vec<ResolvedName>,
    data_streams: Vec<ResolvedName>,
}

#[derive(Deserialize)]
struct ResolvedName {
    name: String,
    #[serde(default)]
    attributes: Vec<String>,
    /// The indexes of an alias or a data stream, which come without their cluster's name.
    #[serde(default, alias = "backing_indices")]
    indices: Vec<String>,
}

#[derive(Deserialize)]
struct Connection {
    connected: bool,
}

impl Session {
    /// Lists the indexes that a segment of remote names stands for, in the order of their names.
    pub async fn remote_indexes(&self, remote: &str, with_hidden: bool) -> Result<(Vec<RemoteIndex>, Notes)> {
        let (open, any) = if with_hidden { ("open,hidden", "all") } else { ("open", "open,closed") };
        let mut indexes = self.resolve(remote, any).await?;
        let mut notes = self.unreachable_remotes(remote).await;
        // The search also brings out a remote cluster's refusal, which `_resolve` keeps to itself.
        let by_index =
            json!({"size": 0, "aggs": {"indexes": {"terms": {"field": "_index", "size": MAX_WINDOW}}}});
        match self.search::<IgnoredAny>(&format!("{remote}/_search?expand_wildcards={open}"), &by_index).await
        {
            Ok(searched) => {
                let counted = &searched.aggregations["indexes"];
                let buckets = counted["buckets"].as_array().into_iter().flatten();
                let counts: BTreeMap<_, _> =
                    buckets.map(|bucket| (bucket["key"].as_str(), bucket["doc_count"].as_u64())).collect();
                let of_unlisted = (counted["sum_other_doc_count"] == 0).then_some(0);
                for index in indexes.iter_mut().filter(|index| index.is_closed != Some(true)) {
                    index.documents = counts.get(&Some(index.name.as_str())).copied().unwrap_or(of_unlisted);
                }
            }
            Err(error) if error.code == Code::IndexClosed => {
                notes.gap(Gap::MissingDetails(format!("The remote indexes were not counted: {error}")));
            }
            Err(error) => notes.gap(Gap::Unread(error.during("The remote indexes could not be searched"))),
        }
        Ok((indexes, notes))
    }

    /// Returns what a read of a segment of remote names passes over: closed indexes, and clusters that it cannot reach.
    pub async fn skipped_on_remotes(&self, remote: &str) -> Notes {
        let resolved = self.resolve(remote, "open,closed").await;
        let mut notes = self.unreachable_remotes(remote).await;
        match resolved {
            Ok(indexes) => {
                let closed = indexes.into_iter().filter(|index| index.is_closed == Some(true));
                let names = Vec::from_iter(closed.map(|index| index.name)).join(", ");
                if !names.is_empty() {
                    notes.gap(Gap::Skipped(format!(
                        "Closed indexes were not searched: [{}].",
                        excerpt(&names)
                    )));
                }
            }
            Err(error) => notes.gap(Gap::Unchecked(format!(
                "Could not check for closed indexes on remote clusters, which searches skip: {error}"
            ))),
        }
        notes
    }

    async fn resolve(&self, remote: &str, wildcards: &str) -> Result<Vec<RemoteIndex>> {
        let target = format!("_resolve/index/{remote}?expand_wildcards={wildcards}");
        let Resolved { indices, aliases, data_streams } = self.fetch(Request::get(target)).await?;
        let mut closed_by_name = BTreeMap::new();
        for group in aliases.into_iter().chain(data_streams) {
            let cluster = group.name.split(':').next().unwrap_or_default();
            closed_by_name.extend(group.indices.iter().map(|index| (format!("{cluster}:{index}"), None)));
        }
        for index in indices {
            closed_by_name.insert(index.name, Some(index.attributes.iter().any(|state| state == "closed")));
        }
        let listed = |(name, is_closed)| RemoteIndex { name, is_closed, documents: None };
        Ok(closed_by_name.into_iter().map(listed).collect())
    }

    /// A cluster connects to a remote one when it first needs it, so this has to follow a request that did.
    async fn unreachable_remotes(&self, remote: &str) -> Notes {
        let known: BTreeMap<String, Connection> = match self.fetch(Request::get("_remote/info")).await {
            Ok(known) => known,
            Err(error) => {
                let sentence =
                    format!("Could not check that the remote clusters exist and are connected: {error}");
                return Gap::Unchecked(sentence).into();
            }
        };
        let mut notes = Notes::default();
        for wanted in remote.split(',').filter_map(cluster_of) {
            let matching: Vec<_> = known.iter().filter(|(name, _)| glob::matches(&wanted, name)).collect();
            if matching.is_empty() {
                let names = Vec::from_iter(known.keys().map(String::as_str)).join(", ");
                let message =
                    format!("No remote cluster is named [{}]. The cluster has [{names}].", excerpt(&wanted));
                notes.gap(Gap::Unread(Error::new(Code::IndexMissing, message)));
            }
            for (name, _) in matching.into_iter().filter(|(_, connection)| !connection.connected) {
                let message = format!(
                    "The remote cluster [{name}] is not connected. GET _remote/info shows its addresses."
                );
                notes.gap(Gap::Unread(Error::new(Code::Unreachable, message)));
            }
        }
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_names_a_remote_cluster_unless_it_is_in_date_math() {
        let placed = Placed::of("logs,far%3Aorders*,%3Ca-%7Bnow%7C%2B01%3A00%7D%3E,*:b");
        assert_eq!(placed.local, "logs,%3Ca-%7Bnow%7C%2B01%3A00%7D%3E");
        assert_eq!(placed.remote, "far%3Aorders*,*:b");
    }
}
