//! The default store: one SQLite file in the data folder.

use crate::core::owner::Owner;
use std::fs::{DirBuilder, File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, Transaction, params};
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};
use tokio::sync::Mutex;

use super::{Collection, Record, Revision, Store};
use crate::core::error::{Code, Error, Result};

/// A database's format is the number of these that it has run. Add to the end and never edit one.
const MIGRATIONS: &[M] = &[M::up(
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
)];

const COLUMNS: &str = "id, parent, owner, created, version, seq_no, body";

pub struct Sqlite {
    connection: Arc<Mutex<Connection>>,
    /// Servers cache agents, so two on one folder would give stale answers.
    folder_lock: Option<File>,
}

impl Sqlite {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another masthand is using it. Stop that one, or choose another --data-dir")
            }
            other => other.context("it cannot be locked")?,
        }

        Self::migrated(Connection::open(folder.join("masthand.db"))?, Some(lock))
    }

    /// For a command that may run beside a server. Where nothing is stored yet, it stores nothing.
    pub fn attach(folder: &Path) -> anyhow::Result<Self> {
        let file = folder.join("masthand.db");
        if file.exists() { Self::migrated(Connection::open(file)?, None) } else { Self::in_memory() }
    }

    pub fn in_memory() -> anyhow::Result<Self> {
        Self::migrated(Connection::open_in_memory()?, None)
    }

    fn migrated(mut connection: Connection, folder_lock: Option<File>) -> anyhow::Result<Self> {
        // FULL syncs the log at every commit, so an acknowledged write survives a power cut.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        match Migrations::from_slice(MIGRATIONS).to_latest(&mut connection) {
            Err(rusqlite_migration::Error::MigrationDefinition(
                MigrationDefinitionError::DatabaseTooFarAhead,
            )) => {
                bail!("its database was written by a newer masthand. Upgrade, or choose another --data-dir")
            }
            other => other?,
        }
        Ok(Self { connection: Arc::new(Mutex::new(connection)), folder_lock })
    }

    /// Reads the database as it is now, even while a server is using it.
    pub fn snapshot(folder: &Path) -> anyhow::Result<Self> {
        let connection =
            Connection::open_with_flags(folder.join("masthand.db"), OpenFlags::SQLITE_OPEN_READ_WRITE)
                .context("it holds no database")?;
        connection.execute_batch("PRAGMA query_only = ON; BEGIN;")?;
        let format: i64 = connection.query_one("PRAGMA user_version", [], |row| row.get(0))?;
        anyhow::ensure!(
            format == MIGRATIONS.len() as i64,
            "its database is of another release. Export with that one, or serve it once with this one"
        );
        Ok(Self { connection: Arc::new(Mutex::new(connection)), folder_lock: None })
    }

    /// Queues for the connection before taking a thread, so that waiting calls hold none.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut connection = self.connection.clone().lock_owned().await;
        let outcome = tokio::task::spawn_blocking(move || work(&mut connection)).await;
        outcome.map_err(|error| Error::internal(error.to_string()))?.map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Error::new(Code::DiskFull,
                "masthand's data folder is on a full disk, so nothing was saved. Free some space and try again.",
            ),
            _ => Error::internal(format!("masthand's database failed: {error}. Check the data folder and its disk.")),
        })
    }

    /// Runs a statement that returns the new version of the record it wrote, if it wrote one.
    async fn write(
        &self,
        statement: impl FnOnce(&Transaction, i64) -> rusqlite::Result<i64> + Send + 'static,
    ) -> Result<Option<Revision>> {
        self.call(move |connection| {
            let transaction = connection.transaction()?;
            let seq_no =
                transaction
                    .query_one("UPDATE sequence SET last = last + 1 RETURNING last", [], |row| row.get(0))?;
            let Some(version) = statement(&transaction, seq_no).optional()? else { return Ok(None) };
            transaction.commit()?;
            Ok(Some(Revision { version, seq_no, primary_term: 1 }))
        })
        .await
    }
}

fn to_record(row: &Row) -> rusqlite::Result<Record> {
    let body = serde_json::from_str(row.get_ref(6)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(6, rusqlite::types::Type::Text, error.into())
    })?;
    let revision = Revision { version: row.get(4)?, seq_no: row.get(5)?, primary_term: 1 };
    Ok(Record {
        id: row.get(0)?,
        parent: row.get(1)?,
        owner: Owner::from_stored(row.get_ref(2)?.as_str_or_null()?),
        created: row.get(3)?,
        revision,
        body,
    })
}

#[async_trait]
impl Store for Sqlite {
    fn is_shared(&self) -> bool {
        self.folder_lock.is_none()
    }

    async fn get(&self, collection: Collection, id: &str) -> Result<Option<Record>> {
        let id = id.to_owned();
        let sql = format!("SELECT {COLUMNS} FROM records WHERE collection = ? AND id = ?");
        self.call(move |connection| {
            connection.query_one(&sql, params![collection.name(), id], to_record).optional()
        })
        .await
    }

    async fn create(&self, collection: Collection, record: &Record) -> Result<Option<Revision>> {
        let Record { id, parent, owner, created, body, .. } = record.clone();
        let sql = format!(
            "INSERT INTO records (collection, {COLUMNS}) VALUES (?, ?, ?, ?, ?, 1, ?, ?) ON CONFLICT DO NOTHING RETURNING version"
        );
        self.write(move |transaction, seq_no| {
            let values =
                params![collection.name(), id, parent, owner.to_stored(), created, seq_no, body.to_string()];
            transaction.query_one(&sql, values, |row| row.get(0))
        })
        .await
    }

    async fn delete(&self, collection: Collection, id: &str) -> Result<Option<Revision>> {
        let id = id.to_owned();
        let sql = "DELETE FROM records WHERE collection = ? AND id = ? RETURNING version + 1";
        self.write(move |transaction, _| {
            transaction.query_one(sql, params![collection.name(), id], |row| row.get(0))
        })
        .await
    }

    async fn replace(&self, collection: Collection, record: &Record) -> Result<Option<Revision>> {
        let (id, body, expected) = (record.id.clone(), record.body.to_string(), record.revision.seq_no);
        let sql = "UPDATE records SET body = ?, version = version + 1, seq_no = ? \
                   WHERE collection = ? AND id = ? AND seq_no = ? RETURNING version";
        self.write(move |transaction, seq_no| {
            transaction
                .query_one(sql, params![body, seq_no, collection.name(), id, expected], |row| row.get(0))
        })
        .await
    }

    async fn delete_children(&self, collection: Collection, parent: &str) -> Result<()> {
        let parent = parent.to_owned();
        let sql = "DELETE FROM records WHERE collection = ? AND parent = ?";
        self.call(move |connection| connection.execute(sql, params![collection.name(), parent]).map(drop))
            .await
    }

    async fn scan(&self, collection: Collection, parent: Option<&str>, after: &str) -> Result<Vec<Record>> {
        let (parent, after) = (parent.map(str::to_owned), after.to_owned());
        let of_parent = if parent.is_some() { "parent = ?2" } else { "?2 IS NULL" };
        let sql = format!(
            "SELECT {COLUMNS} FROM records WHERE collection = ?1 AND {of_parent} AND id > ?3 ORDER BY id LIMIT 200"
        );
        self.call(move |connection| {
            connection
                .prepare(&sql)?
                .query_map(params![collection.name(), parent, after], to_record)?
                .collect()
        })
        .await
    }
}
