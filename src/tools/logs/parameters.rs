//! The parameters that the log tools share.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Session;
use crate::cluster::search::MAX_WINDOW;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::logs::{Filter, Periods, Ranges, RowQuery, RowRanges, Source};
use crate::time::TimeRange;
use crate::tools::indexes::Indexes;
use crate::tools::paging::{self, Time};

pub const DEFAULT_TIME_FIELD: &str = "@timestamp";

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
pub struct Positive(pub usize);

impl TryFrom<u64> for Positive {
    type Error = String;

    fn try_from(count: u64) -> Result<Self, String> {
        if !(1..=u64::from(MAX_WINDOW)).contains(&count) {
            return Err(format!("expected a whole number from 1 to {MAX_WINDOW}"));
        }
        Ok(Self(count as usize))
    }
}

pub fn given_or(given: Option<Positive>, default: usize) -> usize {
    given.map_or(default, |given| given.0)
}

pub fn source<'a>(session: &'a Session, indexes: &Indexes) -> Result<Source<'a>> {
    Source::new(session, &indexes.written, &indexes.segment)
}

/// `prefix` starts the names of the two parameters.
pub fn period(prefix: &str, start: Time, end: Time) -> Result<TimeRange> {
    let (_, last) = paging::range(
        (&format!("{prefix}TimeRangeStart"), Some(start)),
        (&format!("{prefix}TimeRangeEnd"), Some(end)),
    )?;
    Ok(TimeRange { first: start.moment.first, last: last.unwrap_or(end.moment.last) })
}

pub fn baseline(prefix: &str, start: Option<Time>, end: Option<Time>) -> Result<Option<TimeRange>> {
    match (start, end) {
        (Some(start), Some(end)) => period(prefix, start, end).map(Some),
        (None, None) => Ok(None),
        _ => Err(Error::invalid("The baseline needs both its start and its end.")),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// Names, aliases or patterns.
    index: Indexes,
    /// Where the time in question starts, inclusive: `2025-06-15 15:00:00`, ISO 8601 or `now-1h`.
    selection_time_range_start: Time,
    /// Where it ends, inclusive.
    selection_time_range_end: Time,
    /// Where the time to compare it with starts.
    baseline_time_range_start: Option<Time>,
    /// Where that ends.
    baseline_time_range_end: Option<Time>,
    /// Default `@timestamp`.
    time_field: Option<String>,
    /// A query clause, a list of them, or comparisons such as `level = 'error' and status >= 500`.
    filter: Option<Filter>,
    /// The same, and it wins over `filter`.
    dsl: Option<Filter>,
    /// How many fields to report. Default 10, or 30 without a baseline.
    top_n: Option<Positive>,
    /// With `ppl`, the most rows to read of each range. Default 1000. Otherwise every document is counted.
    size: Option<Positive>,
    /// With `dsl`, a `ppl` is ignored.
    query_type: Option<QueryType>,
    /// A query in PPL whose rows are compared in place of the index's documents. It needs the SQL plugin.
    ppl: Option<String>,
}

/// What a comparison reads.
pub enum Compared<'a> {
    Documents(Box<Ranges<'a>>),
    Rows(RowRanges),
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum QueryType {
    Dsl,
    Ppl,
}

impl Comparison {
    /// Returns how many fields to report.
    pub fn most_fields(&self) -> usize {
        given_or(self.top_n, if self.baseline_time_range_start.is_some() { 10 } else { 30 })
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline_time_range_start.is_some() || self.baseline_time_range_end.is_some()
    }

    /// Returns what is to be compared, with hints on the parameters that have no effect.
    pub async fn open(self, session: &Session) -> Result<(Compared<'_>, Notes)> {
        let mut notes = Notes::default();
        let periods = Periods {
            selection: period("selection", self.selection_time_range_start, self.selection_time_range_end)?,
            baseline: baseline("baseline", self.baseline_time_range_start, self.baseline_time_range_end)?,
        };
        let time_field = self.time_field.unwrap_or_else(|| DEFAULT_TIME_FIELD.to_owned());
        if let Some(ppl) = self.ppl.as_deref().filter(|_| self.query_type != Some(QueryType::Dsl)) {
            if self.dsl.is_some() || self.filter.is_some() {
                notes.hint("[dsl] and [filter] were ignored, because [ppl] was given too.");
            }
            let query = RowQuery::new(session, ppl, given_or(self.size, 1000))?;
            return Ok((Compared::Rows(query.ranges(&time_field, periods, &mut notes).await?), notes));
        }
        if self.ppl.is_some() {
            notes.hint("[ppl] was ignored, because [queryType] is dsl.");
        }
        if self.dsl.is_some() && self.filter.is_some() {
            notes.hint("[filter] was ignored, because [dsl] was given too.");
        }
        let filter = self.dsl.or(self.filter).unwrap_or_default();
        let ranges = Ranges::open(source(session, &self.index)?, time_field, periods, filter).await?;
        Ok((Compared::Documents(Box::new(ranges)), notes))
    }
}
