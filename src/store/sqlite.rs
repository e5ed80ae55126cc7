//! The default store: one SQLite file in the data folder.

mod folder;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, params, params_from_iter};
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};
use tokio::sync::Mutex;

use super::backend::{Change, Store};
use super::record::{Collection, RawRecord, Revision};
use super::selection::{LISTING_LENGTH, Listed, Order, Position, Selection};
use crate::core::error::{Code, Error, Result};
use crate::core::owner::Owner;

/// A database's format is the number of these that it has run. Add to the end and never edit one.
const MIGRATIONS: &[M] = &[
    M::up(
        "CREATE TABLE records (
         collection TEXT NOT NULL,
         id TEXT NOT NULL,
         parent TEXT,
         owner TEXT,
         created INTEGER NOT NULL,
         version INTEGER NOT NULL,
         seq_no INTEGER NOT NULL,
         body TEXT NOT NULL,
         PRIMARY KEY (collection, id)
     ) STRICT;
     CREATE INDEX records_by_parent ON records (collection, parent, id);
     CREATE TABLE sequence (last INTEGER NOT NULL) STRICT;
     INSERT INTO sequence VALUES (-1);",
    ),
    // Format 2 can hold the history, and steps with a `when`, which an older release would always run.
    M::up(
        "CREATE INDEX IF NOT EXISTS records_by_time ON records (collection, created, id);
         CREATE INDEX IF NOT EXISTS records_by_parent_and_time ON records (collection, parent, created, id);",
    ),
    // Format 3 can hold memory containers, and guardrails, which an older release would not enforce.
    M::up(""),
    // Format 4 can hold incidents, mutes and runs of fixes, which an older release could not read.
    M::up(""),
];

pub struct Sqlite {
    database: Arc<Mutex<Database>>,
    is_shared: bool,
}

struct Database {
    /// This is `None` as long as the disk has been too full to open the database.
    connection: Option<Connection>,
    folder: PathBuf,
    /// Servers cache agents, so two on one folder would give stale answers.
    folder_lock: Option<File>,
}

impl Database {
    /// Opens the database unless it is open. Returns `None` if the disk is too full for that.
    fn connect(&mut self) -> anyhow::Result<Option<&mut Connection>> {
        if self.connection.is_some() {
            return Ok(self.connection.as_mut());
        }
        if self.folder_lock.is_none() {
            match folder::claim(&self.folder) {
                Err(error) if error.downcast_ref().is_some_and(folder::is_lack_of_room) => return Ok(None),
                claimed => self.folder_lock = Some(claimed?),
            }
        }
        let opened = Connection::open(folder::database(&self.folder)).map_err(Into::into).and_then(migrated);
        match opened {
            Err(_) if folder::is_full(&self.folder) => Ok(None),
            opened => Ok(Some(self.connection.insert(opened?))),
        }
    }
}

impl Sqlite {
    /// Opens the folder for this process alone, and creates it if need be. On a full disk this succeeds,
    /// and each call fails until there is room, so that a server can still watch and notify.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let mut database = Database { connection: None, folder: folder.to_owned(), folder_lock: None };
        database.connect()?;
        Ok(Self { database: Arc::new(Mutex::new(database)), is_shared: false })
    }

    /// Opens the folder for a command that may run beside a server. If there is no database yet,
    /// nothing that the command stores is kept.
    pub fn attach(folder: &Path) -> anyhow::Result<Self> {
        if folder::has_database(folder)? {
            Ok(Self::shared(migrated(open_existing(folder)?)?))
        } else {
            Self::in_memory()
        }
    }

    /// Opens the folder for a command that may run beside a server, and creates it if need be.
    pub fn share(folder: &Path) -> anyhow::Result<Self> {
        if !folder::has_database(folder)? {
            drop(folder::claim(folder)?);
        }
        Self::attach(folder)
    }

    pub fn in_memory() -> anyhow::Result<Self> {
        Ok(Self::shared(migrated(Connection::open_in_memory()?)?))
    }

    fn shared(connection: Connection) -> Self {
        let database = Database { connection: Some(connection), folder: PathBuf::new(), folder_lock: None };
        Self { database: Arc::new(Mutex::new(database)), is_shared: true }
    }

    /// This is false only if the folder is known to have no database. Opening one that cannot be read says why.
    pub fn exists(folder: &Path) -> bool {
        !matches!(folder::has_database(folder), Ok(false))
    }

    /// Reads the database as it is now, even while a server is using it. Every format can be read as it is.
    pub fn snapshot(folder: &Path) -> anyhow::Result<Self> {
        let connection = open_existing(folder)?;
        connection.execute_batch("PRAGMA query_only = ON; BEGIN;")?;
        let format: i64 = connection.query_one("PRAGMA user_version", [], |row| row.get(0))?;
        ensure!(format <= MIGRATIONS.len() as i64, TOO_NEW);
        Ok(Self::shared(connection))
    }

    /// Queues for the connection before taking a thread, so that waiting calls hold none.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut database = self.database.clone().lock_owned().await;
        let connect_and_work = move || match database.connect() {
            Ok(Some(connection)) => work(connection).map_err(database_failed),
            Ok(None) => Err(disk_full()),
            Err(error) => Err(Error::new(
                Code::StoreUnavailable,
                format!("masthand cannot use its data folder: {error:#}."),
            )),
        };
        tokio::task::spawn_blocking(connect_and_work)
            .await
            .map_err(|error| Error::internal(error.to_string()))?
    }
}

const TOO_NEW: &str = "its database was written by a newer masthand. Upgrade, or choose another --data-dir";

fn open_existing(folder: &Path) -> anyhow::Result<Connection> {
    ensure!(folder::has_database(folder)?, "it holds no database");
    Connection::open_with_flags(folder::database(folder), OpenFlags::SQLITE_OPEN_READ_WRITE)
        .context("its database cannot be opened. Run this as the user that the server runs as")
}

fn migrated(mut connection: Connection) -> anyhow::Result<Connection> {
    // FULL syncs the log at every commit, so an acknowledged write survives a power cut. Without
    // secure_delete, a deleted conversation would stay readable in the file's free pages.
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")?;
    match Migrations::from_slice(MIGRATIONS).to_latest(&mut connection) {
        Err(rusqlite_migration::Error::MigrationDefinition(
            MigrationDefinitionError::DatabaseTooFarAhead,
        )) => bail!(TOO_NEW),
        other => other?,
    }
    Ok(connection)
}

#[async_trait]
impl Store for Sqlite {
    fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// The database is migrated when it is opened.
    async fn prepare(&self) -> Result<()> {
        self.call(|_| Ok(())).await
    }

    async fn read_one(&self, collection: Collection, id: &str) -> Result<Option<RawRecord>> {
        Ok(self.read(collection, vec![id.to_owned()]).await?.pop())
    }

    async fn read(&self, collection: Collection, ids: Vec<String>) -> Result<Vec<RawRecord>> {
        self.call(move |connection| {
            let mut statement = connection.prepare_cached(
                "SELECT id, parent, owner, created, version, seq_no, body FROM records
                 WHERE collection = ? AND id = ?",
            )?;
            let mut records = Vec::new();
            for id in ids {
                if let Some(record) =
                    statement.query_one(params![collection.name(), id], to_record).optional()?
                {
                    records.push(record);
                }
            }
            Ok(records)
        })
        .await
    }

    async fn list(&self, selection: &Selection) -> Result<Vec<Listed>> {
        let (sql, values) = listing_query(selection);
        self.call(move |connection| {
            connection.prepare_cached(&sql)?.query_map(params_from_iter(values), to_listed)?.collect()
        })
        .await
    }

    async fn write(&self, collection: Collection, changes: Vec<Change>) -> Result<Vec<Option<Revision>>> {
        self.call(move |connection| {
            let transaction =
                connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let mut seq_no: i64 = transaction.query_one("SELECT last FROM sequence", [], |row| row.get(0))?;
            let mut revisions = Vec::new();
            for change in &changes {
                let version = apply(&transaction, collection, change, seq_no + 1).optional()?;
                if version.is_some() {
                    seq_no += 1;
                }
                revisions.push(version.map(|version| Revision { version, seq_no, primary_term: 1 }));
            }
            transaction.execute("UPDATE sequence SET last = ?1 WHERE last != ?1", [seq_no])?;
            transaction.commit()?;
            Ok(revisions)
        })
        .await
    }
}

/// Returns the record's new version. A change that has no effect returns no row.
fn apply(
    connection: &Connection,
    collection: Collection,
    change: &Change,
    seq_no: i64,
) -> rusqlite::Result<i64> {
    let collection = collection.name();
    let run = |sql, values: &[&dyn rusqlite::ToSql]| {
        connection.prepare_cached(sql)?.query_one(values, |row| row.get(0))
    };
    match change {
        Change::Create(RawRecord { id, parent, owner, created, body, .. }) => run(
            "INSERT INTO records (collection, id, parent, owner, created, version, seq_no, body)
             VALUES (?, ?, ?, ?, ?, 1, ?, ?) ON CONFLICT DO NOTHING RETURNING version",
            params![collection, id, parent, owner.to_stored(), created, seq_no, body],
        ),
        Change::Replace(RawRecord { id, revision, body, .. }) => run(
            "UPDATE records SET body = ?, version = version + 1, seq_no = ?
             WHERE collection = ? AND id = ? AND seq_no = ? RETURNING version",
            params![body, seq_no, collection, id, revision.seq_no],
        ),
        Change::Delete(id) => run(
            "DELETE FROM records WHERE collection = ? AND id = ? RETURNING version + 1",
            params![collection, id],
        ),
    }
}

/// Returns the statement that lists a selection, and the values of its parameters.
fn listing_query(selection: &Selection) -> (String, Vec<SqlValue>) {
    let mut conditions = vec!["collection = ?"];
    let mut values = vec![SqlValue::from(selection.collection.name().to_owned())];
    if let Some(parent) = &selection.parent {
        conditions.push("parent = ?");
        values.push(parent.clone().into());
    }
    if let Some(owner) = &selection.owner {
        conditions.push("owner IS ?");
        values.push(owner.to_stored().into());
    }
    let (order, follows) = match selection.order {
        Order::ById => ("id", "id > ?"),
        Order::OldestFirst => ("created, id", "(created, id) > (?, ?)"),
        Order::NewestFirst => ("created DESC, id DESC", "(created, id) < (?, ?)"),
    };
    if let Some(after) = &selection.after {
        conditions.push(follows);
        if selection.order != Order::ById {
            values.push(after.created.into());
        }
        values.push(after.id.clone().into());
    }
    if let Some(created) = &selection.created {
        conditions.push("created >= ? AND created < ?");
        values.push(created.start.into());
        values.push(created.end.into());
    }
    let conditions = conditions.join(" AND ");
    let sql = format!(
        "SELECT created, id, octet_length(body) FROM records WHERE {conditions} ORDER BY {order} LIMIT {LISTING_LENGTH}"
    );
    (sql, values)
}

fn to_listed(row: &Row) -> rusqlite::Result<Listed> {
    let position = Position { created: row.get(0)?, id: row.get(1)? };
    Ok(Listed { position, bytes: row.get::<_, u32>(2)? as usize })
}

fn to_record(row: &Row) -> rusqlite::Result<RawRecord> {
    Ok(RawRecord {
        id: row.get(0)?,
        parent: row.get(1)?,
        owner: Owner::from_stored(row.get_ref(2)?.as_str_or_null()?),
        created: row.get(3)?,
        revision: Revision { version: row.get(4)?, seq_no: row.get(5)?, primary_term: 1 },
        body: row.get(6)?,
    })
}

fn disk_full() -> Error {
    let message =
        "masthand's data folder is on a full disk, so nothing was saved. Free some space and try again.";
    Error::new(Code::DiskFull, message)
}

fn database_failed(error: rusqlite::Error) -> Error {
    if error.sqlite_error_code() == Some(ErrorCode::DiskFull) {
        return disk_full();
    }
    Error::internal(format!("masthand's database failed: {error}. Check the data folder and its disk."))
}
