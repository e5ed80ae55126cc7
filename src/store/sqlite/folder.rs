//! The data folder: its lock, who may read its files, and whether its disk is full.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

const DATABASE: &str = "masthand.db";
const LOCK: &str = "lock";
/// A new database with its log fits into this many bytes.
const LEAST_ROOM: usize = 256 << 10;

pub fn database(folder: &Path) -> PathBuf {
    folder.join(DATABASE)
}

/// Fails if that cannot be known, as in a folder that this user may not read.
pub fn has_database(folder: &Path) -> io::Result<bool> {
    match fs::symlink_metadata(database(folder)) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Creates the folder and an empty database if need be. The folder is locked until the file is dropped.
pub fn claim(folder: &Path) -> anyhow::Result<File> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let lock = open_private(&folder.join(LOCK))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another masthand is using it. Stop that one, or choose another --data-dir")
        }
        other => other.context("it cannot be locked")?,
    }
    // SQLite would create the database for everyone to read. It gives its other files the database's mode.
    open_private(&database(folder))?;
    restrict_to_owner(folder);
    Ok(lock)
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

/// An earlier release, or a restore from a backup, may have left the files open to other users.
#[cfg(unix)]
fn restrict_to_owner(folder: &Path) {
    use std::os::unix::fs::PermissionsExt;

    let restrict = |path: &Path| match fs::metadata(path)?.permissions().mode() {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700)),
    };
    for name in [DATABASE, "masthand.db-wal", "masthand.db-shm", LOCK, "secret.key"] {
        let path = folder.join(name);
        // Some volumes have no modes, or belong to another user, and the watcher has to run on those too.
        if let Err(error) = restrict(&path)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!(file = ?path, %error, "other users may be able to read this file");
        }
    }
}

#[cfg(not(unix))]
fn restrict_to_owner(_: &Path) {}

pub fn is_lack_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

/// SQLite reports a full disk under several codes, which other faults share, so this tries the disk itself.
pub fn is_full(folder: &Path) -> bool {
    let written = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&vec![1; LEAST_ROOM]));
    written.is_err_and(|error| is_lack_of_room(&error))
}
