//! Chooses the OpenSearch and the JDK that nodes run on.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rattler_conda_types::Subdir;

use crate::download::Package;

struct Release {
    version: &'static str,
    opensearch: Package,
    jdk: Package,
}

/// The first is the default. 2.x needs the security manager, which JDK 24 removed.
const RELEASES: [Release; 2] = [
    Release {
        version: "3.5.0",
        opensearch: Package {
            subdir: Subdir::NoArch,
            name: "opensearch-3.5.0-hd8ed1ab_0",
            sha256: "e53a821b1dde61e93effdc9db32baa3e9d567d8523c31ef9ec74740aef85f740",
        },
        jdk: Package {
            subdir: Subdir::Linux64,
            name: "openjdk-25.0.2-ha668962_0",
            sha256: "3825a4c84676a8a5cc23b397a2911e4efa4a805daf2af764153bd904e142ec41",
        },
    },
    Release {
        version: "2.19.1",
        opensearch: Package {
            subdir: Subdir::NoArch,
            name: "opensearch-2.19.1-hd8ed1ab_0",
            sha256: "1eb67e52f08aef5c1c7f903edd46eb771a24cdc98051d91ae9821ab5a6c7cb3a",
        },
        jdk: Package {
            subdir: Subdir::Linux64,
            name: "openjdk-21.0.10-ha668962_0",
            sha256: "87126a0022812fb81df02f6807a6c844bf43bffbf51a1320fbc41647cae0fcb2",
        },
    },
];

pub struct Distribution {
    pub home: PathBuf,
    /// `None` leaves the choice to OpenSearch's start script.
    pub java_home: Option<PathBuf>,
}

impl Distribution {
    pub fn get() -> Result<Self> {
        if let Some(home) = env::var_os("DEVCLUSTER_OPENSEARCH_HOME") {
            let home = std::path::absolute(home)?;
            let script = home.join("bin/opensearch");
            ensure!(
                script.exists(),
                "DEVCLUSTER_OPENSEARCH_HOME is set, but {} does not exist",
                script.display()
            );
            return Ok(Self { home, java_home: None });
        }
        let release = choose(env::var("DEVCLUSTER_VERSION").ok().as_deref(), Subdir::current())?;
        Ok(Self {
            home: release.opensearch.install()?.join("libexec/opensearch"),
            java_home: Some(release.jdk.install()?.join("lib/jvm")),
        })
    }
}

fn choose(version: Option<&str>, platform: Option<Subdir>) -> Result<&'static Release> {
    let version = version.unwrap_or(RELEASES[0].version);
    let Some(release) = RELEASES.iter().find(|release| release.version == version) else {
        let known: Vec<_> = RELEASES.iter().map(|release| release.version).collect();
        bail!("DEVCLUSTER_VERSION is {version}; the choices are {}", known.join(" and "));
    };
    ensure!(
        platform == Some(release.jdk.subdir),
        "the pinned JDK package is for Linux on x86-64 only. Unpack OpenSearch's minimal \
         distribution and set DEVCLUSTER_OPENSEARCH_HOME to its folder"
    );
    Ok(release)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_platform_is_told_about_the_variable() {
        let error = choose(None, Some(Subdir::OsxArm64)).err().unwrap();
        assert!(error.to_string().contains("DEVCLUSTER_OPENSEARCH_HOME"), "{error}");
    }

    #[test]
    fn an_unknown_version_lists_the_choices() {
        let error = choose(Some("1.0"), Some(Subdir::Linux64)).err().unwrap();
        assert!(error.to_string().contains("3.5.0 and 2.19.1"), "{error}");
    }
}
