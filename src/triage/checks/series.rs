//! Series of indexes that have stopped, that no longer roll over, or whose members disagree.

use std::collections::BTreeMap;

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{HOUR, MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::sample::Sample;
use crate::triage::facts::series::{Series, period_in_name};
use crate::triage::remedy::{Action, Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, some_of};

const LONGEST_SILENCE_MILLIS: i64 = 10 * MINUTE;
/// A live index is overdue once it is this many times as large, or as old, as any before it became.
const OVERDUE_FACTOR: u64 = 3;
const FEWEST_DOCUMENTS: u64 = 100;
const SHORTEST_LIFE_MILLIS: i64 = HOUR;

/// An index's primaries, taken together.
#[derive(Default)]
struct Contents {
    documents: u64,
    last_write: Option<i64>,
}

fn contents(sample: &Sample) -> BTreeMap<&str, Contents> {
    let mut by_index: BTreeMap<_, Contents> = BTreeMap::new();
    for shard in sample.primaries() {
        let contents = by_index.entry(shard.index.as_str()).or_default();
        contents.documents = contents.documents.saturating_add(shard.documents);
        contents.last_write = contents.last_write.max(shard.last_write);
    }
    by_index
}

pub fn stopped(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = case.facts.window()?;
    let work = window.work_by_index();
    let contents = contents(window.latest);
    let newest_documents = report.read(&case.facts.newest_documents);
    for series in case.catalog.series.iter().filter(|series| series.is_certain) {
        if series.members.iter().any(|index| work.get(index).is_some_and(|work| work.indexed > 0)) {
            continue;
        }
        let newest_document = newest_documents.and_then(|all| all.get(series.newest)).copied();
        let last_write = series.members.iter().filter_map(|index| contents.get(index)?.last_write).max();
        let end_of_name = period_in_name(series.newest)
            .map(|(_, end)| end)
            .filter(|_| !case.catalog.may_take_writes(series.newest));
        let signs = [
            (newest_document, "Its newest document is from"),
            (end_of_name, "The period in its newest index's name ended"),
            (last_write, "It was last written to"),
        ];
        let Some((time, sign)) = signs.into_iter().find_map(|(time, sign)| Some((time?, sign))) else {
            continue;
        };
        let silence = case.now.saturating_sub(time);
        if silence >= LONGEST_SILENCE_MILLIS {
            let cause = format!(
                "{sign} {} ago. Unless it has been retired, check whatever ships to it.",
                span(silence)
            );
            let advice = Finding::warning(format!("{} has stopped receiving documents", series.name), cause);
            report.advise(
                format!("stopped {}", series.name),
                advice.about([&series.name]).involving([series.newest]),
            );
        }
    }
    Ok(())
}

pub fn rollover(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let contents = contents(case.facts.sample.required()?);
    let settings = case.facts.index_settings.required()?;
    let documents = |index: &str| contents.get(index).map_or(0, |contents| contents.documents);
    for series in case
        .catalog
        .series
        .iter()
        .filter(|series| series.is_certain && case.catalog.may_take_writes(series.newest))
    {
        let older: Vec<_> =
            series.members.iter().copied().take_while(|index| *index != series.newest).collect();
        let mut evidence = Vec::new();
        let largest = older.iter().map(|index| documents(index)).max().unwrap_or(0);
        let held = documents(series.newest);
        // A series that rolls over by the date is on time, however much today brings.
        let is_of_today = period_in_name(series.newest).is_some_and(|(_, end)| case.now < end);
        if !is_of_today && largest > 0 && held >= FEWEST_DOCUMENTS.max(largest.saturating_mul(OVERDUE_FACTOR))
        {
            evidence.push(format!("It has {held} documents, and none before it more than {largest}."));
        }
        // The date in a name outlasts a restore or a reindex, which the time of creation may not.
        let start = |index: &str| {
            let created = settings.created(index);
            period_in_name(index)
                .filter(|(_, end)| created.is_none_or(|created| *end < created))
                .map(|(start, _)| start)
                .or(created)
        };
        let starts: Vec<_> = older.iter().chain([&series.newest]).filter_map(|index| start(index)).collect();
        if let Some(longest) = starts.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max()
            && let Some(age) = starts.last().map(|start| case.now.saturating_sub(*start))
            && age >= longest.max(SHORTEST_LIFE_MILLIS).saturating_mul(OVERDUE_FACTOR as i64)
        {
            evidence.push(format!(
                "It is {} old, and none before it lasted longer than {}.",
                span(age),
                span(longest)
            ));
        }
        if !evidence.is_empty() {
            let cause = format!(
                "{} is still the live index. The policy or the job that rolls it over may have stopped.",
                series.newest
            );
            let advice = Finding::warning(format!("{} has stopped rolling over", series.name), cause)
                .about([&series.name])
                .involving([series.newest])
                .shown_by(evidence)
                .fixed_by(roll_over(case, series));
            report.advise(format!("rollover of {}", series.name), advice);
        }
    }
    Ok(())
}

fn roll_over(case: &Case, series: &Series) -> Option<Remedy> {
    let is_data_stream =
        case.facts.names.optional()?.data_streams.iter().any(|stream| stream.name == series.name);
    let mut aliases = case.facts.aliases.optional()?.iter();
    let alias =
        aliases.find(|(_, alias)| alias.write_index.as_deref() == Some(series.newest)).map(|(name, _)| name);
    // A rollover can make up the next name only if this one ends in a dash and a number.
    let is_numbered = series.newest.rsplit_once('-').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    let target = if is_data_stream { &series.name } else { alias.filter(|_| is_numbered)? };
    Some(Remedy::new(Risk::Irreversible, Action::RollOver(target.clone()), "Rolls it over once, now."))
}

pub fn field_types(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let mappings = case.facts.mappings.required()?;
    if mappings.unread_retired > 0 {
        let unread = count(mappings.unread_retired, "older index");
        report.gap(Gap::Capped(format!("The field types of {unread} were not compared.")));
    }
    let mut by_series: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for conflict in &mappings.conflicts {
        by_series.entry(&conflict.series).or_default().push(conflict);
    }
    for (series, conflicts) in by_series {
        let summary = format!(
            "The field {} has more than one type in {series}",
            some_of(conflicts.iter().map(|conflict| &conflict.field))
        );
        let cause = "Sorts and aggregations across the series fail on it, or miss indexes. Set its type in the index template, and reindex the odd ones.";
        let evidence = conflicts.iter().map(|conflict| {
            let types = conflict.types.iter().map(|(name, index)| format!("{name} in {index}"));
            format!("{}: {}", conflict.field, some_of(types))
        });
        let examples = conflicts.iter().flat_map(|conflict| conflict.types.values());
        report.advise(
            format!("field types of {series}"),
            Finding::warning(summary, cause).about([series]).involving(examples).shown_by(evidence),
        );
    }
    Ok(())
}
