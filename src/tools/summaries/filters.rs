//! Filters as a model writes them. One that cannot be used is left out, and the answer says so first,
//! because a small model gives up after an error.

use jiff::{Span, SpanRelativeTo};

use crate::time::{Time, TimeRange, ago, span};

/// Returns a filter's value, unless that is one of the ways of saying "no filter".
pub fn narrowing(value: Option<&str>) -> Option<&str> {
    let is_no_filter = |text: &str| {
        ["", "*", "all", "any", "none", "null", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
    };
    value.map(str::trim).filter(|text| !is_no_filter(text))
}

/// Returns the name that is meant, in any letter case and with any separators, or the only one that holds the words.
pub fn meant<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let folded = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let wanted = Some(folded(wanted)).filter(|wanted| !wanted.is_empty())?;
    let mut holding: Vec<_> = names.into_iter().filter(|name| folded(name).contains(&wanted)).collect();
    holding.sort_unstable();
    holding.dedup();
    match holding[..] {
        [only] => Some(only),
        _ => holding.into_iter().find(|name| folded(name) == wanted),
    }
}

/// Returns the name that a filter means. If there is none, a sentence is added to `dropped`.
pub fn known<'a>(kind: &str, wanted: &str, names: &[&'a str], dropped: &mut Vec<String>) -> Option<&'a str> {
    let found = meant(wanted, names.iter().copied());
    if found.is_none() {
        dropped.push(format!("No single {kind} is known as [{wanted}], so this covers every {kind}."));
    }
    found
}

/// The time up to now that an answer covers.
#[derive(Default)]
pub struct Recent {
    /// This is `None` for all time.
    pub start: Option<i64>,
    /// Words such as ` in the last 2 h`, or none.
    pub words: String,
}

impl Recent {
    /// Reads `2h`, `7 days` or a time. Anything else adds a sentence to `dropped`.
    pub fn read(text: Option<&str>, dropped: &mut Vec<String>) -> Self {
        let Some(text) = narrowing(text) else { return Self::default() };
        let now = Time::now().millis();
        // `M` is months, so the letter case matters to a time, though not to a length.
        let moment = ago(text).parse::<TimeRange>().ok().filter(|_| text.ends_with('M'));
        let length = length_in(text).and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let millis = length.ok().and_then(|length| i64::try_from(length.abs().as_millis()).ok());
        if let Some(millis) = millis.filter(|millis| *millis > 0 && moment.is_none()) {
            return Self {
                start: Some(now.saturating_sub(millis).max(0)),
                words: format!(" in the last {}", span(millis)),
            };
        }
        if let Some(moment) = moment.or(text.parse().ok()).filter(|moment| (1..now).contains(&moment.first)) {
            return Self { start: Some(moment.first), words: format!(" since {}", Time::at(moment.first)) };
        }
        dropped
            .push(format!("The period [{text}] is not a length such as 2h or 7d, so this covers all time."));
        Self::default()
    }
}

/// Reads a length after words such as `the last`. A unit by itself, as in `past hour`, means one of it.
fn length_in(text: &str) -> Result<Span, jiff::Error> {
    let lowered = text.to_lowercase();
    let words = lowered.split([' ', '_', '-']);
    let length =
        Vec::from_iter(words.skip_while(|word| ["", "now", "in", "the", "last", "past"].contains(word)));
    let length = length.join(" ");
    length.parse().or_else(|_| format!("1 {length}").parse())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_it_is_written_but_never_guessed() {
        let names = ["checkout 5xx rate", "checkout latency", "disk", "disk full"];
        assert_eq!(meant("Checkout_5xx-rate", names), Some("checkout 5xx rate"));
        assert_eq!((meant("latency", names), meant("DISK", names)), (Some("checkout latency"), Some("disk")));
        assert_eq!((meant("checkout", names), meant("?", names)), (None, None));
    }

    #[test]
    fn a_period_is_a_length_or_is_said_to_be_left_out() {
        for text in ["2h", "2 hours", "now-2H", "last 120 minutes", "last_2h", "in the past 2 hours"] {
            assert_eq!(Recent::read(Some(text), &mut Vec::new()).words, " in the last 2 h", "{text}");
        }
        assert_eq!(Recent::read(Some("last hour"), &mut Vec::new()).words, " in the last 60 min");
        for text in ["lately", "now", "0h"] {
            let mut dropped = Vec::new();
            assert_eq!((Recent::read(Some(text), &mut dropped).start, dropped.len()), (None, 1), "{text}");
        }
        let month_ago = Recent::read(Some("1M"), &mut Vec::new()).start.unwrap();
        assert!(Time::now().millis() - month_ago > 27 * 86_400_000);
    }
}
