//! A connector's secrets, which are encrypted in the store and taken out of whatever a service sends back.

use indexmap::IndexMap;
use secrecy::{ExposeSecret, SecretString};

use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::{json, uri};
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
            if secret.len() < SHORTEST_SECRET || NOT_SECRET.contains(&name.as_str()) {
                continue;
            }
            for spelling in spellings(secret) {
                if text.contains(&spelling) {
                    text = text.replace(&spelling, "[redacted]");
                }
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

/// Returns a secret as it is, and as services write it in JSON and in URLs. PHP escapes a slash, Gson an
/// equals sign, and .NET a plus, all of which are common in keys.
fn spellings(secret: &str) -> [String; 6] {
    let quoted = json::quote(secret);
    let in_json = &quoted[1..quoted.len() - 1];
    [
        secret.to_owned(),
        in_json.to_owned(),
        in_json.replace('/', r"\/"),
        in_json.replace('=', r"\u003d"),
        in_json.replace('+', r"\u002B"),
        uri::query_value(secret).to_string(),
    ]
}

fn require_key(cipher: Option<&Cipher>) -> Result<&Cipher> {
    cipher.ok_or_else(|| {
        Error::internal(
            "Credentials need a key to encrypt them. Give every replica the same secret_key in its settings.",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_redacted_however_a_service_escapes_it() {
        let credential = Credential::single("key", "ab/cd+efg=".into());
        for quoted in
            ["ab/cd+efg=", r"ab\/cd+efg=", r"ab/cd+efg\u003d", r"ab/cd\u002Befg=", "ab%2Fcd%2Befg%3D"]
        {
            assert_eq!(credential.redact(format!("bad key {quoted}.")), "bad key [redacted].");
        }
    }
}
