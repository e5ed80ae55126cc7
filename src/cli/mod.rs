//! The command line, and the wiring of the parts that each command needs.

mod access;
mod ask;
mod flags;
mod local;
mod models;
mod serve;
mod settings;
mod terminal;
mod transfer;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use flags::Flags;

use self::local::Local;

/// Agents that answer operators' questions about an OpenSearch cluster.
#[derive(Parser)]
#[command(name = "masthand", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the ML Commons agents and tools API in front of a cluster
    Serve(Flags),
    /// Offer the read-only tools and the registered agents to an MCP client, on standard input and output
    Mcp(Flags),
    /// Have the model in the settings answer a question, with the read-only tools
    Ask {
        #[arg(required = true)]
        question: Vec<String>,
        /// Print the answer and the tools used as one JSON object
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Write everything that is stored as lines of JSON
    Export {
        /// Default: standard output
        file: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Add what an export holds to a store, keeping IDs
    Import {
        /// Default: standard input
        file: Option<PathBuf>,
        /// Take the agents of the cluster's own ML Commons instead
        #[arg(long, conflicts_with = "file")]
        from_ml_commons: bool,
        #[command(flatten)]
        flags: Flags,
    },
}

/// Runs masthand's command line. The first argument is the program's name.
///
/// ```no_run
/// masthand::run(["masthand", "serve", "--cluster", "http://127.0.0.1:9200"]);
/// ```
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let command = match Cli::try_parse_from(arguments.into_iter().map(Into::into)) {
        Ok(cli) => cli.command,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { ExitCode::from(2) } else { ExitCode::SUCCESS };
        }
    };
    match execute(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("masthand: {}", terminal::plain(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> anyhow::Result<()> {
    let named = |file: &Option<PathBuf>| file.clone().filter(|path| path.as_os_str() != "-");
    tokio::runtime::Runtime::new()?.block_on(async {
        match command {
            Command::Serve(flags) => serve::serve(flags.resolve()?).await,
            Command::Mcp(flags) => {
                let Local { engine, caller } = Local::with_store(flags.resolve()?)?;
                crate::server::serve_stdio(engine, caller).await
            }
            Command::Ask { question, json, flags } => {
                ask::ask(Local::bare(flags.resolve()?)?, question.join(" "), json).await
            }
            Command::Export { file, flags } => {
                transfer::export(flags.resolve()?, named(&file).as_deref()).await
            }
            Command::Import { from_ml_commons: true, flags, .. } => {
                transfer::import_from_ml_commons(flags.resolve()?).await
            }
            Command::Import { file, flags, .. } => {
                transfer::import(flags.resolve()?, named(&file).as_deref()).await
            }
        }
    })
}
