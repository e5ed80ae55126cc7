//! The settings: how they are written, checked and turned into what the other parts take.

pub mod access;
pub mod flags;
pub mod models;
mod mutes;
pub mod settings;
pub mod watch;

use std::path::Path;

/// Creates a file that only its owner can read.
pub fn create_private(path: &Path) -> std::io::Result<std::fs::File> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}
