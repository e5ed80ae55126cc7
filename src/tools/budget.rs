//! Fits an output into the bytes that a model may be given. Whole rows go, JSON stays valid, and
//! the result says what was cut.

use serde_json::{Map, Value, json};

/// An object with more members than this is a list of rows, such as `nodes` or `indices`.
const RECORD_MEMBERS: usize = 12;
/// Kept free for saying what was cut.
const RESERVE: usize = 400;

/// `notes` go into the result, because a model sees no headers. `advice` says how to get the rest.
pub fn fit(output: &str, notes: &[String], advice: &str, budget: usize) -> String {
    if notes.is_empty() && output.len() <= budget {
        return output.to_owned();
    }
    let mut members = match serde_json::from_str(output) {
        Ok(Value::Object(members)) => members,
        Ok(Value::Array(rows)) => {
            Map::from_iter([("total".to_owned(), rows.len().into()), ("rows".to_owned(), rows.into())])
        }
        _ => return fit_lines(output, notes, advice, budget),
    };
    if !notes.is_empty() {
        members.insert("notes".to_owned(), notes.into());
    }
    let whole = Value::from(members);
    if size(&whole) <= budget {
        return whole.to_string();
    }
    let mut room = budget.saturating_sub(RESERVE);
    loop {
        let mut cuts = Vec::new();
        let mut part = shrink(&whole, room, "$", &mut cuts);
        cuts.truncate(3);
        part["truncated"] = json!({"cut": cuts, "advice": advice});
        if !notes.is_empty() && part.get("notes").is_none() {
            part["notes"] = shrink(&whole["notes"], budget / 4, "$", &mut Vec::new());
        }
        match part.to_string() {
            text if text.len() <= budget => return text,
            _ if room == 0 => return json!({"truncated": {"advice": advice}}).to_string(),
            _ => room = room * 3 / 4,
        }
    }
}

fn fit_lines(text: &str, notes: &[String], advice: &str, budget: usize) -> String {
    let notes: String = notes.iter().map(|note| format!("\nNote: {note}")).collect();
    if text.len() + notes.len() <= budget {
        return format!("{text}{notes}");
    }
    let notes = start_of(&notes, budget / 4);
    let kept = start_of(text, budget.saturating_sub(notes.len() + advice.len() + 100));
    let (lines, bytes) = (text.lines().count(), text.len());
    format!(
        "{kept}\n[Cut: {} of {lines} lines, {} of {bytes} bytes. {advice}]{notes}",
        kept.lines().count(),
        kept.len()
    )
}

/// Whole lines, unless even the first is too long.
fn start_of(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let start = &text[..text.floor_char_boundary(room)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| if lines.is_empty() { start } else { lines })
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

fn shrink(value: &Value, room: usize, path: &str, cuts: &mut Vec<Value>) -> Value {
    let mut cut = |shown: usize, of: usize, unit: &str| {
        cuts.extend((shown < of).then(|| json!({"path": path, "shown": shown, "of": of, "unit": unit})))
    };
    let fitting = |sizes: &mut dyn Iterator<Item = usize>| {
        sizes
            .scan(1, |used, size| {
                *used += size + 1;
                (*used <= room).then_some(())
            })
            .count()
    };
    match value {
        Value::String(text) => {
            let kept = start_of(text, room.saturating_sub(2));
            cut(kept.len(), text.len(), "bytes");
            kept.into()
        }
        Value::Array(rows) => {
            let whole = fitting(&mut rows.iter().map(size));
            cut(whole.max(1), rows.len(), "rows");
            match rows.first() {
                Some(first) if whole == 0 => {
                    json!([shrink(first, room.saturating_sub(2), &format!("{path}[0]"), cuts)])
                }
                _ => rows[..whole].into(),
            }
        }
        Value::Object(members) => {
            let whole = fitting(&mut members.iter().map(|(name, member)| name.len() + 3 + size(member)));
            let is_record = members.len() <= RECORD_MEMBERS
                || members.values().any(|member| size(member) > room / 2)
                    && members.values().any(|member| !member.is_object());
            let kept = if is_record { members.len().min(room / 40).max(whole).max(1) } else { whole.max(1) };
            cut(kept, members.len(), "members");
            share(members.iter().take(kept).collect(), room, path, cuts)
        }
        scalar => scalar.clone(),
    }
}

/// Small members stay whole, and the large ones split what is left.
fn share(members: Vec<(&String, &Value)>, mut room: usize, path: &str, cuts: &mut Vec<Value>) -> Value {
    let mut result: Map<_, _> = members.iter().map(|(name, _)| ((*name).clone(), Value::Null)).collect();
    let mut by_size: Vec<_> =
        members.into_iter().map(|(name, member)| (size(member), name, member)).collect();
    by_size.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
    room = room.saturating_sub(result.keys().map(|name| name.len() + 4).sum());
    while let Some((whole, name, member)) = by_size.pop() {
        let own = room / (by_size.len() + 1);
        result[name] =
            if whole <= own { member.clone() } else { shrink(member, own, &format!("{path}.{name}"), cuts) };
        room = room.saturating_sub(size(&result[name]));
    }
    result.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::json::tests::any_json;

    fn fitted(output: &Value, notes: &[String]) -> Value {
        serde_json::from_str(&fit(&output.to_string(), notes, "Page on.", 1024)).unwrap()
    }

    #[test]
    fn whole_rows_go_and_the_total_stays() {
        let rows: Vec<_> = (0..500).map(|n| json!({"id": n, "name": "x".repeat(40)})).collect();
        let answer = fitted(&json!({"total": 9000, "alerts": rows}), &["One team's view.".to_owned()]);
        let shown = answer["alerts"].as_array().unwrap();
        assert!(shown.len() > 5 && shown[..] == rows[..shown.len()]);
        assert_eq!((&answer["total"], &answer["notes"]), (&json!(9000), &json!(["One team's view."])));
        assert_eq!(
            answer["truncated"],
            json!({"cut": [{"path": "$.alerts", "shown": shown.len(), "of": 500, "unit": "rows"}], "advice": "Page on."})
        );
        assert_eq!(fitted(&json!(rows), &[])["total"], 500);
    }

    #[test]
    fn a_map_of_many_things_loses_whole_members() {
        let indices: Value =
            (0..300).map(|n| (format!("logs-{n}"), json!({"docs": n, "state": "open"}))).collect();
        let answer = fitted(&json!({"indices": indices}), &[]);
        assert!(answer["indices"].as_object().unwrap().iter().all(|(name, index)| *index == indices[name]));
        assert_eq!(answer["truncated"]["cut"][0]["of"], 300);
    }

    #[test]
    fn text_loses_whole_lines() {
        let text = fit(&"a row of text\n".repeat(200), &["Partial.".to_owned()], "Page on.", 1024);
        assert!(
            text.contains("a row of text\n[Cut: ")
                && text.contains("of 200 lines")
                && text.ends_with("Page on.]\nNote: Partial."),
            "{text}"
        );
    }

    proptest! {
    #![proptest_config(crate::expr::seeded())]

    #[test]
    fn any_output_fits_and_says_if_it_was_cut(value in any_json(), copies in 1..60usize, text in ".{0,900}") {
        let output = json!({"rows": vec![value; copies], "text": text}).to_string();
        let answer = fit(&output, &[], "Page on.", 1024);
        prop_assert!(answer.len() <= 1024 && fit(&text, &[], "Page on.", 1024).len() <= 1024);
        let parsed: Value = serde_json::from_str(&answer).unwrap();
        prop_assert_eq!(parsed.get("truncated").is_some(), output.len() > 1024);
    }
    }
}
