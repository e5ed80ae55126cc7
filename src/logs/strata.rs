//! Reads the lines of the ranges so that a rare pattern is not lost among common ones.
//!
//! Queries cut the lines into strata, and each stratum is sampled by itself. The first cut sets
//! failures apart. Where lines are then still too many, those with the words of a common pattern are
//! set apart too, which usually leaves few enough to read them all.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::fields::ANALYSED_TYPES;
use super::mining::{self, FAILURE_WORDS};
use super::ranges::{Ranges, Side};
use super::sample::Sample;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::work;

/// Upstream's analysis uses this many words in one place, which is fewer than its pattern tool does.
pub(super) const THRESHOLD: usize = 3;
const MOST_CUTS: usize = 2;
/// The common patterns are mined from about this many of a stratum's lines.
const LINES_FOR_A_CUT: usize = 4000;
/// A pattern is common if it has this many of those.
const FEWEST_COMMON_LINES: usize = 5;
const MOST_WORDS_OF_A_PATTERN: usize = 10;
/// A search may have 1,024 clauses, which the cuts share with the failure words and the caller's filter.
const MOST_WORDS_OF_A_CUT: usize = 300;

/// The lines that one query picks, in both ranges.
pub(super) struct Stratum {
    pub has_failure_words: bool,
    samples: Vec<RangeSample>,
}

struct RangeSample {
    side: Side,
    texts: Vec<String>,
    total: u64,
    /// Each line that was read stands for this many.
    weight: f64,
    notes: Notes,
}

impl Stratum {
    fn sample(&self, side: Side) -> Option<&RangeSample> {
        self.samples.iter().find(|sample| sample.side == side)
    }

    pub fn texts(&self, side: Side) -> &[String] {
        self.sample(side).map_or(&[], |sample| &sample.texts)
    }

    pub fn total(&self, side: Side) -> u64 {
        self.sample(side).map_or(0, |sample| sample.total)
    }

    pub fn weight(&self, side: Side) -> f64 {
        self.sample(side).map_or(1.0, |sample| sample.weight)
    }

    fn is_sampled(&self, side: Side) -> bool {
        self.weight(side) > 1.0
    }
}

/// Returns strata that hold each line of the ranges once, with up to `most_lines` read of each from each range.
pub(super) async fn draw(
    ranges: &Ranges<'_>,
    field: &str,
    most_lines: usize,
) -> Result<(Vec<Stratum>, Notes)> {
    let reader =
        Reader { ranges, field, most_lines, is_analysed: ranges.fields.has_type(field, ANALYSED_TYPES) };
    let (mut strata, ordinary) = tokio::try_join!(reader.stratify(true), reader.stratify(false))?;
    let mut notes = Notes::default();
    for &side in ranges.sides() {
        notes.extend(sampling_gap(&strata, "failure", side));
        notes.extend(sampling_gap(&ordinary, "other", side));
    }
    strata.extend(ordinary);
    for sample in strata.iter().flat_map(|stratum| &stratum.samples) {
        notes.append(sample.notes.clone());
    }
    if !reader.is_analysed {
        reader.account_for_long_lines(&strata, &mut notes).await?;
    }
    Ok((strata, notes))
}

/// The last of the `strata` has the lines that are like no common pattern.
fn sampling_gap(strata: &[Stratum], kind: &str, side: Side) -> Option<Gap> {
    if !strata.iter().any(|stratum| stratum.is_sampled(side)) {
        return None;
    }
    let read: usize = strata.iter().map(|stratum| stratum.texts(side).len()).sum();
    let total: u64 = strata.iter().map(|stratum| stratum.total(side)).sum();
    let missing = if strata.last()?.is_sampled(side) {
        "Rare patterns may be missing: narrow the range, or add a filter."
    } else {
        "Every line that is unlike the common patterns was read, but a rare pattern that has the words of a common one may be missing."
    };
    Some(Gap::Capped(format!(
        "Figures are estimated from a random sample of {read} of the {total} {kind} lines in the {} range. {missing}",
        side.name()
    )))
}

struct Reader<'a> {
    ranges: &'a Ranges<'a>,
    field: &'a str,
    most_lines: usize,
    /// Whether the cluster has cut the field into words.
    is_analysed: bool,
}

impl Reader<'_> {
    async fn stratify(&self, has_failure_words: bool) -> Result<Vec<Stratum>> {
        let failing = self.failure_query();
        let mut clauses = vec![if has_failure_words { failing } else { negated(&failing) }];
        let mut rest = self.read(has_failure_words, &clauses).await?;
        let mut strata = Vec::new();
        while strata.len() < MOST_CUTS && self.ranges.sides().iter().any(|side| rest.is_sampled(*side)) {
            let Some(is_common) = self.common_query(&rest).await? else { break };
            let common_clauses = [&clauses[..], std::slice::from_ref(&is_common)].concat();
            clauses.push(negated(&is_common));
            let (common, others) = tokio::try_join!(
                self.read(has_failure_words, &common_clauses),
                self.read(has_failure_words, &clauses)
            )?;
            strata.push(common);
            rest = others;
        }
        strata.push(rest);
        Ok(strata)
    }

    async fn read(&self, has_failure_words: bool, clauses: &[Value]) -> Result<Stratum> {
        let samples =
            try_join_all(self.ranges.sides().iter().map(|side| self.sample(*side, clauses))).await?;
        Ok(Stratum { has_failure_words, samples })
    }

    async fn sample(&self, side: Side, clauses: &[Value]) -> Result<RangeSample> {
        let stored = self.ranges.fields.name_in_documents(self.field);
        let filter = [&[self.ranges.query(side), json!({"exists": {"field": self.field}})], clauses].concat();
        let body = json!({"query": {"bool": {"filter": filter}}, "_source": [stored]});
        let sample = Sample::draw(&self.ranges.source, body, self.most_lines).await?;
        let texts = sample.texts(stored);
        if texts.is_empty() && !sample.documents.is_empty() {
            let problem = "it can be searched, but the documents' source does not hold it";
            return Err(Error::bad_parameter("logFieldName", self.field, problem));
        }
        Ok(RangeSample { side, texts, total: sample.total, weight: sample.weight(), notes: sample.notes })
    }

    fn failure_query(&self) -> Value {
        if self.is_analysed {
            return json!({"match": {self.field: FAILURE_WORDS}});
        }
        // A keyword is not cut into words, so short words are left out: they occur inside harmless ones.
        let words: Vec<_> =
            FAILURE_WORDS.split(' ').filter(|word| word.len() > 4 || *word == "fail").collect();
        let is_covered = |word: &&&str| words.iter().any(|other| other != *word && word.contains(other));
        any_of(words.iter().filter(|word| !is_covered(word)).map(|word| self.holding(&[word])).collect())
    }

    /// Returns a query for the lines that have the words of one of a stratum's common patterns, if it has any.
    async fn common_query(&self, stratum: &Stratum) -> Result<Option<Value>> {
        let texts: Vec<_> = stratum.samples.iter().flat_map(|sample| &sample.texts).collect();
        let step = texts.len().div_ceil(LINES_FOR_A_CUT).max(1);
        let texts: Vec<_> = texts.into_iter().step_by(step).cloned().collect();
        let groups =
            work::run(move |stop| mining::group(texts.iter().map(String::as_str), THRESHOLD, stop)).await?;
        let mut queries = Vec::new();
        let mut words_in_all = 0;
        for group in groups.iter().filter(|group| group.lines.len() >= FEWEST_COMMON_LINES) {
            let words = constant_words(&group.pattern);
            words_in_all += words.len();
            if words_in_all > MOST_WORDS_OF_A_CUT {
                break;
            }
            if !words.is_empty() {
                queries.push(self.holding(&words));
            }
        }
        Ok((!queries.is_empty()).then(|| any_of(queries)))
    }

    /// Returns a query for the lines that have all of the words, none of which has a wildcard.
    fn holding(&self, words: &[&str]) -> Value {
        if self.is_analysed {
            return json!({"match": {self.field: {"query": words.join(" "), "operator": "and"}}});
        }
        json!({"wildcard": {self.field: {"value": format!("*{}*", words.join("*")), "case_insensitive": true}}})
    }

    /// A keyword does not index a line that is longer than its `ignore_above`, as a stack trace often is.
    async fn account_for_long_lines(&self, strata: &[Stratum], notes: &mut Notes) -> Result<()> {
        for &side in self.ranges.sides() {
            let lines: u64 = strata.iter().map(|stratum| stratum.total(side)).sum();
            let lacking = negated(&json!({"exists": {"field": self.field}}));
            let query = json!({"bool": {"filter": [self.ranges.query(side), lacking]}});
            let lacking = self.ranges.source.count(&query, notes).await?;
            if lines > 0 && lacking > 0 {
                notes.gap(Gap::Skipped(format!(
                    "{lacking} documents in the {} range were not read: they lack [{}], or it is longer than its ignore_above.",
                    side.name(),
                    self.field
                )));
            }
        }
        Ok(())
    }
}

/// Returns the words that every line of a pattern has. The standard analyser does not cut at `_`, `.`, `:`
/// or `'`, so a word that is joined to a variable by one of those is left out with it.
fn constant_words(pattern: &str) -> Vec<&str> {
    let pieces = pattern.split(|letter: char| !letter.is_alphanumeric() && !"_.:'*<>".contains(letter));
    let constant = pieces.filter(|piece| !piece.contains('*') && piece.contains(char::is_alphanumeric));
    constant.take(MOST_WORDS_OF_A_PATTERN).collect()
}

fn any_of(queries: Vec<Value>) -> Value {
    json!({"bool": {"should": Value::Array(queries), "minimum_should_match": 1}})
}

fn negated(query: &Value) -> Value {
    json!({"bool": {"must_not": query}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_is_joined_to_a_variable_is_not_constant() {
        let pattern = r#"<*DATETIME*> user_<*> took=<*> ms on db-<*>, "a.b": done?"#;
        assert_eq!(constant_words(pattern), ["took", "ms", "on", "db", "a.b", "done"]);
    }
}
