//! `cargo drill`: random changes to real clusters under simulated clients, with masthand watching.
//! `docs/performance.md` has the method and the figures.

mod case;
mod changes;
mod clients;
mod draw;
mod figures;
mod judge;
mod layout;
mod round;
mod settings;
mod site;
mod watcher;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
pub use case::Case;
use clap::Parser;
pub use round::{Outcome, Verdict, play};
use settings::Settings;
pub use site::Site;

/// Plays random incidents on real OpenSearch nodes, and marks the pages of masthand's watcher.
#[derive(Parser)]
#[command(name = "cargo drill")]
struct Options {
    /// The first round's seed. Each further round has the next one
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 20)]
    rounds: u64,
    /// How many rounds run at once, each on nodes of its own
    #[arg(long, default_value_t = 3)]
    jobs: usize,
    /// Play saved cases instead of drawing any
    #[arg(long, value_name = "FILE", num_args = 1..)]
    replay: Vec<PathBuf>,
    /// Save a failing case as it is, without looking for a smaller one
    #[arg(long)]
    no_shrink: bool,
    /// Where failing cases are saved
    #[arg(long, value_name = "DIR", default_value = "target/drill")]
    save: PathBuf,
    /// Another build of masthand to mark
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// `built` is the masthand that was built with the drill.
pub fn main(built: &Path) -> Result<()> {
    let options = Options::parse();
    let binary = options.binary.as_deref().unwrap_or(built);
    let mut cases = Vec::new();
    for file in &options.replay {
        cases.push((file.file_stem().unwrap_or_default().display().to_string(), read_case(file)?));
    }
    if cases.is_empty() {
        let settings = Settings::kept_in(&options.save)?;
        let seeds = options.seed..options.seed.saturating_add(options.rounds);
        cases.extend(seeds.map(|seed| (format!("seed-{seed}"), draw::case(seed, &settings))));
    }
    // Starting nodes is slow, so the first job plays all the rounds that need three, and the others begin with the longest.
    cases.sort_by_key(|(_, case)| (case.nodes, case.warm_up_seconds));
    let total = cases.len();
    let (waiting, outcomes) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = |job: usize| {
        let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let position = waiting.iter().rposition(|(_, case)| job == 0 || case.nodes == 1)?;
        Some(waiting.remove(position))
    };
    std::thread::scope(|scope| {
        for job in 0..options.jobs {
            let (next, outcomes, options) = (&next, &outcomes, &options);
            scope.spawn(move || {
                let mut site = Site::default();
                while let Some((label, case)) = next(job) {
                    match play_and_save(&label, case, &mut site, binary, options) {
                        Ok(outcome) => outcomes.lock().unwrap_or_else(PoisonError::into_inner).push(outcome),
                        Err(error) => println!(
                            "{label} Void: {}",
                            format!("{error:#}").chars().take(300).collect::<String>()
                        ),
                    }
                }
            });
        }
    });
    let outcomes = outcomes.into_inner().unwrap_or_else(PoisonError::into_inner);
    println!("\n{}", figures::table(&outcomes, total - outcomes.len()));
    ensure!(!outcomes.is_empty(), "no round could be played");
    let failed = outcomes.iter().filter(|outcome| outcome.has_failed()).count();
    ensure!(failed == 0, "{failed} rounds failed. Their cases are in {}", options.save.display());
    Ok(())
}

pub fn read_case(file: &Path) -> Result<Case> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    serde_json::from_str(&text).with_context(|| format!("{} is not a case", file.display()))
}

fn play_and_save(
    label: &str,
    mut case: Case,
    site: &mut Site,
    binary: &Path,
    options: &Options,
) -> Result<Outcome> {
    let outcome = play(&case, site, binary)?;
    println!("{}", figures::of_round(label, &case, &outcome));
    if outcome.has_failed() {
        if !options.no_shrink {
            case = shrunk(case, outcome.verdict, site, binary);
        }
        fs::create_dir_all(&options.save)?;
        fs::write(options.save.join(format!("{label}.json")), serde_json::to_string_pretty(&case)? + "\n")?;
    }
    Ok(outcome)
}

/// Takes one thing after another out of a case, for as long as it goes on failing in the same way.
fn shrunk(mut case: Case, verdict: Verdict, site: &mut Site, binary: &Path) -> Case {
    let mut still_fails = |case: &Case| {
        play(case, site, binary).is_ok_and(|outcome| outcome.has_failed() && outcome.verdict == verdict)
    };
    while let Some(smaller) = case.smaller_ones().into_iter().find(&mut still_fails) {
        case = smaller;
    }
    case
}
