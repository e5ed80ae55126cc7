//! `ProblemSummaryTool`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::tools::output::{Answer, Content, with_notes};
use crate::tools::{Context, Cue, Output, Statement, Statements, Topic, Typed};
use crate::triage::facts::GatherOptions;
use crate::triage::words::some_of;
use crate::triage::{Finding, STUCK_AFTER, Status};

const MOST_EXPLAINED: usize = 5;
/// A question that mentions one of these asks how the cluster is.
const OF_HEALTH: [Topic; 8] = [
    Topic::Health,
    Topic::Problem,
    Topic::State,
    Topic::Failure,
    Topic::Fix,
    Topic::Green,
    Topic::Yellow,
    Topic::Red,
];
const OF_SYMPTOMS: [Topic; 4] = [Topic::Write, Topic::Block, Topic::Unassigned, Topic::Duration];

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

        // A green health by itself would read as "all is well", so the same sentence names a problem.
        let headline = match findings.first() {
            Some(first) if findings.len() == 1 => format!(", and its problem is: {}.", with_subjects(first)),
            Some(first) => {
                format!(", and the first of its {} problems is: {}.", findings.len(), with_subjects(first))
            }
            None if report.status != Status::Ok => {
                ". No problem was found, but not everything could be checked.".to_owned()
            }
            None if !report.in_progress.is_empty() => {
                let work =
                    report.in_progress.iter().map(|one| format!("{} ({})", one.work, one.finding.summary));
                format!(". Work is in progress: {}.", crate::triage::words::some_of(work))
            }
            None if report.muted.iter().any(|muted| !muted.is_advice) => {
                ". It has only problems that are muted.".to_owned()
            }
            None if health != "green" => {
                ", because shards are being created, opened, closed or restored. No other problem was found."
                    .to_owned()
            }
            None => ". Nothing is wrong.".to_owned(),
        };
        let mut summary = Statements::default();
        let headline = Statement::new(format!("The cluster's health is {health}{headline}"));
        summary.add(headline.asked_by(OF_HEALTH).about([Topic::Which, Topic::Any, Topic::All, Topic::Why]));
        let others = &others[usize::from(explained.is_empty()).min(others.len())..];
        if !others.is_empty() {
            let others = some_of(others.iter().map(|finding| &finding.summary));
            summary.add(
                Statement::new(format!("Other problems are: {others}.")).asked_by([Topic::Problem]).sequel(),
            );
        }
        for finding in explained {
            summary.all.extend(explanation(health, finding));
        }
        if explained.is_empty() {
            let limit = if report.hiding_gaps().is_empty()
                && report.all_findings().count() == report.findings.len()
            {
                ""
            } else {
                ", but not everything could be checked, or something is muted or being worked on"
            };
            let none = format!("Triage found no problem with writes, searches, shards or nodes{limit}.");
            summary.add(
                Statement::new(none).asked_by(OF_SYMPTOMS).about(OF_HEALTH).about([Topic::Why, Topic::Which]),
            );
        } else if findings.len() > 1 {
            summary.remarks.push(format!("`masthand triage` has all {} problems.", findings.len()));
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
        Ok(Output::new(Problems { summary, verdict }, notes))
    }
}

/// The summary leads with the cluster's own problems, so a person is also given triage's verdict on all of them.
struct Problems {
    summary: Statements,
    verdict: String,
}

impl Answer for Problems {
    fn text(&self) -> Content {
        self.summary.text()
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"summary": self.summary.lines(), "verdict": self.verdict}), notes)
    }

    fn gist(&self) -> Option<String> {
        self.summary.gist()
    }

    fn statements(&self) -> Option<&Statements> {
        Some(&self.summary)
    }
}

fn with_subjects(finding: &Finding) -> String {
    if finding.subjects.iter().all(|subject| finding.summary.contains(subject)) {
        return finding.summary.clone();
    }
    format!("{} ({})", finding.summary, some_of(&finding.subjects))
}

/// Returns a finding's cause, and then its fix.
fn explanation(health: &str, finding: &Finding) -> [Statement; 2] {
    let problem = with_subjects(finding);
    let cause = Statement::new(format!("{problem}, and the cluster's health is {health}. {}", finding.cause));
    let fix = Statement::new(format!("To fix \"{problem}\": {}", safest_fix(finding)));
    let asked =
        || OF_HEALTH.into_iter().filter(|topic| *topic != Topic::Fix).chain(OF_SYMPTOMS).chain([Topic::Why]);
    [cause.asked_by(asked()), fix.asked_by([Topic::Fix]).about(asked()).sequel()].map(|statement| {
        Statement { is_urgent: true, ..statement }
            .about([Cue::Symptoms(format!("{problem} {}", finding.cause))])
            .about(finding.subjects.iter().map(String::as_str))
            .about([Topic::Which, Topic::Any, Topic::All, Topic::Index, Topic::Negation])
    })
}

/// One that may lose data is not given, because it has to be weighed against the evidence and the others.
fn safest_fix(finding: &Finding) -> String {
    let steps = finding.fix.chunk_by(|_, next| next.continues).next().unwrap_or_default();
    if steps.is_empty() || steps.iter().any(|step| step.loses_data) {
        return "there is no request that is known to be safe. `masthand triage` has the evidence and the choices.".to_owned();
    }
    let described = steps.iter().map(|step| {
        let body = step.body.as_ref().map_or(String::new(), |body| format!(" {body}"));
        format!("{} {} {}{body}", step.why, step.method, step.uri)
    });
    Vec::from_iter(described).join(" Then: ")
}
