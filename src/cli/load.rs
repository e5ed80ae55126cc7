//! `masthand indexes` and `masthand top`.

use anyhow::{Context, Result};
use serde_json::json;

use super::capture::optional_duration;
use super::local::{Local, On};
use super::terminal::{Paint, plain_json, print, print_notes, table};
use super::usage::as_mistake;
use crate::expr::number::grouped;
use crate::triage::facts::top::{self, USUAL_LENGTH};
use crate::triage::words::noun_for;
use crate::views::indexes::{self, COLUMNS, Choice, Health, Row};
use crate::views::{Reader, top as view};

#[derive(clap::Args)]
#[group(skip)]
pub struct Indexes {
    /// A word or a pattern to find in the names of streams, indexes and aliases
    #[arg(value_name = "SEARCH")]
    search: Option<String>,

    /// The column: name, health, documents, size, growth, writes, searches, latency, failures, freshness, age or backup. A minus turns it round [default: size]
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,

    /// List each index, and not the streams
    #[arg(long)]
    each: bool,

    /// How many to list [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,

    #[command(flatten)]
    on: On,

    /// Print JSON, in which each stream has its indexes
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Top {
    /// How long the cluster is watched, up to a minute [default: 3s]
    #[arg(long, value_name = "TIME")]
    sample: Option<String>,

    #[command(flatten)]
    on: On,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn indexes(local: Local, Indexes { search, sort, each, limit, on, json }: Indexes) -> Result<()> {
    let choice = Choice::read(search.as_deref(), sort.as_deref(), "--sort").map_err(as_mistake)?;
    let Local { engine, caller } = local.on(&on)?;
    let look = Reader::new(&engine, &caller).look().await?;
    let (all, notes) = indexes::rows(&look.facts)?;
    let mut rows = choice.apply(all, each);
    let (total, noun) = (rows.len(), if each { "index" } else { "stream" });
    rows.truncate(limit.unwrap_or(if json { total } else { 50 }));
    if json {
        let answer = json!({"total": total, noun_for(2, noun): rows, "notes": notes.sentences()});
        return print(&plain_json(&answer.to_string()));
    }
    let line = |row: &Row| {
        let paint = match row.figures.health {
            Health::Red => Paint::Bad,
            Health::Yellow => Paint::Doubtful,
            Health::Green | Health::Closed => Paint::Plain,
        };
        (paint, row.figures.cells(look.facts.gathered_at).into())
    };
    if !rows.is_empty() {
        print(&table(&COLUMNS.map(|(title, _)| title), rows.iter().map(line)))?;
    }
    let more = if rows.len() < total { "; --limit lists more" } else { "" };
    print(&format!("{} of {} {}{more}.", rows.len(), grouped(total as u64), noun_for(total, noun)))?;
    print_notes(&notes.sentences());
    Ok(())
}

pub async fn top(local: Local, Top { sample, on, json }: Top) -> Result<()> {
    let length = optional_duration(sample).context("--sample")?.unwrap_or(USUAL_LENGTH);
    let Local { engine, caller } = local.on(&on)?;
    let reader = Reader::new(&engine, &caller);
    if json {
        let parameters = [("seconds".to_owned(), length.as_secs_f64().to_string())].into();
        return print(&plain_json(&reader.ask_for_text("TopTool", parameters).await.map_err(as_mistake)?.0));
    }
    let (top, notes) = reader
        .read("TopTool", async |session| top::Top::read(&session, length).await)
        .await
        .map_err(as_mistake)?;
    let mut parts = Vec::new();
    for view::Table { columns, rows, nothing } in view::tables(&top) {
        parts.push(if rows.is_empty() {
            nothing.to_owned()
        } else {
            table(columns, rows.into_iter().map(|(_, cells)| (Paint::Plain, cells)))
        });
    }
    parts.dedup();
    parts.push(top.coverage.join("\n"));
    print(&parts.join("\n\n"))?;
    print_notes(&notes.sentences());
    Ok(())
}
