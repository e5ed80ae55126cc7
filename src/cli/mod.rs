//! The command line, and the wiring of the parts that each command needs.

mod serve;
mod settings;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use settings::Flags;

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
    let outcome = match command {
        Command::Serve(flags) => flags.resolve().and_then(serve::serve),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("masthand: {error:#}");
            ExitCode::FAILURE
        }
    }
}
