//! The small pieces that pages are put together from.

use maud::{Markup, html};

use crate::core::error::Error;
use crate::time::Time;
use crate::triage::Status;

const REFRESH_SECONDS: u32 = 30;

/// An error always takes the place of what could not be read, so that nothing looks empty.
pub fn problem(error: &Error) -> Markup {
    html! { p.problem role="alert" { (error.message) } (notes(&error.notes)) }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { @for note in notes { p.note { (note) } } }
}

/// `tone` is the class that gives it a colour. The word says the same, for those who cannot see that.
pub fn badge(tone: &str, word: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (word) } }
}

pub fn status_badge(status: impl Into<Status>) -> Markup {
    let word = status.into().word();
    badge(word, word)
}

pub fn time(time: Time) -> Markup {
    html! { time datetime=(time) { (time.to_the_second()) } }
}

/// Returns a time as a field shows it and reads it back, without losing its milliseconds.
pub fn typed_time(millis: i64) -> String {
    Time::at(millis).to_string()
}

/// Writes a position along a drawing, from 0 to 1, as SVG takes it.
pub fn along(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

/// Draws a share from 0 to 1 as a bar, with a tick at a `limit`. The text beside it has to give the figure.
pub fn bar(tone: &str, share: f64, limit: Option<f64>) -> Markup {
    let shown = if share > 0.0 { share.max(0.01) } else { 0.0 };
    html! {
        svg class={ "bar " (tone) } aria-hidden="true" {
            rect.track width="100%" height="100%" rx="3" {}
            rect width=(along(shown)) height="100%" rx="3" {}
            @if let Some(limit) = limit { line x1=(along(limit)) x2=(along(limit)) y1="-30%" y2="130%" {} }
        }
    }
}

/// Marks the part of a page that the script fetches anew. Without a script, the whole page reloads.
pub fn live(content: Markup) -> Markup {
    html! {
        noscript { meta http-equiv="refresh" content=(REFRESH_SECONDS); }
        p #stale .problem role="alert" hidden {}
        div #live data-seconds=(REFRESH_SECONDS) { (content) }
    }
}

/// Says when the live part was read. The script adds how long ago that was.
pub fn age() -> Markup {
    age_of(None)
}

/// Does the same for facts that were read at an earlier time, if one is given.
pub fn age_of(read_at: Option<i64>) -> Markup {
    let now = Time::now().millis();
    let read_at = read_at.unwrap_or(now);
    html! {
        p.age {
            span #read-at data-age=(now - read_at) { "As of " (time(Time::at(read_at))) " UTC" }
            span #age {}
            button #pause .plain type="button" aria-pressed="false" hidden { "Pause" }
        }
    }
}
