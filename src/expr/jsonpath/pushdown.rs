//! The part of a document that a path can reach, so that the rest need not be fetched.

use super::JsonPath;
use super::segment::Selector;

/// Each wildcard doubles the length of a `filter_path`.
const MAX_WILDCARDS: usize = 3;
const MAX_LEVELS: usize = 12;

impl JsonPath {
    /// Returns the leading selectors that each go exactly one level down.
    fn levels(&self) -> impl Iterator<Item = &Selector> {
        let leading = self.segments.iter().take(MAX_LEVELS).take_while(|segment| !segment.descends);
        leading
            .map(|segment| &segment.selector)
            .take_while(|selector| !matches!(selector, Selector::Filter(_)))
    }

    /// Returns the one name that the path takes at this level, counted from 0.
    pub fn name_at(&self, level: usize) -> Option<&str> {
        match self.levels().nth(level)? {
            Selector::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Returns patterns for `filter_path` that keep every match of this path. They may drop what has
    /// to exist for the path to have no matches, so a miss proves nothing.
    pub fn filter_paths(&self) -> Option<Vec<String>> {
        let mut paths = vec![self.name_at(0).filter(|name| is_plain(name))?.to_owned()];
        let mut ending_in_a_name = paths.clone();
        for selector in self.levels().skip(1) {
            match selector {
                Selector::Name(name) if is_plain(name) => {
                    for path in &mut paths {
                        path.extend([".", name]);
                    }
                    ending_in_a_name.clone_from(&paths);
                }
                // To `filter_path`, an object's members are a level but an array's elements are not.
                Selector::Wildcard if paths.len() < 1 << MAX_WILDCARDS => {
                    paths.extend(paths.clone().into_iter().map(|path| path + ".*"));
                }
                _ => break,
            }
        }
        Some(ending_in_a_name)
    }
}

/// Whether a name means only itself in a `filter_path`.
fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
