//! Wildcard patterns: `*` is any run of characters and `?` any one.

/// A backslash makes the next character literal.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // Only the latest `*` ever needs to take more.
    let mut star = None;
    loop {
        let mut rest = text.clone();
        let fits = match (pattern.next(), rest.next()) {
            (Some('*'), _) => {
                star = Some((pattern.clone(), text.clone()));
                continue;
            }
            (None, None) => return true,
            (Some('?'), Some(_)) => true,
            (Some('\\'), Some(actual)) => pattern.next().unwrap_or('\\') == actual,
            (wanted, actual) => wanted == actual,
        };
        match &mut star {
            _ if fits => text = rest,
            Some((after_star, taken)) if !taken.as_str().is_empty() => {
                taken.next();
                (pattern, text) = (after_star.clone(), taken.clone());
            }
            _ => return false,
        }
    }
}

/// Whether any pattern fits any name. No patterns is no filter.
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
