//! Finds what would stop every call of a connector, so that its author is told when it is created.

use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Map;

use super::connector::Action;
use super::mutual_tls::MutualTls;
use super::payload::Payload;
use super::remote::Remote;
use super::{painless, post_process, pre_process, processing};
use crate::cluster::Session;
use crate::core::error::{Code, excerpt};
use crate::core::gap::Notes;
use crate::expr::template::{Piece, Template, Variables};

/// A connector is stored whether or not the cluster is up, so a trial of its scripts waits only this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// A body is checked only up to this many placeholders, because each takes another pass over it.
const MOST_PLACEHOLDERS: usize = 50;

impl Remote {
    pub async fn obstacles(&self, session: &Session) -> Notes {
        let mut notes = Notes::default();
        let headers = self.connector.actions.iter().flat_map(|action| action.headers.values());
        for header in headers.chain(self.connector.headers.values()) {
            for slot in Template::parse_with_bare_names(header).slots().filter(|slot| slot.default.is_none())
            {
                if slot
                    .name
                    .strip_prefix("credential.")
                    .is_some_and(|key| self.credential.expose(key).is_none())
                {
                    notes.hint(format!(
                        "The connector cannot run: a header uses [{}], which is not given.",
                        slot.name
                    ));
                }
            }
        }
        if !self.config().mutual_tls_enabled && MutualTls::is_given_in(&self.credential) {
            notes.hint(
                "The credential's certificates are not used, unless client_config has mutual_tls_enabled.",
            );
        }
        for action in &self.connector.actions {
            if action.action_type.contains("BATCH") {
                notes.hint(
                    "masthand runs no batch jobs, so this connector's batch actions cannot run. \
                     Leave it with the cluster's ML Commons, with --models cluster.",
                );
            }
            for obstacle in self.obstacles_of(action, session).await {
                notes.hint(format!("The connector's {} action cannot run: {obstacle}", action.action_type));
            }
        }
        notes
    }

    async fn obstacles_of(&self, action: &Action, session: &Session) -> Vec<String> {
        let mut obstacles = Vec::new();
        let nothing = Variables::new(self.limits.template_size);
        let payload = Payload::new(&self.connector, &nothing);
        let body = action.request_body.as_deref().unwrap_or_default();
        obstacles.extend(processing::mistakes(&payload, &self.limits).into_iter().map(|error| error.message));
        obstacles.extend(
            syntax_error(body).map(|part| format!("Its request_body is not JSON, in [{}].", excerpt(&part))),
        );
        if action.url.contains("${credential.") || body.contains("${credential.") {
            obstacles.push(
                "A credential is filled in only in a header, and not in the URL or the body.".to_owned(),
            );
        }
        if let Ok(url) = payload.url(&action.url)
            && let Err(refusal) = self.egress.require_allowed(&url)
        {
            obstacles.push(refusal.message);
        }
        for (field, function) in [
            ("pre_process_function", &action.pre_process_function),
            ("post_process_function", &action.post_process_function),
        ] {
            let Some(function) = function else { continue };
            let obstacle = if let Some(name) = function.strip_prefix(pre_process::BUILT_IN) {
                pre_process::built_in(name).err().map(|error| error.message)
            } else if let Some(name) = function.strip_prefix(post_process::BUILT_IN) {
                post_process::built_in(name).err().map(|error| error.message)
            } else {
                script_obstacle(function, session).await.map(|why| format!("Its {field} fails: {why}"))
            };
            obstacles.extend(obstacle);
        }
        obstacles
    }
}

/// Runs a script without any input. That it then fails as it runs says nothing about a real call.
async fn script_obstacle(source: &str, session: &Session) -> Option<String> {
    let trial = tokio::time::timeout(PATIENCE, painless::run(source, Map::new(), |_| None, session)).await;
    let error = trial.ok()?.err()?;
    let will_recur = error.is_forbidden() || matches!(error.code, Code::ScriptBroken | Code::RouteAbsent);
    will_recur.then_some(error.message)
}

/// Returns the part of a body that has a mistake which no value of a placeholder would mend. One may
/// stand for its default, or for nothing, a value, a comma, a name or a member.
fn syntax_error(body: &str) -> Option<String> {
    let is_start_of_json = |text: &str| {
        let error = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err);
        error.is_none_or(|error| error.is_eof())
    };
    // A placeholder may complete a number, as in `0.${parameters.t}`.
    let can_go_on = |text: &String| is_start_of_json(text) || is_start_of_json(&format!("{text}0"));
    let mut filled = String::new();
    let mut stand_ins = vec![String::new()];
    for piece in Template::parse(body).into_pieces().into_iter().take(2 * MOST_PLACEHOLDERS) {
        match piece {
            Piece::Slot(slot) => {
                stand_ins = ["", "1", ",", r#""""#, r#""":1"#].map(str::to_owned).into();
                stand_ins.extend(slot.default);
            }
            Piece::Literal(text) => {
                let mut candidates = stand_ins.iter().map(|stand_in| format!("{filled}{stand_in}{text}"));
                let Some(candidate) = candidates.find(can_go_on) else { return Some(text) };
                filled = candidate;
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_faulted_only_if_no_value_could_mend_it() {
        for sound in [
            "",
            "${parameters.body}",
            r#"{"a":${parameters.o:-{}},"t":0.${parameters.t},"b":1}"#,
            r#"{"a": "${parameters.a}", "b": ${parameters.b:-5}, ${parameters.key}: [${parameters.c}]}"#,
            r#"{"m": [${parameters.h:-}{"t": "a ${parameters.p}"}${parameters.i:-}]${parameters.t:-} }"#,
            r#"{"m": [${parameters.h:-}${parameters.body}, 2], ${parameters.members}}"#,
        ] {
            assert!(syntax_error(sound).is_none(), "{sound}");
        }
        for broken in [r#"{"a": [1]\, "b": "${parameters.p}"}"#, r#"{"a": "${parameters.p}" "b": 1}"#] {
            assert!(syntax_error(broken).is_some(), "{broken}");
        }
    }
}
