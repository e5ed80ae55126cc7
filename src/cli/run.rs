//! `masthand run`: an agent's file, a stored agent or a single tool, with no server.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::local::Local;
use super::terminal::{Paint, plain, plain_json, print, print_notes};
use super::usage::{Mistake, as_mistake};
use crate::api::render_entries;
use crate::expr::parameters::Parameters;
use crate::runtime::{AgentFile, looks_like_agent_file};
use crate::tools::{self, Entry, Reply};
use crate::views::agent_form::in_own_terms;

const EXPECTATION_FAILED: u8 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Run {
    /// An agent's YAML or JSON file, the ID of a stored agent, or the name of a tool
    #[arg(value_name = "FILE-OR-ID", value_hint = clap::ValueHint::FilePath)]
    what: String,
    /// The run's parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Print the reply as the API's _execute route gives it
    #[arg(long)]
    json: bool,
}

pub async fn run(local: Local, run: Run) -> Result<ExitCode> {
    let parameters = parse_parameters(&run.parameters)?;
    let Reply { entries, notes, .. } = if tools::named(&run.what).is_some() {
        run_tool(&local, &run.what, parameters).await?
    } else {
        run_agent(&local, &run.what, parameters).await?
    };
    if run.json {
        print(&plain_json(&render_entries(&entries)))?;
    } else if let [only] = &entries[..] {
        print(&plain(&only.readable()))?;
    } else {
        print(&entries.iter().map(titled).collect::<Vec<_>>().join("\n\n"))?;
    }
    print_notes(&notes.sentences());
    let is_as_expected = notes.unmet_expectations().next().is_none();
    Ok(if is_as_expected { ExitCode::SUCCESS } else { ExitCode::from(EXPECTATION_FAILED) })
}

fn parse_parameters(arguments: &[String]) -> Result<Parameters> {
    let mut parameters = Parameters::new();
    for argument in arguments {
        let (name, value) = argument
            .split_once('=')
            .ok_or_else(|| Mistake(format!("a parameter is written NAME=VALUE, unlike [{argument}]")))?;
        parameters.insert(name.to_owned(), value.to_owned());
    }
    Ok(parameters)
}

async fn run_tool(Local { engine, caller }: &Local, tool: &str, parameters: Parameters) -> Result<Reply> {
    print_notes(&engine.check_typed_parameters(tool, &parameters).map_err(as_mistake)?.sentences());
    engine.run_tool(tool, parameters, caller).await.map_err(as_mistake)
}

async fn run_agent(
    Local { engine, caller }: &Local,
    file_or_id: &str,
    parameters: Parameters,
) -> Result<Reply> {
    let path = Path::new(file_or_id);
    let (id, agent) = if path.exists() || looks_like_agent_file(path) {
        let AgentFile { id, agent } = AgentFile::read(path, &engine.limits)?;
        (id, agent)
    } else {
        (file_or_id.to_owned(), engine.agents.load(file_or_id, caller).await?)
    };
    print_notes(&agent.check_typed_parameters(&parameters).map_err(as_mistake)?.sentences());
    let started = engine.start(&id, agent.clone(), parameters, caller).await.map_err(as_mistake)?;
    engine.finish(started, caller, None).await.map_err(|error| as_mistake(in_own_terms(&agent, error)))
}

fn titled(entry: &Entry) -> String {
    format!("{}\n{}", Paint::Bold.apply(&format!("# {}", plain(&entry.name))), plain(&entry.readable()))
}
