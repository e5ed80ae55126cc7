//! `masthand export` and `masthand import`: all state as lines of JSON.
//!
//! The first line gives the format. The last counts the records, so that a file which was cut short
//! is noticed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Clusters;
use crate::config::access::Account;
use crate::config::settings::{Settings, StoreSettings};
use crate::core::owner::Owner;
use crate::runtime::MlCommonsImport;
use crate::store::{Collection, LISTING_LENGTH, PAGE_BYTES, RawRecord, Revision, Selection, Sqlite, Store};

/// Every format has the same lines. Format 2 may hold the watcher's records and steps with conditions,
/// format 3 memory containers, context management and guardrails, and format 4 incidents, mutes and runs of fixes.
const FORMAT: u64 = 4;

#[derive(Serialize, Deserialize)]
struct Line {
    collection: String,
    id: String,
    parent: Option<String>,
    owner: Option<String>,
    created: i64,
    /// The body is JSON as text, so that a line can be parsed however deep its body is.
    body: String,
}

pub async fn export(settings: Settings, file: Option<&Path>) -> Result<()> {
    let store: Arc<dyn Store> = match settings.store {
        StoreSettings::Sqlite(folder) => Arc::new(
            Sqlite::snapshot(&folder)
                .with_context(|| format!("cannot read the data folder {}", folder.display()))?,
        ),
        other => other.open()?,
    };
    let count = match file {
        Some(path) => export_to_file(&*store, path)
            .await
            .with_context(|| format!("cannot export to {}", path.display()))?,
        None => write_export(&*store, io::stdout()).await?,
    };
    eprintln!("Exported {count} records.");
    Ok(())
}

/// An earlier backup is replaced only once the new one is whole and on disk.
async fn export_to_file(store: &(dyn Store + 'static), path: &Path) -> Result<u64> {
    // A pipe or a device cannot be replaced.
    if path.exists() && !path.is_file() {
        return write_export(store, File::create(path)?).await;
    }
    // A link keeps pointing at the backup.
    let path = if path.exists() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = path.parent().context("it names no file")?;
    // Only its owner can read a temporary file.
    let draft = tempfile::Builder::new().prefix("masthand-export-").suffix(".partial").tempfile_in(folder)?;
    let count = write_export(store, draft.as_file()).await?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(count)
}

async fn write_export(store: &(dyn Store + 'static), output: impl Write) -> Result<u64> {
    let mut output = BufWriter::new(output);
    writeln!(output, "{}", json!({"masthand_export": FORMAT}))?;
    let mut count = 0;
    for collection in Collection::ALL {
        let mut cursor = store.select(Selection::of(collection));
        while let Some(page) = cursor.next_page().await? {
            for RawRecord { id, parent, owner, created, body, .. } in page {
                let collection = collection.name().to_owned();
                let line = Line { collection, id, parent, owner: owner.to_stored(), created, body };
                writeln!(output, "{}", json!(line))?;
                count += 1;
            }
        }
    }
    writeln!(output, "{}", json!({"records": count}))?;
    output.flush()?;
    Ok(count)
}

/// The file is read twice, so that nothing is stored unless all of it can be read.
pub async fn import(settings: Settings, file: Option<&Path>) -> Result<()> {
    let mut input = match file {
        Some(path) => open_rewindable(path).with_context(|| format!("cannot read {}", path.display()))?,
        None => spool(io::stdin().lock()).context("cannot copy standard input to a temporary file")?,
    };
    let mut reader = ExportReader::new(&input)?;
    while reader.next_record()?.is_some() {}
    let total = reader.count;

    input.rewind()?;
    let store = settings.store.open()?;
    let mut reader = ExportReader::new(&input)?;
    let mut importer = Importer::new(&*store, total)?;
    while let Some((collection, record)) = reader.next_record()? {
        importer.add(collection, record).await?;
    }
    importer.finish().await
}

fn open_rewindable(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(file) }
}

/// Copies a stream to a temporary file that has no name.
fn spool(mut stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file)?;
    file.rewind()?;
    Ok(file)
}

struct ExportReader<'a> {
    lines: io::Lines<BufReader<&'a File>>,
    line_number: u64,
    /// How many records have been read.
    count: u64,
    /// How many records the file says that it has.
    announced: Option<u64>,
}

impl<'a> ExportReader<'a> {
    fn new(file: &'a File) -> Result<Self> {
        let mut reader =
            Self { lines: BufReader::new(file).lines(), line_number: 0, count: 0, announced: None };
        let header = reader.next_line()?.context("the file is empty")?;
        let format =
            header["masthand_export"].as_u64().context("this is not a file that masthand export wrote")?;
        ensure!(format <= FORMAT, "this file was written by a newer masthand. Upgrade first");
        Ok(reader)
    }

    fn next_record(&mut self) -> Result<Option<(Collection, RawRecord)>> {
        while let Some(line) = self.next_line()? {
            if let Some(count) = line.get("records") {
                self.announced = count.as_u64();
                continue;
            }
            self.count += 1;
            return to_record(line)
                .map(Some)
                .with_context(|| format!("line {} is not a record", self.line_number));
        }
        ensure!(
            self.announced == Some(self.count),
            "the file is incomplete: its last line does not count its {} records",
            self.count
        );
        Ok(None)
    }

    /// Returns the next line that is not blank.
    fn next_line(&mut self) -> Result<Option<Value>> {
        for line in &mut self.lines {
            self.line_number += 1;
            let number = self.line_number;
            let line = line.with_context(|| format!("line {number} cannot be read"))?;
            let text = line.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                return serde_json::from_str(text)
                    .map(Some)
                    .with_context(|| format!("line {number} is not JSON"));
            }
        }
        Ok(None)
    }
}

fn to_record(line: Value) -> Result<(Collection, RawRecord)> {
    let Line { collection, id, parent, owner, created, body } = serde_json::from_value(line)?;
    let collection = Collection::ALL
        .into_iter()
        .find(|known| known.name() == collection)
        .context("its collection is unknown")?;
    ensure!(!id.is_empty(), "its ID is empty");
    let owner = Owner::from_stored(owner.as_deref());
    let record = RawRecord { id, parent, owner, created, revision: Revision::default(), body };
    ensure!(record.parse()?.body.is_object(), "its body is not an object");
    Ok((collection, record))
}

pub async fn import_from_ml_commons(settings: Settings) -> Result<()> {
    let cluster = Clusters::new(settings.cluster, Default::default())?.session(Account::of_person()?, None);
    let mut read = MlCommonsImport::read(&cluster).await.context("cannot list the agents of ML Commons")?;
    let store = settings.store.open()?;
    read.leave_out_deleted(&*store).await?;
    for line in read.remarks.iter().chain(&read.failures) {
        eprintln!("{line}");
    }
    let mut importer = Importer::new(&*store, read.records.len() as u64)?;
    for (collection, record) in &read.records {
        importer.add(*collection, record.to_raw()).await?;
    }
    importer.finish().await?;
    read.mark(&*store).await.context("the import stopped; run it again to go on")?;
    ensure!(read.failures.is_empty(), "not everything could be imported: {} left out", read.failures.len());
    Ok(())
}

/// Stores records in batches. One whose ID is taken is left as it is, so an import can be run again.
struct Importer<'a> {
    store: &'a (dyn Store + 'static),
    /// The bar is drawn only on a terminal.
    progress: ProgressBar,
    collection: Collection,
    batch: Vec<RawRecord>,
    batch_bytes: usize,
    added: usize,
    skipped: usize,
}

impl<'a> Importer<'a> {
    fn new(store: &'a (dyn Store + 'static), total: u64) -> Result<Self> {
        let style = ProgressStyle::with_template("Importing {wide_bar} {human_pos} of {human_len} records")?;
        Ok(Self {
            store,
            progress: ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear),
            collection: Collection::Agents,
            batch: Vec::new(),
            batch_bytes: 0,
            added: 0,
            skipped: 0,
        })
    }

    async fn add(&mut self, collection: Collection, record: RawRecord) -> Result<()> {
        if collection != self.collection
            || self.batch.len() == LISTING_LENGTH
            || self.batch_bytes >= PAGE_BYTES
        {
            self.flush().await?;
        }
        self.collection = collection;
        self.batch_bytes += record.body.len();
        self.batch.push(record);
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let length = batch.len();
        let stored = self.store.create_all(self.collection, batch).await;
        let added = stored.context("the import stopped; run it again to go on")?;
        self.batch_bytes = 0;
        self.added += added;
        self.skipped += length - added;
        self.progress.inc(length as u64);
        Ok(())
    }

    async fn finish(mut self) -> Result<()> {
        self.flush().await?;
        self.progress.finish_and_clear();
        eprintln!("Imported {} records; {} were there already.", self.added, self.skipped);
        Ok(())
    }
}
