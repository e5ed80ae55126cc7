//! Agents that are kept as files, in YAML or JSON, and are not registered.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::flow::Agent;
use crate::core::limits;
use crate::expr::json::parse_strict;
use crate::resources::agents::definition::Definition;
use crate::store::Record;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn looks_like_agent_file(path: &Path) -> bool {
    ["yaml", "yml", "json"].contains(&extension(path).as_str())
}

/// The body that `_register` would take, having passed the same checks.
pub fn read_agent_file(path: &Path) -> Result<Value> {
    let read = || {
        let most = limits::get().request_size;
        ensure!(
            path.metadata()?.len() <= most as u64,
            "it is larger than {} (--max-request-size)",
            limits::size(most)
        );
        let text = std::fs::read_to_string(path)?;
        let text = text.trim_start_matches('\u{feff}');
        let request: Value = match extension(path).as_str() {
            "json" => parse_strict(text)?,
            // Otherwise `no` and `y` would turn into booleans. A snippet could show a secret.
            _ => serde_saphyr::from_str_with_options(
                text,
                serde_saphyr::options! { strict_booleans: true, with_snippet: false },
            )?,
        };
        ensure!(
            request.get("model").is_none(),
            "[model] would keep a credential in the file. Name a model in [llm], such as default"
        );
        Agent::build(Definition::parse(&request)?)?.require_runnable()?;
        Ok(request)
    };
    read().with_context(|| format!("cannot use the agent in {}", path.display()))
}

/// The agents of a folder, each with its file's name as its ID.
#[derive(Default)]
pub struct AgentFiles(pub(super) BTreeMap<String, Record>);

impl AgentFiles {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut agents = BTreeMap::new();
        for entry in std::fs::read_dir(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?
        {
            let path = entry?.path();
            let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if id.starts_with('.') || !looks_like_agent_file(&path) {
                continue;
            }
            let is_plain = id.starts_with(|first: char| first.is_ascii_alphanumeric())
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            ensure!(
                is_plain,
                "the name of {} becomes an agent's ID, so it can have only letters, digits, - and _",
                path.display()
            );
            let record =
                Record { id: id.clone(), ..Record::new(json!(Definition::parse(&read_agent_file(&path)?)?)) };
            ensure!(
                agents.insert(id.clone(), record).is_none(),
                "two files in {} would have the ID [{id}]",
                folder.display()
            );
        }
        Ok(Self(agents))
    }
}
