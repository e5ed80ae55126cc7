//! Has the cluster sort alerts into groups, and reads the groups page by page.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::query::{AlertQuery, Interpretation};
use crate::cluster::clause::Clause;
use crate::cluster::lookup::CachedLookup;
use crate::cluster::plugin::{ALERTS, Plugin};
use crate::core::error::{Code, Result};
use crate::core::gap::{Gap, Notes};

const MOST_GROUPS: usize = 10_000;

pub(super) struct Grouping {
    /// Alerts are in one group if they agree in all of these.
    pub fields: &'static [&'static str],
    /// What the groups are called in a note.
    pub noun: &'static str,
    pub page_size: usize,
    /// These are computed for each group.
    pub aggregations: Value,
}

#[derive(Deserialize)]
struct GroupPage<Bucket> {
    after_key: Option<Value>,
    buckets: Vec<Bucket>,
}

impl Grouping {
    /// Returns `None` if the alerts have to be listed instead. That is so if the plugin refuses the
    /// search, or if it finds nothing, which is also how it answers a filtered caller.
    pub async fn read<Bucket: DeserializeOwned>(
        &self,
        lookup: CachedLookup<'_>,
        query: &AlertQuery,
        meaning: &Interpretation,
    ) -> Result<Option<(Vec<Bucket>, Notes)>> {
        match self.read_pages(lookup, query, self.search_body(query, meaning)).await {
            Err(error) if matches!(error.code, Code::MonitorSearchRefused | Code::AlertingFailed) => Ok(None),
            other => other.map_err(|error| error.during("Cannot read the alerts")),
        }
    }

    async fn read_pages<Bucket: DeserializeOwned>(
        &self,
        lookup: CachedLookup<'_>,
        query: &AlertQuery,
        mut body: Value,
    ) -> Result<Option<(Vec<Bucket>, Notes)>> {
        let mut buckets = Vec::new();
        let mut notes = Notes::default();
        loop {
            let searched = lookup
                .search_plugin_despite::<IgnoredAny>(&ALERTS, &body, &|fault| query.bearing_of(fault))
                .await?;
            let page = GroupPage::<Bucket>::deserialize(&searched.hits.aggregations["groups"]);
            let (Ok(page), 1..) = (page, searched.hits.total) else { return Ok(None) };
            if searched.through_plugin {
                notes.append(searched.notes);
            } else {
                notes.append(lookup.gaps_in(Plugin::Alerting, &searched).await?);
            }
            let is_last = page.buckets.len() < self.page_size;
            buckets.extend(page.buckets);
            let (Some(after), false) = (page.after_key, is_last) else { break };
            if buckets.len() >= MOST_GROUPS {
                notes.gap(Gap::Capped(format!(
                    "Only the alerts of {} {} were read.",
                    buckets.len(),
                    self.noun
                )));
                break;
            }
            body["aggs"]["groups"]["composite"]["after"] = after;
        }
        Ok(Some((buckets, notes)))
    }

    fn search_body(&self, query: &AlertQuery, meaning: &Interpretation) -> Value {
        let mut filters = query.filters(meaning);
        filters.push(query.state_filter());
        let source = |field: &&str| json!({*field: {"terms": {"field": field, "missing_bucket": true}}});
        let sources: Vec<_> = self.fields.iter().map(source).collect();
        json!({
            "size": 0,
            "query": Clause::All(filters).to_dsl(),
            "aggs": {"groups": {"composite": {"size": self.page_size, "sources": sources}, "aggs": self.aggregations}},
        })
    }
}
