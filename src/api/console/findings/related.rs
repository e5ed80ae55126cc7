//! The alerts and anomalies that share an index with a finding, or that it is about.

use futures_util::future::join_all;
use maud::{Markup, html};

use crate::api::console::chart::activity::{Activity, alert_count, anomaly_count, link_to_list};
use crate::api::console::parts;
use crate::api::console::rows;
use crate::api::console::visit::{Links, in_time};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::number::grouped;
use crate::triage::Finding;
use crate::views::{Filter, Reader, Subject, Window, sources};

/// The others are only linked to.
const MOST_LISTED_SOURCES: usize = 6;
const ROWS_OF_A_SOURCE: u64 = 3;

/// A monitor or detector that had results in the window.
struct Active<'a> {
    id: &'a str,
    name: &'a str,
    results: u64,
}

pub async fn section(
    reader: &Reader<'_>,
    links: Links<'_>,
    finding: &Finding,
    window: Window,
    began: Option<i64>,
) -> Markup {
    let subjects = finding.subjects.clone();
    let ties =
        reader.read("related", |session| async move { Ok(sources::related(&session, &subjects).await) });
    let (ties, activity) = tokio::join!(in_time(ties), Activity::during(reader, window));
    let (ids, notes) = ties.unwrap_or_else(|error| (Default::default(), Notes::from(Gap::Unread(error))));

    let mut monitors = Vec::new();
    for monitor in activity.alerts.iter().flatten().flat_map(|found| &found.items) {
        monitors.push(Active { id: &monitor.id, name: &monitor.name, results: alert_count(monitor) });
    }
    let mut detectors = Vec::new();
    for detector in activity.anomalies.iter().flatten().flat_map(|found| &found.items) {
        detectors.push(Active { id: &detector.id, name: &detector.name, results: anomaly_count(detector) });
    }
    // A deleted monitor or detector is known only by its results.
    let is_subject = |source: &Active| finding.is_about(source.name);
    for active in [&mut monitors, &mut detectors] {
        active.retain(|source| is_subject(source) || ids.contains(source.id));
        active.sort_by_key(|source| !is_subject(source));
    }
    let (alerts, anomalies) = tokio::join!(
        listing(reader, links, Subject::Alerts, &monitors, window),
        listing(reader, links, Subject::Anomalies, &detectors, window),
    );
    let alerts_are_whole = matches!(&activity.alerts, Some(Ok(found)) if is_whole(&found.notes));
    let anomalies_are_whole = matches!(&activity.anomalies, Some(Ok(found)) if is_whole(&found.notes));
    let shown = |subject: Subject, listed: Result<Option<Markup>>, is_certain: bool| match listed {
        Ok(Some(table)) => table,
        Ok(None) if is_certain && is_whole(&notes) => {
            html! { p.quiet { "No " (subject.plural()) " of that time share an index with it." } }
        }
        Ok(None) => {
            html! { p.note { "Not everything could be read, so there may be related " (subject.plural()) "." } }
        }
        Err(error) => parts::problem(&error),
    };
    html! {
        h2 { "Related alerts" }
        (parts::notes(&notes.sentences()))
        (shown(Subject::Alerts, alerts, alerts_are_whole))
        h2 { "Related anomalies" }
        (shown(Subject::Anomalies, anomalies, anomalies_are_whole))
        h2 { "At the same time" }
        (activity.draw("All alerts and anomalies", links, began, &[]))
    }
}

fn is_whole(notes: &Notes) -> bool {
    !notes.gaps().any(Gap::may_hide_results)
}

/// Returns the newest rows of each source, or `None` if there is no source.
async fn listing(
    reader: &Reader<'_>,
    links: Links<'_>,
    subject: Subject,
    sources: &[Active<'_>],
    window: Window,
) -> Result<Option<Markup>> {
    if sources.is_empty() {
        return Ok(None);
    }
    let listed = sources.iter().take(MOST_LISTED_SOURCES);
    let filters: Vec<_> = listed.map(|source| Filter::during(subject, window).of_source(source.id)).collect();
    let pages: Vec<_> =
        filters.iter().map(|filter| in_time(filter.page(reader, 0, ROWS_OF_A_SOURCE))).collect();
    let mut items = Vec::new();
    for page in join_all(pages).await {
        items.extend(page?.0.items);
    }
    let all_of = |source: &str| link_to_list(links, subject, Some(source), window, &[]);
    Ok(Some(html! {
        (rows::table(subject, &items, links, all_of))
        @for (position, source) in sources.iter().enumerate() {
            @if source.results > ROWS_OF_A_SOURCE || position >= MOST_LISTED_SOURCES {
                p.small { a href=(all_of(source.id)) { "All " (grouped(source.results)) " of " (source.name) } }
            }
        }
    }))
}
