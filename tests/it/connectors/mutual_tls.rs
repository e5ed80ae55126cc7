//! Connectors that show a certificate, against a server that takes no client without one.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use devcluster::Certificates;
use devcluster::double::{Double, Security, Setup, User};
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};

use super::*;

/// A scripted service behind a port that asks for a certificate.
struct Service {
    certificates: Arc<Certificates>,
    port: Double,
    scripted: Scripted,
}

impl Service {
    fn start() -> Self {
        let (certificates, scripted) =
            (Arc::new(Certificates::generate().unwrap()), Scripted::start().unwrap());
        let client = User { name: "client", roles: &["all_access"], backend_roles: &[] };
        let security = Security { certificate_user: Some(client), ..Security::default() };
        let setup =
            Setup { security: Some(security), certificates: Some(certificates.clone()), ..Setup::default() };
        Self { port: Double::start(&scripted.url, setup).unwrap(), certificates, scripted }
    }

    fn pem(&self, name: &str) -> String {
        std::fs::read_to_string(self.certificates.file(name)).unwrap()
    }

    fn der(&self, name: &str) -> Vec<u8> {
        let body: String = self.pem(name).lines().filter(|line| !line.starts_with("-----")).collect();
        BASE64_STANDARD.decode(body).unwrap()
    }

    fn credential(&self) -> Value {
        json!({"client_cert_pem": self.pem("client.pem"), "client_key_pem": self.pem("client.key"), "ca_cert_pem": self.pem("ca.pem")})
    }

    fn keystore(&self, password: &str) -> String {
        let key = PrivateKey::from_der(&self.der("client.key")).unwrap();
        let chain =
            PrivateKeyChain::new(vec![1], key, [Certificate::from_der(&self.der("client.pem")).unwrap()]);
        let mut keystore = KeyStore::new();
        keystore.add_entry("client", KeyStoreEntry::PrivateKeyChain(chain));
        BASE64_STANDARD
            .encode(keystore.writer(password).encryption_iterations(100).mac_iterations(100).write().unwrap())
    }

    fn connector(&self, credential: Value, config: Value) -> Value {
        let action = json!({"action_type": "predict", "method": "POST", "url": format!("{}/chat", self.port.api.url()), "request_body": "{}"});
        let config = with(json!({"mutual_tls_enabled": true}), config);
        json!({"name": "c", "version": 1, "protocol": "http", "credential": credential, "client_config": config, "actions": [action]})
    }
}

fn trusting_loopback() -> Masthand {
    Masthand::start_with(
        NOWHERE,
        &["--trusted-endpoints", r"https?://127\.0\.0\.1:.*", "--private-endpoints"],
    )
}

#[test]
fn a_certificate_signs_in_from_pem_base64_or_a_keystore_and_its_key_shows_nowhere() {
    let (service, masthand) = (Service::start(), trusting_loopback());
    let mut in_base64 = service.credential();
    for value in in_base64.as_object_mut().unwrap().values_mut() {
        *value = BASE64_STANDARD.encode(value.as_str().unwrap()).into();
    }
    let keystore = json!({"client_cert_pkcs12": service.keystore(KEY), "keystore_password": KEY, "ca_cert_pem": service.pem("ca.pem")});
    for (credential, config) in [
        (service.credential(), json!({})),
        (in_base64, json!({})),
        (keystore, json!({"keystore_type": "pkcs12"})),
    ] {
        let registered = try_model(&masthand, service.connector(credential, config));
        assert_eq!(registered.warnings(), "");
        service.scripted.expect([Exchange::ok(json!({"said": "hello"}))]);
        assert_eq!(predict(&masthand, &registered).entries()[0]["dataAsMap"]["said"], "hello");
    }
    let shown = masthand.ml("POST", "models/_search", json!({"query": {"match_all": {}}})).ok().to_string();
    assert!(shown.contains(r#""mutual_tls_enabled":true"#));
    let everything = shown + &masthand.stop();
    assert!(
        !everything.contains(service.pem("client.key").lines().nth(1).unwrap()) && !everything.contains(KEY)
    );
}

#[test]
fn a_connector_uses_only_its_own_current_certificate_and_authority() {
    let (service, other, masthand) = (Service::start(), Service::start(), trusting_loopback());
    let own = try_model(&masthand, service.connector(service.credential(), json!({})));
    service.scripted.expect(vec![Exchange::ok(json!({})); 4]);
    predict(&masthand, &own).ok();

    let strangers = with(other.credential(), json!({"ca_cert_pem": service.pem("ca.pem")}));
    let distrusting = with(service.credential(), json!({"ca_cert_pem": other.pem("ca.pem")}));
    let switched_off = json!({"mutual_tls_enabled": false, "skip_ssl_verification": true});
    let without = try_model(&masthand, service.connector(service.credential(), switched_off));
    assert!(without.warnings().contains("certificates are not used"));
    predict(&masthand, &without).fails(500, "Error communicating");
    predict(&masthand, &try_model(&masthand, service.connector(distrusting, json!({}))))
        .fails(500, "certificate");
    let rotation = json!({"connector": {"credential": strangers}});
    masthand.ml("PUT", &format!("models/{}", own.id("model_id")), rotation).ok();
    predict(&masthand, &own).fails(500, "Error communicating");
    assert_eq!(service.scripted.received().len(), 1);
}

#[test]
fn certificates_that_can_never_work_are_refused_at_once() {
    let (service, masthand) = (Service::start(), trusting_loopback());
    let keystore = json!({"client_cert_pkcs12": service.keystore("another"), "keystore_password": KEY});
    for (credential, config, words) in [
        (json!({"client_key_pem": ""}), json!({}), "client_key_pem, which is missing"),
        (json!({"client_cert_pem": "/etc/client.pem"}), json!({}), "not a file's path"),
        (json!({"client_key_pem": service.pem("server.key")}), json!({}), "belong to the first certificate"),
        (json!({"client_key_pem": service.pem("client.pem")}), json!({}), "not encrypted"),
        (json!({"ca_cert_pem": service.pem("client.key")}), json!({}), "holds no PEM certificate"),
        (keystore, json!({"keystore_type": "PKCS12"}), "Check keystore_password"),
        (json!({}), json!({"keystore_type": "JKS"}), "PEM or PKCS12"),
        (json!({}), json!({"skip_ssl_verification": true}), "cannot go with"),
    ] {
        let connector = service.connector(with(service.credential(), credential), config);
        let error = masthand.ml("POST", "connectors/_create", connector).fails(400, words).to_string();
        assert!(!error.contains("BEGIN") && !error.contains(KEY), "{error}");
    }
    let mut in_the_clear = service.connector(service.credential(), json!({}));
    in_the_clear["actions"][0]["url"] = format!("{}/chat", service.scripted.url).into();
    masthand.ml("POST", "connectors/_create", in_the_clear).fails(400, "https://");
}

#[test]
fn an_mcp_connector_shows_its_certificate_too() {
    let (service, masthand) = (Service::start(), trusting_loopback());
    let mcp = json!({"protocol": "mcp_streamable_http", "url": format!("{}/", service.port.api.url()), "parameters": {"endpoint": "/mcp"}, "actions": []});
    let connector = with(service.connector(service.credential(), json!({})), mcp);
    let id = masthand.ml("POST", "connectors/_create", connector).id("connector_id");
    let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}});
    service.scripted.expect([
        crate::providers::mcp("initialize", Some(greeting)),
        crate::providers::mcp("notifications/initialized", None),
        crate::providers::mcp(
            "tools/list",
            Some(json!({"tools": [{"name": "count", "inputSchema": {"type": "object"}}]})),
        ),
    ]);
    assert_eq!(
        masthand.ml("GET", &format!("connectors/{id}/tools"), Value::Null).ok()["tools"][0]["name"],
        "count"
    );
}
