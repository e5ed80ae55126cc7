//! Admits callers by API key, when masthand has an account of its own.

use std::collections::HashMap;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use sha2::{Digest, Sha256};

use crate::core::error::{Code, Error, Result};
use crate::core::owner::Owner;
use crate::resources::Role;

/// Keys are kept and compared as digests, so that timing reveals nothing about them.
#[derive(Default)]
pub struct Keys(HashMap<[u8; 32], Holder>);

struct Holder {
    name: String,
    role: Role,
}

impl Keys {
    /// Fails unless the name and the key are both new. Runs and memories belong to a key's name, and the
    /// audit log shows only that, so names that differ in no more than case or spaces count as one.
    pub fn add(&mut self, name: &str, key: &str, admin: bool) -> anyhow::Result<()> {
        let folded = |name: &str| name.split_whitespace().collect::<String>().to_lowercase();
        ensure!(!folded(name).is_empty(), "an API key needs a name");
        let digest: [u8; 32] = Sha256::digest(key).into();
        for (other_digest, Holder { name: other, .. }) in &self.0 {
            ensure!(
                folded(other) != folded(name),
                "the API keys [{other}] and [{name}] have one name, so their runs could not be told apart"
            );
            ensure!(*other_digest != digest, "the API keys [{other}] and [{name}] are the same secret");
        }
        let role = if admin { Role::Admin } else { Role::ReadKey };
        self.0.insert(digest, Holder { name: name.to_owned(), role });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Without keys the server listens on loopback only, and trusts its machine.
    pub fn holder(&self, authorization: Option<&HeaderValue>) -> Result<(Owner, Role)> {
        if self.is_empty() {
            return Ok((Owner::Operator, Role::Admin));
        }
        let known = authorization
            .and_then(presented)
            .and_then(|key| self.0.get::<[u8; 32]>(&Sha256::digest(key).into()));
        known.map(|holder| (Owner::Key(holder.name.clone()), holder.role.clone())).ok_or_else(|| Error {
            challenge: Some(Box::new(HeaderValue::from_static(r#"Basic realm="masthand""#))),
            ..Error::new(
                Code::Unauthenticated,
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
