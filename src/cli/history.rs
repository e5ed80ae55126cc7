//! `masthand history`.

use anyhow::Result;

use super::local::Local;
use super::terminal::{Paint, one_line, plain_json, print, print_notes};
use super::triage::{badge, details};
use crate::expr::java::byte_size;
use crate::expr::parameters::Parameters;
use crate::history::{Event, PastEvent, PastFinding, Reading};
use crate::triage::DiskOutlook;
use crate::triage::words::{count, some_of};
use crate::views::history::{self as view, Happening};
use crate::views::post_mortem;

#[derive(clap::Args)]
#[group(skip)]
pub struct History {
    /// The name of a cluster in the settings [default: the one that the server's --cluster names]
    #[arg(value_name = "CLUSTER")]
    name: Option<String>,
    /// Where the period starts: 2h, 7d, 03:00 or an ISO 8601 time. Times are in UTC [default: 24h before its end]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Where the period ends, written in the same ways [default: now]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// One moment, such as 03:10: what was wrong then, in full, and what led up to it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, conflicts_with_all = ["since", "until"])]
    at: Option<String>,
    /// One incident, by the ID in its notifications: its findings, and what led up to them
    #[arg(long, value_name = "ID", conflicts_with_all = ["since", "until", "at"])]
    incident: Option<String>,

    /// Print the incident as an account to paste into a post-mortem
    #[arg(long, requires = "incident", conflicts_with = "json")]
    markdown: bool,

    /// The most findings, changes and gaps to list, each [default: 500]
    #[arg(long, short = 'n', alias = "size", value_name = "N")]
    limit: Option<String>,
    /// Add each node's disk, heap, CPU, rates, latency and failures to the JSON
    #[arg(long, requires = "json")]
    series: bool,
    /// Print the tool's JSON
    #[arg(long)]
    json: bool,
}

pub async fn history(
    local: Local,
    History { name, since, until, at, incident, markdown, limit, series, json }: History,
) -> Result<()> {
    let is_moment = at.is_some() || incident.is_some();
    let series = series.then(|| "true".to_owned());
    let given = [
        ("cluster", name),
        ("since", since),
        ("until", until),
        ("at", at),
        ("incident", incident.clone()),
        ("size", limit),
        ("series", series),
    ];
    let parameters: Parameters =
        given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let (answer, notes) = local.ask_tool("HistoryTool", parameters).await?;
    if let Some(id) = incident.filter(|_| markdown) {
        return print(post_mortem::markdown(id.trim(), &serde_json::from_str(&answer)?, &notes).trim_end());
    }
    print(&if json { plain_json(&answer) } else { described(&serde_json::from_str(&answer)?, is_moment) })?;
    print_notes(&notes);
    Ok(())
}

fn described(reading: &Reading, is_moment: bool) -> String {
    let mut lines = vec![format!(
        "{} from {} to {} UTC: {}, {} and {} in the record",
        one_line(&reading.cluster),
        reading.since.to_the_second(),
        reading.until.to_the_second(),
        count(reading.findings.len(), "finding"),
        count(reading.changes.len(), "change"),
        count(reading.gaps.len(), "gap"),
    )];
    let happenings = view::happenings(reading);
    if !happenings.is_empty() {
        lines.push(String::new());
    }
    for (time, happening) in happenings {
        lines.push(format!("{}  {}", Paint::Dim.apply(&time.to_the_second()), line_of(&happening)));
    }
    if is_moment {
        for past in &reading.findings {
            let summary = Paint::Bold.apply(&one_line(&past.finding.summary));
            lines.push(format!("\n{} {summary}", badge(past.finding.severity.into())));
            lines.extend(details(&past.finding, None));
        }
    } else if !reading.disks.is_empty() {
        lines.push(format!("\n{}", Paint::Bold.apply("Disks")));
        lines.extend(reading.disks.iter().map(|disk| format!("  {}", one_line(&outlook(disk)))));
    }
    lines.join("\n")
}

fn line_of(happening: &Happening) -> String {
    match happening {
        Happening::Gap(gap) => {
            format!("{}       {}", Paint::Doubtful.apply("GAP"), one_line(&view::blindness(gap)))
        }
        Happening::Change(change) => format!("change    {}", one_line(&view::change(change))),
        Happening::Finding(past, event) => line_of_finding(past, event),
    }
}

fn line_of_finding(past: &PastFinding, event: &PastEvent) -> String {
    let muted = match &past.work_in_progress {
        Some(work) => format!(" (work in progress: {work})"),
        None => past.muted.as_ref().map_or(String::new(), |_| " (muted)".to_owned()),
    };
    let lead_in = view::lead_in(past, event).map_or(String::new(), |words| words + " ");
    let text = format!("{lead_in}{}{muted}", one_line(&event.summary));
    let label = if past.work_in_progress.is_some() {
        "work      ".to_owned()
    } else {
        format!("{}{}", badge(event.severity.into()), " ".repeat(10 - event.severity.word().len()))
    };
    let subjects = if event.subjects.is_empty() {
        String::new()
    } else {
        format!(" [{}]", one_line(&some_of(&event.subjects)))
    };
    let incident = past.incident.as_ref().map_or(String::new(), |id| format!(" {}", Paint::Dim.apply(id)));
    match event.event {
        Event::Opened if past.closed.is_none() => format!("{label}{text}{subjects} (open){incident}"),
        Event::Opened => format!("{label}{text}{subjects}{incident}"),
        Event::Changed => format!("{label}{text}{subjects}"),
        Event::Closed => format!("{}     {text}", Paint::Good.apply("ENDED")),
    }
}

fn outlook(disk: &DiskOutlook) -> String {
    let (used, total) = (byte_size(disk.used_bytes), byte_size(disk.total_bytes));
    format!("{}: {used} of {total}. {}", disk.node, view::forecast(disk))
}
