//! Indexes that a policy is meant for, but does not manage. Nothing will ever delete them.

use std::collections::BTreeMap;

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::glob;
use crate::time::MINUTE;
use crate::triage::case::Case;
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::count;

const AUTO_MANAGE: &str = "index.plugins.index_state_management.auto_manage";
/// The plugin sweeps for new indexes every ten minutes.
const SWEEPS: i64 = 20 * MINUTE;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(lifecycle) = report.read(&case.facts.plugins.lifecycle) else { return Ok(()) };
    let Some(policies) = report.read(&lifecycle.policies) else { return Ok(()) };
    let mut templates = Vec::new();
    for (id, policy) in policies {
        templates.extend(policy.templates.iter().map(|template| (id, template)));
    }
    if templates.is_empty() {
        return Ok(());
    }
    if lifecycle.total > lifecycle.managed.len() {
        report.gap(Gap::Capped("The plugin did not list every index that it manages.".to_owned()));
        return Ok(());
    }
    let settings = case.facts.index_settings.required()?;
    let mut by_policy: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (index, own) in settings.iter() {
        let is_new = settings.created(index).is_none_or(|created| case.now.saturating_sub(created) < SWEEPS);
        let was_removed = own.get(AUTO_MANAGE) == Some("false");
        if index.starts_with('.') || is_new || was_removed || lifecycle.managed.contains_key(index) {
            continue;
        }
        let matching = templates.iter().filter(|(_, template)| {
            template.index_patterns.iter().any(|pattern| glob::matches(pattern, index))
        });
        if let Some((id, _)) = matching.max_by_key(|(_, template)| template.priority) {
            by_policy.entry(*id).or_default().push(index);
        }
    }
    for (id, indexes) in by_policy {
        let summary =
            format!("The policy {id} matches {} that it does not manage", count(indexes.len(), "index"));
        let cause = "An ism_template is applied only to indexes that are created after it.";
        let attach = Action::AttachPolicy { policy: id.clone(), indexes: owned(&indexes) };
        let add = [if lifecycle.may_delete(id) {
            Remedy::new(
                Risk::MayLoseData,
                attach,
                "Attaches the policy, which deletes an index that is already old enough.",
            )
        } else {
            Remedy::new(Risk::Irreversible, attach, "Attaches the policy.")
        }];
        report
            .advise(format!("unmanaged {id}"), Finding::warning(summary, cause).about(indexes).fixed_by(add));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::facts::plugins::lifecycle::{Policy, Template};

    #[test]
    fn an_index_that_is_older_than_its_policy_is_advice_unless_it_was_removed_on_purpose() {
        let mut facts = healthy();
        let templates = vec![Template { index_patterns: vec!["ord*".to_owned()], priority: 1 }];
        facts
            .plugins
            .lifecycle
            .edit()
            .policies
            .edit()
            .insert("month".to_owned(), Policy { deletes: true, templates });
        let just_now = facts.minutes_ago(1).to_string();
        facts.set_on("orders", "index.creation_date", &just_now).is_quiet("unmanaged_indexes");

        let earlier = facts.minutes_ago(30).to_string();
        let advice =
            facts.set_on("orders", "index.creation_date", &earlier).advice("unmanaged_indexes", "orders");
        assert!(advice.fix[0].loses_data);
        facts.set_on("orders", AUTO_MANAGE, "false").is_quiet("unmanaged_indexes");
    }
}
