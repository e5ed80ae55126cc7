//! Writes a long list of indexes with wildcards.

use std::collections::BTreeSet;

/// Returns names and `prefix*` patterns that match all of `wanted` and none of `others`. Each pattern is as
/// long as it can be, so that it is unlikely to match an index that is created later.
pub fn cover(wanted: &BTreeSet<&str>, others: &BTreeSet<&str>) -> Vec<String> {
    let is_safe = |prefix: &str| {
        !prefix.is_empty() && !others.range(prefix..).next().is_some_and(|other| other.starts_with(prefix))
    };
    let mut runs: Vec<(&str, bool)> = Vec::new();
    for name in wanted {
        match runs.last_mut().map(|run| (shared_start(run.0, name), run)) {
            Some((shared, run)) if is_safe(shared) => *run = (shared, true),
            _ => runs.push((name, false)),
        }
    }
    runs.into_iter().map(|(start, several)| format!("{start}{}", if several { "*" } else { "" })).collect()
}

fn shared_start<'a>(a: &'a str, b: &str) -> &'a str {
    &a[..a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::glob;

    #[test]
    fn a_series_becomes_one_pattern() {
        let wanted = BTreeSet::from(["logs-01", "logs-02", "logs-13", "orders"]);
        assert_eq!(cover(&wanted, &BTreeSet::from(["logins"])), ["logs-*", "orders"]);
        assert_eq!(cover(&wanted, &BTreeSet::from(["logs-all"])), ["logs-0*", "logs-13", "orders"]);
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn patterns_match_exactly_the_wanted_names(names in prop::collection::btree_map("[abé]{1,4}", any::<bool>(), 0..30)) {
            let side = |side| names.iter().filter(|(_, wanted)| **wanted == side).map(|(name, _)| name.as_str()).collect();
            let patterns = cover(&side(true), &side(false));
            for (name, wanted) in &names {
                prop_assert_eq!(patterns.iter().any(|pattern| glob::matches(pattern, name)), *wanted);
            }
        }
    }
}
