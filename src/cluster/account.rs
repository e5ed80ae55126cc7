//! Whose credentials a request to the cluster carries.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::provider::ProvideCredentials;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use crate::core::error::{Error, Result};
use crate::core::secret::SecretSource;
use crate::transport::sigv4::{self, Keys};

/// Keys that were looked up are renewed this long before they expire, or this often if they never do.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

/// Neither the caller's credentials nor masthand's own ever stand in for the other.
#[derive(Clone)]
pub enum Credentials {
    /// Requests carry the caller's `Authorization` header.
    Forwarded,
    /// Requests carry masthand's own header, or none if a client certificate is enough.
    Own(Option<HeaderValue>),
    Aws(Arc<AwsAccount>),
}

pub struct AwsAccount {
    region: String,
    service: String,
    source: AwsKeySource,
    /// The keys from the last look-up, and when to look them up again.
    looked_up: Mutex<Option<(Keys, SystemTime)>>,
}

pub enum AwsKeySource {
    /// These are read for each request, so that files which are rotated keep working.
    Secrets { access_key: SecretSource, secret_key: SecretSource, session_token: Option<SecretSource> },
    /// The keys come from a profile in AWS's own files, which may assume a role or run a program.
    Profile(String),
    /// The keys come from wherever AWS's own tools look, ending with the machine's instance role.
    DefaultChain,
}

impl Credentials {
    pub async fn apply(&self, request: &mut reqwest::Request, callers: Option<&HeaderValue>) -> Result<()> {
        let header = match self {
            Self::Forwarded => callers,
            Self::Own(header) => header.as_ref(),
            Self::Aws(account) => {
                let signed = Box::pin(account.sign(request)).await;
                return signed
                    .map_err(|error| Error::internal(format!("Cannot sign the request: {error:#}")));
            }
        };
        if let Some(header) = header {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
        }
        Ok(())
    }
}

impl AwsAccount {
    /// Fails if a secret cannot be read. A profile or a role is not looked up until the first
    /// request, so that masthand starts offline.
    pub fn new(region: String, service: String, source: AwsKeySource) -> anyhow::Result<Self> {
        if let AwsKeySource::Secrets { access_key, secret_key, session_token } = &source {
            read_keys(access_key, secret_key, session_token.as_ref())?;
        }
        Ok(Self { region, service, source, looked_up: Mutex::default() })
    }

    async fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        let keys = match &self.source {
            AwsKeySource::Secrets { access_key, secret_key, session_token } => {
                read_keys(access_key, secret_key, session_token.as_ref())?
            }
            AwsKeySource::Profile(name) => self.current_keys(Some(name)).await?,
            AwsKeySource::DefaultChain => self.current_keys(None).await?,
        };
        sigv4::sign(request, keys, &self.region, &self.service)
    }

    async fn current_keys(&self, profile: Option<&str>) -> anyhow::Result<Keys> {
        let mut looked_up = self.looked_up.lock().await;
        let now = SystemTime::now();
        if let Some((keys, renew_at)) = &*looked_up
            && now < *renew_at
        {
            return Ok(keys.clone());
        }
        let region = Region::new(self.region.clone());
        let keys = match profile {
            Some(name) => {
                let config = ProviderConfig::without_region().with_region(Some(region));
                let provider =
                    ProfileFileCredentialsProvider::builder().configure(&config).profile_name(name);
                provider.build().provide_credentials().await?
            }
            None => {
                DefaultCredentialsChain::builder().region(region).build().await.provide_credentials().await?
            }
        };
        let before_expiry = keys.expiry().and_then(|expiry| expiry.checked_sub(RENEWAL_MARGIN));
        *looked_up = Some((keys.clone(), before_expiry.unwrap_or(now + RENEWAL_MARGIN)));
        Ok(keys)
    }
}

fn read_keys(
    access: &SecretSource,
    secret: &SecretSource,
    token: Option<&SecretSource>,
) -> anyhow::Result<Keys> {
    let read = |source: &SecretSource| source.read().map(|secret| secret.expose_secret().to_owned());
    Ok(Keys::new(read(access)?, read(secret)?, token.map(read).transpose()?, None, "masthand"))
}
