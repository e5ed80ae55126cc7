//! Groups log lines by the event that they tell of, and gives each group a pattern.
//!
//! Each line is first cut into tokens, and whatever is plainly a variable is masked. The lines are
//! then compared, and a place becomes a variable when enough different names appear in it.

#[cfg(test)]
mod accuracy;
mod merge;
mod places;
mod scan;
mod template;
#[cfg(test)]
mod tests;
mod token;
mod vocabulary;

use std::cmp::Reverse;

use merge::Templates;
pub use scan::tells_of_failure;
use template::Template;
pub use vocabulary::FAILURE_WORDS;

use crate::core::error::Result;
use crate::core::work::Stop;

/// How many different words in one place make it a variable, unless the caller says otherwise.
pub const DEFAULT_THRESHOLD: usize = 5;

/// The lines of one event.
pub struct Group {
    /// Their text, with `<*>` for the parts that vary.
    pub pattern: String,
    /// Their positions among the lines that were mined, in order.
    pub lines: Vec<usize>,
}

/// Returns the groups, the largest first, and equal ones in the order of their first lines. A place
/// becomes a variable once `threshold` different words appear in it.
pub fn group<'a>(
    lines: impl IntoIterator<Item = &'a str>,
    threshold: usize,
    stop: &Stop,
) -> Result<Vec<Group>> {
    let mut templates = Templates::default();
    for (position, line) in lines.into_iter().enumerate() {
        stop.check()?;
        let (tokens, after) = scan::scan(line);
        templates.add(Template { tokens, after: after.to_owned(), lines: vec![position] });
    }
    let mut groups = Vec::new();
    for mut template in templates.merge(threshold, stop)? {
        template.lines.sort_unstable();
        groups.push(Group { pattern: template.pattern(), lines: template.lines });
    }
    groups.sort_by_key(|group| (Reverse(group.lines.len()), group.lines.first().copied()));
    Ok(groups)
}
