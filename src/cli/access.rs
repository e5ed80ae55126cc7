//! The settings that involve secrets: accounts, API keys and certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use reqwest::{Certificate, Identity};
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::cluster::{Aws, Credentials};
use crate::secret::Secret;
use crate::server::Keys;

const MIN_KEY_LENGTH: usize = 16;

/// masthand's own way into a cluster.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    user: Option<String>,
    password: Option<Secret>,
    token: Option<Secret>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
    aws_region: Option<String>,
    aws_service: Option<String>,
    aws_access_key: Option<Secret>,
    aws_secret_key: Option<Secret>,
    aws_session_token: Option<Secret>,
}

impl Account {
    /// The login of someone who runs a command, from `MASTHAND_USER` and `MASTHAND_PASSWORD`, or
    /// `MASTHAND_TOKEN`.
    pub fn of_person() -> Result<Option<HeaderValue>> {
        let variable = |name: &str| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(|_| Secret::Env { env: name.to_owned() })
        };
        let account = Self {
            user: variable("MASTHAND_USER").map(|user| user.read()).transpose()?,
            password: variable("MASTHAND_PASSWORD"),
            token: variable("MASTHAND_TOKEN"),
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
            (None, None, None, Some(region)) => return self.aws(region).map(Credentials::Aws),
            (Some(user), Some(password), None, None) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.read()?)))
            }
            (None, None, Some(token), None) => format!("Bearer {}", token.read()?.trim()),
            _ => bail!("an account has one of: user with password, token, or aws_region"),
        };
        let mut header =
            HeaderValue::from_str(&header).context("the token holds characters that a header cannot")?;
        header.set_sensitive(true);
        Ok(Credentials::Own(Some(header)))
    }

    fn aws(&self, region: &str) -> Result<Aws> {
        let variable = |name: &str| Secret::Env { env: name.to_owned() };
        let usual_token = Some(variable("AWS_SESSION_TOKEN"))
            .filter(|token| self.aws_access_key.is_none() && token.read().is_ok());
        let aws = Aws {
            region: region.to_owned(),
            service: self.aws_service.clone().unwrap_or_else(|| "es".to_owned()),
            access_key: self.aws_access_key.clone().unwrap_or_else(|| variable("AWS_ACCESS_KEY_ID")),
            secret_key: self.aws_secret_key.clone().unwrap_or_else(|| variable("AWS_SECRET_ACCESS_KEY")),
            session_token: self.aws_session_token.clone().or(usual_token),
        };
        aws.keys().map(|_| aws)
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    name: String,
    role: String,
    key: Secret,
}

pub fn keys(listed: &[ApiKey]) -> Result<Keys> {
    let mut keys = Keys::default();
    for ApiKey { name, role, key } in listed {
        let (role, key) =
            (role.to_ascii_lowercase(), key.read().with_context(|| format!("the API key [{name}]"))?);
        ensure!(role == "read" || role == "admin", "the role of the API key [{name}] must be read or admin");
        ensure!(
            key.trim().len() >= MIN_KEY_LENGTH,
            "the API key [{name}] must have at least {MIN_KEY_LENGTH} characters"
        );
        ensure!(keys.add(name, key.trim(), role == "admin"), "the API key [{name}] is the same as another");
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
