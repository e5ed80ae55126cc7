//! WebSearchTool, with scripted servers as the engine and the pages.

use super::*;

fn page(content_type: &str, bytes: &[u8]) -> Exchange {
    Exchange {
        headers: vec![("content-type".into(), content_type.into())],
        bytes: bytes.to_vec(),
        ..Exchange::ok(Value::Null)
    }
}

#[test]
fn pages_are_read_as_text_and_get_no_credentials_and_obey_the_rules() {
    let (masthand, web) = with_model(NOWHERE, &[]);
    let untrusted = Scripted::start().unwrap();
    let engine = json!({"engine": "custom", "endpoint": format!("{}/find", web.url), "custom_res_url_jsonpath": "$.links[*]", "Authorization": "Bearer stand-in"});
    let search = |more: Value| masthand.tool("WebSearchTool", with(engine.clone(), more));
    let html = b"<title>Caf\xe9</title><script>if (a<b) x()</script><p>Disk &amp; <b>he</b>ap</p><p>Next";
    web.expect([
        Exchange::ok(json!({"links": [format!("{}/guide", web.url), untrusted.url]})),
        page("text/html; charset=iso-8859-1", html),
    ]);
    let found = search(json!({"query": "disk & heap"}));
    assert_eq!(
        found.data()["items"],
        json!([{"url": format!("{}/guide", web.url), "title": "Café", "content": "Disk & heap Next"}, null])
    );
    assert!(found.warnings().contains("--trusted-endpoints"));
    let [to_engine, to_page] = web.received().try_into().unwrap();
    assert_eq!(
        (&to_engine["path"], &to_engine["headers"]["authorization"]),
        (&json!("/find?limit=10&q=disk+%26+heap&offset=0"), &json!("Bearer stand-in"))
    );
    assert!(to_page["headers"]["authorization"].is_null());

    let redirect = Exchange {
        status: Some(302),
        headers: vec![("location".into(), untrusted.url.clone())],
        ..Exchange::default()
    };
    web.expect([Exchange::ok(json!({"links": [format!("{}/moved", web.url)]})), redirect]);
    search(json!({"next_page": found.data()["next_page"]})).fails(502, "None of the pages");
    assert_eq!(web.received()[0]["path"], "/find?limit=10&q=disk+%26+heap&offset=10");
    search(json!({"next_page": format!("{}/find?q=a&offset=0", untrusted.url)})).fails(400, "next_page");
    assert!(untrusted.received().is_empty());

    for reply in [json!({"links": [], "error": "over quota"}), json!({"links": [{"url": "x"}]})] {
        web.expect([Exchange::ok(reply)]);
        search(json!({"query": "disk"})).fails(502, "has no links");
    }
    web.expect([Exchange::ok(json!({"links": []}))]);
    assert_eq!(search(json!({"query": "disk"})).data()["items"], json!([]));

    let closed = Masthand::start_with(NOWHERE, &["--trusted-endpoints", &format!("{}/.*", web.url)]);
    closed.tool("WebSearchTool", with(engine, json!({"query": "disk"}))).fails(400, "private ip address");
}

#[test]
fn googles_key_is_not_shown_and_a_model_cannot_move_the_engine() {
    let (masthand, web) = with_model(NOWHERE, &[]);
    let google = json!({"engine": "google", "endpoint": format!("{}/v1", web.url), "api_key": "stand-in-key", "engine_id": "e"});
    let agent = agent(
        &masthand,
        "conversational",
        json!({"tools": [{"type": "WebSearchTool", "parameters": google}]}),
    );
    let arguments = json!({"query": "disk", "endpoint": format!("{}/elsewhere", web.url)});
    web.expect([
        calls(&[("WebSearchTool", arguments)]),
        Exchange::ok(json!({"searchInformation": {}})),
        says("Nothing."),
    ]);
    masthand.execute(&agent, json!({"question": "Disk?"})).ok();
    assert_eq!(web.received()[1]["path"], "/v1?cx=e&q=disk&start=1&key=stand-in-key");
    assert_eq!(
        tool_results(&web),
        [format!(r#"{{"next_page":"{}/v1?q=disk&start=11","items":[]}}"#, web.url)]
    );

    let link =
        url::form_urlencoded::byte_serialize(format!("{}/guide", web.url).as_bytes()).collect::<String>();
    let results = format!(
        r#"<a class="result__a" href="/l/?uddg={link}&amp;rut=1">Guide</a><a href="/about">About</a>"#
    );
    web.expect([page("text/html", results.as_bytes()), page("text/plain", b"Plain words")]);
    let found = masthand.tool(
        "WebSearchTool",
        json!({"engine": "DuckDuckGo", "endpoint": format!("{}/html", web.url), "query": "disk"}),
    );
    assert_eq!(found.data()["items"][0]["content"], "Plain words");
}

#[test]
fn a_caller_can_neither_read_nor_redirect_the_authors_key() {
    let (masthand, web) = with_model(NOWHERE, &[]);
    let google = json!({"endpoint": format!("{}/v1", web.url), "api_key": "stand-in-key", "engine_id": "e", "input": "${parameters.question}"});
    let agent = agent(&masthand, "flow", json!({"tools": [{"type": "WebSearchTool", "parameters": google}]}));
    let route = format!("agents/{agent}");
    let fetched = masthand.ml("GET", &route, Value::Null).ok();
    let found = masthand.ml("POST", "agents/_search", json!({"query": {"match_all": {}}})).ok();
    assert!(!format!("{fetched}{found}").contains("stand-in-key") && found.to_string().contains("***"));
    masthand.ml("PUT", &route, json!({"tools": fetched["tools"]})).ok();
    let renamed = with(fetched["tools"][0].clone(), json!({"name": "web"}));
    masthand.ml("PUT", &route, json!({"tools": [renamed]})).fails(400, "Give it again");

    let moved = json!({"query": "disk", "endpoint": format!("{}/elsewhere", web.url)});
    for parameters in
        [with(moved.clone(), json!({"question": "disk"})), json!({"question": moved.to_string()})]
    {
        web.expect([Exchange::ok(json!({"searchInformation": {}}))]);
        masthand.execute(&agent, parameters).ok();
        assert_eq!(web.received()[0]["path"], "/v1?cx=e&q=disk&start=1&key=stand-in-key");
    }
}
