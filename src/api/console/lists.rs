//! The lists of alerts and of anomalies.

use axum::response::Response;
use futures_util::future::OptionFuture;
use maud::{Markup, html};

use super::chart::activity::Activity;
use super::controls::TIME_HINT;
use super::visit::Visit;
use super::{parts, rows};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::views::{Field, Filter, Listing, Subject, Voice, instant};

const PAGE: u64 = 50;

pub async fn alerts(visit: Visit) -> Response {
    show(&visit, "Alerts", Subject::Alerts).await
}

pub async fn anomalies(visit: Visit) -> Response {
    show(&visit, "Anomalies", Subject::Anomalies).await
}

async fn show(visit: &Visit, title: &str, subject: Subject) -> Response {
    let results = results(visit, subject).await;
    let controls = html! {
        @for field in subject.fields() { (control(visit, field)) }
        (visit.field("Since", "since", TIME_HINT))
        (visit.field("Until", "until", "now"))
        (visit.choice("Sort", "sort", &subject.sorts()))
    };
    let content = html! {
        div.heading { h1 { (title) } (visit.ranges(None)) }
        (visit.filters(controls, "Show"))
        @match results {
            Ok(results) => (results),
            Err(error) => { (parts::problem(&error)) (way_back(visit)) }
        }
    };
    visit.page(title, content)
}

fn control(visit: &Visit, field: &Field) -> Markup {
    if field.choices.is_empty() {
        return visit.field(field.label, field.name, field.hint);
    }
    visit.choice(field.label, field.name, &Vec::from_iter(field.choices.iter().map(|(word, _)| *word)))
}

fn way_back(visit: &Visit) -> Markup {
    html! {
        @if visit.given("skip").is_some() {
            nav.pager {
                a href=(visit.link_to_position(0)) { "First" }
                @if let Ok(skip) = visit.skip() { a href=(visit.link_to_position(skip.saturating_sub(PAGE))) { "Previous" } }
            }
        }
    }
}

async fn results(visit: &Visit, subject: Subject) -> Result<Markup> {
    let filter = Filter::read(subject, Voice::Form, |name| visit.given(name))?;
    let (reader, skip) = (visit.reader(), visit.skip()?);
    let charting = OptionFuture::from((skip == 0).then(|| Activity::of(&reader, &filter)));
    let (page, mut activity) = tokio::join!(filter.page(&reader, skip, PAGE), charting);
    if let Some(activity) = &mut activity {
        let names = subject.fields().iter().map(|field| field.name).chain(["sort"]);
        activity.filters = names.filter_map(|name| Some((name, visit.given(name)?.to_owned()))).collect();
    }
    let (listing, notes) = page?;
    let told = notes.sentences();
    let in_own_words: Vec<_> = told.iter().map(|note| filter.reworded(note)).collect();
    let of_source = |id: &str| visit.link_with(&[(subject.source_field(), Some(id)), ("skip", None)]);
    let pager = visit.pager(skip, PAGE, listing.total, subject.singular());
    Ok(html! {
        (parts::notes(&in_own_words))
        @if listing.total == 0 {
            (nothing_found(visit, &filter, &notes))
        } @else {
            @if let Some(activity) = activity { (activity.draw("All matches", visit.links(), None, &told)) }
            (pager)
            @if !listing.items.is_empty() { (rows::table(subject, &listing.items, visit.links(), of_source)) }
            @if listing.items.len() > 10 { (pager) }
            (way_past_the_cap(visit, &listing, &notes))
        }
    })
}

fn nothing_found(visit: &Visit, filter: &Filter, notes: &Notes) -> Markup {
    let plural = filter.subject.plural();
    html! {
        p.card.empty {
            @if filter.narrows() { "No " (plural) " match these filters" } @else { "No " (plural) " found" }
            @if notes.gaps().any(Gap::may_hide_results) { ", as far as could be seen" }
            ". "
            @if filter.narrows() { a href=(visit.links().to(plural, &[])) { "Show all " (plural) } }
        }
        @if filter.subject == Subject::Alerts && filter.alert_query().state.is_none() {
            p.quiet.small {
                "A monitor inside a workflow leaves only audit alerts, which are listed apart. "
                a href=(visit.link_with(&[("state", Some("audit"))])) { "Show audit alerts" }
            }
        }
    }
}

/// Alerting counts no further than 10,000 for a caller whom it filters, so their last page is not the end.
fn way_past_the_cap(visit: &Visit, listing: &Listing, notes: &Notes) -> Markup {
    let is_capped = notes.gaps().any(|gap| matches!(gap, Gap::Capped(_)));
    let is_last_page = listing.skipped.saturating_add(PAGE) >= listing.total;
    let oldest = listing.items.iter().filter_map(|alert| instant(&alert["start_time"])).min();
    html! {
        @if let Some(oldest) = oldest.filter(|_| is_capped && is_last_page) {
            @let until = parts::typed_time(oldest.millis());
            p { a href=(visit.link_with(&[("until", Some(&until)), ("skip", None), ("sort", None)])) { "Go on with older alerts" } }
        }
    }
}
