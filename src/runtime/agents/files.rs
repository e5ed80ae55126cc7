//! Agents that are kept as files, in YAML or JSON, and are not registered.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::agent::Agent;
use super::unknown_names;
use crate::core::limits::{self, Limits};
use crate::expr::json::parse_strict;
use crate::expr::{lenient, yaml};
use crate::resources::agents::AgentFields;

pub struct AgentFile {
    /// The file's name, without its extension.
    pub id: String,
    pub agent: Arc<Agent>,
}

pub fn looks_like_agent_file(path: &Path) -> bool {
    ["yaml", "yml", "json"].contains(&extension(path).as_str())
}

impl AgentFile {
    /// Reads a file that holds what `_register` takes.
    pub fn read(path: &Path, limits: &Limits) -> Result<Self> {
        let agent = read_agent(path, limits)
            .with_context(|| format!("cannot use the agent in {}", path.display()))?;
        Ok(Self { id: stem(path), agent: agent.into() })
    }

    pub fn read_folder(folder: &Path, limits: &Limits) -> Result<Vec<Self>> {
        let entries = std::fs::read_dir(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?;
        let mut files: Vec<Self> = Vec::new();
        for entry in entries {
            let path = entry?.path();
            let id = stem(&path);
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
            ensure!(
                files.iter().all(|file| file.id != id),
                "two files in {} would have the ID [{id}]",
                folder.display()
            );
            files.push(Self::read(&path, limits)?);
        }
        Ok(files)
    }

    /// Returns what the file holds that has no effect. Every run of the agent is told this too.
    pub fn notes(&self) -> Vec<String> {
        self.agent.notes.sentences()
    }
}

fn read_agent(path: &Path, limits: &Limits) -> Result<Agent> {
    let most = limits.request_size;
    ensure!(
        path.metadata()?.len() <= most as u64,
        "it is larger than {} (--max-request-size)",
        limits::size(most)
    );
    let text = std::fs::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    let request = if extension(path) == "json" { parse_strict(text)? } else { yaml::parse_agent(text)? };
    let fields: AgentFields = lenient::read(&request)?;
    ensure!(
        fields.model.is_none(),
        "[model] would keep a credential in the file. Name a model in [llm], such as default"
    );
    let mut agent = Agent::build(fields.into_definition()?, limits)?;
    agent.notes = unknown_names::in_file(&request, &agent)?;
    Ok(agent)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
