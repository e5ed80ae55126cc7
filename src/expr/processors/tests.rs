use proptest::prelude::*;
use serde_json::json;

use super::*;

const ORDER: &str = r#"{"id":"a/é","items":[{"n":1},{"n":7}]}"#;

fn run(settings: Value, input: &str) -> Outcome<String> {
    Chain::parse(&settings).unwrap().run(input.to_owned())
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
    ] {
        let refusal = Chain::parse(&settings).err().unwrap();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_chain_cannot_multiply_its_input_without_end() {
    for doubling in [
        json!({"type": "regex_replace", "pattern": ".+", "replacement": "$0$0"}),
        json!({"type": "process_and_set", "path": "$.items[*].copy", "processors": []}),
    ] {
        assert!(run(json!(vec![doubling; 40]), ORDER).is_err_and(|why| why.contains("--max-template-size")));
    }
}

#[test]
fn a_chain_cannot_nest_its_output_without_end() {
    let deep = (0..100).fold(json!({"b": {}}), |inner, _| json!([inner]));
    let deepen = json!({"type": "set_field", "path": "$..b.c", "value": deep});
    let settings = json!([{"type": "set_field", "path": "$.a", "value": deep}, deepen]);
    assert!(run(settings, "{}").is_err_and(|why| why.contains("128 deep")));
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn escaped_text_is_ascii_and_reads_back(text in any::<String>()) {
        let escaped = escaped(&text);
        prop_assert!(escaped.is_ascii());
        prop_assert_eq!(serde_json::from_str::<String>(&format!("\"{escaped}\"")).unwrap(), text);
    }
}
