//! Templates that will break the next index that they make.

use std::collections::BTreeMap;

use super::pipelines::{mending, missing_on_the_way};
use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::case::Case;
use crate::triage::facts::indexes::INGEST_PIPELINES;
use crate::triage::facts::templates::{Kind, Template};
use crate::triage::remedy::{Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::some_of;

/// A client that names its own next index, such as the next day's, is refused before that index exists.
fn stopped_streams<'a>(case: &'a Case, template: &Template) -> Vec<&'a str> {
    let Some((watched, templates)) = case.facts.watched.optional().zip(case.facts.templates.optional())
    else {
        return Vec::new();
    };
    let mut stopped = Vec::new();
    for silence in watched.silences.iter().filter(|silence| silence.is_busy) {
        let Some(stream) = case.streams.named(&silence.stream).filter(|stream| stream.rolls_over) else {
            continue;
        };
        let settings = case.facts.index_settings.optional();
        let is_broken_already = INGEST_PIPELINES.into_iter().any(|setting| {
            let own = settings.and_then(|all| all.value(stream.live, setting));
            own.is_some_and(|pipeline| missing_on_the_way(case.facts, setting, pipeline).is_some())
        });
        let making = templates.making(stream.name_for_templates());
        if !is_broken_already && making.iter().any(|one| std::ptr::eq(*one, template)) {
            stopped.push(stream.name.as_str());
        }
    }
    stopped
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let templates = case.facts.templates.required()?;
    for template in templates.0.iter().filter(|template| template.kind != Kind::ComponentTemplate) {
        let mut in_force = BTreeMap::new();
        for part in templates.parts_of(template) {
            in_force.extend(part.pipelines.iter().map(|(setting, pipeline)| (setting, (pipeline, part))));
        }
        for (setting, (pipeline, source)) in in_force {
            let Some(missing) = missing_on_the_way(case.facts, setting, pipeline) else { continue };
            let stopped = stopped_streams(case, template);
            let summary = if stopped.is_empty() {
                format!("The template {} will break the next index that it makes", template.name)
            } else {
                format!("{} takes no writes, since its next index cannot be made", some_of(&stopped))
            };
            let cause = format!(
                "{setting}={pipeline} in {}, for {}. Requests fail from the next index on. Create the pipeline, if you have its definition.",
                source.name,
                some_of(&template.patterns)
            );
            let why = "Shows the template, from which to remove that setting.";
            let look = uri::segment(&source.name)
                .map(|name| Remedy::look(format!("/_{}/{name}", source.kind.route()), why));
            let fix = mending(source).map(|step| Remedy::of_steps(Risk::Irreversible, vec![step])).or(look);
            let summary = format!("{summary}: the pipeline {missing} does not exist");
            let finding = Finding::new(Severity::critical_if(!stopped.is_empty()), summary, cause)
                .about([&source.name])
                .involving([template.name.as_str(), missing])
                .involving(stopped.iter().copied())
                .fixed_by(fix);
            let root = format!("template {} names {missing}", source.name);
            if stopped.is_empty() {
                report.advise(root, finding);
            } else {
                let cause = report.cause_touching(&finding).unwrap_or_default().to_owned();
                report.add_effect(&cause, root, finding.causing([Harm::LosesDocuments]));
            }
        }
    }
    Ok(())
}
