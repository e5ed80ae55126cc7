//! `masthand triage`. Its exit codes are those of a Nagios plugin.

use std::process::ExitCode;

use anyhow::Result;

use super::local::Local;
use super::terminal::{Paint, one_line, plain_json, print};
use crate::expr::time::ago;
use crate::triage::{Finding, Report, Status};

pub const UNKNOWN: u8 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Triage {
    /// Where recent anomalies begin: 2h, 7d or an ISO 8601 time
    #[arg(long, value_name = "TIME", default_value = "1h", allow_hyphen_values = true)]
    since: String,
    /// Deadline for gathering facts [default: 10s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// How long a task may run before it counts as stuck [default: 5m]
    #[arg(long, value_name = "TIME")]
    stuck: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn triage(local: Local, Triage { since, timeout, stuck, json }: Triage) -> Result<ExitCode> {
    let mut parameters = crate::expr::fields::Parameters::from([("since".to_owned(), ago(&since))]);
    for (name, given) in [("timeoutSeconds", timeout), ("stuckSeconds", stuck)]
        .into_iter()
        .filter(|(_, given)| given.is_some())
    {
        parameters.insert(
            name.to_owned(),
            crate::config::settings::duration(given, Default::default())?.as_secs_f64().to_string(),
        );
    }
    let (text, _) = local.ask_tool("TriageTool", parameters).await?;
    let report: Report = serde_json::from_str(&text)?;
    print(&if json { plain_json(&text) } else { described(&report).join("\n") })?;
    Ok(ExitCode::from(match report.status {
        Status::Ok => 0,
        Status::Warning => 1,
        Status::Critical => 2,
        Status::Unknown => UNKNOWN,
    }))
}

fn badge(status: Status) -> String {
    let paint = match status {
        Status::Ok => Paint::Good,
        Status::Critical => Paint::Bad,
        Status::Warning | Status::Unknown => Paint::Doubtful,
    };
    paint.apply(&status.word().to_uppercase())
}

fn described(report: &Report) -> Vec<String> {
    let mut lines = vec![format!("{} {}", badge(report.status), one_line(&report.headline()))];
    lines.extend(report.findings.iter().flat_map(finding));
    let mut section = |title: &str, items: Vec<String>| {
        lines.extend((!items.is_empty()).then(|| format!("\n{}", Paint::Bold.apply(title))));
        lines.extend(items.iter().map(|item| format!("  {}", one_line(item))));
    };
    let incidents =
        report.timeline.iter().map(|incident| format!("{}: {}", incident.period(), incident.members()));
    section("Timeline (UTC)", incidents.collect());
    section(
        "Not checked",
        report.gaps().into_iter().map(|(checks, reason)| format!("{checks}: {reason}")).collect(),
    );
    section("Remarks", report.remarks.clone());
    lines
}

fn finding(finding: &Finding) -> Vec<String> {
    let labelled = |label: &str, text: &str| {
        format!("  {} {}", Paint::Dim.apply(&format!("{label:<8}")), one_line(text))
    };
    let mut lines = vec![
        format!("\n{} {}", badge(finding.severity.into()), Paint::Bold.apply(&one_line(&finding.summary))),
        labelled("Cause", &finding.cause),
    ];
    lines.extend((!finding.subjects.is_empty()).then(|| labelled("Affects", &finding.affected())));
    lines.extend(
        finding
            .evidence
            .iter()
            .enumerate()
            .map(|(n, evidence)| labelled(if n == 0 { "Evidence" } else { "" }, evidence)),
    );
    for fix in &finding.fix {
        lines.extend([labelled("Fix", &fix.why), labelled("", &format!("{} {}", fix.method, fix.uri))]);
        lines.extend(fix.body.as_ref().map(|body| labelled("", &body.to_string())));
    }
    if let Some(next) = &finding.investigate {
        let parameters = next
            .parameters
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}={}", shell_word(&crate::expr::json::to_text(value))));
        let command = format!(
            "masthand run {} {}",
            next.tools.first().map_or("", String::as_str),
            parameters.collect::<Vec<_>>().join(" ")
        );
        lines.push(labelled("Look", &command));
    }
    lines
}

/// The command is meant to be pasted, and a detector's author chose the name of its index.
fn shell_word(text: &str) -> String {
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.,:@/".contains(&byte)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
