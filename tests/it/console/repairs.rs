//! Approving a plan on its page.

use devcluster::Api;
use serde_json::{Value, json};

use super::{Page, unescaped};
use crate::support::{Masthand, Settings, block, create, eventually, scratch_node};

/// Returns the body of the page's first form that approves a plan.
fn approval(page: &Page) -> String {
    let field =
        |name: &'static str| (name, unescaped(&page.all(&format!(r#"name="{name}" value="([^"]*)""#))[0]));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(["job", "ticket"].map(field)).finish()
}

/// Returns the page that the form leads to, and its address.
fn send(api: &Api, form: &str, site: &str) -> (Page, String) {
    let request = api.request("POST", "_masthand/runs", &Value::Null).unwrap();
    let response = request.header("sec-fetch-site", site).body(form.to_owned()).send().unwrap();
    let address = response.url().path().to_owned();
    (Page::of(response.status().as_u16(), response.text().unwrap()), address)
}

#[track_caller]
fn await_success(masthand: &Masthand, address: &str) -> Page {
    eventually("the run ended", || !Page::open(masthand, address).html.contains("http-equiv"));
    let page = Page::open(masthand, address);
    page.says("succeeded");
    page
}

#[test]
fn an_admin_applies_a_plan_once_and_undoes_it() {
    let node = scratch_node();
    create(node.api, "orders");
    block(node.api, "orders", true);
    let keys = [("ada", "admin"), ("bo", "admin"), ("viewer", "read")];
    let tables = keys.map(|(name, role)| {
        format!("[[api_keys]]\nname = '{name}'\nrole = '{role}'\nkey = {{ env = '{name}' }}\n")
    });
    let secrets = keys.map(|(name, _)| format!("the-long-key-of-{name}"));
    let variables = [0, 1, 2].map(|n| (keys[n].0, secrets[n].as_str()));
    let mut masthand =
        Settings::new(&format!("cluster = '{}'\n{}", node.api.url(), tables.concat())).serve(&variables);
    let [ada, bo, viewer] = secrets.each_ref().map(|key| masthand.api.with_login("", key));
    let is_blocked = || node.api.send("POST", "orders/_doc", &json!({})).unwrap().status == 403;

    masthand.api = viewer.clone();
    let address = Page::open(&masthand, "").link("A block stops writes");
    assert!(!Page::open(&masthand, &address).says("Copy as curl").html.contains("ticket"));
    masthand.api = ada.clone();
    let page = Page::open(&masthand, &address);
    let form = approval(page.says("Before it: index.blocks.write=true on orders").says("Apply"));
    assert_eq!(
        [send(&viewer, &form, "same-origin").0.status, send(&ada, &form, "cross-site").0.status],
        [403; 2]
    );
    send(&bo, &form, "same-origin").0.says("shown to someone else");
    create(node.api, "payments");
    block(node.api, "payments", true);
    send(&ada, &form, "same-origin").0.says("Nothing was changed").says("stale");
    assert!(is_blocked());

    let form = approval(&Page::open(&masthand, &address));
    let [first, second] = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| send(&ada, &form, "same-origin").1))
            .map(|click| click.join().unwrap())
    });
    assert!(first == second && first.contains("/runs/run-"), "{first} {second}");
    let run = await_success(&masthand, &first);
    run.says("The finding is gone").says("approved by key:ada");
    assert!(!is_blocked());

    await_success(&masthand, &send(&ada, &approval(&run), "same-origin").1);
    assert_eq!(
        send(&ada, &form, "same-origin").1,
        first,
        "an approval that is sent again only leads to its run"
    );
    assert!(is_blocked());
    assert_eq!(Page::open(&masthand, "runs").all("(succeeded)<").len(), 2);
    Page::open(&masthand, "nodes/node-1").says("only_copy").says("quorum");
    Page::open(&masthand, "runs?version=9.0").says("major");
    assert!(
        masthand
            .stop()
            .lines()
            .any(|line| line.contains("key:ada") && line.contains("orders,payments/_settings"))
    );
}

#[test]
fn a_read_only_server_shows_the_plan_and_no_button() {
    let node = scratch_node();
    create(node.api, "orders");
    block(node.api, "orders", true);
    let (writing, reading) =
        (Masthand::start(node.api.url()), Masthand::start_with(node.api.url(), &["--read-only"]));
    let address = Page::open(&reading, "").link("A block stops writes");
    assert!(!Page::open(&reading, &address).says("Before it").html.contains("ticket"));
    assert_eq!(send(&reading.api, &approval(&Page::open(&writing, &address)), "same-origin").0.status, 403);
}
