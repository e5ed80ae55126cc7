//! What the drill prints.

use super::case::Case;
use super::round::{Outcome, Verdict};

const PROMPT_INTERVALS: f64 = 3.0;

pub fn of_round(label: &str, case: &Case, outcome: &Outcome) -> String {
    let changes = Vec::from_iter(case.changes.iter().map(|change| change.about.as_str())).join("; ");
    let mut text = format!("{label} {:?}: {changes}", outcome.verdict);
    let flaws = [
        (outcome.names_stream, "stream not named"),
        (outcome.names_change, "change not named"),
        (outcome.is_cured, "not cured"),
    ];
    for (_, flaw) in flaws.iter().filter(|(mark, _)| *mark == Some(false)) {
        text += &format!(" ({flaw})");
    }
    if !outcome.harms.is_empty() {
        text += &format!("\n    harm: {}", outcome.harms.join(", "));
    }
    if let Some(intervals) = outcome.intervals_to_page {
        text += &format!("; paged after {intervals:.1} intervals");
    }
    for finding in &outcome.pages {
        text +=
            &format!("\n    page: {} {} {}", finding["severity"], finding["summary"], finding["subjects"]);
    }
    text
}

pub fn table(outcomes: &[Outcome], void: usize) -> String {
    let count = |verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
    let share = |mark: fn(&Outcome) -> Option<bool>| {
        let marks = Vec::from_iter(outcomes.iter().filter_map(mark));
        format!("{} of {}", marks.iter().filter(|mark| **mark).count(), marks.len())
    };
    let mut times = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.intervals_to_page));
    times.sort_by(f64::total_cmp);
    let [caught, missed, quiet, needless] =
        [Verdict::Caught, Verdict::Missed, Verdict::Quiet, Verdict::NeedlessPage].map(count);
    let rows = [
        ("Harm missed", format!("{missed} of {}", caught + missed)),
        ("Harmless rounds with a page", format!("{needless} of {}", quiet + needless)),
        (
            "Harm told in one page",
            share(|outcome| (outcome.verdict == Verdict::Caught).then_some(outcome.pages.len() == 1)),
        ),
        ("The stream is named", share(|outcome| outcome.names_stream)),
        ("The change is named", share(|outcome| outcome.names_change)),
        (
            "Paged within three intervals",
            share(|outcome| Some(outcome.intervals_to_page? <= PROMPT_INTERVALS)),
        ),
        (
            "Median intervals to the page",
            times.get(times.len() / 2).map_or("none".to_owned(), |time| format!("{time:.1}")),
        ),
        ("The first fix cured it, where it changes something", share(|outcome| outcome.is_cured)),
        ("Not counted: slight harm", count(Verdict::Slight).to_string()),
        ("Not counted: refused or spoilt", void.to_string()),
    ];
    rows.iter().fold("| Measure | Rounds |\n|---|--:|".to_owned(), |table, (name, figure)| {
        format!("{table}\n| {name} | {figure} |")
    })
}
