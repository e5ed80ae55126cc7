use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::core::error::Code;
use crate::expr::json::quote;
use crate::expr::json::tests::any_json;
use crate::expr::projection::Projection;

const SAMPLE: &str = r#"{
    "o": {"b": 1.50, "a": "x/y", "n": null},
    "my-index": {"v": 7}, "@ts": 1.0E-4, "0": "zero", "a.b": true,
    "l": [{"id": "a", "v": 3, "t": ["red"]}, {"id": "B", "v": "10", "t": []}, {"id": "cab", "v": 10, "k": false}],
    "n": [4, 1, 5]
}"#;

const MISSING: &str = "the path does not exist";

fn parse(path: &str) -> Result<JsonPath, String> {
    JsonPath::parse(path, &Limits::default(), &mut CompileBudget::default())
}

fn select_from(path: &JsonPath, document: &str) -> Result<Selection, String> {
    let limits = Limits { template_size: 100_000, ..Limits::default() };
    path.select(RawJson::parse(document).unwrap(), &limits, &Stop::NEVER).map_err(|miss| miss.to_string())
}

fn select(path: &str) -> Result<String, String> {
    select_from(&parse(path).unwrap_or_else(|error| panic!("{path}: {error}")), SAMPLE)
        .map(Selection::into_text)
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
        assert_eq!(select(path).unwrap_err(), MISSING, "{path}");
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
    assert!(select("$.l[*].v.sum()").unwrap_err().contains("needs an array"));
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
        ("$.l[?(@.id =~ /(?!a).*b/)].id", r#"["cab"]"#),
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
        "$.l[?(@.id =~ /(/)]",
        r"$.l[?(@.id =~ /\w{5000}/)]",
        "$.l[?(@.t[*] == 1)]",
        "$.l[?(@.t[?(@ == 1)])]",
        "$.l[?(@.v = 1)]",
        "$.nodes.${id}",
        "$.n.length().x",
    ] {
        assert!(parse(path).is_err(), "{path}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| format!("$.n[?{}@ == 4{}]", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(select(&nested(128)).unwrap(), "[4]");
    assert!(parse(&nested(129)).unwrap_err().contains("128"));
}

#[test]
fn the_longest_path_and_the_deepest_document_fit_the_stack() {
    let deep = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let longest = parse(&format!("${}..b", ".*".repeat(127))).unwrap();
    assert_eq!(select_from(&longest, &deep(250)).unwrap().into_text(), "[]");
    assert!(select_from(&longest, &deep(1000)).unwrap_err().contains("more than 128 deep"));
    assert!(parse(&format!("${}", ".*".repeat(129))).unwrap_err().contains("128 segments"));
}

#[test]
fn a_path_cannot_multiply_its_document() {
    let repeating = parse(&format!("$[{}0]", "0,".repeat(2000))).unwrap();
    let document = json!(["x".repeat(1000)]).to_string();
    assert!(select_from(&repeating, &document).unwrap_err().contains("--max-template-size"));
}

#[test]
fn a_path_can_be_stopped() {
    let root = RawJson::parse(SAMPLE).unwrap();
    let outcome = parse("$..v").unwrap().select(root, &Limits::default(), &Stop::at_once());
    assert!(matches!(outcome, Err(Miss::Aborted(error)) if error.code == Code::Cancelled));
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

/// These paths mean the same in RFC 9535, and always give an array.
const STANDARD_PATH: &str =
    r"\$(\[\*\]|\.\.[ab*])(\.\.?[ab*]|(\.\.)?\[(-?[1-3]|0|(-?[12])?:|:-?[12]|1:-1|-1,0,-2)\]){0,3}";
const STANDARD_TEST: &str = r"!?\(@(\.[ab]|\[0\]){0,2}( (===|!==|<|<=) (1|null|@\.b))?\)";

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::expr::seeded() })]
    #[test]
    fn a_filter_path_changes_no_selection(text in ANY_PATH, a in branching_json(), b in branching_json()) {
        let Ok(path) = parse(&text) else { return Err(TestCaseError::reject(text)) };
        let whole = json!({"a": a, "b": b});
        let expected = select_from(&path, &whole.to_string());
        prop_assert_eq!(&select_from(&path, &format!(" {whole:#}")), &expected);

        if let Some(paths) = path.filter_paths() {
            let filtered = Projection::from_filter_path(&paths.join(",")).apply(whole, &Stop::NEVER).unwrap();
            let found = select_from(&path, &filtered.to_string());
            prop_assert!(found == expected || found == Err(MISSING.to_owned()), "{found:?} from {filtered}");
        }
    }

    #[test]
    fn agrees_with_an_implementation_of_the_standard(
        path in STANDARD_PATH,
        tests in prop::collection::vec(STANDARD_TEST, 3),
        elements in prop::collection::vec(branching_json(), 4),
    ) {
        let document = Value::from(elements);
        for text in [path, format!("$[?({} && {} || {})]", tests[0], tests[1], tests[2])] {
            let standard = serde_json_path::JsonPath::parse(&text.replace("===", "==").replace("!==", "!=")).unwrap();
            let expected = json!(standard.query(&document).all()).to_string();
            let found = select_from(&parse(&text).unwrap(), &document.to_string());
            prop_assert_eq!(found, Ok(Selection::Json(expected)), "{}", text);
        }
    }
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn any_name_can_be_reached_in_brackets(name in any::<String>(), value in any_json()) {
        prop_assume!(!name.contains("${"));
        let path = parse(&format!("$[{}]", quote(&name))).unwrap();
        let expected = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        prop_assert_eq!(select_from(&path, &json!({name: value}).to_string()).unwrap().into_text(), expected);
    }

    #[test]
    fn any_text_is_refused_or_selects_valid_json(
        text in r"\$(\.\.?[a-cé*]|\[(-?[0-9]{1,20}|\*|'a','b'|:1|\?\(!?@(\.[ab])?( ?(==|<|in|=~) ?(1|'é'|\[1\]|/a/))?\))\]|\.(length|sum|last)\(\)|[\]('\\é]){0,4}",
        value in any_json(),
    ) {
        if let Ok(Selection::Json(json)) = parse(&text).and_then(|path| select_from(&path, &value.to_string())) {
            prop_assert!(RawJson::parse(&json).is_some());
        }
    }
}
