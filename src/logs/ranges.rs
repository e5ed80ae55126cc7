//! What the analyses share: the indexes, their fields, a filter, and the ranges of time to compare.

use serde_json::{Value, json};

use super::emptiness::{FilterCheck, time_span};
use super::fields::{Fields, TIME_TYPES};
use super::filter::Filter;
use super::query_fields::query_fields;
use super::source::Source;
use crate::cluster::Session;
use crate::core::error::{Code, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::uri;
use crate::time::TimeRange;

#[derive(Clone, Copy)]
pub struct Periods {
    pub selection: TimeRange,
    pub baseline: Option<TimeRange>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Selection,
    Baseline,
}

impl Side {
    /// Messages and aggregations both go by this name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Selection => "selection",
            Self::Baseline => "baseline",
        }
    }
}

pub struct Ranges<'a> {
    pub(super) source: Source<'a>,
    pub(super) fields: Fields,
    pub(super) time_field: String,
    pub(super) periods: Periods,
    pub(super) filter: Filter,
}

async fn open<'a>(session: &'a Session, indexes: &str) -> Result<(Source<'a>, Fields)> {
    let source = Source::new(session, indexes, &uri::segment(indexes).unwrap_or_default())?;
    let fields = Fields::read(&source).await?.require_index(&source)?;
    Ok((source, fields))
}

/// Opens names with commas between them. A monitor may name an index that has been deleted, which must
/// not hide the logs of its others.
pub(super) async fn open_those_that_exist<'a>(
    session: &'a Session,
    indexes: &str,
    notes: &mut Notes,
) -> Result<(Source<'a>, Fields)> {
    let error = match open(session, indexes).await {
        Err(error) if error.code == Code::IndexMissing && indexes.contains(',') => error,
        opened => return opened,
    };
    let mut existing = Vec::new();
    for name in indexes.split(',') {
        let is_exclusion = name.starts_with('-');
        if !is_exclusion && open(session, name).await.is_err_and(|error| error.code == Code::IndexMissing) {
            notes.gap(Gap::Skipped(format!("There is no index [{name}], so it is left out.")));
        } else {
            existing.push(name);
        }
    }
    if existing.iter().all(|name| name.starts_with('-')) {
        return Err(error);
    }
    open(session, &existing.join(",")).await
}

impl<'a> Ranges<'a> {
    pub async fn open(
        source: Source<'a>,
        time_field: String,
        periods: Periods,
        filter: Filter,
    ) -> Result<Self> {
        let fields = Fields::read(&source).await?.require_index(&source)?;
        fields.require("timeField", &time_field, TIME_TYPES)?;
        Ok(Self { source, fields, time_field, periods, filter })
    }

    pub fn has_baseline(&self) -> bool {
        self.periods.baseline.is_some()
    }

    pub(super) fn sides(&self) -> &'static [Side] {
        if self.has_baseline() { &[Side::Selection, Side::Baseline] } else { &[Side::Selection] }
    }

    /// Returns a query for every document of one range, whatever the filter says.
    pub(super) fn during(&self, side: Side) -> Value {
        let period = match side {
            Side::Selection => Some(self.periods.selection),
            Side::Baseline => self.periods.baseline,
        };
        match period {
            Some(TimeRange { first, last }) => {
                json!({"range": {&self.time_field: {"gte": first, "lte": last, "format": "epoch_millis"}}})
            }
            None => json!({"match_none": {}}),
        }
    }

    /// Returns a query for the documents of one range that pass the filter.
    pub(super) fn query(&self, side: Side) -> Value {
        let mut clauses = self.filter.0.clone();
        clauses.push(self.during(side));
        json!({"bool": {"filter": clauses}})
    }

    /// Returns an aggregation for each range, named after it, with `inner` under it.
    pub(super) fn for_each_side(&self, inner: &Value) -> Value {
        self.sides()
            .iter()
            .map(|side| (side.name(), json!({"filter": self.query(*side), "aggs": inner})))
            .collect()
    }

    /// Runs aggregations over the documents of both ranges, and adds what they could not see to `notes`.
    pub(super) async fn aggregate(&self, aggregations: Value, notes: &mut Notes) -> Result<Value> {
        let either: Vec<_> = self.sides().iter().map(|side| self.query(*side)).collect();
        let query = json!({"bool": {"should": either, "minimum_should_match": 1}});
        let (mut reply, gaps) =
            self.source.search(&json!({"size": 0, "query": query, "aggs": aggregations})).await?;
        notes.append(gaps);
        Ok(reply["aggregations"].take())
    }

    /// Runs the same aggregations over each range. Returns nothing if a range is empty, and `notes` then say why.
    pub(super) async fn aggregate_each(&self, inner: &Value, notes: &mut Notes) -> Result<Option<Value>> {
        let found = self.aggregate(self.for_each_side(inner), notes).await?;
        let total = |side: Side| found[side.name()]["doc_count"].as_u64().unwrap_or(0);
        notes.append(self.account_for(total, &[]).await?);
        Ok(self.sides().iter().all(|side| total(*side) > 0).then_some(found))
    }

    /// Returns notes on why a range is empty, and on fields that the filter names in vain. `total`
    /// gives how many documents of a range passed the filter and had all the `required` fields.
    pub(super) async fn account_for(&self, total: impl Fn(Side) -> u64, required: &[&str]) -> Result<Notes> {
        let check =
            FilterCheck { noun: "filter", named: query_fields(&json!(self.filter.0)), fields: &self.fields };
        let matched_nowhere = self.sides().iter().all(|side| total(*side) == 0);
        let mut notes = Notes::default();
        for &side in self.sides().iter().filter(|side| total(**side) == 0) {
            let place = format!("the {} range", side.name());
            let documents = self.source.count(&self.during(side), &mut notes).await?;
            if documents == 0 {
                notes.hint(format!("The {} range has no log lines at all.", side.name()));
                let span = time_span(&self.source, &self.time_field, &mut notes).await?;
                notes.hint(span);
                continue;
            }
            let passing = self.source.count(&self.query(side), &mut notes).await?;
            if passing == 0 {
                if matched_nowhere {
                    check.require_fields(documents)?;
                }
                notes.append(check.explain(&self.source, &self.during(side), documents, &place).await?);
            } else if !required.is_empty() {
                let fields = required.join("] and [");
                let subject = if self.filter.0.is_empty() { "" } else { " that pass the filter" };
                notes.hint(format!("None of the {passing} documents in {place}{subject} has [{fields}]."));
            }
        }
        for sentence in check.missing_fields() {
            notes.hint(sentence);
        }
        Ok(notes)
    }
}
