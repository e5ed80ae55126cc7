//! What changed in an index's logs, in one window against the time before it.

mod tables;

use axum::response::Response;
use maud::{Markup, html};

use super::controls::{TIME_HINT, field};
use super::parts::{self, typed_time};
use super::visit::Visit;
use crate::core::error::{Error, Result};
use crate::core::gap::Gap;
use crate::logs::shifts::{self, LEAD_UP_MILLIS, ShiftQuestion};
use crate::logs::{Filter, usual_baseline};
use crate::time::{Time, TimeRange};
use crate::views::sources::{self, Source};
use crate::views::{Subject, Voice, Window, reworded};

const USUAL_RANGE: &str = "15m";
/// The analysis names its inputs as the log tools do.
const LABELS: [(&str, &str); 4] =
    [("index", "Index"), ("timeField", "Time field"), ("logFieldName", "Text field"), ("filter", "Filter")];

pub async fn show(visit: Visit) -> Response {
    let source = source(&visit).await;
    let known = source.as_ref().ok().and_then(Option::as_ref);
    let indexes = visit.given("index").map(str::to_owned).or(known.map(|source| source.indexes.join(",")));
    let time_field = visit.given("time_field").or(known.and_then(|source| source.time_field.as_deref()));
    let results = match (&source, &indexes) {
        (Err(error), _) => {
            html! { (parts::problem(error)) p { "Name the index above to compare the same window." } }
        }
        (Ok(_), Some(indexes)) => comparison(&visit, indexes, time_field).await.unwrap_or_else(|error| {
            parts::problem(&Error { message: reworded(&error.message, &LABELS), ..error })
        }),
        (Ok(_), None) => {
            html! { p.card.empty { "Name an index, or follow the link “Logs” of any alert or anomaly." } }
        }
    };
    let has_options =
        ["baseline", "filter", "time_field", "text_field"].iter().any(|name| visit.given(name).is_some());
    let controls = html! {
        (field("Index", "index", indexes.as_deref(), "logs-*"))
        (visit.field("Since", "since", USUAL_RANGE))
        (visit.field("Until", "until", "now"))
        details.options open[has_options] {
            summary { "More options" }
            div.filters {
                (visit.field("Baseline from", "baseline", TIME_HINT))
                (visit.field("Filter", "filter", "level = 'error'"))
                (field("Time field", "time_field", time_field, "chosen for you"))
                (visit.field("Text field", "text_field", "chosen for you"))
            }
        }
    };
    let content = html! {
        h1 { "What changed in the logs" @if let Some(source) = known { span.hint { " of " (source.name) } } }
        (visit.filters(controls, "Compare"))
        (results)
    };
    visit.page("Logs", content)
}

/// Returns the monitor or detector whose indexes are wanted, unless the URL names an index itself.
async fn source(visit: &Visit) -> Result<Option<Source>> {
    for subject in [Subject::Alerts, Subject::Anomalies] {
        if let (Some(wanted), None) = (visit.given(subject.source_field()), visit.given("index")) {
            let read = |session| async move { sources::with_indexes(&session, subject, wanted).await };
            return visit.reader().read("logs", read).await.map(Some);
        }
    }
    Ok(None)
}

async fn comparison(visit: &Visit, indexes: &str, time_field: Option<&str>) -> Result<Markup> {
    let (window, baseline) = periods(visit)?;
    let filter = match visit.given("filter") {
        Some(text) => Filter::try_from(text.to_owned())
            .map_err(|problem| Error::bad_parameter("filter", text, problem))?,
        None => Filter::default(),
    };
    let names: Vec<_> = indexes.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let indexes = &names.join(",");
    let question = ShiftQuestion {
        indexes,
        window,
        baseline,
        time_field,
        text_field: visit.given("text_field"),
        filter,
    };
    let read = |session| async move { shifts::compare(&session, question).await };
    let (shifts, notes) = visit.reader().read("logs", read).await?;

    let in_own_words =
        |note: &String| note.replace("selection range", "window").replace("baseline range", "baseline");
    let earlier = typed_time(window.first - LEAD_UP_MILLIS);
    let is_partial = notes.gaps().any(Gap::may_hide_results);
    Ok(html! {
        (tables::volumes(&shifts, window, baseline))
        (parts::notes(&Vec::from_iter(notes.sentences().iter().map(in_own_words))))
        (tables::patterns(&shifts, is_partial, &visit.link_with(&[("since", Some(&earlier))])))
        (tables::fields(&shifts))
    })
}

/// Returns the window and its baseline, which ends where the window begins.
fn periods(visit: &Visit) -> Result<(TimeRange, TimeRange)> {
    let asked = Window::read(visit.given("since"), visit.given("until"), Voice::Form)?;
    let now = Time::now();
    let last = asked.until.map_or(now.millis(), |until| until.min(now.millis()));
    let window = TimeRange { first: asked.since.unwrap_or(last - LEAD_UP_MILLIS), last };
    let mut baseline = usual_baseline(window);
    if let Some(text) = visit.given("baseline") {
        baseline.first = Window::start("Baseline from", text, now)?;
        if baseline.first >= window.first {
            return Err(Error::invalid(
                "Baseline from has to be earlier than Since, which is where the baseline ends.",
            ));
        }
    }
    Ok((window, baseline))
}
