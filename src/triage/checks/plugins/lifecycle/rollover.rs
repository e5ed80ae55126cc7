//! Why a policy cannot roll an index over, and what would let it. The action needs an index setting
//! that names an alias, and that alias has to write to the index.

use std::collections::BTreeSet;

use serde_json::json;

use crate::triage::case::Case;
use crate::triage::facts::series::Role;
use crate::triage::remedy::{Action, Step};

pub const ALIAS_SETTING: &str = "index.plugins.index_state_management.rollover_alias";
const OLD_ALIAS_SETTING: &str = "index.opendistro.index_state_management.rollover_alias";
const SKIP_SETTING: &str = "index.plugins.index_state_management.rollover_skip";
/// Each repair of an alias is a request of its own.
const MOST_REPAIRS: usize = 5;

pub enum Obstacle<'a> {
    /// The index takes no more writes, so there is nothing to roll over.
    Retired,
    /// This alias writes to the index, but the setting does not name it.
    AliasNotNamed(&'a str),
    /// The setting names this alias, and nothing has that name.
    AliasMissing(&'a str),
    /// Only someone who knows how clients write to the index can put it right.
    NoWriteAlias,
}

/// Returns `None` if the index is set up for a rollover, or if the facts do not say.
pub fn obstacle<'a>(case: &Case<'a>, index: &str) -> Option<Obstacle<'a>> {
    let settings = case.facts.index_settings.optional()?.of(index)?;
    let names = case.facts.names.optional()?;
    let definitions = case.facts.aliases.optional()?;
    let is_in_data_stream =
        names.data_streams.iter().any(|stream| stream.indices.iter().any(|other| other == index));
    if is_in_data_stream || settings.get(SKIP_SETTING) == Some("true") {
        return None;
    }
    let mut write_aliases = Vec::new();
    for alias in &names.aliases {
        let write_index =
            definitions.get(&alias.name).and_then(|definition| definition.write_index.as_deref());
        if write_index == Some(index) || alias.indices == [index] {
            write_aliases.push(alias.name.as_str());
        }
    }
    let named = settings.get(ALIAS_SETTING).or(settings.get(OLD_ALIAS_SETTING));
    // A rollover names the next index by counting the number at the end of this one's name up.
    let is_numbered = index.rsplit_once('-').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    Some(match (named, &write_aliases[..]) {
        (Some(alias), _) if write_aliases.contains(&alias) => return None,
        _ if case.catalog.role(index) == Role::Retired => Obstacle::Retired,
        (_, [only]) if is_numbered => Obstacle::AliasNotNamed(only),
        (Some(alias), []) if is_numbered && names.all().all(|name| name != alias) => {
            Obstacle::AliasMissing(alias)
        }
        _ => Obstacle::NoWriteAlias,
    })
}

pub fn repairs<'a>(case: &Case, indexes: impl Iterator<Item = &'a str>) -> Vec<Step> {
    let mut repairs = Vec::new();
    let mut retired = BTreeSet::new();
    let mut added_aliases = BTreeSet::new();
    for index in indexes {
        match obstacle(case, index) {
            Some(Obstacle::Retired) => _ = retired.insert(index),
            _ if repairs.len() >= MOST_REPAIRS => {}
            Some(Obstacle::AliasNotNamed(alias)) => {
                let why = format!(
                    "Names the alias that writes to {index}. Put the setting in its index template too."
                );
                repairs.extend(Step::index_settings(
                    case.facts,
                    &[index].into(),
                    &json!({ALIAS_SETTING: alias}),
                    &why,
                ));
            }
            Some(Obstacle::AliasMissing(alias)) if added_aliases.insert(alias) => {
                let why = format!(
                    "Creates the alias that {index} is set to roll over. Clients have to write to {alias}."
                );
                repairs.push(Step::new(
                    Action::SetWriteIndex { alias: alias.to_owned(), index: index.to_owned() },
                    why,
                ));
            }
            _ => {}
        }
    }
    if !retired.is_empty() {
        let why = "Lets the policy pass over the rollover of indexes that no longer take writes.";
        repairs.extend(Step::index_settings(case.facts, &retired, &json!({SKIP_SETTING: true}), why));
    }
    repairs
}

/// Returns the indexes for which no request is known to be safe.
pub fn beyond_repair<'a>(case: &Case, indexes: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    indexes.filter(|index| matches!(obstacle(case, index), Some(Obstacle::NoWriteAlias))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;

    fn fixes_for(mut facts: ClusterFacts, index: &str) -> Vec<crate::triage::Fix> {
        facts.manage(index, "rollover", "failed", 5).action.failed = true;
        facts.only_finding("lifecycle", index).fix
    }

    #[test]
    fn the_write_index_gets_its_alias_named_and_is_never_skipped() {
        let fixes = fixes_for(healthy(), "logs-000003");
        assert_eq!(fixes[0].body, Some(json!({ALIAS_SETTING: "logs"})));
        assert!(fixes.len() == 2 && fixes[1].continues && fixes[1].uri.contains("/retry/"));

        let fixes = fixes_for(healthy(), "orders");
        assert!(fixes.len() == 1 && fixes[0].why.contains("First give orders a write alias"));
    }

    #[test]
    fn an_index_that_was_rolled_over_by_hand_is_skipped() {
        assert_eq!(fixes_for(healthy(), "logs-000002")[0].body, Some(json!({SKIP_SETTING: true})));
    }

    #[test]
    fn a_first_failure_is_a_finding_only_if_no_retry_can_work() {
        let mut facts = healthy();
        facts.manage("logs-000003", "rollover", "failed", 5);
        assert_eq!(facts.only_finding("lifecycle", "has failed").fix.len(), 1);
        facts.set_on("logs-000003", ALIAS_SETTING, "logs").advice("lifecycle", "is retrying");
    }
}
