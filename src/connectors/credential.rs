//! A connector's secrets, which are encrypted in the store and taken out of whatever a service sends back.

use indexmap::IndexMap;
use secrecy::{ExposeSecret, SecretString};

use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::store::cipher::Cipher;

/// A value shorter than this is a stand-in for a key, and redacting it would hit ordinary words.
const SHORTEST_SECRET: usize = 8;
/// Upstream's examples put these settings in the credential, although they are not secret.
const NOT_SECRET: [&str; 2] = ["region", "service_name"];

#[derive(Clone, Default)]
pub struct Credential(IndexMap<String, SecretString>);

impl From<Parameters> for Credential {
    fn from(secrets: Parameters) -> Self {
        Self(secrets.into_iter().map(|(name, secret)| (name, secret.into())).collect())
    }
}

impl Credential {
    pub fn single(name: &str, secret: SecretString) -> Self {
        Self(IndexMap::from([(name.to_owned(), secret)]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn expose(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(ExposeSecret::expose_secret)
    }

    /// Services quote a key that they refuse, so everything that they send passes through here.
    pub(super) fn redact(&self, mut text: String) -> String {
        for (name, secret) in &self.0 {
            let secret = secret.expose_secret().trim();
            if secret.len() >= SHORTEST_SECRET
                && !NOT_SECRET.contains(&name.as_str())
                && text.contains(secret)
            {
                text = text.replace(secret, "[redacted]");
            }
        }
        text
    }

    /// The result decrypts only for the record with this ID, so it cannot be moved to another connector.
    pub fn encrypt(&self, cipher: Option<&Cipher>, record: &str) -> Result<String> {
        let exposed: IndexMap<_, _> =
            self.0.iter().map(|(name, secret)| (name, secret.expose_secret())).collect();
        require_key(cipher)?.encrypt(&serde_json::json!(exposed).to_string(), record)
    }

    pub fn decrypt(encrypted: &str, cipher: Option<&Cipher>, record: &str) -> Result<Self> {
        let plain = require_key(cipher)?.decrypt(encrypted, record);
        let secrets = plain.and_then(|plain| serde_json::from_str::<Parameters>(&plain).ok());
        secrets.map(Self::from).ok_or_else(|| {
            Error::internal("The credential was encrypted with another secret_key. Use that key, or set the credential again.")
        })
    }
}

fn require_key(cipher: Option<&Cipher>) -> Result<&Cipher> {
    cipher.ok_or_else(|| {
        Error::internal(
            "Credentials need a key to encrypt them. Give every replica the same secret_key in its settings.",
        )
    })
}
