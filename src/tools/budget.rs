//! Fits an output into the bytes that a model may be given. Whole rows go, JSON stays valid, and
//! the result says what was cut.

use serde_json::{Map, Value, json};

use crate::core::error::excerpt;
use crate::core::work;
use crate::expr::json::{Printer, RawJson, Style};

/// An object with more members than this is a list of rows, such as `nodes` or `indices`.
const RECORD_MEMBERS: usize = 12;
/// This many bytes are kept free for saying what was cut.
const RESERVE: usize = 400;
/// Each level of a value that is too large takes another pass over it.
const MAX_LEVELS: usize = 32;
const NOTE: &str = "\nNote: ";

/// `notes` go into the result, because a model sees no headers. `advice` says how to get the rest.
pub fn fit(output: &str, notes: &[String], advice: &str, budget: usize) -> String {
    if notes.is_empty() && output.len() <= budget {
        return output.to_owned();
    }
    work::linear(output.len(), || match RawJson::parse_structure(output) {
        Some(json) => fit_object(with_notes(json, notes), notes, advice, budget),
        None => fit_lines(output, notes, advice, budget),
    })
}

/// Cuts what `fit` gave to a smaller budget, and keeps its notes.
pub fn fit_again(fitted: &str, advice: &str, budget: usize) -> String {
    let mut parts = fitted.split(NOTE);
    let output = parts.next().unwrap_or_default();
    fit(output, &Vec::from_iter(parts.map(str::to_owned)), advice, budget)
}

/// Returns the notes that `fit` put into an output.
pub fn notes_in(fitted: &str) -> Vec<String> {
    let Some(json) = RawJson::parse_structure(fitted) else {
        return fitted.split(NOTE).skip(1).map(str::to_owned).collect();
    };
    let listed = json.members().find(|(name, _)| name.is("notes"));
    listed.and_then(|(_, notes)| serde_json::from_str(notes.text()).ok()).unwrap_or_default()
}

/// Returns a compact object that holds the output and the notes.
fn with_notes(output: RawJson, notes: &[String]) -> String {
    let listed_notes = json!(notes).to_string();
    let mut out = Printer::unlimited(Style::SOURCE, output.text().len() + listed_notes.len());
    out.push("{");
    if output.is_array() {
        out.push_name("total");
        out.push(&output.elements().count().to_string());
        out.push_name("rows");
        out.push_json(output);
    }
    for (name, member) in output.members().filter(|(name, _)| notes.is_empty() || !name.is("notes")) {
        out.push_raw_name(name);
        out.push_json(member);
    }
    if !notes.is_empty() {
        out.push_name("notes");
        out.push(&listed_notes);
    }
    out.push("}");
    out.into_text()
}

fn fit_object(whole: String, notes: &[String], advice: &str, budget: usize) -> String {
    if whole.len() <= budget {
        return whole;
    }
    let mut room = budget.saturating_sub(RESERVE);
    loop {
        let mut shrinker = Shrinker::default();
        let mut part = shrinker.shrink(RawJson::from_checked(&whole), room, "$");
        part["truncated"] = json!({"cut": shrinker.cuts, "advice": advice});
        if !notes.is_empty() && part.get("notes").is_none() {
            let notes = json!(notes).to_string();
            part["notes"] = Shrinker::default().shrink(RawJson::from_checked(&notes), budget / 4, "$");
        }
        match part.to_string() {
            text if text.len() <= budget => return text,
            _ if room == 0 => return json!({"truncated": {"advice": advice}}).to_string(),
            _ => room = room * 3 / 4,
        }
    }
}

fn fit_lines(text: &str, notes: &[String], advice: &str, budget: usize) -> String {
    let notes: String = notes.iter().map(|note| format!("{NOTE}{note}")).collect();
    if text.len() + notes.len() <= budget {
        return format!("{text}{notes}");
    }
    let notes = start_of(&notes, budget / 4);
    let kept = start_of(text, budget.saturating_sub(notes.len() + advice.len() + 100));
    let lines = text.lines().count();
    let bytes = text.len();
    format!(
        "{kept}\n[Cut: {} of {lines} lines, {} of {bytes} bytes. {advice}]{notes}",
        kept.lines().count(),
        kept.len()
    )
}

/// Returns the whole lines that fit, or the start of the first if even that is too long.
fn start_of(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let start = &text[..text.floor_char_boundary(room)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| if lines.is_empty() { start } else { lines })
}

/// Cuts compact JSON down to a size. Only the parts that are kept are parsed.
#[derive(Default)]
struct Shrinker {
    /// These describe the first few cuts.
    cuts: Vec<Value>,
    level: usize,
}

impl Shrinker {
    fn record_cut(&mut self, path: &str, shown: usize, of: usize, unit: &str) {
        if shown < of && self.cuts.len() < 3 {
            self.cuts.push(json!({"path": path, "shown": shown, "of": of, "unit": unit}));
        }
    }

    fn shrink(&mut self, value: RawJson, room: usize, path: &str) -> Value {
        if let Some(text) = value.as_string() {
            let kept = start_of(&text, room.saturating_sub(2));
            self.record_cut(path, kept.len(), text.len(), "bytes");
            return kept.into();
        }
        if !value.is_array() && !value.is_object() {
            return parsed(value);
        }
        if self.level == MAX_LEVELS {
            self.record_cut(path, 0, size(value), "bytes");
            return Value::Null;
        }
        self.level += 1;
        let part = if value.is_array() {
            self.shrink_array(value, room, path)
        } else {
            self.shrink_object(value, room, path)
        };
        self.level -= 1;
        part
    }

    fn shrink_array(&mut self, rows: RawJson, room: usize, path: &str) -> Value {
        let whole = count_fitting(rows.elements().map(size), room);
        self.record_cut(path, whole.max(1), rows.elements().count(), "rows");
        match rows.elements().next() {
            Some(first) if whole == 0 => {
                json!([self.shrink(first, room.saturating_sub(2), &format!("{path}[0]"))])
            }
            _ => rows.elements().take(whole).map(parsed).collect(),
        }
    }

    /// A record keeps its members and shrinks them. A list of rows loses whole members.
    fn shrink_object(&mut self, object: RawJson, room: usize, path: &str) -> Value {
        let whole = count_fitting(object.members().map(|(name, member)| size(name) + 1 + size(member)), room);
        let mut count = 0;
        let mut has_large_member = false;
        let mut holds_only_objects = true;
        for member in object.children() {
            count += 1;
            has_large_member |= size(member) > room / 2;
            holds_only_objects &= member.is_object();
        }
        let is_record = count <= RECORD_MEMBERS || (has_large_member && !holds_only_objects);
        let kept = if is_record { count.min(room / 40).max(whole).max(1) } else { whole.max(1) };
        self.record_cut(path, kept, count, "members");
        self.share(object.members().take(kept), room, path)
    }

    /// Small members stay whole, and the large ones split the room that is left.
    fn share<'a>(
        &mut self,
        members: impl Iterator<Item = (RawJson<'a>, RawJson<'a>)>,
        mut room: usize,
        path: &str,
    ) -> Value {
        let mut by_size: Vec<_> =
            members.map(|(name, member)| (name.as_string().unwrap_or_default(), member)).collect();
        let mut result: Map<_, _> = by_size.iter().map(|(name, _)| (name.to_string(), Value::Null)).collect();
        by_size.sort_by_key(|(_, member)| std::cmp::Reverse(size(*member)));
        room = room.saturating_sub(result.keys().map(|name| name.len() + 4).sum());
        while let Some((name, member)) = by_size.pop() {
            let own_room = room / (by_size.len() + 1);
            let part = if size(member) <= own_room {
                parsed(member)
            } else {
                self.shrink(member, own_room, &format!("{path}.{}", excerpt(&name)))
            };
            room = room.saturating_sub(part.to_string().len());
            result.insert(name.into_owned(), part);
        }
        result.into()
    }
}

fn size(value: RawJson) -> usize {
    value.text().len()
}

/// A value that nests too deep to parse, or a number beyond a double's range, is kept as text.
fn parsed(value: RawJson) -> Value {
    value.read().unwrap_or_else(|| value.text().into())
}

/// Returns how many items of these sizes fit, with brackets and commas.
fn count_fitting(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    let mut used = 1;
    let fits = |size: &usize| {
        used += size + 1;
        used <= room
    };
    sizes.take_while(fits).count()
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
    fn a_deep_output_is_cut_too() {
        let deep = format!("{}{}", "[".repeat(20_000), "]".repeat(20_000));
        let answer: Value = fit(&deep, &[], "Page on.", 1024).parse().unwrap();
        assert_eq!(answer["truncated"]["cut"][0]["shown"], 0);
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
