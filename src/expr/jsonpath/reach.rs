//! The part of a document that a path can reach, so that the rest need not be fetched or parsed.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::function::Function;
use super::syntax::Segment;
use super::{Ending, JsonPath, Rfc, compile, passes};
use crate::expr::json::{self, Document};

/// Each level reads its part of the text again.
const MOST_LEVELS: usize = 12;
/// Each doubles the length of a `filter_path`.
const MOST_WILDCARDS: usize = 3;

/// Which children of a node a path goes on with. Past its last level, it may need everything.
#[derive(Debug)]
pub(super) enum Level {
    Name(String),
    Names(Vec<String>),
    /// Counts from the end if negative.
    Position(i64),
    Every,
    /// A slice, or several positions.
    Several,
    Passing(Rfc),
    /// None: only their number or their names matter.
    Outline,
}

pub(super) fn levels(segments: &[Segment], ending: &Ending) -> Vec<Level> {
    let mut levels = Vec::new();
    for segment in segments.iter().take(MOST_LEVELS) {
        let text = segment.as_rfc();
        if let Segment::Filter(_) = segment {
            levels.extend(compile(text).map(Level::Passing));
            return levels;
        }
        if matches!(segment, Segment::DeepFilter(_)) || text.starts_with("..") {
            return levels;
        }
        levels.push(
            match (serde_json::from_str::<Vec<String>>(text), serde_json::from_str::<[i64; 1]>(text)) {
                (Ok(mut names), _) if names.len() == 1 => Level::Name(names.remove(0)),
                (Ok(names), _) => Level::Names(names),
                (_, Ok([position])) => Level::Position(position),
                _ if text == "[*]" => Level::Every,
                _ => Level::Several,
            },
        );
    }
    match ending {
        _ if segments.len() > MOST_LEVELS => {}
        Ending::Members(names) => levels.push(Level::Names(names.clone())),
        Ending::Function(Function::Length | Function::Keys) => levels.push(Level::Outline),
        _ => {}
    }
    levels
}

impl JsonPath {
    /// Parses as much of `text` as it takes for this path to select what it would from all of it.
    pub fn parse_reached(&self, text: &str) -> serde_json::Result<Document> {
        let mut kept = String::new();
        prune(text.trim_ascii_start(), &self.levels, &mut kept)?;
        Document::parse(&kept)
    }

    /// The one name that the path takes at this level, counted from 0.
    pub fn name_at(&self, level: usize) -> Option<&str> {
        match self.levels.get(level)? {
            Level::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Patterns for `filter_path` that keep every match of this path. They may drop what has to
    /// exist for the path to have no matches, so a miss proves nothing.
    pub fn filter_paths(&self) -> Option<Vec<String>> {
        let is_plain = |name: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let mut paths = vec![self.name_at(0).filter(|name| is_plain(name))?.to_owned()];
        let mut ending_in_a_name = paths.clone();
        for level in self.levels.iter().skip(1) {
            match level {
                Level::Name(name) if is_plain(name) => {
                    paths.iter_mut().for_each(|path| path.extend([".", name]));
                    ending_in_a_name.clone_from(&paths);
                }
                // To `filter_path`, an object's members are a level but an array's elements are not.
                Level::Every if paths.len() < 1 << MOST_WILDCARDS => {
                    paths.extend(paths.clone().into_iter().map(|path| path + ".*"));
                }
                _ => break,
            }
        }
        Some(ending_in_a_name)
    }
}

/// Copies `text` without what lies off the path. A skipped element leaves a `0`, so that the others
/// keep their positions.
fn prune(text: &str, levels: &[Level], out: &mut String) -> serde_json::Result<()> {
    let mut outcome = Ok(());
    let mut write = |child: &RawValue, reached: bool, out: &mut String| match reached {
        true if outcome.is_ok() => outcome = prune(child.get(), &levels[1..], out),
        _ => out.push('0'),
    };
    match (levels.first(), text.bytes().next()) {
        (Some(Level::Passing(test)), Some(b'[')) => {
            let mut passing = Vec::new();
            for item in serde_json::from_str::<Vec<&RawValue>>(text)? {
                passing.extend(passes(test, &serde_json::from_str(item.get())?).then_some(item));
            }
            json::write_all(out, ['[', ']'], passing, |item, out| out.push_str(item.get()));
        }
        (Some(level), Some(b'[')) => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            let reached = |position: usize| match level {
                Level::Position(wanted) => {
                    [position as i64, position as i64 - items.len() as i64].contains(wanted)
                }
                other => matches!(other, Level::Every | Level::Several),
            };
            // Those beyond the wanted one, as counted from its end, have no bearing on its position.
            let matters = |(position, _): &(usize, _)| match *level {
                Level::Position(wanted @ 0..) => *position as i64 <= wanted,
                Level::Position(wanted) => *position as i64 - items.len() as i64 >= wanted,
                _ => true,
            };
            json::write_all(
                out,
                ['[', ']'],
                items.iter().enumerate().filter(matters),
                |(position, item), out| write(item, reached(position), out),
            );
        }
        (Some(level), Some(b'{')) if !matches!(level, Level::Passing(_)) => {
            let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            let kept = members.into_iter().filter(|(name, _)| match level {
                Level::Name(wanted) => wanted == name,
                Level::Names(wanted) => wanted.contains(name),
                other => matches!(other, Level::Every | Level::Outline),
            });
            json::write_all(out, ['{', '}'], kept, |(name, member), out| {
                out.extend([&json::quote(&name), ":"]);
                write(member, !matches!(level, Level::Outline), out);
            });
        }
        _ => out.push_str(text),
    }
    outcome
}
