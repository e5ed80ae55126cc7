//! Keeps or drops parts of a JSON value by dotted paths, as `filter_path` and `_source` do.

use serde_json::Value;

use super::glob;

#[derive(Default)]
pub struct Projection {
    include: Vec<Vec<String>>,
    exclude: Vec<Vec<String>>,
}

/// What is left of each path that still applies.
type Paths<'a> = Vec<&'a [String]>;

impl Projection {
    /// Paths are separated by commas, and `-` before one excludes it. `**` is one or more names.
    pub fn from_filter_path(text: &str) -> Self {
        let mut projection = Self::default();
        for path in text.split(',').map(str::trim).filter(|path| !path.is_empty()) {
            match path.strip_prefix('-') {
                Some(path) => projection.exclude.push(names(path)),
                None => projection.include.push(names(path)),
            }
        }
        projection
    }

    /// In `_source`, a leading `*` reaches any depth.
    pub fn from_source(include: &[String], exclude: &[String]) -> Self {
        let deep = |path: &String| path.starts_with('*').then(|| names(&format!("**.{path}")));
        let paths =
            |all: &[String]| all.iter().map(|path| names(path)).chain(all.iter().filter_map(deep)).collect();
        Self { include: paths(include), exclude: paths(exclude) }
    }

    pub fn apply(&self, value: Value) -> Value {
        let empty =
            if value.is_array() { Value::Array(Vec::new()) } else { Value::Object(Default::default()) };
        let mut kept = Some(value);
        for (paths, keep) in [(&self.include, true), (&self.exclude, false)] {
            if !paths.is_empty() {
                kept =
                    kept.and_then(|value| project(value, &paths.iter().map(Vec::as_slice).collect(), keep));
            }
        }
        kept.unwrap_or(empty)
    }
}

/// `\.` is a dot inside a name.
fn names(path: &str) -> Vec<String> {
    path.replace("\\.", "\0").split('.').map(|name| name.replace('\0', ".")).collect()
}

/// `None` if nothing of the value is left.
fn project(value: Value, paths: &Paths, keep: bool) -> Option<Value> {
    if paths.is_empty() || paths.iter().any(|path| path.is_empty()) {
        return (paths.is_empty() != keep).then_some(value);
    }
    match value {
        Value::Object(members) => {
            let kept = members
                .into_iter()
                .filter_map(|(name, member)| Some((project(member, &past(paths, &name), keep)?, name)));
            let kept: serde_json::Map<_, _> = kept.map(|(member, name)| (name, member)).collect();
            (!kept.is_empty()).then_some(Value::Object(kept))
        }
        Value::Array(items) => {
            let kept: Vec<_> = items.into_iter().filter_map(|item| project(item, paths, keep)).collect();
            (!kept.is_empty()).then_some(Value::Array(kept))
        }
        scalar => (!keep).then_some(scalar),
    }
}

fn past<'a>(paths: &Paths<'a>, name: &str) -> Paths<'a> {
    let mut next = Vec::new();
    for path in paths {
        if let Some((first, rest)) = path.split_first() {
            next.extend(glob::matches(first, name).then_some(rest));
            next.extend((first == "**").then_some(*path));
        }
    }
    // Several `**` reach the same place by many ways.
    next.sort_by_key(|path| (path.as_ptr().addr(), path.len()));
    next.dedup_by(|a, b| std::ptr::eq(*a, *b));
    next
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_wildcards_and_exclusions() {
        let value = json!({"a": {"x": 1, "y": 2}, "list": [{"x": 3}, {"z": 4}], "b.c": 5});
        for (filter, expected) in [
            ("a.x,list.z", json!({"a": {"x": 1}, "list": [{"z": 4}]})),
            ("**.x", json!({"a": {"x": 1}, "list": [{"x": 3}]})),
            ("l*,-*.x", json!({"list": [{"z": 4}]})),
            (r"b\.c", json!({"b.c": 5})),
            ("nope", json!({})),
        ] {
            assert_eq!(Projection::from_filter_path(filter).apply(value.clone()), expected, "{filter}");
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn filtering_twice_changes_nothing(filter in r"(-?([abc]|\*|\*\*)(\.([abc]|\*|\*\*)){0,3},){1,3}", value in crate::expr::json::tests::any_json()) {
            let projection = Projection::from_filter_path(&filter);
            let once = projection.apply(json!({"a": value}));
            prop_assert_eq!(projection.apply(once.clone()), once);
        }
    }
}
