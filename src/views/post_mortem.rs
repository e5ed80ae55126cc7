//! The account of one incident, as Markdown to paste into a ticket.

use super::history;
use crate::history::{Event, PastEvent, PastFinding, Reading};
use crate::time::{Time, span};
use crate::triage::change::Change;
use crate::triage::words::some_of;

/// A list of changes is cut here, and says so.
const MOST_CHANGES: usize = 30;

/// A stretch of time in which one finding harmed clients.
struct Harm<'a> {
    start: Time,
    end: Option<Time>,
    /// This is the finding at its worst, and by preference when clients were seen to lose something.
    worst: &'a PastEvent,
}

/// `reading` has the findings of that incident alone. `notes` say what was cut from it.
pub fn markdown(id: &str, reading: &Reading, notes: &[String]) -> String {
    let Some(worst) =
        reading.findings.iter().min_by_key(|past| (past.work_in_progress.is_some(), past.finding.severity))
    else {
        return String::new();
    };
    let began = reading.findings.iter().map(|past| past.opened).min().unwrap_or(worst.opened);
    let ended = reading
        .findings
        .iter()
        .map(|past| past.closed)
        .collect::<Option<Vec<_>>>()
        .and_then(|ends| ends.into_iter().max());
    let overview = [
        format!(
            "Incident {id} on the cluster {}, {} at its worst.",
            reading.cluster,
            worst.finding.severity.word()
        ),
        format!("It lasted {}. All times are UTC.", stretch(began, ended, reading.until)),
        format!("Cause: {}", worst.finding.cause),
    ];
    let mut text = format!("# {}\n", escaped(&worst.finding.summary));
    list(&mut text, overview.into(), "");

    heading(&mut text, "What clients felt");
    let harms = reading.findings.iter().flat_map(harms_of);
    let harms = harms
        .map(|harm| format!("For {}: {}", stretch(harm.start, harm.end, reading.until), felt(harm.worst)));
    list(&mut text, harms.collect(), "No harm to clients was seen.");

    let touches = |change: &Change| reading.findings.iter().any(|past| past.finding.changes.contains(change));
    let (before, after): (Vec<_>, Vec<_>) = reading.changes.iter().partition(|change| change.at <= began);
    heading(&mut text, "What changed before");
    list(&mut text, changes(before, touches), "No change was seen in the 15 minutes before it.");
    heading(&mut text, "What was done, and what changed meanwhile");
    list(&mut text, changes(after, touches), "Nothing was recorded.");

    heading(&mut text, "How it went");
    let mut events = Vec::from_iter(
        reading.findings.iter().flat_map(|past| past.events.iter().map(move |event| (past, event))),
    );
    events.sort_by_key(|(_, event)| event.at);
    let events = events.into_iter().map(|(past, event)| {
        let label = match event.event {
            Event::Closed => "ended",
            _ if past.work_in_progress.is_some() => "work in progress",
            _ => event.severity.word(),
        };
        let subjects = if event.subjects.is_empty() {
            String::new()
        } else {
            format!(" ({})", some_of(&event.subjects))
        };
        format!("{}, {label}: {}{subjects}", history::time_of(event), event.summary)
    });
    list(&mut text, events.collect(), "");

    heading(&mut text, "Gaps in the record");
    let gaps = reading
        .gaps
        .iter()
        .map(|gap| format!("From {}. {}", gap.start.to_the_second(), history::blindness(gap)));
    list(&mut text, gaps.chain(notes.iter().cloned()).collect(), "The watcher saw all of this time.");
    text
}

fn harms_of(past: &PastFinding) -> Vec<Harm<'_>> {
    let mut harms: Vec<Harm> = Vec::new();
    for event in past.events.iter().filter(|_| past.work_in_progress.is_none()) {
        let is_harmful = event.harms_clients && event.event != Event::Closed;
        let rank = |event: &PastEvent| (event.losses.is_empty(), event.severity);
        match harms.last_mut().filter(|harm| harm.end.is_none()) {
            Some(harm) if !is_harmful => harm.end = Some(event.at),
            Some(harm) if rank(event) < rank(harm.worst) => harm.worst = event,
            None if is_harmful => harms.push(Harm { start: event.at, end: None, worst: event }),
            Some(_) | None => {}
        }
    }
    harms
}

fn felt(event: &PastEvent) -> String {
    if event.losses.is_empty() {
        return format!("{}. That can fail requests, but the nodes counted no such failures.", event.summary);
    }
    event.losses.join("; ")
}

fn stretch(start: Time, end: Option<Time>, now: Time) -> String {
    let length = span(end.unwrap_or(now).millis() - start.millis());
    match end {
        Some(end) => format!("{length}, from {} to {}", start.to_the_second(), end.to_the_second()),
        None => format!("{length} so far, since {}", start.to_the_second()),
    }
}

/// Those that touch the incident are kept before the others, and all are in order of time.
fn changes(mut all: Vec<&Change>, touches: impl Fn(&Change) -> bool) -> Vec<String> {
    all.sort_by_key(|change| (!touches(change) && !change.kind.is_an_act(), change.is_routine()));
    let left_out = all.split_off(all.len().min(MOST_CHANGES)).len();
    all.sort_by_key(|change| change.at);
    let line = |change: &Change| {
        let mark = if touches(change) { " (touches this incident)" } else { "" };
        format!("{}: {}{mark}", change.at.to_the_second(), history::change(change))
    };
    all.into_iter()
        .map(line)
        .chain((left_out > 0).then(|| format!("{left_out} more are in the history.")))
        .collect()
}

fn heading(text: &mut String, title: &str) {
    *text += &format!("\n## {title}\n");
}

fn list(text: &mut String, items: Vec<String>, if_empty: &str) {
    text.push('\n');
    if items.is_empty() {
        *text += &format!("{if_empty}\n");
    }
    for item in items {
        *text += &format!("- {}\n", escaped(&item));
    }
}

/// Names come from the cluster, and must not turn into markup, a link or a line of their own.
fn escaped(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let mut escaped = String::new();
    for (position, letter) in letters.iter().copied().enumerate() {
        let is_alphanumeric = |at: Option<usize>| {
            at.and_then(|at| letters.get(at)).is_some_and(|letter| letter.is_alphanumeric())
        };
        // An underscore inside a word is no emphasis, and settings' names are easier to search for without escapes.
        let is_inside_a_word =
            letter == '_' && is_alphanumeric(position.checked_sub(1)) && is_alphanumeric(Some(position + 1));
        if "\\`*_[]<>#|~&@$".contains(letter) && !is_inside_a_word {
            escaped.push('\\');
        }
        escaped.push(if letter.is_control() || super::text::is_unsafe(letter) { ' ' } else { letter });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::escaped;

    #[test]
    fn a_name_stays_text() {
        assert_eq!(escaped("a_b <img> [x](y) _z_\n# *"), r"a_b \<img\> \[x\](y) \_z\_ \# \*");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_markup_survives(text in "[ -~\n]{0,40}") {
            let bare = regex::Regex::new(r"\\.").unwrap().replace_all(&escaped(&text), "").into_owned();
            prop_assert!(!bare.contains(['<', '[', '`', '*', '#', '\n', '\\']), "{bare}");
        }
    }
}
