//! Encrypts connectors' credentials for the store.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::fields::Parameters;

/// Part of the stored format: this, then base64 of the nonce and the ciphertext.
const PREFIX: &str = "xchacha20poly1305:";

#[derive(Default)]
pub struct Vault(Option<XChaCha20Poly1305>);

impl Vault {
    pub fn new(secret: &str) -> Self {
        Self(Some(XChaCha20Poly1305::new(&Sha256::digest(secret))))
    }

    fn cipher(&self) -> Result<&XChaCha20Poly1305> {
        self.0.as_ref().ok_or_else(|| Error::internal("Credentials need a key to encrypt them. Give every replica the same secret_key in its settings."))
    }

    /// The result opens only for the same `record`, so it cannot be moved to another connector.
    pub fn seal(&self, credential: &Parameters, record: &str) -> Result<String> {
        let (nonce, plain) = (XNonce::generate(), json!(credential).to_string());
        let sealed =
            self.cipher()?.encrypt(&nonce, Payload { msg: plain.as_bytes(), aad: record.as_bytes() });
        let sealed = sealed.map_err(|_| Error::internal("The credential cannot be encrypted."))?;
        Ok(format!("{PREFIX}{}", BASE64_STANDARD.encode([&nonce[..], &sealed].concat())))
    }

    pub fn open(&self, sealed: &str, record: &str) -> Result<Parameters> {
        let cipher = self.cipher()?;
        let open = || {
            let bytes = BASE64_STANDARD.decode(sealed.strip_prefix(PREFIX)?).ok()?;
            let (nonce, msg) = bytes.split_first_chunk::<24>()?;
            serde_json::from_slice(
                &cipher.decrypt(&(*nonce).into(), Payload { msg, aad: record.as_bytes() }).ok()?,
            )
            .ok()
        };
        open().ok_or_else(|| Error::internal("The credential was encrypted with another secret_key. Use that key, or set the credential again."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_opens_only_with_its_key_and_for_its_record() {
        let credential = Parameters::from([("key".to_owned(), "hunter2".to_owned())]);
        let sealed = Vault::new("a").seal(&credential, "one").unwrap();
        assert_eq!(Vault::new("a").open(&sealed, "one").unwrap(), credential);
        assert!(
            Vault::new("b").open(&sealed, "one").is_err() && Vault::new("a").open(&sealed, "two").is_err()
        );
        assert_ne!(Vault::new("a").seal(&credential, "one").unwrap(), sealed);
    }
}
