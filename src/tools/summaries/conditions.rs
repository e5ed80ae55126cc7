//! Turns conditions such as `level:ERROR AND took:>500` into query clauses. No value becomes syntax, and
//! what cannot be read is refused, because it would otherwise match nothing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::filters::meant;
use crate::core::error::{Error, Result};
use crate::logs::Fields;

const MOST_CONDITIONS: usize = 50;

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""[^"]*"|(?<and>\s+(?i:and|&&)\s+)|(?<or>\s+(?i:or|\|\|)\s+)|(?<comma>,?\s+|,)-?[a-zA-Z_@][\w.@]*[:=<>]"#)
        .expect("a fixed pattern")
});
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?s)^(?<not>-|(?i:not)\s+)?(?:(?<field>[^"':=<>!]+)(?<operator>[:=<>!][:=<>! ]*))?(?<value>.*)$"#,
    )
    .expect("a fixed pattern")
});

pub struct Conditions<'a> {
    pub fields: &'a Fields,
    /// A field that is taken for another adds a sentence here.
    pub remarks: &'a mut Vec<String>,
}

impl Conditions<'_> {
    /// Returns clauses that all have to match. `OR` binds more tightly than `AND`.
    pub fn read(&mut self, filter: &str) -> Result<Vec<Value>> {
        let groups = split(filter);
        if groups.iter().map(Vec::len).sum::<usize>() > MOST_CONDITIONS {
            return Err(refusal(filter, &format!("it has more than {MOST_CONDITIONS} conditions")));
        }
        let mut clauses = Vec::new();
        for choices in groups {
            let mut field = None;
            let choices: Vec<_> =
                choices.iter().map(|text| self.clause(text, &mut field)).collect::<Result<_>>()?;
            clauses.push(json!({"bool": {"should": choices, "minimum_should_match": 1}}));
        }
        Ok(clauses)
    }

    /// A value by itself belongs to the `last_field`, as in `level:(ERROR OR WARN)`, or else to any field.
    fn clause(&mut self, condition: &str, last_field: &mut Option<String>) -> Result<Value> {
        let parts = CONDITION.captures(condition.trim_matches(['(', ')', ' ']));
        let part = |name| parts.as_ref().and_then(|parts| parts.name(name)).map(|part| part.as_str().trim());
        if let Some(written) = part("field") {
            *last_field = Some(self.field(written, condition)?);
        }
        let value = part("value").unwrap_or_default().trim_matches(['(', ')', '"', '\'']);
        if value.is_empty() || value.starts_with(['[', '{']) {
            return Err(refusal(condition, "a condition has one value"));
        }
        let operator = part("operator").unwrap_or_default().replace([':', ' '], "");
        let clause = match (last_field.as_deref(), operator.as_str()) {
            (None, _) => json!({"multi_match": {"query": value, "type": "phrase", "lenient": true}}),
            (Some(field), "" | "=" | "==") => self.equal(field, value),
            (Some(field), "!=" | "<>") => json!({"bool": {"must_not": self.equal(field, value)}}),
            (Some(field), ">") => json!({"range": {field: {"gt": value}}}),
            (Some(field), ">=") => json!({"range": {field: {"gte": value}}}),
            (Some(field), "<") => json!({"range": {field: {"lt": value}}}),
            (Some(field), "<=") => json!({"range": {field: {"lte": value}}}),
            _ => return Err(refusal(condition, "there is no such operator")),
        };
        // Only a nested query sees the values of a nested field. Any other would find nothing.
        let clause = match last_field.as_deref().and_then(|field| self.fields.nested_path(field)) {
            Some(path) => json!({"nested": {"path": path, "query": clause, "ignore_unmapped": true}}),
            None => clause,
        };
        Ok(if part("not").is_some() { json!({"bool": {"must_not": clause}}) } else { clause })
    }

    fn field(&mut self, written: &str, condition: &str) -> Result<String> {
        if self.fields.has(written) {
            return Ok(written.to_owned());
        }
        let names = self.fields.with_types();
        let Some(field) = meant(written, names.iter().map(|(name, _)| *name)) else {
            return Err(refusal(
                condition,
                &format!("there is no such field. {}", self.fields.suggest(written)),
            ));
        };
        self.remarks.push(format!("There is no field [{written}], so this uses {field}."));
        Ok(field.to_owned())
    }

    fn equal(&self, field: &str, value: &str) -> Value {
        if value == "*" {
            json!({"exists": {"field": field}})
        } else if value.contains('*') || self.fields.has_type(field, &["keyword"]) {
            // Only `*` is a wildcard here, so a path or a URL matches itself.
            let pattern = value.replace('\\', r"\\").replace('?', r"\?");
            json!({"wildcard": {field: {"value": pattern, "case_insensitive": true}}})
        } else {
            json!({"match_phrase": {field: value}})
        }
    }
}

/// Returns the conditions that all have to hold, each as its alternatives. Quoted text is not split.
fn split(filter: &str) -> Vec<Vec<&str>> {
    let (mut groups, mut choices, mut start) = (Vec::new(), Vec::new(), 0);
    for found in SEPARATOR.captures_iter(filter) {
        let Some(separator) = ["and", "or", "comma"].into_iter().find_map(|name| found.name(name)) else {
            continue;
        };
        let before = &filter[start..separator.start()];
        if before.trim().eq_ignore_ascii_case("not") {
            continue;
        }
        choices.push(before);
        start = separator.end();
        if found.name("or").is_none() {
            groups.push(std::mem::take(&mut choices));
        }
    }
    choices.push(&filter[start..]);
    groups.push(choices);
    groups
}

fn refusal(condition: &str, problem: &str) -> Error {
    let advice = r#"Call it again with "filter": "all", or with conditions such as a:x AND b:>5"#;
    Error::bad_parameter("filter", condition, format!("{}. {advice}", problem.trim_end_matches(['.', ' '])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn conditions_come_apart_where_they_were_joined(
            groups in prop::collection::vec(prop::collection::vec(r#"(-|NOT )?f[a-z]{0,4}(:|>=)(v[0-9é]{0,3}|"a OR b:c")"#, 1..3), 1..4),
            and in " AND | and |, ",
        ) {
            // After a comma, only a field's name shows that a new condition begins.
            prop_assume!(and != ", " || !groups.iter().any(|group| group[0].starts_with("NOT")));
            let filter = Vec::from_iter(groups.iter().map(|choices| choices.join(" OR "))).join(&and);
            prop_assert_eq!(split(&filter), groups);
        }
    }
}
