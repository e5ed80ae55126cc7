//! The settings about models: the default one, what connectors may call, and the key that encrypts
//! their credentials.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use super::create_private;
use super::flags::Flags;
use crate::connectors::{Credential, Egress, Remote, Trust, presets};
use crate::core::limits::Limits;
use crate::core::secret::SecretSource;
use crate::expr::parameters::Parameters;
use crate::llm::Interface;
use crate::resources::models::ModelSettings;
use crate::store::cipher::Cipher;

const KEY_FILE: &str = "secret.key";
const OLLAMA_PORT: u16 = 11434;
/// Ollama drops the oldest messages past this, and its OpenAI route has no way to ask for more.
const OLLAMA_CONTEXT: &str = "4096";

pub struct ModelOptions {
    settings: ModelSettings,
    secret_key: Option<SecretString>,
}

/// Reads the variable if it is set, or else what the settings file points to.
fn secret(variable: &str, in_file: &Option<SecretSource>) -> Result<Option<SecretString>> {
    let from_variable = SecretSource::variable_if_set(variable);
    from_variable.as_ref().or(in_file.as_ref()).map(SecretSource::read).transpose()
}

impl ModelOptions {
    pub fn read(flags: &Flags, file: &Flags, limits: Limits) -> Result<Self> {
        let text = |field: fn(&Flags) -> &Option<String>| field(flags).as_deref().or(field(file).as_deref());
        let default = match (text(|all| &all.llm_url), text(|all| &all.llm_model)) {
            (None, None) => None,
            (Some(url), Some(model)) => {
                let interface = presets::provider(text(|all| &all.llm_provider).unwrap_or("openai"))
                    .ok()
                    .filter(|known| *known != Interface::Bedrock);
                let mut options = Parameters::new();
                if let Some(tokens) = flags.llm_context.or(file.llm_context) {
                    ensure!(tokens >= 1024, "--llm-context is in tokens, and is at least 1024");
                    options.insert(presets::CONTEXT_TOKENS.to_owned(), tokens.to_string());
                }
                if let Some(fields) = text(|all| &all.llm_request) {
                    let is_object = serde_json::from_str::<serde_json::Map<_, _>>(fields).is_ok();
                    ensure!(
                        is_object,
                        r#"--llm-request is a JSON object, such as {{"reasoning_effort": "none"}}"#
                    );
                    options.insert("request_fields".to_owned(), fields.to_owned());
                }
                Some(default_model(
                    url,
                    model,
                    options,
                    interface.context("--llm-provider is openai, anthropic or gemini")?,
                    secret("MASTHAND_LLM_KEY", &file.llm_key)?,
                    limits,
                )?)
            }
            _ => bail!("--llm-url and --llm-model go together"),
        };
        let trusted_endpoints = flags.trusted_endpoints.clone().or(file.trusted_endpoints.clone());
        if let Some(endpoints) = trusted_endpoints.clone() {
            Egress::new(Trust { endpoints, private_addresses: false }).context("--trusted-endpoints")?;
        }
        let secret_key = secret("MASTHAND_SECRET_KEY", &file.secret_key)?;
        ensure!(
            secret_key.as_ref().is_none_or(|key| key.expose_secret().len() >= 32),
            "the secret_key must have at least 32 characters, chosen at random"
        );
        let private_endpoints = flags.private_endpoints.or(file.private_endpoints);
        let are_left_with_cluster =
            match text(|all| &all.models).map(|keeper| keeper.trim().to_ascii_lowercase()).as_deref() {
                None | Some("masthand") => false,
                Some("cluster") => true,
                Some(_) => bail!("--models is masthand or cluster"),
            };
        Ok(Self {
            settings: ModelSettings {
                cipher: None,
                are_left_with_cluster,
                trusted_endpoints,
                private_endpoints,
                default,
            },
            secret_key,
        })
    }

    /// Returns the cipher for the secret key in the settings, if there is one.
    pub fn configured_cipher(&self) -> Option<Cipher> {
        self.secret_key.as_ref().map(Cipher::new)
    }

    /// Without a key in the settings, the one in the data folder is used. A server makes it.
    pub fn into_settings(self, folder: Option<&Path>, may_create: bool) -> Result<ModelSettings> {
        let key = match (self.secret_key, folder.map(|folder| folder.join(KEY_FILE))) {
            (Some(key), _) => Some(key),
            (None, Some(file)) if file.exists() => Some(SecretSource::File { file }.read()?),
            (None, Some(file)) if may_create => {
                Some(new_key(&file).with_context(|| format!("cannot write {}", file.display()))?)
            }
            _ => None,
        };
        Ok(ModelSettings { cipher: key.as_ref().map(Cipher::new), ..self.settings })
    }
}

/// The file is renamed into place, so that a crash cannot leave half a key.
fn new_key(path: &Path) -> std::io::Result<SecretString> {
    let (key, draft) = (nanoid::nanoid!(43), path.with_extension("new"));
    let mut file = create_private(&draft)?;
    file.write_all(key.as_bytes())?;
    file.sync_all()?;
    std::fs::rename(draft, path).map(|()| key.into())
}

/// The operator chose this URL, so it is trusted.
fn default_model(
    url: &str,
    model: &str,
    mut options: Parameters,
    interface: Interface,
    key: Option<SecretString>,
    limits: Limits,
) -> Result<Remote> {
    ensure!(!url.contains('@'), "--llm-url must not hold credentials: set MASTHAND_LLM_KEY");
    let url = with_scheme(url.trim(), key.is_some())?;
    if url.port() == Some(OLLAMA_PORT) {
        options.entry(presets::CONTEXT_TOKENS.to_owned()).or_insert(OLLAMA_CONTEXT.to_owned());
    }
    options.insert("base_url".to_owned(), url.into());
    let credential = key.map(|key| Credential::single(presets::key_name(interface), key)).unwrap_or_default();
    let connector = presets::connector(interface, model, &options, &credential)?;
    let egress = Egress::new(Trust { endpoints: vec![".*".to_owned()], private_addresses: true })?;
    Ok(Remote { connector, credential, egress: egress.into(), limits })
}

/// A bare host gets HTTPS, unless it is this machine, or is given with a port and there is no key to expose.
fn with_scheme(text: &str, has_key: bool) -> Result<Url> {
    let parse =
        |text: &str| Url::parse(text).context("--llm-url is not a URL such as http://127.0.0.1:11434");
    if text.contains("://") {
        return parse(text);
    }
    let plain = parse(&format!("http://{text}"))?;
    let is_this_machine = match plain.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    };
    let is_own_server = !has_key && plain.port().is_some_and(|port| port != 443);
    if is_this_machine || is_own_server { Ok(plain) } else { parse(&format!("https://{text}")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_never_sent_in_the_clear_unless_the_url_says_so() {
        for (text, has_key, scheme) in [
            ("api.example.com", true, "https"),
            ("api.example.com/v1", false, "https"),
            ("gpu-box:8000", true, "https"),
            ("gpu-box:11434", false, "http"),
            ("localhost:8080", true, "http"),
            ("http://gpu-box:8000", true, "http"),
        ] {
            assert_eq!(with_scheme(text, has_key).unwrap().scheme(), scheme, "{text}");
        }
    }
}
