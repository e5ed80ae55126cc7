//! What the analyses share: an index, its fields, and the two ranges of time to compare.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::filter::Filter;
use super::{Positive, no_ppl};
use crate::cluster::{Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::tools::indexes::Indexes;
use crate::tools::paging::{self, Time};

pub const SELECTION: &str = "selection";
pub const BASELINE: &str = "baseline";
/// Each field costs the cluster a pass over the range.
const MOST_FIELDS: usize = 200;
const WHOLE_NUMBERS: [&str; 5] = ["long", "integer", "short", "byte", "unsigned_long"];
const FRACTIONS: [&str; 4] = ["double", "float", "half_float", "scaled_float"];
const LABELS: [&str; 5] = ["keyword", "constant_keyword", "wildcard", "boolean", "ip"];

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
    /// Checked but not used, because every document of a range is counted.
    #[expect(dead_code, reason = "upstream's sample size")]
    size: Option<Positive>,
    /// `ppl` is refused if there is a `ppl` to run.
    query_type: Option<QueryType>,
    /// Not supported.
    ppl: Option<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum QueryType {
    Dsl,
    Ppl,
}

impl Comparison {
    /// Also gives the number of fields to report.
    pub async fn open(self, cluster: &Session) -> Result<(Ranges<'_>, usize)> {
        if self.ppl.is_some() && self.query_type != Some(QueryType::Dsl) {
            return Err(no_ppl());
        }
        let selection = (self.selection_time_range_start, self.selection_time_range_end);
        let periods =
            Periods::new(selection, (self.baseline_time_range_start, self.baseline_time_range_end))?;
        let most = self.top_n.map_or(if periods.baseline.is_some() { 10 } else { 30 }, |most| most.0);
        Ok((
            Ranges::open(cluster, &self.index, self.time_field, periods, self.dsl.or(self.filter)).await?,
            most,
        ))
    }
}

/// First and last epoch milliseconds.
#[derive(Clone, Copy)]
pub struct Periods {
    selection: (i64, i64),
    baseline: Option<(i64, i64)>,
}

impl Periods {
    pub fn new(selection: (Time, Time), baseline: (Option<Time>, Option<Time>)) -> Result<Self> {
        let bounds = |name: &str, (start, end): (Time, Time)| {
            paging::range(
                (&format!("{name}TimeRangeStart"), Some(start)),
                (&format!("{name}TimeRangeEnd"), Some(end)),
            )?;
            Ok::<_, Error>((start.0.first, end.0.last))
        };
        if baseline.0.is_some() != baseline.1.is_some() {
            return Err(Error::invalid("The baseline needs both its start and its end."));
        }
        Ok(Self {
            selection: bounds(SELECTION, selection)?,
            baseline: baseline.0.zip(baseline.1).map(|both| bounds(BASELINE, both)).transpose()?,
        })
    }

    pub fn exclusive(self) -> Self {
        let inner = |(first, last): (i64, i64)| (first + 1, last - 1);
        Self { selection: inner(self.selection), baseline: self.baseline.map(inner) }
    }
}

#[derive(Deserialize)]
struct Capability {
    aggregatable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Label,
    WholeNumber,
    Fraction,
}

/// A field whose values the cluster can count.
pub struct Field {
    pub name: String,
    /// For a text field, its `.keyword`.
    pub counted_as: String,
    pub kind: Kind,
}

pub struct Ranges<'a> {
    pub cluster: &'a Session,
    pub target: String,
    pub time_field: String,
    periods: Periods,
    filters: Vec<Value>,
    /// By field, then by type. A pattern of indexes can give a field several.
    capabilities: BTreeMap<String, BTreeMap<String, Capability>>,
}

impl<'a> Ranges<'a> {
    pub async fn open(
        cluster: &'a Session,
        index: &Indexes,
        time_field: Option<String>,
        periods: Periods,
        filter: Option<Filter>,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Reply {
            indices: Vec<String>,
            fields: BTreeMap<String, BTreeMap<String, Capability>>,
        }
        let target = index.search_target()?;
        let Reply { indices, fields } =
            cluster.fetch(Request::get(format!("{}/_field_caps?fields=*", index.segment))).await?;
        if indices.is_empty() {
            let message =
                format!("no such index [{}] that is open and that the caller can search", index.written);
            return Err(Error::new(Code::IndexMissing, message));
        }
        let time_field = time_field.unwrap_or_else(|| "@timestamp".to_owned());
        let ranges = Self {
            cluster,
            target,
            time_field,
            periods,
            filters: filter.map_or(Vec::new(), |filter| filter.0),
            capabilities: fields,
        };
        ranges.require_field("timeField", &ranges.time_field, &["date", "date_nanos", "long"])?;
        Ok(ranges)
    }

    /// A search on a field that is not there finds nothing, without a word.
    pub fn require_field(&self, parameter: &str, name: &str, types: &[&str]) -> Result<()> {
        let fits =
            |known: &BTreeMap<String, Capability>| known.keys().any(|kind| types.contains(&kind.as_str()));
        if self.capabilities.get(name).is_some_and(fits) {
            return Ok(());
        }
        let candidates = self
            .capabilities
            .iter()
            .filter(|(name, known)| fits(known) && !name.starts_with('_') && !name.ends_with(".keyword"));
        let candidates: Vec<_> = candidates.map(|(name, _)| name.as_str()).take(15).collect();
        Err(Error::bad_parameter(
            parameter,
            name,
            format!("the index has no such field of a fitting type. It has [{}]", candidates.join(", ")),
        ))
    }

    fn kind_of(&self, name: &str) -> Option<Kind> {
        let known = self.capabilities.get(name)?;
        let all = |lists: &[&[&str]]| {
            known
                .iter()
                .all(|(kind, can)| can.aggregatable && lists.iter().any(|list| list.contains(&kind.as_str())))
        };
        match () {
            () if all(&[&WHOLE_NUMBERS]) => Some(Kind::WholeNumber),
            () if all(&[&WHOLE_NUMBERS, &FRACTIONS]) => Some(Kind::Fraction),
            () => (known.len() == 1 && all(&[&LABELS])).then_some(Kind::Label),
        }
    }

    pub fn countable(&self, name: &str) -> Option<Field> {
        let as_field = |counted_as: String| {
            Some(Field { name: name.to_owned(), kind: self.kind_of(&counted_as)?, counted_as })
        };
        as_field(name.to_owned()).or_else(|| as_field(format!("{name}.keyword")))
    }

    /// The fields to analyse, and notes on those that are left out.
    pub fn fields(&self, wanted: impl Fn(Kind) -> bool) -> (Vec<Field>, Notes) {
        let is_twin = |name: &str| {
            name.strip_suffix(".keyword").is_some_and(|text| {
                self.capabilities.get(text).is_some_and(|known| !known.contains_key("object"))
            })
        };
        let own = self
            .capabilities
            .iter()
            .filter(|(name, _)| !name.starts_with('_') && !is_twin(name) && **name != self.time_field);
        let (mut fields, mut uncountable) = (Vec::new(), Vec::new());
        for (name, known) in own {
            match self.countable(name) {
                Some(field) => fields.extend(wanted(field.kind).then_some(field)),
                None if known.len() > 1 || (known.contains_key("text") && wanted(Kind::Label)) => {
                    uncountable.push(name.as_str())
                }
                None => {}
            }
        }
        let over = fields.drain(MOST_FIELDS.min(fields.len())..).count();
        let notes = [
            (!uncountable.is_empty()).then(|| {
                format!(
                    "Fields that are only text, or have several types, are left out: [{}].",
                    crate::core::error::excerpt(&uncountable.join(", "))
                )
            }),
            (over > 0).then(|| {
                format!("Only the first {MOST_FIELDS} fields by name were analysed; {over} more were not.")
            }),
        ];
        (fields, notes.into_iter().flatten().map(Gap::Skipped).collect())
    }

    pub fn has_baseline(&self) -> bool {
        self.periods.baseline.is_some()
    }

    /// Each range's name, with a query for its documents. The selection comes first.
    pub fn queries(&self) -> Vec<(&'static str, Value)> {
        let query = |(first, last)| {
            let during =
                json!({"range": {&self.time_field: {"gte": first, "lte": last, "format": "epoch_millis"}}});
            json!({"bool": {"filter": self.filters.iter().chain([&during]).collect::<Vec<_>>()}})
        };
        let named = [(SELECTION, Some(self.periods.selection)), (BASELINE, self.periods.baseline)];
        named.into_iter().filter_map(|(name, period)| Some((name, query(period?)))).collect()
    }

    /// An aggregation for each range, named after it, around `inner`.
    pub fn split(&self, inner: &Value) -> Value {
        self.queries()
            .into_iter()
            .map(|(name, query)| (name, json!({"filter": query, "aggs": inner})))
            .collect()
    }

    /// Runs aggregations over the documents of both ranges.
    pub async fn aggregate(&self, aggregations: Value) -> Result<(Value, Notes)> {
        let either: Vec<_> = self.queries().into_iter().map(|(_, query)| query).collect();
        let body = json!({"size": 0, "query": {"bool": {"should": either, "minimum_should_match": 1}}, "aggs": aggregations});
        let (mut reply, notes) = self.cluster.search_indexes::<Value>(&self.target, &body).await?;
        Ok((reply["aggregations"].take(), notes))
    }

    /// Runs the same aggregations over each range, none of which may be empty.
    pub async fn aggregate_each(&self, inner: &Value) -> Result<(Value, Notes)> {
        let (found, notes) = self.aggregate(self.split(inner)).await?;
        match self.queries().iter().find(|(name, _)| found[name]["doc_count"].as_u64().unwrap_or(0) == 0) {
            Some((name, _)) => Err(Error::internal(
                [format!("No data found for {name} time range")]
                    .into_iter()
                    .chain(notes.sentences())
                    .collect::<Vec<_>>()
                    .join(". "),
            )),
            None => Ok((found, notes)),
        }
    }
}
