//! `ProblemSummaryTool`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Summary;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::tools::output::{Answer, Content, with_notes};
use crate::tools::{Context, Output, Typed};
use crate::triage::facts::GatherOptions;
use crate::triage::words::some_of;
use crate::triage::{Finding, STUCK_AFTER, Status};

const MOST_EXPLAINED: usize = 3;

/// Gives the cluster's health (green, yellow or red) and its problems, such as unassigned shards or failing writes, with the cause and the fix.
#[derive(Deserialize, JsonSchema)]
pub struct ProblemSummary {}

impl Typed for ProblemSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let options = GatherOptions::new(None, Some(Duration::from_secs(1)), None, context.limits())?;
        let options = GatherOptions { may_quote_documents: false, ..options };
        let report = context.host.triage(context.cluster, &options, STUCK_AFTER).await;
        // Without a word from the cluster, there is nothing for an answer to rest on.
        if let Some(error) = report.total_failure {
            return Err(error);
        }
        let health = report.cluster.as_ref().map_or("unknown", |cluster| &cluster.health);
        let mut findings = Vec::from_iter(&report.findings);
        findings.sort_by_key(|finding| finding.check.is_about_monitoring());
        let of_cluster = findings.iter().filter(|finding| !finding.check.is_about_monitoring()).count();
        let (explained, others) = findings.split_at(of_cluster.min(MOST_EXPLAINED));

        // A small model repeats the first sentence, so that one names a problem.
        let headline = match findings.first() {
            Some(first) if findings.len() == 1 => format!(", and its problem is: {}.", with_subjects(first)),
            Some(first) => {
                format!(", and the first of its {} problems is: {}.", findings.len(), with_subjects(first))
            }
            None if report.status != Status::Ok => {
                ". No problem was found, but not everything could be checked.".to_owned()
            }
            None if report.muted.iter().any(|muted| !muted.is_advice) => {
                ". It has only problems that are muted.".to_owned()
            }
            None => ". Nothing is wrong.".to_owned(),
        };
        let mut lines = vec![format!("The cluster's health is {health}{headline}")];
        for (position, finding) in explained.iter().enumerate() {
            lines.extend((position > 0).then(|| format!("Another problem is: {}.", with_subjects(finding))));
            lines.push(explanation(finding));
        }
        let others = &others[usize::from(explained.is_empty()).min(others.len())..];
        if !others.is_empty() {
            lines
                .push(format!("The others are: {}.", some_of(others.iter().map(|finding| &finding.summary))));
        }
        let mut notes = Notes::default();
        let hiding_gaps = report.hiding_gaps();
        if !hiding_gaps.is_empty() {
            notes.gap(Gap::Unchecked(format!(
                "These checks could not see everything: {}.",
                some_of(hiding_gaps.keys())
            )));
        }
        let verdict = match report.findings.first() {
            Some(worst) => format!("{}: {}", report.status.word(), worst.summary),
            None => report.status.word().to_owned(),
        };
        Ok(Output::new(Problems { summary: Summary(lines), verdict }, notes))
    }
}

/// The summary leads with the cluster's own problems, so a person is also given triage's verdict on all of them.
struct Problems {
    summary: Summary,
    verdict: String,
}

impl Answer for Problems {
    fn text(&self) -> Content {
        self.summary.text()
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"summary": self.summary.0, "verdict": self.verdict}), notes)
    }

    fn gist(&self) -> Option<String> {
        self.summary.gist()
    }
}

fn with_subjects(finding: &Finding) -> String {
    if finding.subjects.iter().all(|subject| finding.summary.contains(subject)) {
        return finding.summary.clone();
    }
    format!("{} ({})", finding.summary, some_of(&finding.subjects))
}

/// Only the safest fix is given, so that a model cannot lead with one that loses data.
fn explanation(finding: &Finding) -> String {
    let mut line = format!("Cause: {}", finding.cause);
    let steps = finding.fix.chunk_by(|_, next| next.continues).next().unwrap_or_default();
    if steps.iter().all(|step| !step.loses_data) {
        for step in steps {
            let body = step.body.as_ref().map_or(String::new(), |body| format!(" {body}"));
            line += &format!(
                " {}: {} {}{body}",
                if step.continues { "Then" } else { "Fix" },
                step.method,
                step.uri
            );
        }
    }
    line
}
