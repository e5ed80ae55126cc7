//! What `IndexSummaryTool` says of an index's fields.

use std::collections::BTreeSet;

use super::filters::meant;
use super::listed;
use crate::logs::{ANALYSED_TYPES, DATE_TYPES, Fields};
use crate::tools::{Cue, Statement, Topic};
use crate::triage::words::{count, first_of};

const MOST_FIELDS: usize = 60;
const NUMERIC_TYPES: &[&str] =
    &["long", "integer", "short", "byte", "unsigned_long", "double", "float", "half_float", "scaled_float"];
/// People ask for these kinds of field whether or not the index has any.
const KINDS: [(&str, Topic, &[&str]); 6] = [
    ("keyword", Topic::Keyword, &["keyword", "constant_keyword"]),
    ("text", Topic::Text, ANALYSED_TYPES),
    ("numeric", Topic::Numeric, NUMERIC_TYPES),
    ("date", Topic::Date, DATE_TYPES),
    ("ip", Topic::Address, &["ip", "ip_range"]),
    ("boolean", Topic::Boolean, &["boolean"]),
];

/// Each field in `wanted`, which has commas between them, gets a statement of its own.
pub fn mapping(index: &str, fields: &Fields, wanted: Option<&str>) -> Vec<Statement> {
    let types = fields.with_types();
    if types.is_empty() {
        // The Security plugin answers with no fields, and no error, to a caller who may not see them.
        let text = format!(
            "No fields of {index} could be seen: it has none, or the caller may not read its mapping."
        );
        return vec![Statement::new(text).about([Topic::Field, Topic::Type])];
    }
    let typed = first_of(MOST_FIELDS, types.iter().map(|(field, kind)| format!("{field} ({kind})")));
    let all = Statement::new(format!("{index} has {}: {typed}.", count(types.len(), "field")));
    let all = all.asked_by([Topic::Field, Topic::Type]).about([Topic::Count, Topic::Any, Topic::Name]);
    let mut statements = vec![all.of(Topic::Field)];

    for wanted in wanted.into_iter().flat_map(|list| list.split(',')) {
        let name = meant(wanted, types.iter().map(|(field, _)| *field));
        let Some((field, kind)) = types.iter().find(|(field, _)| Some(*field) == name) else {
            statements.push(Statement::new(format!("{index} has no field {wanted}.")).asked_by([wanted]));
            continue;
        };
        let of_types = [Topic::Type, Topic::Field].into_iter().chain(KINDS.map(|(_, topic, _)| topic));
        let typed = Statement::new(format!("In {index}, the field {field} has the type {kind}."));
        statements.push(typed.asked_by([*field]).asked_by(of_types).about([Topic::Any]));
    }

    let of_kind = |kind: &str, cue: Cue, types: &[&str]| {
        let text = match &fields.of_type(types)[..] {
            [] => format!("{index} has no {kind} field."),
            names => {
                format!("{index} has {}: {}.", count(names.len(), &format!("{kind} field")), listed(names))
            }
        };
        Statement::new(text).asked_by([cue]).about([Topic::Count, Topic::Any, Topic::Type]).of(Topic::Field)
    };
    for (kind, topic, types) in KINDS {
        statements.push(of_kind(kind, topic.into(), types));
    }
    let present = BTreeSet::from_iter(types.iter().map(|(_, kind)| kind.as_str()));
    for kind in present.into_iter().filter(|kind| KINDS.iter().all(|(listed, ..)| listed != kind)) {
        statements.push(of_kind(kind, kind.into(), &[kind]));
    }
    statements.into_iter().map(|statement| statement.about([Topic::Which, Topic::Index])).collect()
}
