//! `masthand export` and `masthand import`: all state as lines of JSON.

use crate::config::create_private;
use crate::core::owner::Owner;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Clusters;
use crate::config::settings::{Settings, StoreSettings};
use crate::runtime::agents_of_ml_commons;
use crate::store::{Collection, Record, Sqlite, Store};

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Line {
    collection: String,
    id: String,
    parent: Option<String>,
    owner: Option<String>,
    created: i64,
    /// JSON as text, so that a deep document stays within the parser's limit.
    body: String,
}

/// The last line counts the records, so that a file which was cut short is noticed.
pub async fn export(settings: Settings, file: Option<&Path>) -> Result<()> {
    let store: Arc<dyn Store> = match settings.store {
        StoreSettings::Sqlite(folder) => Arc::new(
            Sqlite::snapshot(&folder)
                .with_context(|| format!("cannot read the data folder {}", folder.display()))?,
        ),
        other => other.open()?,
    };
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match file {
        Some(path) => {
            Box::new(create_private(path).with_context(|| format!("cannot create {}", path.display()))?)
        }
        None => Box::new(std::io::stdout()),
    });
    writeln!(out, "{}", json!({"masthand_export": FORMAT}))?;
    let (mut count, mut failure) = (0, None);
    for collection in Collection::ALL {
        let write = |Record { id, parent, owner, created, body, .. }| {
            let line = Line {
                collection: collection.name().to_owned(),
                id,
                parent,
                owner: owner.to_stored(),
                created,
                body: body.to_string(),
            };
            failure = failure.take().or(writeln!(out, "{}", json!(line)).err());
            count += 1;
        };
        store.for_each(collection, None, write).await?;
    }
    failure.map_or(Ok(()), Err)?;
    writeln!(out, "{}", json!({"records": count}))?;
    out.flush()?;
    eprintln!("Exported {count} records.");
    Ok(())
}

/// Nothing is stored unless the whole file can be read.
pub async fn import(settings: Settings, file: Option<&Path>) -> Result<()> {
    let records = match file {
        Some(path) => read_export(BufReader::new(
            std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
        ))?,
        None => read_export(std::io::stdin().lock())?,
    };
    save(&*settings.store.open()?, records).await
}

fn read_export(input: impl BufRead) -> Result<Vec<(Collection, Record)>> {
    let (mut records, mut announced, mut started) = (Vec::new(), None, false);
    for (line, number) in input.lines().zip(1..) {
        let line = line?;
        let text = line.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let value: Value =
            serde_json::from_str(text).with_context(|| format!("line {number} is not JSON"))?;
        if !std::mem::replace(&mut started, true) {
            let format =
                value["masthand_export"].as_u64().context("this is not a file that masthand export wrote")?;
            ensure!(format <= FORMAT, "this file was written by a newer masthand. Upgrade first");
        } else if let Some(count) = value.get("records") {
            announced = count.as_u64();
        } else {
            records.push(read_record(value).with_context(|| format!("line {number} is not a record"))?);
        }
    }
    ensure!(
        announced == Some(records.len() as u64),
        "the file is incomplete: its last line does not count its {} records",
        records.len()
    );
    Ok(records)
}

fn read_record(value: Value) -> Result<(Collection, Record)> {
    let Line { collection, id, parent, owner, created, body } = serde_json::from_value(value)?;
    let collection = Collection::ALL
        .into_iter()
        .find(|known| known.name() == collection)
        .context("its collection is unknown")?;
    let body: serde_json::Map<_, _> = serde_json::from_str(&body)?;
    ensure!(!id.is_empty(), "its ID is empty");
    Ok((
        collection,
        Record {
            id,
            parent,
            owner: Owner::from_stored(owner.as_deref()),
            created,
            revision: Default::default(),
            body: body.into(),
        },
    ))
}

pub async fn import_from_ml_commons(settings: Settings) -> Result<()> {
    let cluster = Clusters::new(settings.cluster, Default::default())?.session(None, None);
    let agents = agents_of_ml_commons(&cluster).await.context(
        "cannot list the agents of ML Commons; on a secured cluster, give the settings an [account]",
    )?;
    let (mut records, mut refused) = (Vec::new(), 0);
    for agent in agents {
        // Quoted, because these texts come from the cluster and go to a terminal.
        match (agent.record, agent.obstacle) {
            (Err(error), _) => {
                eprintln!("{:?} is left out: {:?}", agent.id, error.message);
                refused += 1;
            }
            (Ok(record), obstacle) => {
                obstacle
                    .iter()
                    .for_each(|why| eprintln!("{:?} is imported but cannot run: {why:?}", agent.id));
                records.push((Collection::Agents, record));
            }
        }
    }
    save(&*settings.store.open()?, records).await?;
    if refused > 0 {
        bail!("{refused} agents were left out");
    }
    Ok(())
}

/// A record whose ID is taken is left as it is, so an import can be run again.
async fn save(store: &dyn Store, records: Vec<(Collection, Record)>) -> Result<()> {
    let mut added = 0;
    for (collection, record) in &records {
        added += usize::from(
            store
                .create(*collection, record)
                .await
                .context("the import stopped; run it again to go on")?
                .is_some(),
        );
    }
    eprintln!("Imported {added} records; {} were there already.", records.len() - added);
    Ok(())
}
