//! `masthand can-stop` and `masthand can-upgrade`, whose exit codes are their answers.

use std::process::ExitCode;

use anyhow::Result;

use super::local::{Local, On};
use super::terminal::{Paint, one_line, plain_json, print};
use super::triage::UNKNOWN;
use crate::config::settings::Settings;
use crate::triage::facts::layout::Layout;
use crate::triage::gates::{self, Answer, Verdict};

#[derive(clap::Args)]
#[group(skip)]
pub struct CanStop {
    /// The nodes that would stop together: names, IDs, or an attribute such as rack:r1
    #[arg(value_name = "NODE", value_delimiter = ',', required_unless_present = "zone")]
    nodes: Vec<String>,

    /// Every node whose attribute zone has this value
    #[arg(long, value_name = "ZONE")]
    zone: Vec<String>,

    #[command(flatten)]
    on: On,

    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct CanUpgrade {
    /// The version to go to, such as 3.5.0
    #[arg(id = "target", value_name = "VERSION")]
    version: String,

    #[command(flatten)]
    on: On,

    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

async fn layout(settings: Settings, on: &On) -> Result<Layout> {
    Ok(Layout::read(&Local::bare(settings)?.on(on)?.caller.cluster).await)
}

pub async fn can_stop(
    settings: Settings,
    CanStop { mut nodes, zone, on, json }: CanStop,
) -> Result<ExitCode> {
    nodes.extend(zone.iter().map(|zone| format!("zone:{zone}")));
    let layout = layout(settings, &on).await?;
    answer(&gates::can_stop(&layout, &gates::select_nodes(&layout.facts, &nodes)?)?, json)
}

pub async fn can_upgrade(
    settings: Settings,
    CanUpgrade { version, on, json }: CanUpgrade,
) -> Result<ExitCode> {
    answer(&gates::can_upgrade(&layout(settings, &on).await?.facts, &version)?, json)
}

fn answer(verdict: &Verdict, json: bool) -> Result<ExitCode> {
    let (paint, code) = match verdict.answer {
        Answer::Yes => (Paint::Good, 0),
        Answer::No => (Paint::Bad, 1),
        Answer::Unknown => (Paint::Doubtful, UNKNOWN),
    };
    let mut lines = vec![format!(
        "{} {}",
        paint.apply(&verdict.answer.word().to_uppercase()),
        one_line(&verdict.headline())
    )];
    for condition in verdict.unmet() {
        let doubt = if condition.holds == Answer::Unknown { " is not known" } else { "" };
        lines.push(format!(
            "  {}{doubt}: {}",
            Paint::Bold.apply(condition.name),
            one_line(&condition.detail)
        ));
        lines.extend(condition.remedy.iter().map(|remedy| format!("    {}", one_line(remedy))));
    }
    print(&if json { plain_json(&serde_json::to_string(verdict)?) } else { lines.join("\n") })?;
    Ok(ExitCode::from(code))
}
