//! What the address and the reply's envelope say about a cluster: who hosts it, and its certificate.

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Tag, Tagged};
use http::{HeaderMap, Method};
use reqwest::tls::TlsInfo;

use super::hosting::Hosting;
use super::reply::NodeFailure;
use super::session::{Outgoing, Session};
use crate::core::error::Result;

#[derive(Default)]
pub struct Endpoint {
    pub hosting: Hosting,
    /// When the certificate that the server showed expires, in epoch milliseconds.
    pub certificate_expiry: Option<i64>,
}

impl Session {
    /// Returns the URL of the node that is asked first, without a login or a final slash.
    pub fn address(&self) -> String {
        let Some((_, node)) = self.cluster.nodes().next() else { return String::new() };
        format!("{}{}", node.origin().ascii_serialization(), node.path().trim_end_matches('/'))
    }

    /// Whether the cluster's certificate is taken on trust.
    pub fn is_insecure(&self) -> bool {
        self.cluster.options.insecure
    }

    /// Asks for the root, whose status does not matter.
    pub async fn endpoint(&self) -> Result<Endpoint> {
        let deadline = self.deadline(std::time::Duration::ZERO);
        let outgoing =
            Outgoing { method: Method::GET, target: "", headers: HeaderMap::new(), body: None, deadline };
        let describe = |response: reqwest::Response| {
            let certificate = response.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
            let endpoint = Endpoint {
                hosting: Hosting::of(&response),
                certificate_expiry: certificate.and_then(expiry),
            };
            std::future::ready(Ok::<_, NodeFailure>(endpoint))
        };
        self.dispatch(outgoing, describe).await
    }
}

/// Reads `notAfter`. By RFC 5280, the validity follows the algorithm and the issuer, which are sequences too.
fn expiry(certificate: &[u8]) -> Option<i64> {
    let signed: Vec<AnyRef> = Vec::<AnyRef>::from_der(certificate).ok()?.first()?.decode_as().ok()?;
    let validity: Vec<AnyRef> =
        signed.iter().filter(|field| field.tag() == Tag::Sequence).nth(2)?.decode_as().ok()?;
    let not_after = validity.get(1)?;
    let time = match not_after.tag() {
        Tag::UtcTime => not_after.decode_as::<UtcTime>().ok()?.to_unix_duration(),
        _ => not_after.decode_as::<GeneralizedTime>().ok()?.to_unix_duration(),
    };
    i64::try_from(time.as_millis()).ok()
}
