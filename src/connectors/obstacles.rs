//! Finds what would stop every call of a connector, so that its author is told when it is created.

use std::time::Duration;

use serde_json::Map;

use super::connector::Action;
use super::payload::Payload;
use super::remote::Remote;
use super::{painless, post_process, pre_process};
use crate::cluster::Session;
use crate::core::error::Code;
use crate::core::gap::Notes;
use crate::expr::template::{Template, Variables};

/// A connector is stored whether or not the cluster is up, so a trial of its scripts waits only this long.
const PATIENCE: Duration = Duration::from_secs(5);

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
        if let Ok(url) = Payload::new(&self.connector, &nothing).url(&action.url)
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
