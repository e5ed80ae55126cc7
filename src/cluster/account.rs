//! Whose credentials a request to the cluster carries.

use http::HeaderValue;
use http::header::AUTHORIZATION;

use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::sigv4;

/// Neither kind ever falls back to the other.
#[derive(Clone)]
pub enum Credentials {
    /// The caller's `Authorization` header.
    Forwarded,
    /// masthand's own header, or none if a client certificate is enough or nothing is needed.
    Own(Option<HeaderValue>),
    Aws(Aws),
}

#[derive(Clone)]
pub struct Aws {
    pub region: String,
    pub service: String,
    /// Read for each request, so that files which are rotated keep working.
    pub access_key: Secret,
    pub secret_key: Secret,
    pub session_token: Option<Secret>,
}

impl Credentials {
    pub fn apply(&self, request: &mut reqwest::Request, callers: Option<&HeaderValue>) -> Result<()> {
        let header = match self {
            Self::Forwarded => callers,
            Self::Own(header) => header.as_ref(),
            Self::Aws(aws) => {
                return aws
                    .sign(request)
                    .map_err(|error| Error::internal(format!("Cannot sign the request: {error:#}")));
            }
        };
        request.headers_mut().extend(header.map(|header| (AUTHORIZATION, header.clone())));
        Ok(())
    }
}

impl Aws {
    pub fn keys(&self) -> anyhow::Result<sigv4::Keys> {
        let token = self.session_token.as_ref().map(Secret::read).transpose()?;
        Ok(sigv4::Keys::new(self.access_key.read()?, self.secret_key.read()?, token, None, "masthand"))
    }

    fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        sigv4::sign(request, self.keys()?, &self.region, &self.service)
    }
}
