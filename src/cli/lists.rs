//! `masthand alerts` and `masthand anomalies`.

use anyhow::Result;
use comfy_table::{ContentArrangement, Table, presets};

use super::local::Local;
use super::terminal::{self, Paint, one_line, print, print_notes};
use crate::expr::parameters::Parameters;
use crate::expr::time::ago;
use crate::views::{Listing, Subject};

#[derive(clap::Args)]
pub struct Window {
    /// Where the range starts: 2h, 7d, an ISO 8601 time, or now-1d/d
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Where the range ends, written in the same ways
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// How many to list, newest first
    #[arg(long, short = 'n', alias = "size", value_name = "N", default_value = "50")]
    limit: String,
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
    /// A monitor's name or ID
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
    #[command(flatten)]
    window: Window,
}

pub async fn alerts(local: Local, Alerts { state, severity, monitor, search, window }: Alerts) -> Result<()> {
    let order = [("sortString", Some("start_time".to_owned())), ("sortOrder", Some("desc".to_owned()))];
    let filters = [
        ("alertState", state),
        ("severityLevel", severity),
        ("monitorId", monitor),
        ("searchString", search),
    ];
    list(
        local,
        Subject::Alerts,
        (window, ["startTime", "endTime"]),
        filters.into_iter().chain(order).collect(),
    )
    .await
}

pub async fn anomalies(local: Local, Anomalies { detector, min_grade, window }: Anomalies) -> Result<()> {
    let filters = vec![("detectorId", detector), ("anomalyGradeThreshold", min_grade)];
    list(local, Subject::Anomalies, (window, ["dataStartTime", "dataEndTime"]), filters).await
}

async fn list(
    local: Local,
    subject: Subject,
    (window, [from, to]): (Window, [&str; 2]),
    mut given: Vec<(&str, Option<String>)>,
) -> Result<()> {
    given.extend([
        (from, window.since.as_deref().map(ago)),
        (to, window.until.as_deref().map(ago)),
        ("size", Some(window.limit)),
    ]);
    let parameters: Parameters =
        given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let (json, notes) = local.ask_tool(subject.tool(), parameters).await?;
    if window.json {
        return print(&terminal::plain_json(&json));
    }
    let listing: Listing = serde_json::from_str(&json)?;
    if !listing.items.is_empty() {
        print(&table(subject, &listing))?;
    }
    let more = if listing.total > listing.items.len() as u64 { "; --limit lists more" } else { "" };
    print(&format!("{}{more}.", listing.tally(subject)))?;
    print_notes(&notes);
    Ok(())
}

fn table(subject: Subject, listing: &Listing) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(subject.columns().iter().map(|title| Paint::Bold.cell(&title.to_uppercase())));
    for item in &listing.items {
        let paint = match (item["state"].as_str(), item["grade"].as_f64()) {
            (Some("ACTIVE" | "ERROR"), _) | (_, Some(0.7..)) => Paint::Bad,
            (Some("ACKNOWLEDGED"), _) | (_, Some(_)) => Paint::Doubtful,
            _ => Paint::Plain,
        };
        let cells =
            subject.row(item).into_iter().zip([paint].into_iter().chain(std::iter::repeat(Paint::Plain)));
        table.add_row(cells.map(|(text, paint)| paint.cell(&one_line(&text))));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
