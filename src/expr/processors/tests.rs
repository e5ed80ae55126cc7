use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::expr::pattern::CompileBudget;

const ORDER: &str = r#"{"id":"a/é","items":[{"n":1},{"n":7}]}"#;

fn parse(settings: &Value) -> Result<Chain, String> {
    Chain::parse(settings, &Limits::default(), &mut CompileBudget::default())
}

fn run(settings: Value, input: &str) -> Result<String> {
    let limits = Limits { template_size: 100_000, ..Limits::default() };
    parse(&settings).unwrap().run(input, &limits, &Stop::NEVER)
}

#[test]
fn each_processor() {
    let pick = |path| json!({"type": "JSONPATH_FILTER", "path": path});
    for (settings, expected) in [
        (json!([pick("id"), {"type": "to_string", "escape_json": true}]), r"a\/\u00E9"),
        (
            json!([pick("items"), {"type": "regex_replace", "pattern": r#""n":(\d)(?=})"#, "replacement": r"$1a\$"}]),
            "[{1a$},{7a$}]",
        ),
        (
            json!([pick("items"), {"type": "regex_replace", "pattern": r"\d", "replace_all": "false"}]),
            r#"[{"n":},{"n":7}]"#,
        ),
        (json!([{"type": "regex_capture", "pattern": r"(\d).*(\d)", "groups": "[2, 1]"}]), r#"["7","1"]"#),
        (json!([{"type": "regex_capture", "pattern": "(zzz)"}, pick("$.nope")]), ORDER),
        (json!([{"type": "jsonpath_filter", "path": "$.nope", "default": "none"}]), "none"),
        (json!([pick("$..nope")]), "[]"),
        (json!([{"type": "extract_json", "extract_type": "array"}]), r#"[{"n":1},{"n":7}]"#),
        (
            json!([{"type": "remove_jsonpath", "paths": ["$.items[?(@.n < 5)]", "$.id", "$.nope"]}]),
            r#"{"items":[{"n":7}]}"#,
        ),
        (
            json!([{"type": "set_field", "path": "$.items[*].id", "source_path": "$.id"}, pick("items[1]")]),
            r#"{"n":7,"id":"a/é"}"#,
        ),
        (json!([{"type": "set_field", "path": "$.a.b", "value": 1}]), ORDER),
        (
            json!([{"type": "process_and_set", "path": "items", "processors": [pick("items.length()")]}]),
            r#"{"id":"a/é","items":2}"#,
        ),
        (
            json!([{"type": "for_each", "path": "items", "processors": [pick("n")]}]),
            r#"{"id":"a/é","items":[1,7]}"#,
        ),
    ] {
        assert_eq!(run(settings.clone(), ORDER).unwrap(), expected, "{settings}");
    }
}

#[test]
fn a_replacement_names_groups_as_java_does() {
    for (replacement, expected) in [
        ("$2$1", "ba"),
        ("${first}-${2}", "a-b"),
        ("$11", "a1"),
        (r"\$1\\\é$$ $", r"$1\é$ $"),
        ("${first", "${first"),
    ] {
        let settings =
            json!({"type": "regex_replace", "pattern": "(?<first>a)(b)", "replacement": replacement});
        assert_eq!(run(settings, "ab").unwrap(), expected, "{replacement}");
    }
}

#[test]
fn text_stays_text_and_json_is_printed_as_java_prints_it() {
    let remove = json!({"type": "remove_jsonpath", "paths": ["$.a"]});
    assert_eq!(run(remove.clone(), "green \"open\"\n").unwrap(), "green \"open\"\n");
    assert_eq!(run(remove, r#"{ "a": 1, "b": [1.50, 1e3] }"#).unwrap(), r#"{"b":[1.5,1000.0]}"#);
    let shout = json!({"type": "regex_replace", "pattern": "$", "replacement": "!"});
    let each = json!({"type": "for_each", "path": "$", "processors": [shout]});
    assert_eq!(run(each, r#"["a\n b", { "n": 1.50 }]"#).unwrap(), r#"["a\n b!","{\"n\":1.5}!"]"#);
}

#[test]
fn conditions() {
    for (path, condition, holds) in [
        ("items[1].n", ">=7", true),
        ("items[1].n", ">7", false),
        ("items[1].n", "==7.0", true),
        ("id", "a/é", true),
        ("id", "regex:a", false),
        ("id", "regex:a.*", true),
        ("id", "contains:/", true),
        ("id", "exists", true),
        ("$..nope", "not_exists", true),
        ("nope", "null", true),
    ] {
        let say = |word| json!([{"type": "jsonpath_filter", "path": "nope", "default": word}]);
        let settings = json!([{"type": "conditional", "path": path, "routes": [{condition: say(true)}], "default": say(false)}]);
        assert_eq!(run(settings, ORDER).unwrap(), holds.to_string(), "{path} {condition}");
    }
}

#[test]
fn bad_settings_are_refused() {
    for (settings, words) in [
        (json!({"type": "nope"}), "Invalid ML processor type: nope"),
        (json!({"type": "regex_replace"}), "[pattern] is required"),
        (json!({"type": "regex_replace", "pattern": "("}), "cannot be used"),
        (json!({"type": "regex_capture", "pattern": "a"}), "[groups]"),
        (json!({"type": "set_field", "path": "a"}), "either [value] or [source_path]"),
        (json!({"type": "for_each", "path": "$[", "processors": []}), "the path"),
        (json!(vec![json!({"type": "to_string"}); 101]), "at most 100"),
        (json!(vec![json!({"type": "regex_replace", "pattern": r"\w{1,2000}"}); 2]), "more than 64 MB"),
    ] {
        let refusal = parse(&settings).err().unwrap();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_chain_cannot_multiply_its_input_without_end() {
    let large_default = json!({"type": "jsonpath_filter", "path": "$.no", "default": "x".repeat(60_000)});
    for doubling in [
        json!({"type": "regex_replace", "pattern": ".+", "replacement": "$0$0"}),
        json!({"type": "process_and_set", "path": "$.items[*].copy", "processors": []}),
        json!({"type": "for_each", "path": "$.items", "processors": [large_default]}),
    ] {
        assert!(
            run(json!(vec![doubling; 40]), ORDER)
                .is_err_and(|error| error.message.contains("--max-template-size"))
        );
    }
}

#[test]
fn a_chain_cannot_nest_its_output_without_end() {
    let deep = (0..100).fold(json!({"b": {}}), |inner, _| json!([inner]));
    let deepen = json!({"type": "set_field", "path": "$..b.c", "value": deep});
    let settings = json!([{"type": "set_field", "path": "$.a", "value": deep}, deepen]);
    assert!(run(settings, "{}").is_err_and(|error| error.message.contains("128 deep")));
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn escaped_text_is_ascii_and_reads_back(text in any::<String>()) {
        let escaped = run(json!({"type": "to_string", "escape_json": true}), &text).unwrap();
        prop_assert!(escaped.is_ascii());
        prop_assert_eq!(serde_json::from_str::<String>(&format!("\"{escaped}\"")).unwrap(), text);
    }
}
