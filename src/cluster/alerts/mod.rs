//! Finds alerts, and says "none" only after every way of missing them is ruled out.

mod document;
mod list_route;
mod query;

pub use document::{Alert, Bucket, Owner};
use http::StatusCode;
pub use query::AlertQuery;
use query::Interpretation;
use serde_json::{Value, json};

use super::Session;
use super::clause::Clause;
use super::counts::{self, Counts};
use super::facts::Reading;
use super::identity::View;
use super::search::{Found, Hits};
use super::watched::{Family, Plugin, Searched, UNCHECKED_NOTE};
use crate::error::{Error, Result, excerpt};
use crate::expr::uri;

const ALERTS: Family = Family {
    plugin: Plugin::Alerting,
    route: "_plugins/_alerting/monitors/_search?index=.opendistro-alerting-alert*",
    pattern: ".opendistro-alerting-alert*",
};
const COUNTED: [(&str, &str); 3] =
    [("state", "state"), ("severity", "severity"), ("monitor", "monitor_name.keyword")];
const PPL_ALERTS: &str = ".opensearch-alerting-v2-alert*";

impl Session {
    pub async fn alerts(&self, query: &AlertQuery) -> Result<Found<Alert>> {
        let text_as_words = query.text.as_deref().is_some_and(query::names_unknown_field);
        let meaning = Interpretation { text_as_words, monitors_so_named: None };
        let search = AlertSearch { reading: Reading::new(self), query, meaning };
        search.run().await.map_err(|error| error.during("Cannot read the alerts"))
    }
}

struct AlertSearch<'a> {
    reading: Reading<'a>,
    query: &'a AlertQuery,
    meaning: Interpretation,
}

impl AlertSearch<'_> {
    async fn run(mut self) -> Result<Found<Alert>> {
        let found = match self.attempt().await {
            Err(error) if error.status == StatusCode::BAD_REQUEST && self.query.text.is_some() => {
                self.meaning.text_as_words = true;
                Box::pin(self.attempt()).await?
            }
            other => other?,
        };
        if found.total > 0 { Ok(found) } else { Box::pin(self.look_again()).await }
    }

    /// The second look, with fresh facts, that every empty answer has to survive.
    async fn look_again(mut self) -> Result<Found<Alert>> {
        self.reading = self.reading.afresh();
        let (mut notes, mut custom_index) = (Vec::new(), None);
        if let Some(monitor) = &self.query.monitor {
            let lookup = self.reading.monitors_by_id_or_name(monitor).await;
            notes.extend(match &lookup {
                Ok(known) if !known.is_empty() => None,
                Ok(_) => Some(format!(
                    "No monitor that this caller can see has the ID or name [{}].",
                    excerpt(monitor)
                )),
                Err(error) if error.is_forbidden() => {
                    Some(format!("Could not look up the monitor [{}]: {error}", excerpt(monitor)))
                }
                Err(error) => return Err(error.clone().during("Cannot look up the monitor")),
            });
            let known = lookup.unwrap_or_default();
            custom_index = known.iter().find_map(|known| uri::segment(known.custom_alert_index.as_ref()?));
            let ids: Vec<_> = known.into_iter().map(|known| known.id).collect();
            self.meaning.monitors_so_named = (!ids.contains(monitor)).then_some(ids);
        }
        let mut found = self.attempt().await?;
        // With the plugin, its list route has already looked there.
        if let Some(index) =
            custom_index.filter(|_| found.total == 0 && self.reading.knows_absent(Plugin::Alerting))
        {
            found = self.search_named_indexes(&index).await?;
        }
        if found.total == 0 {
            if let Some(monitor) = &self.query.monitor {
                self.reading.require_own("_plugins/_alerting/monitors", monitor).await?;
            }
            if self.reading.index_states(PPL_ALERTS).await.is_ok_and(|indexes| !indexes.is_empty()) {
                notes.push(
                    "Alerts of PPL monitors are not included: see GET _plugins/_alerting/v2/monitors/alerts."
                        .to_owned(),
                );
            }
            notes.extend(self.doubts_about_the_question().await);
            found.notes.extend(notes);
        }
        Ok(found)
    }

    /// Ways in which an empty answer may be down to a slip of the caller's.
    async fn doubts_about_the_question(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        if !self.meaning.text_as_words && self.query.text.as_ref().is_some_and(|text| text.contains(':')) {
            doubts.push("[searchString] was read as a query on fields, whose names and values must be exact, such as state:ACTIVE.".to_owned());
        }
        if !self.query.monitor_ids.is_empty()
            && let Ok(known) = self.reading.session.monitors().await
        {
            let unknown = self
                .query
                .monitor_ids
                .iter()
                .filter(|id| known.items.iter().all(|monitor| monitor.id != **id));
            doubts.extend(
                unknown
                    .take(3)
                    .map(|id| format!("No monitor that this caller can see has the ID [{}].", excerpt(id))),
            );
        }
        doubts
    }

    async fn attempt(&self) -> Result<Found<Alert>> {
        if let Some(indexes) = &self.query.indexes {
            return Box::pin(self.search_named_indexes(indexes)).await;
        }
        match self.reading.search_family(&ALERTS, &self.body()).await {
            Ok(searched) => self.settle(searched).await,
            Err(error) => Box::pin(self.recover(error)).await,
        }
    }

    /// The search route shows a filtered caller nothing at all, so its zero needs a second opinion.
    async fn settle(&self, searched: Searched<Alert>) -> Result<Found<Alert>> {
        if !searched.through_plugin {
            return Ok(Found {
                notes: self.reading.direct_read_note().await?.into_iter().collect(),
                ..found(searched.hits)
            });
        }
        if searched.hits.total > 0 {
            return Ok(found(searched.hits));
        }
        Box::pin(self.list(searched.unchecked)).await
    }

    fn body(&self) -> Value {
        let AlertQuery { sort, page, .. } = self.query;
        let mut filters = self.query.filters(&self.meaning);
        filters.push(self.query.state_filter());
        let mut body = json!({
                    "query": Clause::All(filters).to_dsl(),
                    // Monitors rewrite their alerts on every run, so only the ID keeps ties in one order.
                    "sort": [sort.to_json(), {"_id": "asc"}],
                    "from": page.from,
                    "size": page.size,
                    "version": true,
                    "track_total_hits": true,
        });
        if self.query.counted {
            body["aggs"] = counts::aggregations(&COUNTED);
        }
        body
    }

    async fn list(&self, unchecked: bool) -> Result<Found<Alert>> {
        let view = self.reading.view(Plugin::Alerting).await?;
        let mut found = match list_route::list(self.reading.session, self.query, &self.meaning).await {
            Err(error) if error.kind == "too_long_http_line_exception" => match *view {
                View::Whole => found(Hits::none()),
                _ => {
                    return Err(
                        error.during("Ask for fewer IDs at once, since this caller's must fit in a URL")
                    );
                }
            },
            other => other?,
        };
        found.notes.extend(view.note());
        found.notes.extend((unchecked && found.total == 0).then(|| UNCHECKED_NOTE.to_owned()));
        Ok(found)
    }

    async fn recover(&self, error: Error) -> Result<Found<Alert>> {
        let refused = error.is_forbidden() && error.message.contains("alerting/monitor/search");
        let unexplained =
            error.status == StatusCode::INTERNAL_SERVER_ERROR && error.kind == "alerting_exception";
        if (refused || unexplained)
            && !self.meaning.text_as_words
            && let Some(text) = &self.query.text
        {
            list_route::require_parsable(self.reading.session, text).await?;
        }
        if refused {
            let mut found = list_route::list(self.reading.session, self.query, &self.meaning).await?;
            found.notes.extend(self.reading.view(Plugin::Alerting).await?.note());
            found.notes.push(
                "Could not check for lost shards or closed indexes: that needs cluster:admin/opendistro/alerting/monitor/search."
                    .to_owned(),
            );
            return Ok(found);
        }
        if unexplained || error.message.contains("_id field") {
            // A cluster may forbid sorting on `_id`. Sequence numbers are the next steadiest order.
            let mut body = self.body();
            body["sort"][1] = json!({"_seq_no": "asc"});
            if let Ok(searched) = self.reading.search_family(&ALERTS, &body).await {
                return self.settle(searched).await;
            }
        }
        if unexplained {
            // Asked only for its error, which names the cause.
            list_route::list(self.reading.session, self.query, &self.meaning).await?;
        }
        Err(error)
    }

    async fn search_named_indexes(&self, indexes: &str) -> Result<Found<Alert>> {
        let hits = self.reading.search_directly(indexes, &self.body()).await?;
        if hits.shards == 0 {
            let message = format!("no such index [{indexes}] that this caller can search");
            return Err(Error::new(StatusCode::NOT_FOUND, "index_not_found_exception", message));
        }
        self.reading.require_visible(indexes).await?;
        let alien = Clause::Any(vec![Clause::Exists("monitor_id"), Clause::Exists("trigger_id")]).negated();
        if self
            .reading
            .search_directly::<Value>(indexes, &json!({"size": 0, "query": alien.to_dsl()}))
            .await?
            .total
            > 0
        {
            return Err(Error::bad_parameter(
                "alertIndex",
                indexes,
                "it holds documents that are not alerts",
            ));
        }
        Ok(found(hits))
    }
}

/// The `id` and `version` inside a stored alert are stale; the hit has the true ones.
fn found(hits: Hits<Alert>) -> Found<Alert> {
    let items = hits.hits.into_iter().map(|hit| Alert { id: hit.id, version: hit.version, ..hit.source });
    let counts =
        Counts::of(
            [&hits.aggregations],
            |name| if name.is_empty() { "(a workflow)".to_owned() } else { name },
        );
    Found { total: hits.total, items: items.collect(), notes: Vec::new(), counts }
}
