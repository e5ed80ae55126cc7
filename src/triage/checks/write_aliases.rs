//! Aliases that writes cannot get through.

use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, Harm, ReportBuilder};

const ROLLOVER_ALIAS_SETTINGS: [&str; 2] = [
    "index.plugins.index_state_management.rollover_alias",
    "index.opendistro.index_state_management.rollover_alias",
];

/// An alias of several indexes that refuses writes, because none of them is its write index.
pub struct UnwritableAlias<'a> {
    pub name: &'a str,
    /// Whether it is known to be for writing. Most such aliases are only ever searched.
    is_for_writing: bool,
    pub fix: Option<Remedy>,
}

pub fn unwritable_aliases<'a>(case: &'a Case) -> Result<Vec<UnwritableAlias<'a>>> {
    let definitions = case.facts.aliases.required()?;
    let settings = case.facts.index_settings.required()?;
    let mut unwritable = Vec::new();
    for alias in &case.facts.names.required()?.aliases {
        let Some(definition) = definitions.get(&alias.name) else { continue };
        let former = &definition.former_write_indexes;
        let is_blocked =
            |index: &String| case.facts.state.optional().is_some_and(|state| state.hides_metadata(index));
        // An alias of one index writes to that index, unless it is told not to.
        if definition.write_index.is_some()
            || (alias.indices.len() < 2 && former.is_empty())
            || alias.indices.iter().any(is_blocked)
        {
            continue;
        }
        let names_it = |index: &String| {
            ROLLOVER_ALIAS_SETTINGS.iter().any(|setting| settings.value(index, setting) == Some(&alias.name))
        };
        // An alias for reading can refuse writes on purpose, beside another that takes them.
        let is_written_elsewhere = definitions
            .values()
            .filter_map(|other| other.write_index.as_ref())
            .any(|index| alias.indices.contains(index));
        let was_rolled_over = !is_written_elsewhere
            && !definition.is_for_reading
            && former.iter().any(|index| index.ends_with(|letter: char| letter.is_ascii_digit()));
        let newest = alias
            .indices
            .iter()
            .max_by_key(|index| (case.catalog.may_take_writes(index), settings.created(index)));
        let fix = newest.filter(|_| !definition.has_options).map(|index| {
            let why = format!(
                "If clients write to {}: makes its newest index, {index}, the write index.",
                alias.name
            );
            Remedy::new(
                Risk::Reversible,
                Action::SetWriteIndex { alias: alias.name.clone(), index: index.clone() },
                why,
            )
        });
        unwritable.push(UnwritableAlias {
            name: &alias.name,
            is_for_writing: was_rolled_over || alias.indices.iter().any(names_it),
            fix,
        });
    }
    Ok(unwritable)
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for alias in unwritable_aliases(case)?.into_iter().filter(|alias| alias.is_for_writing) {
        let summary = format!("The alias {} has no write index, so every write to it fails", alias.name);
        let cause = "It is used for rollover, but none of its indexes has is_write_index=true. The write index may have been deleted.";
        let finding = Finding::warning(summary, cause)
            .about([alias.name])
            .fixed_by(alias.fix)
            .causing([Harm::FailsWrites]);
        report.add(format!("no write index for {}", alias.name), finding);
    }
    let state = case.facts.state.required()?;
    for (name, alias) in case.facts.aliases.required()? {
        let Some(index) = alias.write_index.as_deref().filter(|index| state.is_closed(index)) else {
            continue;
        };
        let summary = format!("The write index of the alias {name} is closed, so every write to it fails");
        let why = "Opens the index. If the series has been retired, remove the alias instead.";
        let finding = Finding::critical(summary, format!("{index} has is_write_index=true, and is closed."))
            .about([name])
            .involving([index])
            .fixed_by([Remedy::new(Risk::Reversible, Action::Open(owned([index])), why)])
            .causing([Harm::FailsWrites, Harm::FailsSearches]);
        report.add(format!("closed write index for {name}"), finding);
    }
    Ok(())
}
