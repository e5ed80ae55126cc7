//! Certificates that the Security plugin has loaded and that expire soon. Nodes whose transport
//! certificate has expired cannot connect to each other again.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{DAY, span};
use crate::triage::case::Case;
use crate::triage::facts::plugins::certificates::{Certificate, NodeCertificates};
use crate::triage::report::{Finding, ReportBuilder, Severity};
use crate::triage::words::some_of;

const WORTH_PLANNING: i64 = 30 * DAY;
const URGENT: i64 = 7 * DAY;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let fact = &case.facts.plugins.certificates;
    match fact.error() {
        // Even an admin is refused by default, so this cannot be allowed to rule out `ok`.
        Some(error) if error.is_forbidden() => {
            let sentence = "When the nodes' own certificates expire: that takes the admin certificate, or the role \
                security_rest_api_full_access with plugins.security.restapi.admin.enabled.";
            report.gap(Gap::MissingDetails(sentence.to_owned()));
            return Ok(());
        }
        Some(error) => return Err(error.clone().during("Cannot read the nodes' certificates")),
        None => {}
    }
    let Some(NodeCertificates { nodes }) = report.read(fact) else { return Ok(()) };
    let mut places: BTreeMap<_, (BTreeSet<&str>, BTreeSet<&str>)> = BTreeMap::new();
    for node in nodes.values() {
        for (layer, loaded) in &node.certificates {
            for certificate in in_use(loaded) {
                let (nodes, layers) =
                    places.entry((certificate.not_after, &certificate.subject_dn)).or_default();
                nodes.insert(&node.name);
                layers.insert(layer);
            }
        }
    }
    for ((expiry, subject), (nodes, layers)) in places {
        let left = expiry.millis().saturating_sub(case.now);
        let when = if left > 0 { format!("expires in {}", span(left)) } else { "has expired".to_owned() };
        let cause = format!("It is used for {}, and is valid until {expiry}. Renew it.", some_of(layers));
        let summary = format!("The certificate {subject} {when}");
        let finding = Finding::new(Severity::critical_if(left <= 0), summary, cause).about(nodes);
        let root = format!("certificate {subject}");
        if left < URGENT {
            report.add(root, finding);
        } else if left < WORTH_PLANNING {
            report.advise(root, finding);
        }
    }
    Ok(())
}

/// Returns a node's own certificates and the chain above them. A trust store may hold many others, and
/// an authority that was renewed may be there twice.
fn in_use(loaded: &[Certificate]) -> Vec<&Certificate> {
    let mut chain: Vec<_> =
        loaded.iter().filter(|certificate| certificate.has_private_key != Some(false)).collect();
    let mut next = 0;
    while let Some(certificate) = chain.get(next) {
        let issuers = loaded.iter().filter(|other| other.subject_dn == certificate.issuer_dn);
        if let Some(issuer) = issuers.max_by_key(|issuer| issuer.not_after)
            && chain.iter().all(|known| known.subject_dn != issuer.subject_dn)
        {
            chain.push(issuer);
        }
        next += 1;
    }
    chain
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::triage::checks::plugins::testing::*;

    /// Each is a subject and the days that it has left. The first is the node's own, and `CN=ca` issued all.
    fn loaded(certificates: &[(&str, i64)]) -> ClusterFacts {
        let mut facts = healthy();
        let listed = certificates.iter().enumerate().map(|(position, (subject, days))| {
            let not_after = facts.gathered_at + days * DAY;
            json!({"subject_dn": subject, "issuer_dn": "CN=ca", "has_private_key": position == 0, "not_after": not_after})
        });
        let nodes = json!({"nodes": {"a": {"name": "node-1", "certificates": {"transport": Vec::from_iter(listed)}}}});
        *facts.plugins.certificates.edit() = serde_json::from_value(nodes).unwrap();
        facts
    }

    #[test]
    fn expiry_goes_from_advice_to_critical() {
        loaded(&[("CN=node", 31)]).is_quiet("node_certificates");
        loaded(&[("CN=node", 20)]).advice("node_certificates", "expires in 20 days");
        assert_eq!(
            loaded(&[("CN=node", 3)]).only_finding("node_certificates", "transport").severity,
            Severity::Warning
        );
        assert_eq!(
            loaded(&[("CN=node", -1)]).only_finding("node_certificates", "expired").severity,
            Severity::Critical
        );
    }

    #[test]
    fn of_the_trusted_certificates_only_the_chain_counts() {
        loaded(&[("CN=node", 90), ("CN=ca", 2)]).only_finding("node_certificates", "CN=ca expires");
        loaded(&[("CN=node", 90), ("CN=ca", 2), ("CN=ca", 900), ("CN=other", -5)])
            .is_quiet("node_certificates");
    }

    #[test]
    fn the_usual_refusal_leaves_the_status_alone() {
        let mut facts = healthy();
        facts.plugins.certificates = refused();
        facts.is_quiet("node_certificates");
    }
}
