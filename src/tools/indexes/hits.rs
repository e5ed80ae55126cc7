//! Prints search hits from the text of the cluster's reply.

use crate::core::limits::Limits;
use crate::expr::json::{Printer, RawJson, Style};

const GSON: Style = Style { java_numbers: true, html_safe: true, omits_null_members: false };

/// Returns what `print` prints, spelled as upstream's Gson spells JSON. That takes six bytes for each
/// `<`, so a large text that would double its source keeps the source's spelling of the same values.
pub fn as_upstream_spells(source_size: usize, limits: &Limits, print: impl Fn(&mut Printer)) -> String {
    let mut out = Printer::new(GSON, limits.template_size.max(2 * source_size)).already_charged();
    print(&mut out);
    out.finish().unwrap_or_else(|_| {
        let mut out = Printer::unlimited(Style::SOURCE, source_size);
        print(&mut out);
        out.into_text()
    })
}

/// Prints the named members of a hit in that order, without the null members inside them. Upstream
/// prints `NaN` for the score of a sorted search, which is not JSON; here that is `null`.
pub fn print_hit<const N: usize>(hit: RawJson, names: [&str; N], out: &mut Printer) {
    let mut members = [None; N];
    for (name, member) in hit.members() {
        if let Some(position) = names.iter().position(|wanted| name.is(wanted)) {
            members[position] = Some(member);
        }
    }
    out.style.omits_null_members = true;
    out.push("{");
    for (name, member) in names.into_iter().zip(members) {
        if let Some(member) = member {
            out.push_name(name);
            out.push_json(member);
        }
    }
    out.push("}");
    out.style.omits_null_members = false;
}

/// Prints the member `notes`, if there are any.
pub fn print_notes(notes: &[String], out: &mut Printer) {
    if !notes.is_empty() {
        out.push_name("notes");
        out.push(&serde_json::json!(notes).to_string());
    }
}
