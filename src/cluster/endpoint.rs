//! What the address and the reply's envelope say about a cluster: who hosts it, and its certificate.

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

/// Returns the end of a certificate's validity, in epoch milliseconds.
fn expiry(certificate: &[u8]) -> Option<i64> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    parsed.validity().not_after.timestamp().checked_mul(1000)
}

#[cfg(test)]
mod tests {
    use tokio_rustls::rustls::pki_types::CertificateDer;
    use tokio_rustls::rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn the_expiry_is_read_from_a_whole_certificate_only() {
        let certificates = devcluster::Certificates::generate().unwrap();
        let certificate = CertificateDer::from_pem_file(certificates.file("server.pem")).unwrap();
        let as_generated: jiff::Timestamp = "4096-01-01T00:00:00Z".parse().unwrap();
        assert_eq!(expiry(&certificate), Some(as_generated.as_millisecond()));
        assert!((0..certificate.len()).all(|length| expiry(&certificate[..length]).is_none()));
    }
}
