//! The commands that change a cluster. Each shows a plan, has it approved, and runs it.

mod guard;
pub mod jobs;

use std::io::{BufRead, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use guard::Guard;
use serde_json::json;

use super::capture::{Gathering, optional_duration};
use super::local::{Local, On};
use super::signals;
use super::terminal::{Paint, one_line, plain, plain_json, print};
use crate::config::settings::Settings;
use crate::repair::{Approval, Job, Plan, Repairs, Run, Status, Ticket};
use crate::runtime::Looking;
use crate::triage::STUCK_AFTER;
use crate::triage::remedy::Indexes;
use crate::views::plan as view;

pub const REFUSED: u8 = 2;

#[derive(clap::Args)]
#[group(skip)]
pub struct Common {
    /// Go ahead without being asked
    #[arg(long, short = 'y')]
    yes: bool,

    /// The indexes whose data it may lose, each by its whole name
    #[arg(long, value_name = "INDEX", value_delimiter = ',')]
    accept_data_loss: Vec<String>,

    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,

    /// Go ahead only if the plan is still the one with this digest
    #[arg(long, value_name = "DIGEST")]
    plan: Option<String>,

    /// Give up a wait once nothing has got on for this long [default: 45s for a fix to take effect, otherwise 10m]
    #[arg(long, value_name = "TIME")]
    wait: Option<String>,

    #[command(flatten)]
    on: On,

    /// Print the run as JSON, or the plan if it is not run
    #[arg(long)]
    json: bool,
}

/// What a command asks for.
pub struct Order {
    job: Job,
    common: Common,
    /// These are triage's own options, for a finding that it lists only with them.
    triage: Option<(Gathering, Option<String>)>,
}

/// `is_own_process` says whether the arguments are those of this process, so that it can be started again as its guard.
pub async fn carry_out(settings: Settings, order: Order, is_own_process: bool) -> Result<ExitCode> {
    let Order { job, common, triage } = order;
    let Local { engine, caller } = Local::with_records(settings)?.on(&common.on)?;
    let looking = match triage {
        Some((gathering, stuck)) => Looking {
            options: gathering.options(&caller.cluster)?,
            stuck: optional_duration(stuck).context("--stuck")?.unwrap_or(STUCK_AFTER),
        },
        None => Looking::usual(&caller.cluster)?,
    };
    let repairs = Repairs {
        person: Local::person(),
        patience: optional_duration(common.wait.clone()).context("--wait")?,
        listener: Box::new(|message| eprintln!("{}", one_line(message))),
        ..engine.repairs(&caller, &caller.cluster, looking)
    };
    if guard::stand_by(&repairs).await? {
        return Ok(ExitCode::SUCCESS);
    }
    let mut shown = None;
    match Box::pin(approve_and_run(&repairs, &job, &common, is_own_process, &mut shown)).await {
        Ok(Some(run)) => {
            print(&if common.json { plain_json(&json!(run).to_string()) } else { ending(&run) })?;
            Ok(ExitCode::from(u8::from(run.status != Status::Succeeded)))
        }
        Ok(None) if common.json => {
            print(&plain_json(&json!({"status": "planned", "plan": shown}).to_string()))
                .map(|()| ExitCode::SUCCESS)
        }
        Ok(None) => Ok(ExitCode::SUCCESS),
        Err(error) => {
            if common.json {
                print(&plain_json(
                    &json!({"status": "refused", "message": format!("{error:#}"), "plan": shown}).to_string(),
                ))?;
            }
            Err(error)
        }
    }
}

/// Returns `None` after a dry run. An error means that nothing was changed.
async fn approve_and_run(
    repairs: &Repairs<'_>,
    job: &Job,
    common: &Common,
    is_own_process: bool,
    shown: &mut Option<Plan>,
) -> Result<Option<Run>> {
    let can_ask = std::io::stdin().is_terminal() && !common.yes;
    // An undo was part of the plan that was approved, and a check of a backup leaves nothing behind.
    let may_go_ahead = !common.dry_run
        && (common.yes || can_ask || matches!(job, Job::Undo { .. } | Job::VerifyBackup { .. }));
    if may_go_ahead {
        for run in repairs.tidy_up_before(job).await? {
            eprintln!("{}: {}", run.id, one_line(&run.message));
        }
    }
    let plan = shown.insert(repairs.plan(job).await?);
    match common.json {
        true if can_ask => eprintln!("{}", described(plan)),
        true => {}
        false => print(&described(plan))?,
    }
    if common.dry_run {
        return Ok(None);
    }
    repairs.require_writing()?;
    ensure!(may_go_ahead, "nothing was changed. To apply this very plan, add: --yes --plan {}", plan.digest);
    ensure!(
        common.plan.as_ref().is_none_or(|digest| digest.trim().eq_ignore_ascii_case(&plan.digest)),
        "the plan is stale: the cluster has changed since that digest was given, so nothing was changed"
    );
    let ticket = Ticket::new(&repairs.person, plan);
    let mut accepts_loss_of =
        Indexes::from_iter(common.accept_data_loss.iter().map(|index| index.trim().to_owned()));
    let unaccepted = Vec::from_iter(plan.loses_data_of.difference(&accepts_loss_of).cloned());
    if !unaccepted.is_empty() && can_ask {
        let typed = ask(&format!("To accept the loss of data, type {}:", unaccepted.join(" ")))?;
        accepts_loss_of.extend(typed.split([' ', ',']).map(str::to_owned));
    } else if !unaccepted.is_empty() {
        bail!(
            "this may lose data, so nothing was changed. To accept that, add: --accept-data-loss {}",
            unaccepted.join(",")
        );
    } else if can_ask && !plan.steps.is_empty() {
        ensure!(
            matches!(ask("Go ahead? [y/N]")?.to_lowercase().as_str(), "y" | "yes"),
            "nothing was changed"
        );
    }

    let mut stop = signals::Stop::listen()?;
    let guard =
        (is_own_process && plan.changes_anything()).then(|| Guard::start(&ticket.run_id())).transpose()?;
    let begun = repairs.begin(&plan.job, &Approval { ticket, accepts_loss_of }).await?;
    eprintln!("Began the run {}.", begun.run.id);
    let run = repairs.finish(begun, stop.next()).await;
    drop(guard);
    Ok(Some(run))
}

fn ask(question: &str) -> Result<String> {
    eprint!("\n{} ", plain(question));
    let mut answer = String::new();
    tokio::task::block_in_place(|| std::io::stdin().lock().read_line(&mut answer))?;
    Ok(answer.trim().to_owned())
}

fn described(plan: &Plan) -> String {
    let mut lines = vec![format!(
        "{} {}",
        Paint::Bold.apply(&one_line(&plan.title)),
        Paint::Dim.apply(&format!("(plan {})", plan.digest))
    )];
    let paint = if plan.loses_data_of.is_empty() { Paint::Plain } else { Paint::Bad };
    lines.push(format!("  {}", paint.apply(&one_line(&view::risk(plan)))));
    lines.extend(plan.notes.iter().map(|note| format!("  {}", one_line(note))));
    for (step, number) in plan.steps.iter().zip(1..) {
        lines.push(format!("{number:>3}. {}", one_line(&step.why)));
        lines.extend(view::request(step).map(|request| format!("     {}", one_line(&request))));
        lines.extend(
            view::consequences(step).map(|text| format!("     {}", Paint::Dim.apply(&one_line(&text)))),
        );
    }
    lines.join("\n")
}

fn ending(run: &Run) -> String {
    let paint = if run.status == Status::Succeeded { Paint::Good } else { Paint::Bad };
    let mut text = format!(
        "\n{} {} ({})",
        paint.apply(&run.status.word().to_uppercase()),
        one_line(&run.message),
        run.id
    );
    if run.may_be_undone() {
        text += &format!("\nTo take it back: masthand undo {}", run.id);
    }
    if run.status != Status::Succeeded && matches!(run.plan.job, Job::Restart { .. }) {
        text += "\nThe same command resumes it.";
    }
    text
}
