//! What `DocumentSummaryTool` asks and says of the values in an index's fields.

use serde_json::{Value, json};

use super::values::key_of;
use super::{MOST_LISTED, extremes, listed, with_counts};
use crate::core::error::excerpt;
use crate::expr::json::to_text;
use crate::history::series::rounded;
use crate::logs::{ANALYSED_TYPES, CountableField, Fields, ValueType};
use crate::time::Time;
use crate::tools::{Cue, Statement, Topic};
use crate::triage::words::{count, shortened};

const MOST_FIELDS: usize = 10;
const MOST_VALUES: usize = 100;

pub struct Statistics<'a> {
    counted: Vec<CountableField>,
    /// The fields that could be counted, and are not.
    left_out: usize,
    /// Whether the index has one numeric field, which a question then need not name.
    has_one_number: bool,
    /// The positions of a label and a number that were both asked for, to compare the number by label.
    grouping: Option<(usize, usize)>,
    time_field: Option<&'a str>,
    /// The text fields that were asked for, which are quoted from the newest document.
    quoted: Vec<&'a str>,
}

impl<'a> Statistics<'a> {
    pub fn of(fields: &Fields, wanted: &[&'a str], time_field: Option<&'a str>) -> Self {
        // The statements name their fields, so none of them speaks for a field that cannot be counted.
        let (mut counted, _) =
            fields.all_countable("", &[ValueType::Label, ValueType::WholeNumber, ValueType::Fraction]);
        let is_wanted = |field: &CountableField| wanted.contains(&field.name.as_str());
        let has_one_number = counted.iter().filter(|field| is_number(field)).count() == 1;
        let is_implied = |field: &CountableField| has_one_number && is_number(field);
        counted.sort_by_key(|field| !is_wanted(field) && !is_implied(field));
        let left_out = counted.len().saturating_sub(MOST_FIELDS);
        counted.truncate(MOST_FIELDS);
        let label = counted.iter().position(|field| is_wanted(field) && !is_number(field));
        let number =
            counted.iter().position(|field| is_wanted(field) && is_number(field) || is_implied(field));
        let quoted = wanted.iter().copied().filter(|name| fields.has_type(name, ANALYSED_TYPES)).collect();
        Self { counted, left_out, has_one_number, grouping: label.zip(number), time_field, quoted }
    }

    /// The aggregations are named by position, because a field's name may hold what theirs cannot.
    pub fn request(&self) -> Value {
        let mut all = json!({});
        for (position, field) in self.counted.iter().enumerate() {
            let source = json!({"field": field.counted_as});
            all[format!("values{position}")] =
                json!({"terms": {"field": field.counted_as, "size": MOST_VALUES}});
            if is_number(field) {
                all[format!("stats{position}")] = json!({"stats": source});
                all[format!("median{position}")] =
                    json!({"percentiles": {"field": field.counted_as, "percents": [50], "keyed": false}});
            }
        }
        if let Some((label, number)) = self.grouping {
            all[format!("values{label}")]["aggs"] =
                json!({"number": {"stats": {"field": self.counted[number].counted_as}}});
        }
        let mut body = json!({"size": 0, "aggs": all});
        if let Some(field) = self.time_field {
            body["aggs"]["time"] = json!({"stats": {"field": field}});
        }
        if !self.quoted.is_empty() {
            body["size"] = 1.into();
            body["_source"] = false.into();
            body["fields"] = json!(self.quoted);
            body["sort"] = self
                .time_field
                .iter()
                .map(|field| json!({*field: {"order": "desc", "unmapped_type": "date"}}))
                .collect();
        }
        body
    }

    /// `scope` is words such as `in logs with level:ERROR`.
    pub fn statements(&self, reply: &Value, scope: &str) -> Vec<Statement> {
        let aggregations = &reply["aggregations"];
        let mut statements = self.of_documents(reply, scope);
        for (position, field) in self.counted.iter().enumerate() {
            statements.extend(of_values(field, &aggregations[format!("values{position}")], scope));
            if is_number(field) {
                let mut stats = aggregations[format!("stats{position}")].clone();
                stats["median"] = aggregations[format!("median{position}")]["values"][0]["value"].clone();
                statements.extend(self.of_number(&field.name, &stats, scope));
            }
        }
        if let Some((label, number)) = self.grouping {
            let terms = &aggregations[format!("values{label}")];
            statements.extend(self.by_label(
                &self.counted[label].name,
                &self.counted[number].name,
                terms,
                scope,
            ));
        }
        if self.left_out > 0 {
            let more = format!("Not described: {}. Name one in [field].", count(self.left_out, "more field"));
            statements.push(Statement::new(more).asked_by([Topic::Field]));
        }
        statements
    }

    fn of_documents(&self, reply: &Value, scope: &str) -> Vec<Statement> {
        let mut statements = Vec::new();
        for field in &self.quoted {
            let Some(text) = reply["hits"]["hits"][0]["fields"][field].get(0) else { continue };
            let which = if self.time_field.is_some() { "The newest" } else { "One" };
            let quote = Statement::new(format!(
                "{which} document {scope} has the {field}: {}",
                shortened(&to_text(text))
            ));
            let asked = [Cue::from(*field), Topic::Message.into()];
            statements.push(quote.asked_by(asked).about([Topic::Which, Topic::Newest]));
        }
        for (which, name, topics) in
            [("newest", "max", [Topic::Newest, Topic::When]), ("oldest", "min", [Topic::Oldest; 2])]
        {
            let Some((field, millis)) = self.time_field.zip(reply["aggregations"]["time"][name].as_f64())
            else {
                continue;
            };
            let time = Time::at(millis as i64).to_the_second();
            let dated = Statement::new(format!("The {which} document {scope} has {field} {time} UTC."));
            statements
                .push(dated.asked_by(topics).about([Topic::When, Topic::Which, Topic::Date]).about([field]));
        }
        statements
    }

    fn of_number(&self, name: &str, stats: &Value, scope: &str) -> Vec<Statement> {
        let measures: [(_, _, &[Topic]); 5] = [
            ("average", "avg", &[Topic::Average]),
            ("largest", "max", &[Topic::Most, Topic::Oldest]),
            ("smallest", "min", &[Topic::Least]),
            ("total", "sum", &[Topic::Sum, Topic::Total]),
            ("estimated median", "median", &[Topic::Median]),
        ];
        let mut statements = Vec::new();
        for (word, member, topics) in measures {
            let Some(value) = stats[member].as_f64().map(rounded) else { continue };
            let statement = Statement::new(format!("The {word} {name} {scope} is {value}."));
            statements.push(self.asked_of_number(
                statement.asked_by(topics.iter().copied()),
                name,
                member == "sum",
            ));
        }
        statements
    }

    /// "The total" by itself is a count, so a sum is given only if the question speaks of a value.
    fn asked_of_number(&self, statement: Statement, name: &str, is_sum: bool) -> Statement {
        let statement = statement.about([Topic::Which, Topic::Value, Topic::Size]).about([name]);
        match (self.has_one_number, is_sum) {
            (true, false) => statement,
            (true, true) => statement.asked_by([Cue::from(name), Topic::Sum.into(), Topic::Value.into()]),
            (false, _) => statement.asked_by([name]),
        }
    }

    /// Says nothing if the label has too many values for all to be compared.
    fn by_label(&self, label: &str, number: &str, terms: &Value, scope: &str) -> Vec<Statement> {
        let buckets = terms["buckets"].as_array().filter(|_| terms["sum_other_doc_count"] == 0);
        let measures: [(_, _, &[Topic]); 3] = [
            ("average", "avg", &[Topic::Average, Topic::Each]),
            ("total", "sum", &[Topic::Sum, Topic::Total, Topic::Value]),
            ("largest", "max", &[Topic::Most]),
        ];
        let mut statements = Vec::new();
        for (word, member, topics) in measures {
            let measured =
                |bucket: &Value| Some((key_of(bucket), rounded(bucket["number"][member].as_f64()?)));
            let mut values = Vec::from_iter(buckets.into_iter().flatten().filter_map(measured));
            values.sort_by(|(_, one), (_, other)| other.total_cmp(one));
            if values.is_empty() {
                continue;
            }
            let ranked = listed(values.iter().map(|(key, value)| format!("{} ({value})", excerpt(key))));
            let statement =
                Statement::new(format!("The {word} {number} {scope}, by {label}, highest first: {ranked}."));
            let mut measure = vec![Cue::from(number)];
            if self.has_one_number {
                measure.extend([Topic::Average, Topic::Sum, Topic::Value].map(Cue::from));
            }
            let statement = statement.asked_by([label]).asked_by(measure).asked_by(topics.iter().copied());
            statements.push(statement.about([Topic::Which, Topic::Each, Topic::Most, Topic::Least]));
        }
        statements
    }
}

fn is_number(field: &CountableField) -> bool {
    field.value_type != ValueType::Label
}

fn of_values(field: &CountableField, terms: &Value, scope: &str) -> Vec<Statement> {
    let name = field.name.as_str();
    let buckets = terms["buckets"].as_array().map_or(&[][..], Vec::as_slice);
    let are_all = terms["sum_other_doc_count"] == 0;
    // Numbers that are mostly different are amounts, and say nothing by their counts.
    if buckets.is_empty() || (is_number(field) && buckets.len() > MOST_LISTED) {
        return Vec::new();
    }
    let keys = Vec::from_iter(buckets.iter().map(|bucket| excerpt(&key_of(bucket)).into_owned()));
    let numbers = buckets.iter().filter_map(|bucket| bucket["doc_count"].as_u64());
    let counts = Vec::from_iter(keys.iter().map(String::as_str).zip(numbers));
    let values = format!("{}{}", if are_all { "" } else { "over " }, count(counts.len(), "value"));
    let all = Statement::new(format!("The field {name} has {values} {scope}: {}.", with_counts(&counts)));
    let all = all.about([Topic::Which, Topic::Count, Topic::Each, Topic::Distinct, Topic::Value, Topic::Any]);
    let mut statements = vec![all];
    for extreme in extremes(name, &format!("documents {scope}"), &counts, are_all) {
        // The highest of some numbers is not the commonest.
        statements.push(if is_number(field) { extreme.asked_by([Topic::Frequency]) } else { extreme });
    }
    statements.into_iter().map(|statement| statement.asked_by([name])).collect()
}
