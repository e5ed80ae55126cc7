//! `masthand capture`, and the flags for gathering facts that it shares with `masthand triage`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::local::Local;
use super::terminal::plain;
use crate::cluster::Session;
use crate::config::settings::duration;
use crate::core::effect::Effect;
use crate::time::TimeRange;
use crate::triage::facts::{ClusterFacts, Fact, GatherOptions};
use crate::triage::{self, capture};

#[derive(clap::Args)]
#[group(id = "gathering")]
pub struct Gathering {
    /// Where recent anomalies begin: 2h, 7d or an ISO 8601 time [default: 1h]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// How long the nodes' counters are watched for failing writes and searches [default: 1s]
    #[arg(long, value_name = "TIME")]
    sample: Option<String>,
    /// The deadline for gathering facts [default: 10s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Dry-run query and bucket monitors, which shows bad scripts but may create Alerting's indexes
    #[arg(long)]
    dry_run_monitors: bool,
}

impl Gathering {
    pub fn options(self, session: &Session) -> Result<GatherOptions> {
        let moment = |text: String| {
            TimeRange::typed(&text, jiff::Timestamp::now())
                .map_err(|problem| anyhow!("--since [{text}]: {problem}"))
        };
        let since = self.since.map(moment).transpose()?.map(|moment| moment.first);
        let window = optional_duration(self.sample).context("--sample")?;
        let deadline = optional_duration(self.timeout).context("--timeout")?;
        if self.dry_run_monitors && !session.permit.allows(Effect::Writes) {
            bail!("--dry-run-monitors can write to Alerting's indexes, so --read-only refuses it");
        }
        let options = GatherOptions::new(since, window, deadline, session.limits())?;
        Ok(GatherOptions { dry_run_monitors: self.dry_run_monitors, ..options })
    }
}

pub fn optional_duration(text: Option<String>) -> Result<Option<Duration>> {
    text.map(|text| duration(Some(text), Duration::ZERO)).transpose()
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Capture {
    /// The file to write, or - for standard output
    file: PathBuf,
    #[command(flatten)]
    gathering: Gathering,
}

pub async fn capture(local: Local, Capture { file, gathering }: Capture) -> Result<()> {
    let session = &local.caller.cluster;
    let options = GatherOptions { may_quote_documents: false, ..gathering.options(session)? };
    let (mut facts, _) = local.engine.gather(&local.caller, session, &options).await;
    if let Fact::Read(watched, _) = &mut facts.watched {
        watched.forget_outputs();
    }
    // A capture of nothing but errors must not replace an earlier one.
    if let Some(error) = facts.total_failure() {
        return Err(error.clone()).context("nothing could be captured");
    }
    if file.as_os_str() == "-" {
        capture::write(&facts, std::io::stdout().lock())?;
    } else {
        save(&facts, &file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    for (checks, reason) in triage::examine(&facts, triage::STUCK_AFTER, &[]).reasons_for_not_checking() {
        eprintln!("Not captured, for {checks}: {}", plain(reason));
    }
    eprintln!("The capture holds no credentials or documents. It does hold {}.", capture::SENSITIVE_TEXT);
    Ok(())
}

/// Writes beside the file and then renames, so that a failure leaves an earlier capture whole. Only
/// its owner may read it.
fn save(facts: &ClusterFacts, file: &Path) -> Result<()> {
    // A rename would replace a device or a pipe, such as /dev/stdout.
    if file.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(capture::write(facts, std::fs::File::create(file)?)?);
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    capture::write(facts, &mut draft)?;
    draft.persist(file)?;
    Ok(())
}

pub fn load(file: &Path) -> Result<ClusterFacts> {
    let read = || -> Result<_> {
        if file.as_os_str() == "-" {
            return Ok(capture::read(std::io::stdin().lock())?);
        }
        Ok(capture::read(std::fs::File::open(file)?)?)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}
