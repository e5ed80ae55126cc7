//! The certificates that the Security plugin has loaded, including those that nodes show only to each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnNull};

use crate::cluster::hosting::Hosting;
use crate::time::Time;
use crate::triage::facts::Fact;
use crate::triage::facts::platform::Platform;
use crate::triage::facts::probe::Probe;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeCertificates {
    /// The keys are the nodes' IDs.
    pub nodes: BTreeMap<String, OfNode>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OfNode {
    pub name: String,
    /// The keys are the layers, such as `http` and `transport`.
    #[serde(with = "As::<DefaultOnNull>")]
    pub certificates: BTreeMap<String, Vec<Certificate>>,
}

#[derive(Serialize, Deserialize)]
pub struct Certificate {
    pub subject_dn: String,
    pub issuer_dn: String,
    /// Only a node's own certificate has a key. Older releases list no others, and do not say.
    pub has_private_key: Option<bool>,
    pub not_after: Time,
}

/// Amazon renews the certificates of its service itself.
pub(super) async fn read(probe: &Probe, platform: &Platform) -> Fact<NodeCertificates> {
    if !platform.is_secured || platform.hosting != Hosting::SelfManaged {
        return Fact::NotApplicable;
    }
    Fact::of_plugin(probe.get("_plugins/_security/api/certificates").await)
}
