//! A throwaway certificate authority, with one certificate for a server on loopback and one for a client.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

pub struct Certificates(TempDir);

impl Certificates {
    pub fn generate() -> Result<Self> {
        let made = Self(TempDir::new()?);
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        std::fs::write(made.file("ca.pem"), authority.pem())?;
        for name in ["server", "client"] {
            let (mut wanted, key) = (CertificateParams::new(["127.0.0.1".to_owned()])?, KeyPair::generate()?);
            wanted.distinguished_name.push(DnType::CommonName, name);
            std::fs::write(made.file(&format!("{name}.pem")), wanted.signed_by(&key, &authority)?.pem())?;
            std::fs::write(made.file(&format!("{name}.key")), key.serialize_pem())?;
        }
        Ok(made)
    }

    /// `ca.pem`, `server.pem`, `server.key`, `client.pem` or `client.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn acceptor(&self, require_client_certificate: bool) -> Result<TlsAcceptor> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.file("ca.pem"))?)?;
        let clients = match require_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?,
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let (certificate, key) = (
            CertificateDer::from_pem_file(self.file("server.pem"))?,
            PrivateKeyDer::from_pem_file(self.file("server.key"))?,
        );
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_client_cert_verifier(clients).with_single_cert(vec![certificate], key)?)
            .into())
    }
}
