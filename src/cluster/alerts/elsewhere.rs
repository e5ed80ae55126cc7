//! The alerts that Alerting keeps outside its usual indexes, which an answer has to mention.

use super::query::AlertQuery;
use crate::cluster::Request;
use crate::cluster::lookup::CachedLookup;
use crate::core::error::{Code, Result, excerpt};
use crate::core::gap::Gap;

const PPL_INDEXES: &str = ".opensearch-alerting-v2-alert*";
const PPL_ROUTE: &str = "_plugins/_alerting/v2/monitors/alerts";

/// The cached fact of whether a PPL monitor has ever raised an alert.
struct HasPplAlerts(bool);

/// The cached names of the monitors that have an alert index of their own.
struct MonitorsWithOwnIndex(Vec<String>);

impl CachedLookup<'_> {
    /// Returns a gap if alerts of PPL monitors exist and could match.
    pub(super) async fn ppl_alerts_gap(&self, query: &AlertQuery) -> Option<Gap> {
        // A PPL monitor cannot be part of a workflow.
        if query.indexes.is_some() || query.state == Some("AUDIT") || !query.workflow_ids.is_empty() {
            return None;
        }
        match self.cached_or_fetch("ppl alerts", self.has_ppl_alerts()).await {
            Ok(has) if has.0 => {
                Some(Gap::Skipped(format!("Alerts of PPL monitors are not included: see GET {PPL_ROUTE}.")))
            }
            Ok(_) => None,
            Err(error) => {
                Some(Gap::Unchecked(format!("Could not check for alerts of PPL monitors: {error}")))
            }
        }
    }

    async fn has_ppl_alerts(&self) -> Result<HasPplAlerts> {
        match self.session.index_states(PPL_INDEXES).await {
            Err(error) if error.is_forbidden() => {}
            states => return Ok(HasPplAlerts(!states?.is_empty())),
        }
        // A caller who may not list indexes may still ask the plugin. One who may do neither has no such alerts to see.
        match self.session.send(Request::get(format!("{PPL_ROUTE}?size=1"))).await?.success() {
            Ok(_) => Ok(HasPplAlerts(true)),
            Err(error) if error.is_forbidden() => Ok(HasPplAlerts(false)),
            Err(error) if matches!(error.code, Code::IndexMissing | Code::RouteAbsent) => {
                Ok(HasPplAlerts(false))
            }
            Err(error) => Err(error),
        }
    }

    /// Returns a gap if some monitors' alerts are in indexes that the query does not reach.
    pub async fn own_alert_indexes_gap(&self, query: &AlertQuery) -> Option<Gap> {
        if query.indexes.is_some() || query.monitor.is_some() {
            return None;
        }
        let fetch = async {
            let monitors = match self.session.monitors().await {
                // Such a caller could not learn of the index in any other way either.
                Err(error) if error.is_forbidden() => Vec::new(),
                found => found?.items,
            };
            let apart = monitors.into_iter().filter(|monitor| monitor.custom_alert_index.is_some());
            Ok(MonitorsWithOwnIndex(apart.map(|monitor| monitor.name).collect()))
        };
        match self.cached_or_fetch("own alert indexes", fetch).await {
            Ok(monitors) if monitors.0.is_empty() => None,
            Ok(monitors) => Some(Gap::Skipped(format!(
                "The monitors [{}] keep their alerts in indexes of their own, which were not searched. Ask for each in [monitorId].",
                excerpt(&monitors.0.join(", "))
            ))),
            Err(error) => Some(Gap::Unchecked(format!(
                "Could not check for monitors with an alert index of their own: {error}"
            ))),
        }
    }
}
