//! `masthand alerts` and `masthand anomalies`.

use anyhow::Result;

use super::local::Local;
use super::terminal::{self, Paint, print, print_notes};
use super::usage::as_mistake;
use crate::cluster::search::MAX_WINDOW;
use crate::views::{Filter, Listing, Reader, Subject, Voice};

#[derive(clap::Args)]
pub struct Window {
    /// Where the range starts: 2h, 7d, 03:10, an ISO 8601 time, or now-1d/d
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Where the range ends, written in the same ways
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// The order: newest, oldest, or for anomalies grade [default: newest]
    #[arg(long, value_name = "ORDER")]
    sort: Option<String>,
    /// How many to list
    #[arg(long, short = 'n', alias = "size", value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u64).range(..=u64::from(MAX_WINDOW)))]
    limit: u64,
    /// How many to leave out at the start of the list
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "json")]
    skip: u64,
    /// Print the tool's JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Alerts {
    /// The state: active, acknowledged, completed, error, deleted or audit [default: all but audit]
    #[arg(long)]
    state: Option<String>,
    /// The severity, from 1 (the highest) to 5
    #[arg(long)]
    severity: Option<String>,
    /// A monitor's or a workflow's exact name, or its ID
    #[arg(long)]
    monitor: Option<String>,
    /// Words to find in monitor and trigger names
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    #[command(flatten)]
    window: Window,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Anomalies {
    /// A detector's name or ID
    #[arg(long)]
    detector: Option<String>,
    /// The lowest grade, from 0 to 1
    #[arg(long, value_name = "GRADE")]
    min_grade: Option<String>,
    /// Which results to list: real-time, historical or any [default: any]
    #[arg(long, value_name = "KIND")]
    found_by: Option<String>,
    #[command(flatten)]
    window: Window,
}

pub async fn alerts(local: Local, Alerts { state, severity, monitor, search, window }: Alerts) -> Result<()> {
    let given = vec![("state", state), ("severity", severity), ("monitor", monitor), ("search", search)];
    list(local, Subject::Alerts, given, window).await
}

pub async fn anomalies(
    local: Local,
    Anomalies { detector, min_grade, found_by, window }: Anomalies,
) -> Result<()> {
    let given = vec![("detector", detector), ("grade", min_grade), ("found_by", found_by)];
    list(local, Subject::Anomalies, given, window).await
}

/// `given` has the flags' values under the names of the filter's fields.
async fn list(
    local: Local,
    subject: Subject,
    mut given: Vec<(&str, Option<String>)>,
    window: Window,
) -> Result<()> {
    let Window { since, until, sort, limit, skip, json } = window;
    given.extend([("since", since), ("until", until), ("sort", sort)]);
    let value_of = |wanted: &str| given.iter().find(|(name, _)| *name == wanted)?.1.as_deref();
    let filter = Filter::read(subject, Voice::Flags, value_of).map_err(as_mistake)?;
    let reader = Reader::new(&local.engine, &local.caller);
    if json {
        return print(&terminal::plain_json(&filter.json(&reader, limit).await.map_err(as_mistake)?));
    }
    let (listing, notes) = filter.page(&reader, skip, limit).await.map_err(as_mistake)?;
    if !listing.items.is_empty() {
        print(&table(subject, &listing))?;
    }
    let has_more = listing.total > skip.saturating_add(listing.items.len() as u64);
    print(&format!("{}{}.", listing.tally(subject), if has_more { "; --limit lists more" } else { "" }))?;
    print_notes(&Vec::from_iter(notes.sentences().iter().map(|note| filter.reworded(note))));
    Ok(())
}

fn table(subject: Subject, listing: &Listing) -> String {
    let row = |item: &serde_json::Value| {
        let paint = match (item["state"].as_str(), item["grade"].as_f64()) {
            (Some("ACTIVE" | "ERROR"), _) | (_, Some(0.7..)) => Paint::Bad,
            (Some("ACKNOWLEDGED"), _) | (_, Some(_)) => Paint::Doubtful,
            _ => Paint::Plain,
        };
        (paint, subject.row(item))
    };
    terminal::table(subject.columns(), listing.items.iter().map(row))
}
