//! `masthand run`: an agent's file, a stored agent or a single tool, with no server.

use std::path::Path;

use anyhow::{Context, Result};

use super::local::Local;
use super::terminal::{Paint, plain, plain_json, print, print_notes};
use crate::expr::fields::Parameters;
use crate::runtime::{looks_like_agent_file, read_agent_file};
use crate::tools::{Entry, Reply, ToolType};

#[derive(clap::Args)]
#[group(skip)]
pub struct Run {
    /// An agent's YAML or JSON file, the ID of a stored agent, or the name of a tool
    #[arg(value_name = "FILE-OR-ID", value_hint = clap::ValueHint::FilePath)]
    what: String,
    /// The run's parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Print the reply of _execute
    #[arg(long)]
    json: bool,
}

impl Run {
    fn is_file(&self) -> bool {
        Path::new(&self.what).exists() || looks_like_agent_file(Path::new(&self.what))
    }
}

pub async fn run(local: Local, run: Run) -> Result<()> {
    let pair = |text: &String| {
        let (name, value) = text
            .split_once('=')
            .with_context(|| format!("a parameter is written NAME=VALUE, unlike [{text}]"))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    let parameters = run.parameters.iter().map(pair).collect::<Result<Parameters>>()?;
    let Local { engine, caller } = &local;
    let Reply { entries, notes } = if ToolType::named(&run.what).is_some() {
        engine.run_tool(&run.what, parameters, caller).await?
    } else if run.is_file() {
        let started =
            engine.start_unregistered(&read_agent_file(Path::new(&run.what))?, parameters, caller).await?;
        engine.watch(started, caller, &mut |_| {}).await?
    } else {
        engine.run_agent(&run.what, parameters.into(), caller).await?
    };
    match &entries[..] {
        _ if run.json => print(&plain_json(&Entry::envelope(&entries).to_string()))?,
        [only] => print(&plain(&only.readable()))?,
        several => {
            let titled = several.iter().map(|entry| {
                format!(
                    "{}\n{}",
                    Paint::Bold.apply(&format!("# {}", plain(&entry.name))),
                    plain(&entry.readable())
                )
            });
            print(&titled.collect::<Vec<_>>().join("\n\n"))?;
        }
    }
    print_notes(&notes);
    Ok(())
}
