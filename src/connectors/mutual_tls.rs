//! The certificate that a connector shows to its service, and the authorities that it trusts there.
//! They come from its credential, so no error here quotes them.

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy, Pkcs12Limits};
use reqwest::{Certificate, Client, ClientBuilder, Identity};
use sha2::{Digest, Sha256};
use url::Url;

use super::client_config::{ClientConfig, KeystoreType};
use super::credential::Credential;
use crate::core::error::{Error, Result};
use crate::core::work;

const CERTIFICATE: &str = "client_cert_pem";
const KEY: &str = "client_key_pem";
const KEYSTORE: &str = "client_cert_pkcs12";
const PASSWORD: &str = "keystore_password";
const AUTHORITIES: &str = "ca_cert_pem";
/// A keystore says itself how many rounds of hashing it takes to open. OpenSSL's and Java's take far fewer.
const MOST_ROUNDS: u64 = 500_000;

pub struct MutualTls<'a> {
    keystore_type: KeystoreType,
    credential: &'a Credential,
}

impl<'a> MutualTls<'a> {
    /// Returns `None` if the connector does not use mutual TLS.
    pub fn of(config: &ClientConfig, credential: &'a Credential) -> Result<Option<Self>> {
        if !config.mutual_tls_enabled {
            return Ok(None);
        }
        if config.skip_ssl_verification {
            return Err(Error::invalid(format!(
                "skip_ssl_verification cannot go with mutual_tls_enabled. To trust a private authority, give {AUTHORITIES}."
            )));
        }
        Ok(Some(Self { keystore_type: config.keystore_type.unwrap_or_default(), credential }))
    }

    pub fn is_given_in(credential: &Credential) -> bool {
        [CERTIFICATE, KEYSTORE, AUTHORITIES].iter().any(|name| credential.expose(name).is_some())
    }

    pub fn require_https(url: &Url) -> Result<()> {
        if url.scheme() != "https" {
            return Err(Error::invalid(
                "A connector with mutual_tls_enabled needs a URL that starts with https://.",
            ));
        }
        Ok(())
    }

    /// Returns a value that changes whenever the client would.
    pub fn digest(&self) -> [u8; 32] {
        let mut digest = Sha256::new_with_prefix([self.keystore_type as u8]);
        for name in [CERTIFICATE, KEY, KEYSTORE, PASSWORD, AUTHORITIES] {
            digest.update(Sha256::digest(self.credential.expose(name).unwrap_or_default()));
        }
        digest.finalize().into()
    }

    pub fn build(&self, mut client: ClientBuilder) -> Result<Client> {
        let identity = match self.keystore_type {
            KeystoreType::Pem => [self.pem(CERTIFICATE)?, self.pem(KEY)?].join(&b'\n'),
            KeystoreType::Pkcs12 => self.keystore_as_pem()?.into_bytes(),
        };
        let identity = Identity::from_pem(&identity).map_err(|_| {
            Error::invalid(format!(
                "{CERTIFICATE} and {KEY} have to be a PEM certificate and a key that is not encrypted."
            ))
        })?;
        if self.given(AUTHORITIES).is_some() {
            let authorities =
                Certificate::from_pem_bundle(&self.pem(AUTHORITIES)?).ok().filter(|all| !all.is_empty());
            client = client.tls_certs_only(
                authorities.ok_or_else(|| unusable(AUTHORITIES, "holds no PEM certificate"))?,
            );
        }
        client.identity(identity).build().map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::invalid(format!(
                "The certificates for mutual TLS cannot be used ({cause}). The key has to belong to the first certificate, \
                 and that has to be of X.509 version 3."
            ))
        })
    }

    fn given(&self, name: &str) -> Option<&str> {
        self.credential.expose(name).filter(|text| !text.trim().is_empty())
    }

    fn required(&self, name: &str) -> Result<&str> {
        self.given(name).ok_or_else(|| unusable(name, "is missing"))
    }

    /// PEM is given as it is, or in Base64.
    fn pem(&self, name: &str) -> Result<Vec<u8>> {
        let text = self.required(name)?;
        if text.contains("-----BEGIN") {
            // A shell that passes a file's lines on may leave their breaks escaped.
            return Ok(text.replace(r"\n", "\n").trim().into());
        }
        let decoded = from_base64(text).filter(|bytes| String::from_utf8_lossy(bytes).contains("-----BEGIN"));
        decoded.ok_or_else(|| unusable(name, "has to be PEM, as text or in Base64, and not a file's path"))
    }

    fn keystore_as_pem(&self) -> Result<String> {
        let bytes =
            from_base64(self.required(KEYSTORE)?).ok_or_else(|| unusable(KEYSTORE, "is not Base64"))?;
        let password = self.credential.expose(PASSWORD).unwrap_or_default();
        let limits = Pkcs12Limits::default().max_kdf_cost(MOST_ROUNDS).allow_scrypt(false);
        let open =
            || KeyStore::from_pkcs12_with_limits(&bytes, password, Pkcs12ImportPolicy::Strict, &limits);
        // Opening it takes as long as reading a large input does.
        let keystore = work::linear(usize::MAX, open)
            .map_err(|error| unusable(KEYSTORE, &format!("cannot be opened ({error}). Check {PASSWORD}")))?;
        let (_, chain) = keystore
            .private_key_chain()
            .ok_or_else(|| unusable(KEYSTORE, "holds no key with its certificate"))?;
        let mut pem = pem_block("PRIVATE KEY", chain.key().as_der());
        for certificate in chain.certs() {
            pem += &pem_block("CERTIFICATE", certificate.as_der());
        }
        Ok(pem)
    }
}

/// The `base64` command breaks its output into lines.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}

fn pem_block(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

fn unusable(name: &str, problem: &str) -> Error {
    Error::invalid(format!("Mutual TLS needs the credential's {name}, which {problem}."))
}
