//! Keeps or drops parts of a JSON value by dotted paths, as `filter_path` and `_source` do.

use serde_json::{Map, Value};

use super::glob;
use crate::core::error::Result;
use crate::core::work::Stop;

#[derive(Default)]
pub struct Projection {
    include: Vec<Vec<String>>,
    exclude: Vec<Vec<String>>,
}

/// The remaining names of each path that has matched so far.
type Paths<'a> = Vec<&'a [String]>;

/// What happens to the parts that the paths name.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Include,
    Exclude,
}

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
        let paths = |given: &[String]| {
            let mut paths = Vec::new();
            for path in given {
                paths.push(names(path));
                if path.starts_with('*') {
                    paths.push(names(&format!("**.{path}")));
                }
            }
            paths
        };
        Self { include: paths(include), exclude: paths(exclude) }
    }

    pub fn apply(&self, mut value: Value, stop: &Stop) -> Result<Value> {
        let empty = if value.is_array() { Value::Array(Vec::new()) } else { Value::Object(Map::new()) };
        for (paths, mode) in [(&self.include, Mode::Include), (&self.exclude, Mode::Exclude)] {
            if paths.is_empty() {
                continue;
            }
            match project(value, &paths.iter().map(Vec::as_slice).collect(), mode, stop)? {
                Some(kept) => value = kept,
                None => return Ok(empty),
            }
        }
        Ok(value)
    }
}

/// Splits a path at its dots. `\.` is a dot inside a name.
fn names(path: &str) -> Vec<String> {
    path.replace("\\.", "\0").split('.').map(|name| name.replace('\0', ".")).collect()
}

/// Returns what is left of the value, if anything is.
fn project(value: Value, paths: &Paths, mode: Mode, stop: &Stop) -> Result<Option<Value>> {
    stop.check()?;
    if paths.iter().any(|path| path.is_empty()) {
        return Ok((mode == Mode::Include).then_some(value));
    }
    match value {
        Value::Object(members) if !paths.is_empty() => {
            let mut kept = Map::new();
            for (name, member) in members {
                if let Some(member) = project(member, &paths_below(paths, &name, stop)?, mode, stop)? {
                    kept.insert(name, member);
                }
            }
            Ok((!kept.is_empty()).then_some(Value::Object(kept)))
        }
        Value::Array(items) if !paths.is_empty() => {
            let mut kept = Vec::new();
            for item in items {
                if let Some(item) = project(item, paths, mode, stop)? {
                    kept.push(item);
                }
            }
            Ok((!kept.is_empty()).then_some(Value::Array(kept)))
        }
        unnamed => Ok((mode == Mode::Exclude).then_some(unnamed)),
    }
}

/// Returns the paths that go on inside the member with this name.
fn paths_below<'a>(paths: &Paths<'a>, name: &str, stop: &Stop) -> Result<Paths<'a>> {
    let mut below = Vec::new();
    for path in paths {
        let Some((first, rest)) = path.split_first() else { continue };
        if glob::matches_until(first, name, stop)? {
            below.push(rest);
        }
        if first == "**" {
            below.push(*path);
        }
    }
    // Several `**` reach the same place by many ways.
    below.sort_by_key(|path| (path.as_ptr().addr(), path.len()));
    below.dedup_by(|a, b| std::ptr::eq(*a, *b));
    Ok(below)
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
            assert_eq!(
                Projection::from_filter_path(filter).apply(value.clone(), &Stop::NEVER).unwrap(),
                expected,
                "{filter}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn filtering_twice_changes_nothing(filter in r"(-?([abc]|\*|\*\*)(\.([abc]|\*|\*\*)){0,3},){1,3}", value in crate::expr::json::tests::any_json()) {
            let projection = Projection::from_filter_path(&filter);
            let once = projection.apply(json!({"a": value}), &Stop::NEVER).unwrap();
            prop_assert_eq!(projection.apply(once.clone(), &Stop::NEVER).unwrap(), once);
        }
    }
}
