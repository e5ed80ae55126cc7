//! Finds alerts, and says "none" only after every way of missing them is ruled out.

mod activity;
mod archives;
mod composite;
mod document;
mod elsewhere;
mod groups;
mod list_route;
mod query;
mod ties;

pub use activity::{AlertActivity, Spell};
pub use document::{Alert, Bucket, MonitorUser};
pub use groups::{AlertExample, AlertGroup, NEWEST_FIRST};
use http::StatusCode;
pub use query::AlertQuery;
use query::Interpretation;
use serde_json::{Value, json};

use super::clause::Clause;
use super::counts::{self, Counts};
use super::lookup::CachedLookup;
use super::monitors::Monitor;
use super::name_words::{did_you_mean, meant};
use super::plugin::{ALERTS, Plugin};
use super::plugin_indexes::PluginHits;
use super::search::{Found, Hits, Page};
use super::session::Session;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::uri;

const COUNTED: [(&str, &str); 3] =
    [("state", "state"), ("severity", "severity"), ("monitor", "monitor_name.keyword")];

impl Session {
    pub async fn alerts(&self, query: &AlertQuery) -> Result<Found<Alert>> {
        AlertSearch::new(self, query).run().await
    }
}

struct AlertSearch<'a> {
    lookup: CachedLookup<'a>,
    query: &'a AlertQuery,
    meaning: Interpretation,
    /// Why the text is being searched for as plain words, if it is.
    not_a_query_because: Option<String>,
    /// Why the text is not being looked for inside longer words, if it is not.
    whole_words_because: Option<String>,
}

impl<'a> AlertSearch<'a> {
    fn new(session: &'a Session, query: &'a AlertQuery) -> Self {
        let mut search = Self {
            lookup: CachedLookup::new(session),
            query,
            meaning: Interpretation::default(),
            not_a_query_because: None,
            whole_words_because: None,
        };
        if query.text.as_deref().is_some_and(query::names_unknown_field) {
            search.read_text_as_words("it names a field that no alert has".to_owned());
        }
        search
    }

    /// Afterwards, `meaning` says how the query had to be read to find what was found.
    async fn run(&mut self) -> Result<Found<Alert>> {
        self.find().await.map_err(|error| error.during("Cannot read the alerts"))
    }

    async fn find(&mut self) -> Result<Found<Alert>> {
        let mut found = match self.attempt().await {
            Err(error) if self.may_be_down_to_text(&error) => {
                Box::pin(self.try_other_readings(error)).await?
            }
            other => other?,
        };
        if found.total == 0 {
            found = Box::pin(self.look_again()).await?;
        }
        if let Some(reason) = &self.whole_words_because {
            found.notes.gap(Gap::Unchecked(format!(
                "[searchString] was not looked for inside longer words, such as a_b_c: {reason}"
            )));
        }
        found.notes.extend(self.lookup.ppl_alerts_gap(self.query).await);
        Ok(found)
    }

    fn may_be_down_to_text(&self, error: &Error) -> bool {
        self.query.text.is_some()
            && (error.status == StatusCode::BAD_REQUEST || error.code == Code::UriTooLong)
    }

    /// The text may be no query, the cluster may refuse to look inside words (`search.allow_expensive_queries`),
    /// or both. The plainest reading comes first, because its error quotes the text as it was typed.
    async fn try_other_readings(&mut self, mut refusal: Error) -> Result<Found<Alert>> {
        self.meaning.whole_words_only = true;
        let found = match self.attempt().await {
            Err(error) if self.may_be_down_to_text(&error) && !self.meaning.text_as_words => {
                self.read_text_as_words(error.message);
                self.meaning.whole_words_only = false;
                refusal = match self.attempt().await {
                    Err(error) if self.may_be_down_to_text(&error) => error,
                    other => return other,
                };
                self.meaning.whole_words_only = true;
                self.attempt().await?
            }
            other => other?,
        };
        self.whole_words_because = Some(excerpt(&refusal.message).into_owned());
        Ok(found)
    }

    /// A name such as `disk (prod` is no query, but someone who pastes it should find its alerts.
    fn read_text_as_words(&mut self, reason: String) {
        self.meaning.text_as_words = true;
        self.not_a_query_because = Some(reason);
    }

    /// Repeats a search that found nothing, with fresh facts, and looks for reasons to doubt it.
    async fn look_again(&mut self) -> Result<Found<Alert>> {
        self.lookup = self.lookup.afresh();
        let mut notes = Notes::default();
        let mut custom_index = None;
        if let Some(monitor) = &self.query.monitor {
            let known = self.monitors_so_named(monitor, &mut notes).await?;
            custom_index = known.iter().find_map(|known| uri::segment(known.custom_alert_index.as_ref()?));
            // Workflows are stored among the monitors, with no kind and no index. Their alerts have no monitor's ID.
            let is_monitor = |known: &Monitor| known.kind.is_some() || !known.indices.is_empty();
            let is_monitors_id = known.iter().any(|known| known.id == *monitor && is_monitor(known));
            let ids = known.into_iter().map(|known| known.id).collect();
            self.meaning.monitors_so_named = (!is_monitors_id).then_some(ids);
        }
        let mut found = self.attempt().await?;
        // Where the plugin is installed, its list route has already looked in the custom index.
        if let Some(index) = custom_index
            && found.total == 0
            && self.lookup.knows_absent(Plugin::Alerting)
        {
            found = self.search_named_indexes(&index).await?;
        }
        if found.total > 0 {
            return Ok(found);
        }
        if let Some(monitor) = &self.query.monitor {
            self.lookup.require_own("_plugins/_alerting/monitors", monitor).await?;
        }
        found.notes.judge(true)?;
        found.notes.append(notes);
        found.notes.append(self.doubts_about_the_question().await);
        Ok(found)
    }

    async fn monitors_so_named(&self, monitor: &str, notes: &mut Notes) -> Result<Vec<Monitor>> {
        let name = excerpt(monitor);
        match self.lookup.monitors_by_id_or_name(monitor).await {
            Ok(known) => {
                if known.is_empty() {
                    notes.hint(format!("No monitor that this caller can see has the ID or name [{name}]."));
                    self.suggest_monitor(monitor, |_| true, notes).await;
                }
                Ok(known)
            }
            Err(error) if error.is_forbidden() => {
                notes.gap(Gap::Unchecked(format!("Could not look up the monitor [{name}]: {error}")));
                Ok(Vec::new())
            }
            Err(error) => Err(error.during("Cannot look up the monitor")),
        }
    }

    /// Names the monitor that was most likely meant, if typing its name `would_help`.
    async fn suggest_monitor(&self, typed: &str, would_help: impl Fn(&str) -> bool, notes: &mut Notes) {
        let Ok(known) = self.lookup.session.monitors().await else { return };
        let mut names =
            meant(typed, &Vec::from_iter(known.items.iter().map(|monitor| monitor.name.as_str())));
        names.retain(|name| would_help(name));
        if let Some(question) = did_you_mean("monitor", &names) {
            notes.hint(question);
        }
    }

    /// Returns the ways in which an empty answer may be down to a slip of the caller's.
    async fn doubts_about_the_question(&self) -> Notes {
        let mut doubts = Notes::default();
        if let Some(reason) = &self.not_a_query_because {
            doubts.hint(format!(
                "[searchString] is not a valid query, so it was searched for as plain words in the names of \
                 monitors and triggers: {reason}"
            ));
        } else if self.query.text.as_ref().is_some_and(|text| text.contains(':')) {
            doubts.hint("[searchString] was read as a query on fields, whose names and values must be exact, such as state:ACTIVE.");
        }
        if let Some(text) = &self.query.text {
            let is_in = |name: &str| name.to_lowercase().contains(&text.to_lowercase());
            self.suggest_monitor(text, |meant| !is_in(meant), &mut doubts).await;
        }
        if !self.query.monitor_ids.is_empty()
            && let Ok(known) = self.lookup.session.monitors().await
        {
            let is_unknown = |id: &&String| known.items.iter().all(|monitor| monitor.id != **id);
            for id in self.query.monitor_ids.iter().filter(is_unknown).take(3) {
                doubts.hint(format!("No monitor that this caller can see has the ID [{}].", excerpt(id)));
            }
        }
        doubts
    }

    async fn attempt(&self) -> Result<Found<Alert>> {
        if let Some(indexes) = &self.query.indexes {
            return Box::pin(self.search_named_indexes(indexes)).await;
        }
        match self.search_page(None).await {
            Ok(searched) => self.confirm(searched).await,
            Err(error) => Box::pin(self.recover(error)).await,
        }
    }

    async fn search(&self, named: Option<&str>, body: &Value) -> Result<PluginHits<Alert>> {
        let Some(indexes) = named else {
            return self
                .lookup
                .search_plugin_despite(&ALERTS, body, &|fault| self.query.bearing_of(fault))
                .await;
        };
        let hits = Box::pin(self.lookup.search_directly(indexes, body)).await?;
        Ok(PluginHits { hits, through_plugin: false, notes: Notes::default() })
    }

    /// Checks an empty result on the list route, because the search route shows a filtered caller nothing.
    async fn confirm(&self, searched: PluginHits<Alert>) -> Result<Found<Alert>> {
        if !searched.through_plugin {
            let notes = self.lookup.gaps_in(Plugin::Alerting, &searched).await?;
            return Ok(Found { notes, ..found(searched.hits) });
        }
        let mut found =
            if searched.hits.total > 0 { found(searched.hits) } else { Box::pin(self.list()).await? };
        found.notes.append(searched.notes);
        Ok(found)
    }

    fn body(&self, page: Page, sorts: &[Value]) -> Value {
        let mut filters = self.query.filters(&self.meaning);
        filters.push(self.query.state_filter());
        let mut body = json!({
            "query": Clause::All(filters).to_dsl(),
            "sort": sorts,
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

    async fn list(&self) -> Result<Found<Alert>> {
        let team_view = self.lookup.team_view(Plugin::Alerting).await?;
        let mut found = match list_route::list(self.lookup.session, self.query, &self.meaning).await {
            // A caller who sees everything has had a true zero from the search route.
            Err(error) if error.code == Code::UriTooLong && team_view.is_none() => found(Hits::none()),
            Err(error) if error.code == Code::UriTooLong => {
                return Err(error.during("Ask for fewer IDs at once, since this caller's must fit in a URL"));
            }
            other => other?,
        };
        found.notes.extend(team_view);
        Ok(found)
    }

    /// Tries the other ways of reading alerts after the search route has failed.
    async fn recover(&self, error: Error) -> Result<Found<Alert>> {
        let refused = error.code == Code::MonitorSearchRefused;
        let unexplained = error.code == Code::AlertingFailed;
        if (refused || unexplained)
            && !self.meaning.text_as_words
            && let Some(text) = &self.query.text
        {
            list_route::require_parsable(self.lookup.session, text).await?;
        }
        if refused {
            let mut found = list_route::list(self.lookup.session, self.query, &self.meaning).await?;
            found.notes.extend(self.lookup.team_view(Plugin::Alerting).await?);
            found.notes.gap(Gap::Unchecked("Could not check for lost shards or closed indexes: that needs cluster:admin/opendistro/alerting/monitor/search.".to_owned()));
            return Ok(found);
        }
        if unexplained {
            // The list route is asked only for its error, which names the cause.
            list_route::list(self.lookup.session, self.query, &self.meaning).await?;
        }
        Err(error)
    }

    async fn search_named_indexes(&self, indexes: &str) -> Result<Found<Alert>> {
        let hits = self.search_page(Some(indexes)).await?.hits;
        if hits.shards == 0 {
            let message = format!("no such index [{indexes}] that this caller can search");
            return Err(Error::new(Code::IndexMissing, message));
        }
        self.lookup.require_visible(indexes).await?;
        let not_an_alert =
            Clause::Any(vec![Clause::Exists("monitor_id"), Clause::Exists("trigger_id")]).negated();
        let body = json!({"size": 0, "query": not_an_alert.to_dsl()});
        if self.lookup.search_directly::<Value>(indexes, &body).await?.total > 0 {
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
    let label = |name: String| if name.is_empty() { "(a workflow)".to_owned() } else { name };
    let counts = Counts::of([&hits.aggregations], label);
    Found { total: hits.total, items: items.collect(), notes: Notes::default(), counts }
}
