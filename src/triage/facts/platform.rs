//! Who runs the cluster and how it is secured, which decides what a fix may ask for.

use serde::{Deserialize, Serialize};

use super::probe::Probe;
use super::state::Health;
use crate::cluster::hosting::Hosting;
use crate::core::error::{Code, Error};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Platform {
    pub hosting: Hosting,
    /// Whether the Security plugin is on.
    pub is_secured: bool,
    /// When the certificate that masthand was shown expires, in epoch milliseconds.
    pub certificate_expiry: Option<i64>,
}

impl Platform {
    /// Recognises a domain of Amazon's behind a proxy or a custom name. Such a cluster is named after
    /// its account's twelve digits, and refuses some routes in its own way.
    pub(super) fn recognise_amazon<'a>(
        &mut self,
        health: Option<&Health>,
        mut errors: impl Iterator<Item = &'a Error>,
    ) {
        let account =
            health.and_then(|health| health.cluster_name.split_once(':')).map(|(account, _)| account);
        let is_account = |text: &str| text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
        if self.hosting == Hosting::SelfManaged
            && (account.is_some_and(is_account) || errors.any(|error| error.code == Code::RouteBlocked))
        {
            self.hosting = Hosting::AmazonDomain;
        }
    }
}

/// A failure here hides no fault, because the same failure meets every other read.
pub(super) async fn read(probe: &Probe) -> Platform {
    let (endpoint, identity) =
        tokio::join!(probe.in_time(probe.session.endpoint()), probe.in_time(probe.session.identity()));
    let endpoint = endpoint.unwrap_or_default();
    Platform {
        hosting: endpoint.hosting,
        is_secured: identity.is_ok_and(|identity| identity.is_secured()),
        certificate_expiry: endpoint.certificate_expiry,
    }
}
