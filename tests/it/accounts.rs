//! masthand with an account of its own, API keys, TLS, and several clusters.

use std::sync::Arc;

use devcluster::double::{Double, Security, Setup, User};
use devcluster::{Api, Certificates};
use serde_json::{Value, json};

use crate::secured::security;
use crate::support::*;

const SECRETS: [(&str, &str); 3] = [
    ("PASSWORD", User::PASSWORD),
    ("READ_KEY", "read-key-0123456789"),
    ("ADMIN_KEY", "admin-key-0123456789"),
];
const KEYS: &str = r#"
api_keys = [
  {name = "pager", role = "read", key = {env = "READ_KEY"}},
  {name = "deploy", role = "Admin", key = {env = "ADMIN_KEY"}},
]
"#;

fn as_user(cluster: &str, user: &str, keys: &str) -> Settings {
    Settings::new(&format!(
        "cluster = {cluster:?}\n{keys}\n[account]\nuser = {user:?}\npassword = {{env = 'PASSWORD'}}"
    ))
}

fn use_key(masthand: &mut Masthand, key: usize) {
    masthand.api = masthand.api.with_login("", SECRETS[key].1);
}

#[test]
fn keys_admit_callers_and_the_cluster_sees_only_the_account() {
    let double = Double::start(sample_node().url(), Setup::secured(security())).unwrap();
    let mut masthand = as_user(double.api.url(), "admin", KEYS).serve(&SECRETS);
    masthand.alerts(json!({})).fails(401, "API keys");
    // The cluster's own credentials are no way in, not even for pass-through.
    assert_eq!(masthand.login("admin").api.send("GET", "_cluster/health", &Value::Null).unwrap().status, 401);

    use_key(&mut masthand, 2);
    let agent = masthand.register(json!([{"type": "SearchAlertsTool", "parameters": {"size": 0}}]));
    use_key(&mut masthand, 1);
    assert_eq!(masthand.execute(&agent, json!({})).text(), "Alerts=[]TotalAlerts=7");
    masthand.try_register(json!([])).fails(403, "role is admin");
    masthand.ml("DELETE", &format!("agents/{agent}"), Value::Null).fails(403, "creator or an admin");
    masthand.tool("DynamicTool", json!({"method": "PUT", "uri": "new"})).fails(403, "role is read");
    assert_eq!(masthand.api.send("PUT", "new", &Value::Null).unwrap().status, 403);
    masthand.api.ok("GET", "_cluster/health", &Value::Null).unwrap();
    assert!(
        double
            .take_seen()
            .iter()
            .all(|seen| seen.headers["authorization"] == "Basic YWRtaW46Y29ycmVjdCBob3JzZQ==")
    );

    drop(double);
    masthand.ml("GET", &format!("agents/{agent}"), Value::Null).ok();
    let log = masthand.stop();
    assert!(log.contains("key:pager") && SECRETS.iter().all(|(_, secret)| !log.contains(secret)), "{log}");
}

#[test]
fn a_refused_account_never_falls_back_to_the_callers_credentials() {
    let double = Double::start(sample_node().url(), Setup::secured(security())).unwrap();
    let mut masthand = as_user(double.api.url(), "nobody", "").serve(&SECRETS);
    masthand.login("admin").alerts(json!({})).fails(502, "refused masthand's own account");
}

#[test]
fn unsafe_settings_are_refused() {
    let folder = tempfile::TempDir::new().unwrap();
    let two_keys = |first: &str, second: &str, secret: &str| {
        Settings::new(
            &KEYS.replace("deploy", second).replacen("pager", first, 1).replace("ADMIN_KEY", secret),
        )
    };
    for (settings, words) in [
        // An address reserved for documentation, which is refused before anything is bound.
        (as_user(NOWHERE, "admin", "listen = '192.0.2.1:9292'"), "listens on loopback only"),
        (Settings::new("[account]\nuser = 'a'\npassword = 'hunter2'"), "a secret is written"),
        (Settings::new("[account]\ntoken = {env = 'UNSET'}"), "UNSET is not set"),
        (Settings::new("api_keys = [{name = 'a', role = 'read', key = {env = 'PASSWORD'}}]"), "at least 16"),
        (two_keys("pager", "pager", "ADMIN_KEY"), "[pager] and [pager] have one name"),
        (two_keys("pager", "Pager ", "ADMIN_KEY"), "have one name"),
        (two_keys("pager", "deploy", "READ_KEY"), "[pager] and [deploy] are the same secret"),
        (two_keys("pager", " ", "ADMIN_KEY"), "needs a name"),
        (
            Settings::new(&format!("clusters.EU.url = {NOWHERE:?}\nclusters.eu.url = {NOWHERE:?}")),
            "only in case",
        ),
    ] {
        let output =
            settings.command("serve").envs(SECRETS).env("MASTHAND_DATA_DIR", folder.path()).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_token_is_read_from_a_file_as_an_editor_saves_it() {
    let (cluster, file) = (Mock::replying(200, "{}"), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "\u{feff}t0ken\r\n").unwrap();
    Settings::new(&format!("cluster = {:?}\naccount.token.file = {:?}", cluster.url, file.path()))
        .serve(&[])
        .health();
    assert!(cluster.next().0.contains("authorization: Bearer t0ken\r\n"));
}

#[test]
fn the_clusters_certificate_is_verified_and_a_client_certificate_signs_in() {
    let certificates = Arc::new(Certificates::generate().unwrap());
    let start = |security| {
        Double::start(
            sample_node().url(),
            Setup { certificates: Some(certificates.clone()), ..Setup::secured(security) },
        )
        .unwrap()
    };
    let [ca, certificate, key] = ["ca.pem", "client.pem", "client.key"].map(|name| certificates.file(name));
    let (double, stranger) = (start(security()), Certificates::generate().unwrap());
    let ask =
        |flags: &[&str]| Masthand::start_with(double.api.url(), flags).login("reader").alerts(json!({}));
    ask(&["--cluster-ca", stranger.file("ca.pem").to_str().unwrap()]).fails(503, "certificate");
    assert_eq!(ask(&["--cluster-ca", ca.to_str().unwrap()]).data()["total"], 7);
    assert_eq!(ask(&["--insecure"]).data()["total"], 7);

    let double =
        start(Security { certificate_user: Some(security().users[1].clone()), ..Security::default() });
    let trusting = format!("cluster = {:?}\ncluster_ca = {ca:?}\n", double.api.url());
    assert_ne!(Settings::new(&trusting).serve(&[]).alerts(json!({})).0.status, 200);
    let masthand =
        Settings::new(&format!("{trusting}[account]\ncertificate = {certificate:?}\nprivate_key = {key:?}"))
            .serve(&[]);
    assert_eq!(masthand.alerts(json!({})).data()["total"], 7);
}

#[test]
fn its_own_port_speaks_tls() {
    let certificates = Certificates::generate().unwrap();
    let [ca, certificate, key] = ["ca.pem", "server.pem", "server.key"].map(|name| certificates.file(name));
    let mut masthand = Settings::new(&format!(
        "cluster = {:?}\ntls_cert = {certificate:?}\ntls_key = {key:?}",
        sample_node().url()
    ))
    .serve(&[]);
    let plain = Api::new(&masthand.api.url().replace("https", "http")).unwrap();
    assert!(plain.send("GET", "_masthand/health", &Value::Null).is_err());
    masthand.api = masthand.api.trusting(&ca).unwrap();
    assert_eq!(masthand.health().text(), "devcluster");
}

#[test]
fn a_step_picks_its_cluster_by_name() {
    let other = Mock::replying(200, r#"{"cluster_name":"other"}"#);
    let masthand =
        Settings::new(&format!("cluster = {:?}\nclusters.EU.url = {:?}", sample_node().url(), other.url))
            .serve(&[]);
    let agent = masthand.register(json!([with(
        dynamic("GET", "/"),
        json!({"parameters": {"response_filter": "$.cluster_name"}})
    )]));
    for (cluster, name) in
        [(Value::Null, "devcluster"), (json!("eu"), "other"), (json!("default"), "devcluster")]
    {
        assert_eq!(masthand.execute(&agent, json!({"cluster": cluster})).text(), name);
    }
    masthand.alerts(json!({"cluster": "us"})).fails(400, "the known clusters are [default, EU]");
}

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt"]
fn python_botocore_computes_the_same_signatures() {
    let cluster = Mock::replying(200, "{}");
    let keys = [
        ("AWS_ACCESS_KEY_ID", "AKIDTEST"),
        ("AWS_SECRET_ACCESS_KEY", "se/cret+key"),
        ("AWS_SESSION_TOKEN", "to/ken=="),
    ];
    let masthand =
        Settings::new(&format!("cluster = {:?}\naccount.aws_region = 'eu-west-1'", cluster.url)).serve(&keys);
    for uri in ["/", "_cluster/health?pretty&level=indices", "a-*,b/_search?q=${value}", "${value}/_doc/1"] {
        masthand
            .tool(
                "DynamicTool",
                json!({"method": "POST", "uri": uri, "request_body": {"a": "é"}, "value": "_a b+/é:~"}),
            )
            .ok();
    }
    masthand.api.ok("PUT", "notes/_doc/1?routing=a+b", &json!({"through": true})).unwrap();
    let requests: Vec<_> = (0..5).map(|_| cluster.next().0).collect();
    crate::python::run(
        "test_signatures",
        &[&keys[..], &[("REQUESTS", &json!(requests).to_string())]].concat(),
    );
}

#[test]
fn aws_profiles_and_roles_are_used_only_when_the_settings_ask() {
    let cluster = Mock::replying(200, "{}");
    let profiles =
        Settings::new("[pager]\naws_access_key_id = AKIDPROFILE\naws_secret_access_key = secret\n");
    let keys = json!({"AccessKeyId": "AKIDROLE", "SecretAccessKey": "secret", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"});
    let role = Mock::replying(200, &keys.to_string());
    let variables = [
        ("AWS_SHARED_CREDENTIALS_FILE", profiles.path()),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.url.as_str()),
    ];
    let settings = |source: &str| {
        Settings::new(&format!("cluster = {:?}\n[account]\naws_region = 'eu-west-1'\n{source}", cluster.url))
    };

    let unasked = Printed::by(settings("").command("serve").envs(variables));
    assert!(unasked.err.contains("AWS_ACCESS_KEY_ID") && role.is_idle(), "{unasked:?}");
    for (source, key) in [("aws_profile = 'pager'", "AKIDPROFILE"), ("aws_default_chain = true", "AKIDROLE")]
    {
        settings(source).serve(&variables).run(json!([dynamic("GET", "a")]), json!({})).ok();
        assert!(cluster.next().0.contains(&format!("Credential={key}/")), "{source}");
    }
}
