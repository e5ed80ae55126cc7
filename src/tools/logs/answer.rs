//! The answer of a tool that upstream gives as a JSON object.

use serde_json::Value;

use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::tools::output::{Answer, Content, Output, with_notes};

pub struct Analysis {
    data: Value,
    /// These notes change what the figures mean, so they are in the text as well.
    caveats: Vec<String>,
}

impl Analysis {
    /// The `routine` notes are true of nearly every answer, and are kept out of upstream's text.
    pub fn output(data: Value, mut caveats: Notes, routine: Notes) -> Output {
        let answer = Self { data, caveats: caveats.sentences() };
        caveats.append(routine);
        Output::new(answer, caveats)
    }
}

impl Answer for Analysis {
    fn text(&self) -> Content {
        let mut data = self.data.clone();
        if !self.caveats.is_empty() {
            data["notes"] = self.caveats.clone().into();
        }
        Content::Text(to_text(&data))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.data.clone(), notes)
    }
}

/// Returns the first `most` of a ranking, and says in `notes` if there were more.
pub fn top<'a, T>(ranking: &'a [T], most: usize, what: &str, notes: &mut Notes) -> &'a [T] {
    if ranking.len() <= most {
        return ranking;
    }
    notes.gap(Gap::Capped(format!("Only the top {most} of {} {what} are listed.", ranking.len())));
    &ranking[..most]
}
