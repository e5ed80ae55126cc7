//! Gets a conda-forge package, checks it and unpacks it, once for each machine.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};

pub struct Package {
    pub subdir: Subdir,
    /// The archive's name without `.conda`.
    pub name: &'static str,
    pub sha256: &'static str,
}

impl Package {
    /// The folder that holds the unpacked package.
    pub fn install(&self) -> Result<PathBuf> {
        let cache = cache_dir()?;
        let target = cache.join(self.name);
        let lock = File::create(cache.join(format!("{}.lock", self.name)))?;
        lock.lock()?;
        if target.exists() {
            return Ok(target);
        }
        let archive = self.download(&cache).with_context(|| format!("cannot download {}", self.name))?;
        // Unpacking beside the target and renaming means a killed run never leaves half a package.
        let staging = cache.join(format!("{}.partial", self.name));
        if staging.exists() {
            fs::remove_dir_all(&staging)?;
        }
        unpack(archive, &staging).with_context(|| format!("cannot unpack {}", self.name))?;
        // OpenSearch needs these two, and the package leaves empty folders out.
        let home = staging.join("libexec/opensearch");
        if home.exists() {
            fs::create_dir_all(home.join("plugins"))?;
            fs::create_dir_all(home.join("logs"))?;
        }
        open_to_all(&staging)?;
        fs::rename(&staging, &target)?;
        Ok(target)
    }

    fn download(&self, cache: &Path) -> Result<File> {
        let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(cache.into()))?;
        let url = channel.platform_url(self.subdir).join(&format!("{}.conda", self.name))?;
        let client = reqwest::blocking::Client::builder().timeout(Duration::from_secs(300)).build()?;
        let response = client.get(url).send()?.error_for_status()?;

        // Written past the test harness's capture, so that a first `cargo test` explains its wait.
        writeln!(io::stderr(), "Downloading {} from conda-forge into {}", self.name, cache.display())?;
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(response.content_length().unwrap_or(0)).with_style(style);
        let mut archive = tempfile::tempfile_in(cache)?;
        copy_checked(bar.wrap_read(response), &mut archive, self.sha256)?;
        bar.finish_and_clear();
        archive.rewind()?;
        Ok(archive)
    }
}

fn copy_checked(mut from: impl Read, to: &mut impl Write, sha256: &str) -> Result<()> {
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        digest.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    let actual = hex::encode(digest.finalize());
    ensure!(actual == sha256, "its SHA-256 is {actual}, not the expected {sha256}");
    Ok(())
}

/// A `.conda` file is a zip whose `pkg-*.tar.zst` member holds the files.
fn unpack(archive: File, into: &Path) -> Result<()> {
    let mut zip = zip::ZipArchive::new(archive)?;
    for position in 0..zip.len() {
        let member = zip.by_index(position)?;
        if member.name()?.starts_with("pkg-") {
            return Ok(tar::Archive::new(zstd::Decoder::new(member)?).unpack(into)?);
        }
    }
    anyhow::bail!("the archive has no pkg-*.tar.zst member")
}

/// Lets the unprivileged node read what root unpacked, whatever the umask was.
fn open_to_all(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_symlink() {
        return Ok(());
    }
    let mode = if metadata.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            open_to_all(&entry?.path())?;
        }
    }
    Ok(())
}

fn cache_dir() -> Result<PathBuf> {
    let dir = match std::env::var_os("DEVCLUSTER_CACHE") {
        Some(dir) => std::path::absolute(dir)?,
        // The node runs as an ordinary user, who cannot enter root's home.
        None if geteuid().is_root() => PathBuf::from("/var/tmp/masthand-devcluster"),
        None => {
            dirs::cache_dir().context("no cache folder: set DEVCLUSTER_CACHE")?.join("masthand-devcluster")
        }
    };
    if !dir.exists() {
        fs::create_dir_all(&dir)?;
        open_to_all(&dir)?;
    }
    let owner = fs::metadata(&dir)?.uid();
    ensure!(owner == geteuid().as_raw(), "{} belongs to another user: set DEVCLUSTER_CACHE", dir.display());
    Ok(dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn only_the_pinned_bytes_are_accepted() {
        let mut copy = Vec::new();
        copy_checked(&b"abc"[..], &mut copy, SHA256_OF_ABC).unwrap();
        assert_eq!(copy, b"abc");
        let error = copy_checked(&b"abd"[..], &mut copy, SHA256_OF_ABC).unwrap_err();
        assert!(error.to_string().contains("not the expected"), "{error}");
    }
}
