//! `masthand mute`, `masthand unmute` and `masthand maintenance`.

use anyhow::Result;
use serde_json::json;

use super::local::{Local, On};
use super::terminal::{one_line, plain_json, print, print_notes};
use super::usage::as_mistake;
use crate::config::settings::Settings;
use crate::triage::Mute;
use crate::views::muting::{Muting, Wish, described};

#[derive(clap::Args)]
#[group(skip)]
pub struct Common {
    #[command(flatten)]
    on: On,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct MuteOptions {
    /// The ID of a finding or an incident, or the name of a check
    #[arg(value_name = "ID|CHECK", required_unless_present_any = ["list", "check"], conflicts_with = "check")]
    target: Option<String>,

    /// With a check: a name, or a pattern with * [default: *]
    #[arg(value_name = "SUBJECT", conflicts_with = "subject")]
    pattern: Option<String>,

    /// The name of a check, in place of the first argument
    #[arg(long, value_name = "CHECK")]
    check: Option<String>,

    /// A subject, in place of the second argument
    #[arg(long, value_name = "PATTERN")]
    subject: Option<String>,

    /// How long it lasts, such as 2h or 3d
    #[arg(long = "for", value_name = "TIME", required_unless_present = "list")]
    length: Option<String>,

    /// Why, for whoever reads the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Show the mutes and maintenance windows that are in force
    #[arg(long, conflicts_with_all = ["target", "check", "length"])]
    list: bool,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Unmute {
    /// A mute's ID, or what it was set for: a finding, an incident, a check, or the word maintenance
    id: String,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Maintenance {
    /// How long it lasts, such as 30m
    #[arg(long = "for", value_name = "TIME")]
    length: String,

    /// Cover only this node [default: the whole cluster]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Why, for whoever reads the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    #[command(flatten)]
    common: Common,
}

enum Order {
    List,
    Add(Wish),
    End(String),
}

pub async fn mute(settings: Settings, options: MuteOptions) -> Result<()> {
    let MuteOptions { target, pattern, check, subject, length, reason, list, common } = options;
    let is_an_id = |text: &String| {
        let text = text.trim().to_lowercase();
        text.starts_with("inc-") || text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let (id, check) = match target {
        Some(target) if is_an_id(&target) => (Some(target), None),
        target => (None, target.or(check)),
    };
    let wish = Wish { id, check, subject: pattern.or(subject), length, reason, ..Wish::default() };
    carry_out(settings, if list { Order::List } else { Order::Add(wish) }, common).await
}

pub async fn unmute(settings: Settings, Unmute { id, common }: Unmute) -> Result<()> {
    carry_out(settings, Order::End(id), common).await
}

pub async fn maintenance(
    settings: Settings,
    Maintenance { length, node, reason, common }: Maintenance,
) -> Result<()> {
    let wish = Wish { maintenance: true, node, length: Some(length), reason, ..Wish::default() };
    carry_out(settings, Order::Add(wish), common).await
}

async fn carry_out(settings: Settings, order: Order, Common { on, json }: Common) -> Result<()> {
    let local = if matches!(order, Order::List) {
        Local::with_history(settings)
    } else {
        Local::with_records(settings)
    };
    let Local { engine, caller } = local?.on(&on)?;
    let muting = Muting::open(&engine, &caller, Local::person()).await?;
    let (lead, mutes) = match order {
        Order::List => ("", muting.list().await?),
        Order::Add(wish) => ("Set ", vec![muting.add(wish).await.map_err(as_mistake)?]),
        Order::End(name) => ("Ended ", muting.end(&name).await?),
    };
    let line =
        |mute: &Mute| one_line(&format!("{lead}{}  {}", mute.id.as_deref().unwrap_or("-"), described(mute)));
    print(&match &mutes[..] {
        _ if json => plain_json(&json!({"mutes": mutes}).to_string()),
        [] => format!("Nothing is muted on {}.", one_line(caller.cluster.cluster_name())),
        _ => Vec::from_iter(mutes.iter().map(line)).join("\n"),
    })?;
    if !muting.is_watched() {
        print_notes(&[format!(
            "No watcher of [{}] is using this store. To reach a server, give its --config, --data-dir or --store.",
            caller.cluster.cluster_name()
        )]);
    }
    Ok(())
}
