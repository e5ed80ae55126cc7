//! The arguments of each command that changes a cluster.

use anyhow::{Context, Result};

use super::{Common, Order};
use crate::cli::capture::Gathering;
use crate::config::flags::Flags;
use crate::repair::{Job, Program};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the plan for a finding's fix, apply it once approved, and verify it. Exits 0 if the finding is gone, 1 if not, and 2 if refused
    Fix {
        /// The ID of a finding, as triage shows it, or of an incident
        id: String,
        /// Which of its fixes, counted from 1. The safest come first
        #[arg(long, value_name = "N", default_value_t = 1)]
        option: usize,
        #[command(flatten)]
        gathering: Gathering,
        /// How long a task may run before it counts as stuck [default: 5m]
        #[arg(long, value_name = "TIME")]
        stuck: Option<String>,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        flags: Flags,
    },
    /// Put back what a run changed, unless someone has changed it since
    Undo {
        /// The run's ID, as it was printed and as masthand history shows it
        #[arg(value_name = "RUN_ID")]
        run: String,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        flags: Flags,
    },
    /// Prove that every shard can leave a node, and move them. Exits 0 once it is empty
    Drain {
        /// The node's name or ID
        node: String,
        /// Let the node take shards again
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        flags: Flags,
    },
    /// Restart every node in a safe order, paced by recovery. After a stop, the same command resumes
    Restart {
        /// The command that restarts one node. It gets the node's name as its last argument, and no shell runs it [default: you are asked to]
        #[arg(long, value_name = "COMMAND")]
        with: Option<String>,
        /// Take every node, even if a restart was cut off within the last day
        #[arg(long)]
        anew: bool,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        flags: Flags,
    },
    /// Restore indexes of the newest snapshot under scratch names, compare their counts, and delete them. Exits 1 if one fails
    VerifyBackup {
        /// The indexes to restore, by name or pattern [default: the three smallest that hold documents]
        #[arg(value_name = "INDEX", value_delimiter = ',')]
        indexes: Vec<String>,
        /// Restore every index, one at a time
        #[arg(long, conflicts_with = "indexes")]
        all: bool,
        /// The repository [default: that of the newest snapshot]
        #[arg(long, value_name = "NAME")]
        repository: Option<String>,
        /// The snapshot [default: the newest]
        #[arg(long, value_name = "NAME")]
        snapshot: Option<String>,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        flags: Flags,
    },
}

impl Command {
    pub const NAMES: [&str; 5] = ["fix", "undo", "drain", "restart", "verify-backup"];

    pub fn into_order(self) -> Result<(Flags, Order)> {
        let order = |job, common| Order { job, common, triage: None };
        Ok(match self {
            Self::Fix { id, option, gathering, stuck, common, flags } => (
                flags,
                Order { job: Job::Fix { finding: id, option }, common, triage: Some((gathering, stuck)) },
            ),
            Self::Undo { run, common, flags } => (flags, order(Job::Undo { run }, common)),
            Self::Drain { node, undo: false, common, flags } => (flags, order(Job::Drain { node }, common)),
            Self::Drain { node, undo: true, common, flags } => (flags, order(Job::EndDrain { node }, common)),
            Self::Restart { with, anew, common, flags } => (
                flags,
                order(
                    Job::Restart { command: with.as_deref().map(program).transpose()?, is_anew: anew },
                    common,
                ),
            ),
            Self::VerifyBackup { indexes, all, repository, snapshot, common, flags } => {
                (flags, order(Job::VerifyBackup { repository, snapshot, indexes, all }, common))
            }
        })
    }
}

/// Splits a command as a shell would, without expanding anything. The path of a file is one word, spaces and all.
fn program(command: &str) -> Result<Program> {
    if std::path::Path::new(command).is_file() {
        return Ok(Program::new(command.to_owned(), Vec::new()));
    }
    let mut words = shlex::split(command).context("--with has a quote that is not closed")?.into_iter();
    Ok(Program::new(words.next().context("--with is empty")?, words.collect()))
}
