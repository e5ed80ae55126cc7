//! `cargo scenarios URL`: runs scenario files against masthand or against ML Commons.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use devcluster::Api;
use devcluster::scenario::{self, Report, Subject};

/// Runs scenario files against a server. They create and delete indexes, alerts included, so use a
/// cluster that is there for testing. SCENARIOS_USER and SCENARIOS_PASSWORD sign in.
#[derive(Parser)]
#[command(name = "cargo scenarios")]
struct Options {
    /// masthand, or a cluster that has ML Commons
    url: String,

    /// Scenario files, or folders of them
    #[arg(default_value = "scenarios")]
    paths: Vec<PathBuf>,

    /// The server is ML Commons, so each marked step has to answer otherwise than it is written
    #[arg(long)]
    ml_commons: bool,
}

fn main() -> anyhow::Result<ExitCode> {
    let options = Options::parse();
    let mut api = Api::new(&options.url)?;
    if let Ok(user) = std::env::var("SCENARIOS_USER") {
        api = api.with_login(&user, &std::env::var("SCENARIOS_PASSWORD").unwrap_or_default());
    }
    let subject = if options.ml_commons { Subject::MlCommons } else { Subject::Masthand };
    let mut report = Report::default();
    for path in options.paths {
        for file in if path.is_dir() { scenario::files_in(&path)? } else { vec![path] } {
            report.run(&api, &file, &scenario::load(&file)?, subject)?;
        }
    }
    println!("{report}");
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
