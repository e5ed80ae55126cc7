//! The settings that involve secrets: accounts, API keys and certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use reqwest::{Certificate, Identity};
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::api::Keys;
use crate::cluster::{AwsAccount, AwsKeySource, Credentials};
use crate::core::secret::SecretSource;

const MIN_KEY_LENGTH: usize = 16;

/// masthand's own way into a cluster.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    user: Option<String>,
    password: Option<SecretSource>,
    token: Option<SecretSource>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
    aws_region: Option<String>,
    aws_service: Option<String>,
    aws_access_key: Option<SecretSource>,
    aws_secret_key: Option<SecretSource>,
    aws_session_token: Option<SecretSource>,
    aws_profile: Option<String>,
    #[serde(default)]
    aws_default_chain: bool,
}

impl Account {
    /// The login of someone who runs a command, from `MASTHAND_USER` and `MASTHAND_PASSWORD`, or
    /// `MASTHAND_TOKEN`.
    pub fn of_person() -> Result<Option<HeaderValue>> {
        let user = SecretSource::variable_if_set("MASTHAND_USER").map(|user| user.read()).transpose()?;
        let account = Self {
            user: user.map(|user| user.expose_secret().to_owned()),
            password: SecretSource::variable_if_set("MASTHAND_PASSWORD"),
            token: SecretSource::variable_if_set("MASTHAND_TOKEN"),
            ..Self::default()
        };
        match account.credentials().context("set MASTHAND_USER with MASTHAND_PASSWORD, or MASTHAND_TOKEN")? {
            Credentials::Own(header) => Ok(header),
            _ => Ok(None),
        }
    }

    pub fn credentials(&self) -> Result<Credentials> {
        let header = match (&self.user, &self.password, &self.token, &self.aws_region) {
            (None, None, None, None) => return Ok(Credentials::Own(None)),
            (None, None, None, Some(region)) => return Ok(Credentials::Aws(self.aws(region)?.into())),
            (Some(user), Some(password), None, None) => {
                format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("{user}:{}", password.read()?.expose_secret()))
                )
            }
            (None, None, Some(token), None) => format!("Bearer {}", token.read()?.expose_secret().trim()),
            _ => bail!("an account has one of: user with password, token, or aws_region"),
        };
        let mut header =
            HeaderValue::from_str(&header).context("the token holds characters that a header cannot")?;
        header.set_sensitive(true);
        Ok(Credentials::Own(Some(header)))
    }

    fn aws(&self, region: &str) -> Result<AwsAccount> {
        let names_keys = self.aws_access_key.is_some()
            || self.aws_secret_key.is_some()
            || self.aws_session_token.is_some();
        let source = match (&self.aws_profile, self.aws_default_chain, names_keys) {
            (Some(profile), false, false) => AwsKeySource::Profile(profile.clone()),
            (None, true, false) => AwsKeySource::DefaultChain,
            (None, false, _) => self.aws_secrets(),
            _ => bail!(
                "an AWS account has one of: aws_access_key with aws_secret_key, aws_profile, or aws_default_chain"
            ),
        };
        AwsAccount::new(
            region.to_owned(),
            self.aws_service.clone().unwrap_or_else(|| "es".to_owned()),
            source,
        )
    }

    /// The variable's session token belongs to the variables' keys, so it is not added to any others.
    fn aws_secrets(&self) -> AwsKeySource {
        let usual_token =
            SecretSource::variable_if_set("AWS_SESSION_TOKEN").filter(|_| self.aws_access_key.is_none());
        AwsKeySource::Secrets {
            access_key: self
                .aws_access_key
                .clone()
                .unwrap_or_else(|| SecretSource::variable("AWS_ACCESS_KEY_ID")),
            secret_key: self
                .aws_secret_key
                .clone()
                .unwrap_or_else(|| SecretSource::variable("AWS_SECRET_ACCESS_KEY")),
            session_token: self.aws_session_token.clone().or(usual_token),
        }
    }

    pub fn certificate(&self) -> Result<Option<Identity>> {
        match (&self.certificate, &self.private_key) {
            (None, None) => Ok(None),
            (Some(certificate), Some(key)) => {
                Identity::from_pem(&[read(certificate)?, b"\n".into(), read(key)?].concat())
                    .map(Some)
                    .with_context(|| {
                        format!(
                            "{} and {} are not a PEM certificate and key",
                            certificate.display(),
                            key.display()
                        )
                    })
            }
            _ => bail!("an account's certificate and private_key go together"),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    name: String,
    role: String,
    key: SecretSource,
}

pub fn keys(listed: &[ApiKey]) -> Result<Keys> {
    let mut keys = Keys::default();
    for ApiKey { name, role, key } in listed {
        let role = role.to_ascii_lowercase();
        let key = key.read().with_context(|| format!("the API key [{name}]"))?;
        let key = key.expose_secret().trim();
        ensure!(role == "read" || role == "admin", "the role of the API key [{name}] must be read or admin");
        ensure!(
            key.len() >= MIN_KEY_LENGTH,
            "the API key [{name}] must have at least {MIN_KEY_LENGTH} characters"
        );
        keys.add(name, key, role == "admin")?;
    }
    Ok(keys)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn authorities(path: &Path) -> Result<Vec<Certificate>> {
    let certificates = Certificate::from_pem_bundle(&read(path)?).ok().filter(|all| !all.is_empty());
    certificates.with_context(|| format!("{} holds no PEM certificate", path.display()))
}

pub fn acceptor(certificate: Option<PathBuf>, key: Option<PathBuf>) -> Result<Option<TlsAcceptor>> {
    let (certificate, key) = match (certificate, key) {
        (None, None) => return Ok(None),
        (Some(certificate), Some(key)) => (certificate, key),
        _ => bail!("--tls-cert and --tls-key go together"),
    };
    let chain = CertificateDer::pem_slice_iter(&read(&certificate)?)
        .collect::<Result<_, _>>()
        .context("--tls-cert is not PEM")?;
    let key =
        PrivateKeyDer::from_pem_slice(&read(&key)?).ok().context("--tls-key holds no PEM private key")?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("cannot use --tls-cert with --tls-key")?;
    Ok(Some(Arc::new(config).into()))
}
