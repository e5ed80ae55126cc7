use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::expr::json::tests::any_json;
use crate::expr::projection::Projection;

const SAMPLE: &str = r#"{
    "o": {"b": 1.50, "a": "x/y", "n": null},
    "my-index": {"v": 7}, "@ts": 1.0E-4, "0": "zero", "a.b": true,
    "l": [{"id": "a", "v": 3, "t": ["red"]}, {"id": "B", "v": "10", "t": []}, {"id": "cab", "v": 10, "k": false}],
    "n": [4, 1, 5]
}"#;

fn select(path: &str) -> Result<String, Miss> {
    let path: JsonPath = path.parse().unwrap_or_else(|error| panic!("{path}: {error}"));
    let document = path.parse_reached(SAMPLE).unwrap();
    path.select(document.root()).map(|selection| selection.to_text(&document))
}

fn check(cases: &[(&str, &str)]) {
    for (path, expected) in cases {
        assert_eq!(select(path).as_deref(), Ok(*expected), "{path}");
    }
}

#[test]
fn a_definite_path_gives_the_bare_value() {
    check(&[
        ("$.o", r#"{"b":1.50,"a":"x/y","n":null}"#),
        ("$.o.a", "x/y"),
        ("$.o.n", "null"),
        ("o.b", "1.50"),
        ("l[0].id", "a"),
        ("@.n[-1]", "5"),
        ("$.my-index.v", "7"),
        ("$.@ts", "1.0E-4"),
        ("@ts", "1.0E-4"),
        ("$.0", "zero"),
        ("$.l.[1].id", "B"),
        ("$['a.b']", "true"),
        (r#" $["o"][ 'a' ] "#, "x/y"),
    ]);
}

#[test]
fn an_indefinite_path_always_gives_an_array() {
    check(&[
        ("$.l[*].id", r#"["a","B","cab"]"#),
        ("$.my-index.*", "[7]"),
        ("$..v", r#"[7,3,"10",10]"#),
        ("$.n[1:3]", "[1,5]"),
        ("$.n[-2:]", "[1,5]"),
        ("$.n[0, 2]", "[4,5]"),
        ("$.l[*].nope", "[]"),
        ("$..nope", "[]"),
    ]);
}

#[test]
fn what_comes_before_a_wildcard_has_to_exist() {
    for path in ["$.nope", "$.l[9]", "$.l.id", "$.nope[*]", "$.nope[?(@.a)]", "$.n['a','b']"] {
        assert_eq!(select(path), Err(Miss::NoSuchPath), "{path}");
    }
}

#[test]
fn several_names_give_an_object() {
    check(&[
        ("$.o['a','b','nope']", r#"{"a":"x/y","b":1.50}"#),
        ("$.l[:2]['id','v']", r#"[{"id":"a","v":3},{"id":"B","v":"10"}]"#),
        ("$['o','my-index'].v", "[7]"),
    ]);
}

#[test]
fn functions() {
    check(&[
        ("$.l.length()", "3"),
        ("$.o.size()", "3"),
        ("$.o.a.length()", "null"),
        ("$.l[?(@.v>4)].length()", "[3]"),
        ("$.n.sum()", "10.0"),
        ("$.n.max()", "5.0"),
        ("$.n.last()", "5"),
        ("$.n.index(1)", "1"),
        ("$.o.keys()", r#"["b","a","n"]"#),
        ("$.sum($.l[*].v)", "13.0"),
    ]);
    assert!(matches!(select("$.l[*].v.sum()"), Err(Miss::WrongType(_))));
}

#[test]
fn filters_mean_what_they_mean_in_jayway() {
    check(&[
        ("$.l[?(@.v == 10)].id", r#"["B","cab"]"#),
        ("$.l[?(@.v=='10')].id", r#"["B","cab"]"#),
        ("$.l[?(@.v != 10)].id", r#"["a"]"#),
        ("$.l[?(@.v === 10)].id", r#"["cab"]"#),
        ("$.l[?(@.v > 4)].id", r#"["cab"]"#),
        ("$.l[?(@.k)].id", r#"["cab"]"#),
        ("$.l[?(!@.k)].id", r#"["a","B"]"#),
        ("$.l[?(@.id =~ /b|c/i)].id", r#"["B"]"#),
        ("$.l[?(@.id in ['a', 'cab'] && @.v > 3 || @.id == 'B')].id", r#"["B","cab"]"#),
        ("$.l[?(@.id nin ['a'])].id", r#"["B","cab"]"#),
        ("$.l[?(@.t contains 'red' || @.id contains 'ab')].id", r#"["a","cab"]"#),
        ("$.l[?(@.t size 1)].id", r#"["a"]"#),
        ("$.l[?(@.t empty true)].id", r#"["B"]"#),
        ("$.l[?(@.t.length() > 0)].id", r#"["a"]"#),
        ("$.n[?(@ >= 4)]", "[4,5]"),
        ("$.my-index[?(@.v == 7)]", r#"[{"v":7}]"#),
        ("$..[?(@.v == 7 || @.v == 3)].v", "[7,3]"),
    ]);
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    for path in [
        "$[",
        "$.",
        "$x",
        "$.a b",
        "$.n[0:4:2]",
        "$.n.stddev()",
        "$..n.length()",
        "$.l[?(@.v == $.o.b)]",
        "$.l[?(@.t anyof ['a'])]",
        "$.l[?(@.id =~ /(?<=a)b/)]",
        "$.l[?(@.t[*] == 1)]",
        "$.l[?(@.t[?(@ == 1)])]",
        "$.l[?(@.v = 1)]",
        "$.nodes.${id}",
        "$.n.length().x",
    ] {
        assert!(path.parse::<JsonPath>().is_err(), "{path}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| format!("$.n[?{}@ == 4{}]", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(select(&nested(128)).unwrap(), "[4]");
    assert!(nested(129).parse::<JsonPath>().unwrap_err().contains("128"));
}

#[test]
fn only_what_a_path_reaches_is_parsed() {
    let reached =
        |path: &str| path.parse::<JsonPath>().unwrap().parse_reached(SAMPLE).unwrap().root().clone();
    assert_eq!(reached("$.l[-2].id"), json!({"l": [{"id": "B"}, 0]}));
    assert_eq!(reached("$.l.length()"), json!({"l": [0, 0, 0]}));
    assert_eq!(reached("$.l[?(@.v == 3)].id"), json!({"l": [{"id": "a", "v": 3, "t": ["red"]}]}));
    for broken in [r#"{"a": 1, "b": [}"#, r#"{"a": 1} x"#, "green", ""] {
        assert!("$.a".parse::<JsonPath>().unwrap().parse_reached(broken).is_err(), "{broken}");
    }
}

/// Few names, so that most paths lead somewhere.
fn branching_json() -> impl Strategy<Value = Value> {
    prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from)].prop_recursive(5, 200, 3, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec(("[ab]", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

const ANY_PATH: &str = r"\$(\.[ab]|\.[ab]|\.\*|\[\*\]|\[(0|1|-1|:1|1,0|'b','a'|\?\(@\.a\))\]|\.\.a){0,4}(\.(length|keys|last|sum)\(\))?";

fn selected(path: &JsonPath, document: serde_json::Result<Document>) -> Result<String, Miss> {
    let document = document.unwrap();
    path.select(document.root()).map(|selection| selection.to_json(&document))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::expr::seeded() })]
    #[test]
    fn leaving_out_the_rest_changes_no_selection(text in ANY_PATH, a in branching_json(), b in branching_json()) {
        let Ok(path) = text.parse::<JsonPath>() else { return Err(TestCaseError::reject(text)) };
        let whole = json!({"a": a, "b": b});
        let expected = selected(&path, Document::parse(&whole.to_string()));
        prop_assert_eq!(&selected(&path, path.parse_reached(&format!(" {whole:#}"))), &expected);

        if let Some(paths) = path.filter_paths() {
            let filtered = Projection::from_filter_path(&paths.join(",")).apply(whole);
            let found = selected(&path, Document::parse(&filtered.to_string()));
            prop_assert!(found == expected || found == Err(Miss::NoSuchPath), "{found:?} from {filtered}");
        }
    }
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn any_name_can_be_reached_in_brackets(name in any::<String>(), value in any_json()) {
        prop_assume!(!name.contains("${"));
        let path: JsonPath = format!("$[{}]", json::quote(&name)).parse().unwrap();
        let document = Document::parse(&json!({name: value}).to_string()).unwrap();
        prop_assert_eq!(path.select(document.root()).unwrap().to_json(&document), value.to_string());
    }

    #[test]
    fn any_text_is_refused_or_selects_valid_json(
        text in r"\$(\.\.?[a-cé*]|\[(-?[0-9]{1,20}|\*|'a','b'|:1|\?\(!?@(\.[ab])?( ?(==|<|in|=~) ?(1|'é'|\[1\]|/a/))?\))\]|\.(length|sum|last)\(\)|[\]('\\é]){0,4}",
        value in any_json(),
    ) {
        let document = Document::parse(&value.to_string()).unwrap();
        if let Ok(Ok(selection)) = text.parse::<JsonPath>().map(|path| path.select(document.root())) {
            prop_assert!(json::compact(&selection.to_json(&document)).is_some());
        }
    }
}
