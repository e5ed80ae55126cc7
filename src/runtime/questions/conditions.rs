//! Turns a question's words into conditions on an index's fields.

use std::cmp::Reverse;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::amounts::{self, Bound};
use super::question::{Part, Question, Span, split};
use crate::tools::{FieldValues, IndexValues, Topic};

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|\s)["'`“‘]([^"`“”‘]+?)["'`”’](?:\W|$)"#).expect("a fixed pattern"));
static MODELS_CONDITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w.@]+)\s*[:=<>][:=<>\s]*["']?([\w.-]+)"#).expect("a fixed pattern"));

pub struct Conditions<'a> {
    question: &'a Question,
    fields: &'a [FieldValues],
    /// The fields and values in the model's filter. They settle what the question's words leave open.
    suggested: Vec<(&'a FieldValues, &'a str)>,
    /// The values that a field may have, or with `true` may not have.
    values: IndexMap<(&'a str, bool), Vec<String>>,
    others: Vec<String>,
    /// Where each condition begins, with its field if it is one of `values`.
    places: Vec<(usize, Option<&'a str>)>,
    pub used: Vec<Span>,
    /// These say where a word was taken for a value that is spelt differently.
    pub remarks: Vec<String>,
}

impl<'a> Conditions<'a> {
    /// The words that are `used` already, such as the index's name, yield no condition.
    pub fn read(
        question: &'a Question,
        index: &'a IndexValues,
        models_filter: &'a str,
        used: Vec<Span>,
    ) -> Self {
        let suggested = MODELS_CONDITION.captures_iter(models_filter).filter_map(|found| {
            let (_, [name, value]) = found.extract();
            Some((index.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))?, value))
        });
        let mut conditions = Self {
            question,
            fields: &index.fields,
            suggested: suggested.collect(),
            values: IndexMap::new(),
            others: Vec::new(),
            places: Vec::new(),
            used,
            remarks: Vec::new(),
        };
        for bound in amounts::bounds(question, |position| conditions.is_free(position)) {
            conditions.compare(&bound);
        }
        conditions.find_phrases();
        conditions.find_values();
        conditions.find_numbers();
        conditions.find_synonyms();
        conditions.follow_model();
        conditions
    }

    /// Returns the conditions as `DocumentSummaryTool` takes them.
    pub fn filter(&self) -> Option<String> {
        let mut all = Vec::new();
        for ((field, is_negated), values) in &self.values {
            let each = values
                .iter()
                .map(|value| format!("{}{field}:{}", if *is_negated { "NOT " } else { "" }, quoted(value)));
            all.push(Vec::from_iter(each).join(if *is_negated { " AND " } else { " OR " }));
        }
        all.extend(self.others.iter().cloned());
        (!all.is_empty()).then(|| all.join(" AND "))
    }

    /// Whether "or" joins two conditions that the filter would have to join with AND.
    pub fn has_alternatives(&self) -> bool {
        let joints = self
            .question
            .words
            .iter()
            .enumerate()
            .filter(|(position, word)| word.is_in("or") && self.is_free(*position));
        joints.map(|(joint, _)| joint).any(|joint| {
            let before = self.places.iter().filter(|(start, _)| *start < joint).max();
            let after = self.places.iter().filter(|(start, _)| *start > joint).min();
            before.zip(after).is_some_and(|((_, one), (_, other))| one.is_none() || one != other)
        })
    }

    pub fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    /// Returns the fields that the question mentions other than in a condition.
    pub fn asked_fields(&self) -> Vec<&'a str> {
        let is_asked = |field: &&FieldValues| {
            self.question.naming(&field.name).iter().any(|span| self.is_free(span.start))
                || (field.is_text && self.question.mentions(&[Topic::Message]))
        };
        self.fields.iter().filter(is_asked).map(|field| field.name.as_str()).collect()
    }

    fn is_free(&self, position: usize) -> bool {
        self.question.words.get(position).is_some_and(|word| word.part != Part::Aside)
            && self.used.iter().all(|span| !span.contains(&position))
    }

    /// Returns the mention of a field that is nearest to a word, with how far away it is.
    fn nearest(&self, field: &FieldValues, position: usize) -> Option<(usize, Span)> {
        let spans = self.question.naming(&field.name).into_iter();
        spans.map(|span| (span.start.abs_diff(position), span)).min_by_key(|(distance, _)| *distance)
    }

    /// Marks the field's name as used, if it stands beside its condition.
    fn use_name(&mut self, field: &FieldValues, span: &Span) {
        let is_beside = |name: &Span| name.end + 2 >= span.start && name.start <= span.end + 1;
        self.used.extend(self.question.naming(&field.name).into_iter().filter(is_beside));
    }

    fn add_value(&mut self, field: &'a FieldValues, value: &str, span: Span) {
        let negation = self.question.negation_of(span.start);
        let values = self.values.entry((&field.name, negation.is_some())).or_default();
        if values.iter().all(|known| known != value) {
            values.push(value.to_owned());
        }
        self.places.push((span.start, Some(&field.name)));
        self.use_name(field, &span);
        self.used.extend(negation);
        self.used.push(span);
    }

    /// The field is the nearest that is named, or else the only numeric one, or else the model's.
    fn compare(&mut self, bound: &Bound) {
        let numeric = Vec::from_iter(self.fields.iter().filter(|field| field.is_numeric));
        let named = numeric.iter().filter_map(|field| Some((*field, self.nearest(field, bound.position)?.0)));
        let named = named.min_by_key(|(_, distance)| *distance).map(|(field, _)| field);
        let only = numeric.first().copied().filter(|_| numeric.len() == 1);
        let suggested = self
            .suggested
            .iter()
            .find(|(field, value)| field.is_numeric && value.parse() == Ok(bound.number));
        let unit = self.question.words.get(bound.position + 1);
        let is_in_seconds = unit.is_some_and(|unit| unit.is_in("s sec secs second seconds"));
        let is_in_millis =
            |field: &&FieldValues| split(&field.name).iter().any(|part| part.is_in("ms millis"));
        let (field, number) = match numeric.iter().copied().find(is_in_millis).filter(|_| is_in_seconds) {
            Some(field) => (Some(field), bound.number * 1000.0),
            None => {
                let scale = if unit.is_some_and(|unit| unit.is_in("k thousand")) { 1000.0 } else { 1.0 };
                (named.or(only).or(suggested.map(|(field, _)| *field)), bound.number * scale)
            }
        };
        // "Over 3 days old" compares a time, and no number in the document.
        let is_a_time = unit.is_some_and(|unit| unit.is_in("minutes hours days weeks months"));
        let Some(field) = field.filter(|_| !is_a_time) else { return };
        // Only its name can say which unit a field has.
        let knows_seconds = split(&field.name).iter().any(|part| part.is_in("ms millis s sec secs seconds"));
        if (is_in_seconds && !knows_seconds)
            || unit.is_some_and(|unit| unit.is_in("m million bn billion kb mb gb"))
        {
            return;
        }
        let negation = self.question.negation_of(bound.span.start);
        // The opposite of a range is no single condition, so those words are left over and the question is declined.
        if negation.is_some() && self.question.words[bound.span.start].is_in("between") {
            return;
        }
        let not = if negation.is_some() { "NOT " } else { "" };
        self.others.push(format!("{not}{}:{}{number}", field.name, bound.operator));
        self.places.push((bound.position, None));
        let has_unit =
            is_in_seconds || unit.is_some_and(|unit| unit.is_in("k thousand years dollars euros usd eur"));
        let span = bound.span.start..bound.span.end.max(bound.position + 1 + usize::from(has_unit));
        self.use_name(field, &span);
        self.used.extend(negation);
        self.used.push(span);
    }

    /// Text is searched for if it is in quotes, or follows a word such as "mentions".
    fn find_phrases(&mut self) {
        let words = &self.question.words;
        let mut spans = Vec::new();
        for quote in QUOTED.captures_iter(&self.question.text).filter_map(|found| found.get(1)) {
            let first_from = |byte: usize| words.partition_point(|word| word.bytes.start < byte);
            spans.push(first_from(quote.start())..first_from(quote.end()));
        }
        let verb =
            words.iter().position(|word| word.is_in("mention mentions mentioning contain containing saying"));
        if let Some(verb) = verb.filter(|_| spans.is_empty()) {
            let rest =
                (verb + 1..words.len()).skip_while(|position| words[*position].is_in("the word phrase text"));
            let goes_on = |position: &usize| {
                self.is_free(*position)
                    && words[*position].clause == words[verb].clause
                    && !words[*position].is_in("in are")
            };
            let rest = Vec::from_iter(rest.take_while(goes_on));
            spans.extend(rest.first().map(|start| *start..start + rest.len()));
        }
        for span in spans.into_iter().filter(|span| !span.is_empty()) {
            let phrase = self.question.typed(&span);
            let is_known = |field: &FieldValues| {
                field.values.iter().chain([&field.name]).any(|known| known.eq_ignore_ascii_case(phrase))
            };
            if self.is_free(span.start) && !self.fields.iter().any(is_known) && !phrase.contains('"') {
                // A condition without a field belongs to any field.
                self.places.push((span.start, None));
                let negation = self.question.negation_of(span.start);
                self.others.push(format!("{}\"{phrase}\"", if negation.is_some() { "NOT " } else { "" }));
                self.used.extend(negation);
                self.used.extend(verb.map(|verb| verb..verb + 1));
                self.used.extend(self.question.spans(Topic::Message));
                self.used.push(span);
            }
        }
    }

    fn find_values(&mut self) {
        let mut found = Vec::new();
        for field in self.fields {
            for value in field.values.iter().filter(|value| !value.contains(['"', '*'])) {
                for span in self.question.find(&split(value)) {
                    // A value such as `US` or `A` is also an everyday word, unless it is written the same way.
                    let is_everyday = span.clone().all(|position| self.question.words[position].is_filler());
                    let is_as_written =
                        self.question.typed(&span) == value && value.contains(char::is_uppercase);
                    let distance =
                        self.nearest(field, span.start).map_or(usize::MAX, |(distance, _)| distance);
                    if !is_everyday || is_as_written || distance <= 1 {
                        found.push((field, value, span, distance));
                    }
                }
            }
        }
        found.sort_by_key(|(_, _, span, distance)| (Reverse(span.len()), *distance));
        for (field, value, span, _) in found {
            if span.clone().all(|position| self.is_free(position)) {
                self.add_value(field, value, span);
            }
        }
    }

    /// Reads a class of HTTP statuses such as `5xx`, and a number that stands beside a field's name.
    fn find_numbers(&mut self) {
        for (position, word) in self.question.words.iter().enumerate() {
            let Some(number) = word.number().filter(|_| self.is_free(position)) else { continue };
            if self.question.words.get(position + 1).is_some_and(|next| next.is_in("xx")) {
                let is_status =
                    |value: &String| value.parse().is_ok_and(|code: u16| (100..600).contains(&code));
                let statuses = self
                    .fields
                    .iter()
                    .find(|field| !field.values.is_empty() && field.values.iter().all(is_status));
                if let Some(field) = statuses.filter(|_| self.question.negation_of(position).is_none()) {
                    let (name, least) = (&field.name, number * 100.0);
                    self.others.push(format!("{name}:>={least} AND {name}:<{}", least + 100.0));
                    self.places.push((position, None));
                    self.use_name(field, &(position..position + 2));
                    self.used.push(position..position + 2);
                }
                continue;
            }
            let is_beside = |field: &&FieldValues| {
                self.nearest(field, position).is_some_and(|(distance, _)| distance <= 2)
            };
            if let Some(field) = self.fields.iter().filter(|field| field.is_numeric).find(is_beside) {
                self.add_value(field, &word.text, position..position + 1);
            }
        }
    }

    /// Takes "failed" for a value such as `ERROR`, and "warnings" for one that it starts with.
    fn find_synonyms(&mut self) {
        for position in 0..self.question.words.len() {
            let is_failure = self.question.is_about(position, &[Topic::Failure]);
            if !self.is_free(position) || !(is_failure || self.question.is_unknown(position)) {
                continue;
            }
            let word = &self.question.words[position].text;
            for field in self.fields.iter().filter(|field| !field.is_numeric) {
                let is_meant = |value: &&String| match split(value).len() {
                    1 if is_failure => Question::new(value).mentions(&[Topic::Failure]),
                    1 => value.len() >= 4 && word.starts_with(&value.to_lowercase()),
                    _ => false,
                };
                let meant = Vec::from_iter(field.values.iter().filter(is_meant));
                for value in &meant {
                    self.add_value(field, value, position..position + 1);
                }
                if !meant.is_empty() {
                    break;
                }
            }
        }
    }

    /// A model's condition stands if its value is a word of the question that nothing else explains. It may also
    /// know that a proper name, such as Spain, means a value that the field really has.
    fn follow_model(&mut self) {
        for (field, value) in self.suggested.clone() {
            let is_open = |span: &Span| {
                span.clone().all(|position| self.is_free(position))
                    && (self.question.is_unknown(span.start)
                        || self.question.words[span.start].number().is_some())
            };
            let is_field = self.fields.iter().any(|field| field.name.eq_ignore_ascii_case(value));
            let is_fitting = !is_field && field.is_numeric == value.parse::<f64>().is_ok();
            let typed = self.question.find(&split(value)).into_iter().find(is_open).filter(|_| is_fitting);
            let is_proper_name = |span: &Span| {
                span.start > 0
                    && self.question.words[span.start - 1].clause == self.question.words[span.start].clause
                    && self.question.typed(span).starts_with(char::is_uppercase)
            };
            let mut words = (0..self.question.words.len()).map(|position| position..position + 1);
            let proper_name = words.find(|span| is_open(span) && is_proper_name(span));
            let real = field.values.iter().find(|real| real.eq_ignore_ascii_case(value));
            match (typed, proper_name.zip(real)) {
                // A proper name is often stored as a code, and a search for the name would then find nothing.
                (Some(span), _)
                    if !is_proper_name(&span) || field.values.iter().any(|value| value.len() > 3) =>
                {
                    self.add_value(field, value, span)
                }
                (None, Some((span, real))) if !self.values.keys().any(|(name, _)| *name == field.name) => {
                    self.remarks.push(format!(
                        "The model took [{}] for {}:{real}.",
                        self.question.typed(&span),
                        field.name
                    ));
                    self.add_value(field, real, span);
                }
                _ => {}
            }
        }
    }
}

fn quoted(value: &str) -> String {
    let is_plain = value.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    if is_plain { value.to_owned() } else { format!("\"{value}\"") }
}
