//! Documents that are stored, and that their readers do not find.

use std::collections::BTreeSet;

use serde_json::json;

use super::{add_loss, deviations, percent, with_streams};
use crate::core::error::Result;
use crate::expr::uri;
use crate::time::{HOUR, MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::deviation::{Deviation, Kind};
use crate::triage::facts::indexes::{REFRESH_INTERVAL, SEARCH_PIPELINE};
use crate::triage::facts::series::pattern_of;
use crate::triage::facts::streams::Stream;
use crate::triage::remedy::{Action, Precondition, Remedy, Risk, owned};
use crate::triage::report::{Finding, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(case.facts)?;
    case.facts.names.required()?;
    case.facts.index_settings.required()?;
    for Deviation { subject: name, kind, .. } in deviations(case, report) {
        let finding = match kind {
            Kind::Moved { from, documents, had_options } => moved(case, name, from, *documents, *had_options),
            Kind::Stale { lag, usual_lag } => {
                let summary = format!("New documents are stored, but searches of {name} do not find them");
                let evidence = format!(
                    "The newest that they find is {} old, where it used to be at most {}.",
                    span(*lag),
                    span(*usual_lag)
                );
                explained(case, name, Finding::critical(summary, "")).shown_by([evidence])
            }
            Kind::Hidden { usual, now } => {
                let summary = format!(
                    "Searches of {name} find {} of the documents that they used to",
                    percent(now / usual)
                );
                explained(case, name, Finding::new(Severity::of_loss(1.0 - now / usual), summary, ""))
            }
            _ => continue,
        };
        add_loss(report, root(case, name), with_streams(case, name, finding.about([name])));
    }

    for stream in case.streams.iter().filter(|stream| stream.traffic.queries > 0) {
        let live = case.streams.traffic(stream.live);
        let interval = case.facts.refresh_interval(stream.live);
        if live.stored > 0 && live.queries > 0 && live.refreshes == 0 && interval > MINUTE {
            let summary =
                format!("New documents are stored, but searches of {} do not find them", stream.name);
            let evidence = format!(
                "{} took {} and was searched, with no refresh in {:?}.",
                stream.live,
                count(live.stored as usize, "document"),
                window.length()
            );
            let finding = unrefreshed(case, stream, Finding::warning(summary, ""))
                .about([&stream.name])
                .involving(stream.known_as())
                .shown_by([evidence]);
            // An interval of some minutes is a trade that people make on purpose.
            if interval < HOUR {
                report.advise(root(case, &stream.name), finding);
            } else {
                add_loss(report, root(case, &stream.name), finding);
            }
        }
        shows_nothing(case, stream, report);
    }
    empty_aliases(case, report);
    Ok(())
}

/// All the names of one stream share a finding.
fn root(case: &Case, name: &str) -> String {
    format!("hidden in {}", case.streams.touched_by(name).first().map_or(name, |stream| &stream.name))
}

/// An alias that shows nothing is usual beside one that does, as for a tenant who has no documents yet.
fn shows_nothing(case: &Case, stream: &Stream, report: &mut ReportBuilder) {
    let Some(visibility) = report.read(&case.facts.visibility) else { return };
    let is_blank =
        |name: &str| visibility.names.get(name).is_some_and(|visible| visible.found == 0 && visible.held > 0);
    let has_search_pipeline = case
        .facts
        .index_settings
        .optional()
        .is_some_and(|all| all.value(stream.live, SEARCH_PIPELINE).is_some());
    let name = match Vec::from_iter(&stream.aliases)[..] {
        _ if is_blank(&stream.name) && has_search_pipeline => stream.name.as_str(),
        [only] if is_blank(only) && !is_blank(&stream.name) => only,
        _ => return,
    };
    let summary = format!(
        "Searches of {name} find none of its {}",
        count(stream.traffic.documents as usize, "document")
    );
    let finding =
        explained(case, name, Finding::warning(summary, "")).about([name]).involving(stream.known_as());
    // Nothing says which name the clients use, and only the watcher knows whether this one ever showed anything.
    if name == stream.name || !case.is_watched() {
        add_loss(report, root(case, name), finding);
    } else {
        report.advise(root(case, name), finding);
    }
}

/// Without the watcher's record, a move shows as an empty alias beside a full index of a like name that nobody reads.
fn empty_aliases(case: &Case, report: &mut ReportBuilder) {
    let streams = &case.streams;
    let with_an_alias = BTreeSet::from_iter(streams.aliases().flat_map(|alias| streams.behind(alias)));
    for alias in streams.aliases() {
        let indexes = streams.behind(alias);
        let traffic = streams.traffic_of_all(&indexes);
        let Some(own) = indexes.first().and_then(|index| streams.of_index(index)) else { continue };
        if traffic.queries == 0 || traffic.documents > 0 || traffic.stored > 0 {
            continue;
        }
        let stem = own.live.rsplit_once(['-', '_']).map_or(own.live, |(stem, _)| stem);
        let others = streams.iter().flat_map(|stream| stream.indexes.iter().copied());
        let alike = others.filter(|index| index.starts_with(stem) || index.starts_with(alias));
        let is_left = |index: &&str| {
            let traffic = streams.traffic(index);
            // An alias that follows a rollover is empty after each one.
            traffic.documents > 0
                && traffic.queries == 0
                && !with_an_alias.contains(index)
                && !(pattern_of(index).is_some() && own.indexes.contains(index))
        };
        if let Some(former) = alike.filter(is_left).max_by_key(|index| streams.traffic(index).documents) {
            let mut finding =
                moved(case, alias, &[former.to_owned()], streams.traffic(former).documents, true);
            finding.severity = Severity::Warning;
            let finding = finding.about([alias]).involving(indexes);
            // This is a guess from names, and a watcher sees a move for itself.
            if !case.is_watched() {
                add_loss(report, root(case, alias), finding);
            } else if report.cause_touching(&finding).is_none() {
                report.advise(root(case, alias), finding);
            }
        }
    }
}

fn moved(case: &Case, alias: &str, from: &[String], documents: u64, had_options: bool) -> Finding {
    let indexes = case.streams.behind(alias);
    let held = case.streams.traffic_of_all(&indexes).documents;
    let summary = format!(
        "The alias {alias} shows {}, where {} had {documents}",
        count(held as usize, "document"),
        some_of(from)
    );
    let now = if indexes.is_empty() { "no open index".to_owned() } else { some_of(&indexes) };
    let cause =
        format!("The alias {alias} points to {now}, and not to {}. Its readers get no error.", some_of(from));
    let fix = if had_options || from.iter().any(|index| case.streams.of_index(index).is_none()) {
        Remedy::look(
            "/_cat/aliases?v",
            "Point the alias at the index that its readers need. This shows where each alias points.",
        )
    } else {
        // An alias that also keeps older indexes of the same stream has only lost a member.
        let is_foreign = |index: &&str| {
            from.iter().all(|former| {
                case.streams
                    .of_index(former)
                    .is_none_or(|own| !own.rolls_over || !own.indexes.contains(index))
            })
        };
        let action = Action::PointAlias {
            alias: alias.to_owned(),
            add: owned(from),
            remove: owned(indexes.into_iter().filter(is_foreign)),
        };
        Remedy::new(Risk::Reversible, action, "Points the alias back.").only_if(Precondition::NotSetOnPurpose)
    };
    Finding::critical(summary, cause).involving(from).fixed_by([fix])
}

fn unrefreshed(case: &Case, stream: &Stream, finding: Finding) -> Finding {
    let settings = case.facts.index_settings.optional();
    let why = "Refreshes at the usual interval again.";
    let Some(value) = settings.and_then(|all| all.value(stream.live, REFRESH_INTERVAL)) else {
        let name = "cluster.default.index.refresh_interval";
        let fix = case
            .facts
            .settings
            .optional()
            .map(|settings| Remedy::reset(Risk::Reversible, settings, [(name, "1s")], why));
        return finding.because(format!("{name} keeps {} from refreshing.", stream.live)).fixed_by(fix);
    };
    let fixes = Remedy::index_settings(
        Risk::Reversible,
        case.facts,
        &BTreeSet::from([stream.live]),
        json!({REFRESH_INTERVAL: null}),
        why,
    );
    let cause = format!(
        "{REFRESH_INTERVAL}={value} on {}, and a document can be found only after a refresh.",
        stream.live
    );
    finding.because(cause).fixed_by(fixes)
}

/// Gives a finding the first thing that stands between a name's readers and its documents.
fn explained(case: &Case, name: &str, finding: Finding) -> Finding {
    let streams = case.streams.touched_by(name);
    let Some(stream) = streams.into_iter().max_by_key(|stream| stream.traffic.stored) else { return finding };
    let (live, behind) = (stream.live, case.streams.behind(name));
    let alias = case.facts.aliases.optional().and_then(|aliases| aliases.get(name));
    let search_pipeline = case
        .facts
        .index_settings
        .optional()
        .and_then(|all| all.value(live, SEARCH_PIPELINE))
        .filter(|name| *name != "_none");
    if case.facts.refresh_interval(live) > MINUTE {
        return unrefreshed(case, stream, finding);
    }
    let (cause, fixes) = if !behind.contains(&live) {
        let action =
            Action::PointAlias { alias: name.to_owned(), add: owned([live]), remove: BTreeSet::new() };
        let why = "Adds the live index to the alias. Check that the index template adds the next one.";
        let fix = alias
            .is_some_and(|alias| !alias.has_options)
            .then(|| Remedy::new(Risk::Reversible, action, why).only_if(Precondition::NotSetOnPurpose));
        (format!("The alias {name} lacks {live}, which takes the writes."), Vec::from_iter(fix))
    } else if alias.is_some_and(|alias| alias.has_options) {
        let why = "Shows the alias. A filter may be there to keep documents from its readers, so it is not removed for you.";
        let fix = uri::segment(name).map(|name| Remedy::look(format!("/_alias/{name}"), why));
        (format!("The alias {name} has a filter or a routing."), Vec::from_iter(fix))
    } else if let Some(pipeline) = search_pipeline {
        let why = "Shows the search pipeline. It may be there to keep documents from readers, so it is not removed for you.";
        let fix = uri::segment(pipeline).map(|name| Remedy::look(format!("/_search/pipeline/{name}"), why));
        (format!("Searches of {live} pass through the search pipeline {pipeline}."), Vec::from_iter(fix))
    } else {
        let mapping = case.facts.mappings.optional().and_then(|mappings| mappings.indexes.get(live));
        let field = mapping.and_then(|mapping| mapping.time_field.as_deref()).unwrap_or("the time field");
        let why = "Shows documents that were stored last. Compare their times with the clock.";
        let fix = uri::segment(live)
            .map(|index| Remedy::look(format!("/{index}/_search?size=3&sort=_seq_no:desc"), why));
        let cause = format!(
            "In the new documents, {field} is missing, cannot be read, or is far from the present, as with a wrong clock or time zone."
        );
        (cause, Vec::from_iter(fix))
    };
    finding.because(cause).fixed_by(fixes)
}
