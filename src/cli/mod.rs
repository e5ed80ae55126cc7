//! The command line, and the wiring of the parts that each command needs.

mod ask;
mod capture;
mod check;
mod gates;
mod history;
mod init;
mod lists;
mod load;
mod local;
mod logging;
mod mute;
mod notify;
mod reload;
mod repair;
mod run;
mod serve;
mod signals;
mod terminal;
mod transfer;
mod triage;
mod usage;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::local::Local;
use crate::config::flags::Flags;

/// Agents that answer operators' questions about an OpenSearch cluster.
#[derive(Parser)]
#[command(name = "masthand", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say what is wrong, why, and what to run. Exits 0, 1, 2 or 3 for ok, warning, critical or unknown
    Triage {
        #[command(flatten)]
        options: triage::Triage,
        #[command(flatten)]
        flags: Flags,
    },
    /// Save the facts that triage reads to a file, for triage --from. It holds no credentials or documents
    Capture {
        #[command(flatten)]
        options: capture::Capture,
        #[command(flatten)]
        flags: Flags,
    },
    /// Show what the watcher saw: findings, changes, and when it could not see
    History {
        #[command(flatten)]
        options: history::History,
        #[command(flatten)]
        flags: Flags,
    },
    /// List streams or indexes with their health, size, growth, rates, freshness and last backup
    Indexes {
        #[command(flatten)]
        options: load::Indexes,
        #[command(flatten)]
        flags: Flags,
    },
    /// Show the load of the last seconds by index, by client and by the shape of the query
    Top {
        #[command(flatten)]
        options: load::Top,
        #[command(flatten)]
        flags: Flags,
    },
    #[command(flatten)]
    Repair(repair::jobs::Command),
    /// Say whether nodes can be stopped without harm. Exits 0 for yes, 1 for no and 3 for unknown
    CanStop {
        #[command(flatten)]
        options: gates::CanStop,
        #[command(flatten)]
        flags: Flags,
    },
    /// Say whether the cluster can go to a version, and what blocks that. Exits 0 for yes, 1 for no and 3 for unknown
    CanUpgrade {
        #[command(flatten)]
        options: gates::CanUpgrade,
        #[command(flatten)]
        flags: Flags,
    },
    /// Silence a finding, an incident or a check for a while, with no restart of the server
    Mute {
        #[command(flatten)]
        options: mute::MuteOptions,
        #[command(flatten)]
        flags: Flags,
    },
    /// End a mute or a maintenance window before its time
    Unmute {
        #[command(flatten)]
        options: mute::Unmute,
        #[command(flatten)]
        flags: Flags,
    },
    /// Silence for a while the warnings that harm no client
    Maintenance {
        #[command(flatten)]
        options: mute::Maintenance,
        #[command(flatten)]
        flags: Flags,
    },
    /// List alerts
    Alerts {
        #[command(flatten)]
        options: lists::Alerts,
        #[command(flatten)]
        flags: Flags,
    },
    /// List anomalies
    Anomalies {
        #[command(flatten)]
        options: lists::Anomalies,
        #[command(flatten)]
        flags: Flags,
    },
    /// Run an agent or a tool, without a server. Exits 3 if a step's output is not what it expects
    Run {
        #[command(flatten)]
        options: run::Run,
        #[command(flatten)]
        flags: Flags,
    },
    /// Look at a cluster, and write first settings and the smallest role for it
    Init {
        #[command(flatten)]
        options: init::Init,
        #[command(flatten)]
        flags: Flags,
    },
    /// Try each cluster, right and receiver in the settings, and say what is missing. Exits 1 if anything is
    Check(Flags),
    /// Serve the ML Commons agents and tools API in front of a cluster
    Serve(Flags),
    /// Send a test message to each receiver in the settings
    TestNotify(Flags),
    /// Offer the read-only tools and the registered agents to an MCP client, on standard input and output
    Mcp(Flags),
    /// Have the model in the settings answer a question with the read-only tools. Exits 1 if none of them answers it
    Ask {
        #[command(flatten)]
        options: ask::Ask,
        #[command(flatten)]
        flags: Flags,
    },
    /// Write everything that is stored as lines of JSON
    Export {
        /// The file to write [default: standard output]
        file: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Add what an export holds to a store, keeping IDs
    Import {
        /// The file to read [default: standard input]
        file: Option<PathBuf>,
        /// Take the agents and memories of the cluster's own ML Commons instead
        #[arg(long, conflicts_with = "file")]
        from_ml_commons: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Print a script that completes these commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages of these commands into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
}

/// Runs masthand's command line. The first argument is the program's name.
///
/// ```no_run
/// masthand::run(["masthand", "serve", "--cluster", "http://127.0.0.1:9200"]);
/// ```
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    // Some commands answer with their exit codes, so a failure of theirs must not look like an answer.
    let failure = |usual| {
        ExitCode::from(match arguments.get(1).and_then(|name| name.to_str()) {
            Some("triage" | "can-stop" | "can-upgrade") => triage::UNKNOWN,
            Some(name) if repair::jobs::Command::NAMES.contains(&name) => repair::REFUSED,
            _ => usual,
        })
    };
    match command_line().try_get_matches_from(&arguments).and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => {
            execute(cli.command, std::env::args_os().eq(arguments.iter().cloned())).unwrap_or_else(|error| {
                eprintln!("masthand: {}", terminal::plain(&format!("{error:#}")));
                if let Some(failed) = error.downcast_ref::<crate::core::error::Error>() {
                    terminal::print_notes(&failed.notes);
                }
                failure(if error.is::<usage::Mistake>() { 2 } else { 1 })
            })
        }
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { failure(2) } else { ExitCode::SUCCESS }
        }
    }
}

/// Every command takes every setting, so that one file and one set of variables serve them all. The
/// help of a one-off command shows only those that matter to it.
fn command_line() -> clap::Command {
    let of_the_cluster = ["cluster", "config", "cluster_ca", "insecure", "direct_reads"];
    let of_models = ["llm_url", "llm_model", "llm_provider", "llm_context", "llm_request"];
    let of_agents = ["store", "data_dir", "agents", "read_only"];
    let settings: Vec<_> = Flags::augment_args(clap::Command::new(""))
        .get_arguments()
        .map(|setting| setting.get_id().to_string())
        .collect();
    let of_the_store = ["config", "store", "data_dir"];
    let shown: [(&str, &[&str]); _] = [
        ("triage", &of_the_cluster),
        ("init", &["cluster", "cluster_ca", "insecure"]),
        ("check", &[&of_the_cluster[..], &of_the_store].concat()),
        ("capture", &of_the_cluster),
        ("indexes", &of_the_cluster),
        ("top", &of_the_cluster),
        ("can-stop", &of_the_cluster),
        ("can-upgrade", &of_the_cluster),
        ("alerts", &of_the_cluster),
        ("anomalies", &of_the_cluster),
        ("run", &[&of_the_cluster[..], &of_agents, &of_models].concat()),
        ("ask", &[&of_the_cluster[..], &of_models].concat()),
        ("history", &of_the_store),
        ("mute", &of_the_store),
        ("unmute", &of_the_store),
        ("maintenance", &of_the_store),
        ("test-notify", &["config"]),
    ];
    let of_repairs = [&of_the_cluster[..], &of_the_store, &["read_only"]].concat();
    let repairs = repair::jobs::Command::NAMES.map(|name| (name, &of_repairs[..]));
    shown.into_iter().chain(repairs).fold(Cli::command(), |all, (name, shown)| {
        let matters = |id: &str| shown.contains(&id) || !settings.iter().any(|setting| setting == id);
        let hide = |flag: clap::Arg| if matters(flag.get_id().as_str()) { flag } else { flag.hide(true) };
        all.mut_subcommand(name, |command| command.mut_args(hide))
    })
}

fn execute(command: Command, is_own_process: bool) -> anyhow::Result<ExitCode> {
    let named = |file: &Option<PathBuf>| file.clone().filter(|path| path.as_os_str() != "-");
    // Triage inside a plan inside a nested agent needs more than the usual 2 MB, and a stack's unused pages cost nothing.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let outcome = runtime.block_on(async {
        let done = match command {
            Command::Triage { options, flags } => {
                return triage::triage(flags.resolve()?, options).await;
            }
            Command::Capture { options, flags } => {
                capture::capture(Local::bare(flags.resolve()?)?, options).await
            }
            Command::History { options, flags } => {
                history::history(Local::with_history(flags.resolve()?)?, options).await
            }
            Command::Indexes { options, flags } => {
                load::indexes(Local::bare(flags.resolve()?)?, options).await
            }
            Command::Top { options, flags } => load::top(Local::bare(flags.resolve()?)?, options).await,
            Command::Repair(command) => {
                let (flags, order) = command.into_order()?;
                return repair::carry_out(flags.resolve()?, order, is_own_process).await;
            }
            Command::CanStop { options, flags } => return gates::can_stop(flags.resolve()?, options).await,
            Command::CanUpgrade { options, flags } => {
                return gates::can_upgrade(flags.resolve()?, options).await;
            }
            Command::Mute { options, flags } => mute::mute(flags.resolve()?, options).await,
            Command::Unmute { options, flags } => mute::unmute(flags.resolve()?, options).await,
            Command::Maintenance { options, flags } => mute::maintenance(flags.resolve()?, options).await,
            Command::TestNotify(flags) => notify::test(flags.resolve()?.watch).await,
            Command::Alerts { options, flags } => {
                lists::alerts(Local::bare(flags.resolve()?)?, options).await
            }
            Command::Anomalies { options, flags } => {
                lists::anomalies(Local::bare(flags.resolve()?)?, options).await
            }
            Command::Run { options, flags } => {
                return run::run(Local::with_store(flags.resolve()?)?, options).await;
            }
            Command::Init { options, flags } => init::init(flags, options).await,
            Command::Check(flags) => return check::check(flags).await,
            Command::Serve(flags) => serve::serve(flags).await,
            Command::Mcp(flags) => {
                let Local { engine, caller } = Local::with_store(flags.resolve()?)?;
                crate::api::serve_stdio(engine, caller).await
            }
            Command::Ask { options, flags } => ask::ask(Local::bare(flags.resolve()?)?, options).await,
            Command::Export { file, flags } => {
                transfer::export(flags.resolve()?, named(&file).as_deref()).await
            }
            Command::Import { from_ml_commons: true, flags, .. } => {
                transfer::import_from_ml_commons(flags.resolve()?).await
            }
            Command::Import { file, flags, .. } => {
                transfer::import(flags.resolve()?, named(&file).as_deref()).await
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command_line(), "masthand", &mut script);
                terminal::print(&String::from_utf8(script)?)
            }
            Command::Man { folder } => {
                std::fs::create_dir_all(&folder)?;
                Ok(clap_mangen::generate_to(command_line(), &folder)?)
            }
        };
        done.map(|()| ExitCode::SUCCESS)
    });
    // A write to the store gets time to end, but a thread that cannot be stopped does not hold the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome
}
