//! A plan as people read it.

use super::text::shell_word;
use crate::repair::{Act, Plan, Step};
use crate::triage::remedy::Risk;
use crate::triage::words::first_of;

pub fn risk(plan: &Plan) -> String {
    match plan.risk {
        Risk::ChangesNothing => "masthand changes nothing.".to_owned(),
        Risk::Reversible => "It can be taken back.".to_owned(),
        Risk::Irreversible => "It cannot be taken back, but every document is kept.".to_owned(),
        Risk::MayLoseData => format!("IT MAY LOSE DATA of {}.", first_of(20, &plan.loses_data_of)),
    }
}

/// Returns what a step sends or runs, if it does either.
pub fn request(step: &Step) -> Option<String> {
    match &step.act {
        Act::Request(call) => Some(format!(
            "{} {}{}",
            call.method,
            call.uri,
            call.body.as_ref().map_or(String::new(), |body| format!(" {body}"))
        )),
        Act::ByHand { look } => Some(format!("GET {look}")),
        Act::Restart { command: Some(command), node, .. } => {
            let words = [&command.name].into_iter().chain(&command.arguments).chain([node]);
            Some(Vec::from_iter(words.map(|word| shell_word(word))).join(" "))
        }
        _ => None,
    }
}

/// Returns what a step replaces, and how it is undone.
pub fn consequences(step: &Step) -> Option<String> {
    let now = step.change.as_ref().map(|change| format!("Before it: {}.", change.described(&change.before)));
    let by_hand = matches!(step.act, Act::ByHand { .. })
        .then(|| "This step is yours. The run waits until the finding is gone.".to_owned());
    Some(Vec::from_iter(now.into_iter().chain(step.undo.clone()).chain(by_hand)).join(" "))
        .filter(|text| !text.is_empty())
}
