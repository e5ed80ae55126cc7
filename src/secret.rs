//! A secret that the settings refer to but never hold.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Written `{ env = "NAME" }` or `{ file = "path" }`.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = r#"a secret is written { env = "NAME" } or { file = "path" }"#)]
pub enum Secret {
    Env { env: String },
    File { file: PathBuf },
}

impl Secret {
    pub fn read(&self) -> Result<String> {
        let (text, source) = match self {
            Self::Env { env } => (
                std::env::var(env).ok().with_context(|| format!("the variable {env} is not set"))?,
                env.clone(),
            ),
            Self::File { file } => (
                std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?,
                file.display().to_string(),
            ),
        };
        // Editors add these.
        let secret = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        ensure!(!secret.is_empty(), "the secret in {source} is empty");
        Ok(secret.to_owned())
    }
}
