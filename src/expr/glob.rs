//! Wildcard patterns: `*` is any run of characters and `?` any one.

use crate::core::error::{Error, Result};
use crate::core::work::Stop;

const MAX_TOTAL_LENGTH: usize = 16 << 10;

/// Refuses a caller's patterns if trying them on every name of a list would take too long.
pub fn require_short<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<()> {
    if patterns.into_iter().map(String::len).sum::<usize>() > MAX_TOTAL_LENGTH {
        return Err(Error::invalid(format!(
            "The patterns may have at most {MAX_TOTAL_LENGTH} bytes in all."
        )));
    }
    Ok(())
}

/// Whether the pattern matches the whole text. A backslash makes the next character literal.
pub fn matches(pattern: &str, text: &str) -> bool {
    matches_until(pattern, text, &Stop::NEVER).unwrap_or(false)
}

/// Like [`matches`], for patterns and texts that may be long. The time grows with their product.
pub fn matches_until(pattern: &str, text: &str, stop: &Stop) -> Result<bool> {
    let mut pattern = pattern.chars();
    let mut text = text.chars();
    // After a mismatch, only the latest `*` ever needs to take one more character.
    let mut latest_star = None;
    loop {
        let mut rest = text.clone();
        let is_same = match (pattern.next(), rest.next()) {
            (Some('*'), _) => {
                latest_star = Some((pattern.clone(), text.clone()));
                continue;
            }
            (None, None) => return Ok(true),
            (Some('?'), Some(_)) => true,
            (Some('\\'), Some(actual)) => pattern.next().unwrap_or('\\') == actual,
            (wanted, actual) => wanted == actual,
        };
        if is_same {
            text = rest;
            continue;
        }
        stop.check()?;
        let Some((pattern_after_star, text_after_star)) = &mut latest_star else { return Ok(false) };
        if text_after_star.next().is_none() {
            return Ok(false);
        }
        pattern = pattern_after_star.clone();
        text = text_after_star.clone();
    }
}

/// Whether any pattern matches any name. An empty list of patterns matches everything.
pub fn any_match(patterns: &[String], names: &[String]) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| names.iter().any(|name| matches(pattern, name)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    #[test]
    fn escapes() {
        assert!(super::matches(r"a\*", "a*"));
        assert!(!super::matches(r"a\*", "ab"));
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn agrees_with_a_regex(pattern in "[aé*?]{0,6}", text in "[aéb]{0,6}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('?', ".").replace('*', ".*"))).unwrap();
            prop_assert_eq!(super::matches(&pattern, &text), regex.is_match(&text));
        }
    }
}
