//! Where a secret is kept. The settings refer to secrets, but never hold them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;

/// These parameters of WebSearchTool hold its engine's key.
pub const SECRET_PARAMETERS: [&str; 2] = ["api_key", "Authorization"];

/// The settings write this as `{ env = "NAME" }` or `{ file = "path" }`.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = r#"a secret is written { env = "NAME" } or { file = "path" }"#)]
pub enum SecretSource {
    Env { env: String },
    File { file: PathBuf },
}

impl SecretSource {
    pub fn variable(name: &str) -> Self {
        Self::Env { env: name.to_owned() }
    }

    /// Returns the variable as a source, unless it is unset or empty.
    pub fn variable_if_set(name: &str) -> Option<Self> {
        std::env::var_os(name).filter(|value| !value.is_empty()).map(|_| Self::variable(name))
    }

    pub fn read(&self) -> Result<SecretString> {
        let text = match self {
            Self::Env { env } => {
                std::env::var(env).ok().with_context(|| format!("the variable {env} is not set"))?
            }
            Self::File { file } => {
                std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?
            }
        };
        // Editors add a byte order mark and a last newline, which are not part of the secret.
        let secret = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        ensure!(!secret.is_empty(), "the secret in {} is empty", self.place());
        Ok(secret.into())
    }

    fn place(&self) -> String {
        match self {
            Self::Env { env } => env.clone(),
            Self::File { file } => file.display().to_string(),
        }
    }
}
