//! Encrypts text for the store with the operator's secret key.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::core::error::{Error, Result};

/// Encrypted text is stored as this prefix, then base64 of the nonce and the ciphertext.
const PREFIX: &str = "xchacha20poly1305:";

#[derive(Clone)]
pub struct Cipher(XChaCha20Poly1305);

impl Cipher {
    pub fn new(secret_key: &SecretString) -> Self {
        Self(XChaCha20Poly1305::new(&Sha256::digest(secret_key.expose_secret())))
    }

    /// The result decrypts only for the same `record`, so it cannot be moved to another.
    pub fn encrypt(&self, plain: &str, record: &str) -> Result<String> {
        let nonce = XNonce::generate();
        let payload = Payload { msg: plain.as_bytes(), aad: record.as_bytes() };
        let encrypted = self.0.encrypt(&nonce, payload).map_err(|_| Error::internal("Encrypting failed."))?;
        Ok(format!("{PREFIX}{}", BASE64_STANDARD.encode([&nonce[..], &encrypted].concat())))
    }

    /// Returns `None` if the text was encrypted with another key, or for another record.
    pub fn decrypt(&self, encrypted: &str, record: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(encrypted.strip_prefix(PREFIX)?).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<24>()?;
        String::from_utf8(self.0.decrypt(&(*nonce).into(), Payload { msg, aad: record.as_bytes() }).ok()?)
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_decrypts_only_with_its_key_and_for_its_record() {
        let cipher = Cipher::new(&"a".into());
        let encrypted = cipher.encrypt("hunter2", "one").unwrap();
        assert_eq!(cipher.decrypt(&encrypted, "one").unwrap(), "hunter2");
        assert_eq!(cipher.decrypt(&encrypted, "two"), None);
        assert_eq!(Cipher::new(&"b".into()).decrypt(&encrypted, "one"), None);
        assert_ne!(cipher.encrypt("hunter2", "one").unwrap(), encrypted);
    }
}
