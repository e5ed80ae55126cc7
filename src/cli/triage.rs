//! `masthand triage`. Its exit codes are those of a Nagios plugin.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::capture::{self, Gathering, optional_duration};
use super::local::Local;
use super::terminal::{Paint, one_line, plain_json, print};
use crate::config::settings::Settings;
use crate::expr::json::to_text;
use crate::time::Time;
use crate::triage::{self, Finding, Report, Status};
use crate::views::fix::{Curl, Login};
use crate::views::text::shell_word;

pub const UNKNOWN: u8 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Triage {
    #[command(flatten)]
    gathering: Gathering,
    /// Examine a file from masthand capture, or - for standard input, instead of a cluster
    #[arg(long, value_name = "FILE", conflicts_with = "gathering")]
    from: Option<PathBuf>,
    /// How long a task may run before it counts as stuck [default: 5m]
    #[arg(long, value_name = "TIME")]
    stuck: Option<String>,
    /// Print each fix as a curl command
    #[arg(long, conflicts_with = "json")]
    curl: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn triage(settings: Settings, options: Triage) -> Result<ExitCode> {
    let stuck = optional_duration(options.stuck).context("--stuck")?.unwrap_or(triage::STUCK_AFTER);
    let cluster_url = settings.cluster.nodes.first().map(|url| url.as_str().trim_end_matches('/').to_owned());
    let insecure = settings.cluster.insecure;
    let report = match &options.from {
        Some(file) => {
            let facts = capture::load(file)?;
            let mut report = triage::examine(&facts, stuck, &settings.mutes);
            let time = Time::at(facts.gathered_at).timestamp();
            report
                .remarks
                .push(format!("This is from a capture of {time:.0}, and every age in it is as of then."));
            report
        }
        None => {
            let Local { engine, caller } = Local::bare(settings)?;
            let gathering = options.gathering.options(&caller.cluster)?;
            engine.triage(&caller, &caller.cluster, &gathering, stuck).await
        }
    };
    let login = if report.is_secured { Login::FromVariable } else { Login::None };
    let curl = cluster_url.filter(|_| options.curl).map(|url| Curl { url, insecure, login });
    print(&if options.json {
        plain_json(&serde_json::to_string(&report)?)
    } else {
        described(&report, curl.as_ref())
    })?;
    Ok(ExitCode::from(match report.status {
        Status::Ok => 0,
        Status::Warning => 1,
        Status::Critical => 2,
        Status::Unknown => UNKNOWN,
    }))
}

pub fn badge(status: Status) -> String {
    let paint = match status {
        Status::Ok => Paint::Good,
        Status::Critical => Paint::Bad,
        Status::Warning | Status::Unknown => Paint::Doubtful,
    };
    paint.apply(&status.word().to_uppercase())
}

fn described(report: &Report, curl: Option<&Curl>) -> String {
    let mut lines = vec![format!("{} {}", badge(report.status), one_line(&report.headline()))];
    for finding in &report.findings {
        lines.push(format!(
            "\n{} {}",
            badge(finding.severity.into()),
            Paint::Bold.apply(&one_line(&finding.summary))
        ));
        lines.extend(details(finding, curl));
    }
    let incidents =
        report.timeline.iter().map(|incident| format!("{}: {}", incident.period(), incident.members()));
    add_section(&mut lines, "Timeline (UTC)", incidents);
    add_section(
        &mut lines,
        "Not checked",
        report.reasons_for_not_checking().into_iter().map(|(checks, reason)| format!("{checks}: {reason}")),
    );
    let work = report
        .in_progress
        .iter()
        .map(|one| format!("{} ({}, id {})", one.finding.summary, one.work, one.finding.id));
    add_section(&mut lines, "Work in progress", work);
    let muted = report.muted.iter().map(|muted| {
        let until = muted.expires.as_ref().map_or(String::new(), |time| format!(", until {time}"));
        format!("{} ({}{until})", muted.finding.summary, muted.reason)
    });
    add_section(&mut lines, "Muted", muted);
    for advice in &report.advice {
        lines.push(format!("\n{} {}", Paint::Dim.apply("ADVICE"), one_line(&advice.summary)));
        lines.extend(details(advice, curl));
    }
    add_section(&mut lines, "Remarks", report.remarks.iter().cloned());
    lines.join("\n")
}

fn add_section(lines: &mut Vec<String>, title: &str, items: impl ExactSizeIterator<Item = String>) {
    if items.len() > 0 {
        lines.push(format!("\n{}", Paint::Bold.apply(title)));
        lines.extend(items.map(|item| format!("  {}", one_line(&item))));
    }
}

pub fn details(finding: &Finding, curl: Option<&Curl>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |label: &str, texts: Vec<String>| {
        for (position, text) in texts.iter().enumerate() {
            let label = format!("{:<8}", if position == 0 { label } else { "" });
            let label = if position == 0 { Paint::Dim.apply(&label) } else { label };
            lines.push(format!("  {label} {}", one_line(text)));
        }
    };
    add("Cause", vec![finding.cause.clone()]);
    let changes = finding.changes.iter();
    add(
        "Changes",
        changes.map(|change| format!("{} UTC: {}", change.at.to_the_second(), change.summary)).collect(),
    );
    add("Effects", finding.effects.iter().map(|effect| effect.summary.clone()).collect());
    if !finding.subjects.is_empty() {
        add("Affects", vec![finding.affected()]);
    }
    add("Evidence", finding.evidence.iter().cloned().collect());
    let options = finding.fix.iter().filter(|fix| !fix.continues).count();
    for fix in &finding.fix {
        let mut texts = vec![fix.why.clone()];
        if let Some(curl) = curl {
            texts.push(curl.command(fix));
        } else {
            texts.push(format!("{} {}", fix.method, fix.uri));
            if let Some(body) = &fix.body {
                texts.push(body.to_string());
            }
        }
        add(if fix.continues { "Then" } else { "Fix" }, texts);
    }
    if !finding.remedies().is_empty() {
        let choice = if options > 1 { format!(" [--option 1..{options}]") } else { String::new() };
        add("Apply", vec![format!("masthand fix {}{choice}", finding.id)]);
    }
    if let Some(next) = &finding.investigate {
        let mut command = format!("masthand run {}", next.tools.first().map_or("", String::as_str));
        for (name, value) in next.parameters.as_object().into_iter().flatten() {
            command += &format!(" {name}={}", shell_word(&to_text(value)));
        }
        add("Look", vec![command]);
    }
    add("Check", vec![format!("{}, id {}", finding.check, finding.id)]);
    lines
}
