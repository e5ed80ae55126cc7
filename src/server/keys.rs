//! Admits callers by API key, when masthand has an account of its own.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, StatusCode};
use sha2::{Digest, Sha256};

use crate::agent::Standing;
use crate::error::{Error, Result};

/// Keys are kept and compared as digests, so that timing reveals nothing about them.
#[derive(Default)]
pub struct Keys(HashMap<[u8; 32], Standing>);

impl Keys {
    /// False if the key is already in use.
    pub fn add(&mut self, name: &str, key: &str, admin: bool) -> bool {
        let name = format!("key:{name}");
        let standing = if admin { Standing::Admin(Some(name)) } else { Standing::ReadKey(name) };
        self.0.insert(Sha256::digest(key).into(), standing).is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Without keys the server listens on loopback only, and trusts its machine.
    pub fn standing(&self, authorization: Option<&HeaderValue>) -> Result<Standing> {
        if self.is_empty() {
            return Ok(Standing::Admin(None));
        }
        let known = authorization
            .and_then(presented)
            .and_then(|key| self.0.get::<[u8; 32]>(&Sha256::digest(key).into()));
        known.cloned().ok_or_else(|| Error {
            challenge: Some(Box::new(HeaderValue::from_static(r#"Basic realm="masthand""#))),
            ..Error::new(
                StatusCode::UNAUTHORIZED,
                "security_exception",
                "Send one of masthand's API keys, as a bearer token or as the password.",
            )
        })
    }
}

fn presented(header: &HeaderValue) -> Option<String> {
    let (scheme, rest) = header.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "apikey" => Some(rest.trim().to_owned()),
        "basic" => Some(
            String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?.split_once(':')?.1.to_owned(),
        ),
        _ => None,
    }
}
