//! `masthand init`: first settings, and the smallest role, for the cluster as it is found.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::local::Local;
use super::terminal::{one_line, print};
use crate::cluster::rights::{self, RIGHTS, Trial};
use crate::config::flags::Flags;
use crate::core::error::Code;

const ROLE_FILE: &str = "masthand-role.json";
const PASSWORD_VARIABLE: &str = "MASTHAND_WATCH_PASSWORD";

#[derive(clap::Args)]
#[group(skip)]
pub struct Init {
    /// The settings file to write. The role goes beside it, as masthand-role.json
    #[arg(default_value = "masthand.toml")]
    file: PathBuf,
}

/// These are the values that differ from one cluster's settings to another's.
struct Found {
    urls: String,
    ca: Option<PathBuf>,
    is_unverified: bool,
    is_secured: bool,
}

pub async fn init(flags: Flags, Init { file }: Init) -> Result<()> {
    let role_file = file.with_file_name(ROLE_FILE);
    ensure!(!file.is_dir() && file != role_file, "name the settings file to write, such as masthand.toml");
    for path in [&file, &role_file] {
        ensure!(
            !path.exists(),
            "{} exists already. Move it away, or name a file in another folder",
            path.display()
        );
    }
    ensure!(
        flags.config.is_none(),
        "init writes first settings, and would drop those of --config. To try those, run masthand check"
    );
    let ca = flags.cluster_ca.as_deref().map(std::path::absolute).transpose()?;
    let settings = flags.resolve()?;
    let urls = Vec::from_iter(settings.cluster.nodes.iter().map(|node| node.as_str().trim_end_matches('/')))
        .join(",");
    let is_unverified = settings.cluster.insecure;
    let session = Local::bare(settings)?.caller.cluster;
    let is_secured = session.identity().await.context("cannot look at the cluster")?.is_secured();

    let (mut needed, mut absent, mut with_system_indexes) = (Vec::new(), Vec::new(), false);
    for right in RIGHTS {
        match right.try_on(&session).await {
            Trial::Absent => absent.push(right.purpose),
            Trial::Failed(error) if error.is_silence() || right.is_essential() => {
                return Err(error).context("cannot look at the cluster");
            }
            trial => {
                with_system_indexes |=
                    matches!(trial, Trial::Refused(error) if error.code == Code::SystemIndexRefused);
                needed.push(right);
            }
        }
    }
    absent.dedup();
    absent.retain(|purpose| needed.iter().all(|right| right.purpose != *purpose));

    create(&file, &settings_for(&Found { urls, ca, is_unverified, is_secured }))?;
    create(&role_file, &format!("{:#}\n", rights::role(&needed, with_system_indexes)))?;
    let (file, role_file) = (one_line(&file.to_string_lossy()), one_line(&role_file.to_string_lossy()));
    print(&format!("Wrote {file} and {role_file}."))?;
    if !absent.is_empty() {
        print(&format!("The role leaves out what the cluster lacks: {}.", absent.join(", ")))?;
    }
    if is_secured {
        print(&format!(
            "As an admin of the Security plugin, make the role and a user for the watcher:\n  \
             PUT _plugins/_security/api/roles/masthand           with {role_file} as the body\n  \
             PUT _plugins/_security/api/internalusers/masthand   with {{\"password\": \"...\", \"opendistro_security_roles\": [\"masthand\"]}}\n\
             Then put that password in {PASSWORD_VARIABLE}."
        ))?;
    } else {
        print("The cluster has no Security plugin, so the role is not needed yet.")?;
    }
    print(&format!("Next: masthand check --config {}", shlex::try_quote(&file)?))
}

fn create(path: &Path, text: &str) -> Result<()> {
    std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn settings_for(found: &Found) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let trust = match &found.ca {
        _ if found.is_unverified => {
            "# Anyone on the network can pose as the cluster. Replace this with cluster_ca.\ninsecure = true"
                .to_owned()
        }
        Some(ca) => format!("cluster_ca = {}", quoted(&ca.to_string_lossy())),
        None => "# For a certificate that the system does not trust:\n#cluster_ca = \"/etc/masthand/ca.pem\""
            .to_owned(),
    };
    let (urls, off) = (quoted(&found.urls), if found.is_secured { "" } else { "#" });
    format!(
        r#"# Settings for masthand. Any flag of `masthand serve --help` can be a key here, with _ in place of -.

# Name several nodes, with commas, so that masthand still sees the cluster when one of them is down.
cluster = {urls}
{trust}

# The API and the console. Set tls_cert and tls_key before you listen beyond this machine.
listen = "127.0.0.1:9292"
# The address at which people reach the console, for the links in notifications.
#public_url = "https://masthand.example.com"

# The watcher runs triage this often, keeps the history, and notifies the receivers below.
watch = "30s"

# On a secured cluster the watcher signs in as this user, who needs the role in {ROLE_FILE}.
# Every other call runs as its caller. A secret is {{ env = "NAME" }} or {{ file = "PATH" }}.
{off}[watch_account]
{off}user = "masthand"
{off}password = {{ env = "{PASSWORD_VARIABLE}" }}

# Repeat this table for each receiver. The kinds are slack, pagerduty, alertmanager and webhook.
#[[notify]]
#kind = "slack"
#url = {{ env = "SLACK_WEBHOOK_URL" }}
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_value_and_every_example_is_a_real_setting() {
        let ca = "C:\\a \"b\"\nwatch = 'off'";
        let found =
            Found { urls: "http://a".into(), ca: Some(ca.into()), is_unverified: false, is_secured: false };
        let settings: Flags = toml::from_str(&settings_for(&found)).unwrap();
        assert_eq!((settings.cluster_ca, settings.watch), (Some(ca.into()), Some("30s".into())));

        let text = settings_for(&Found { ca: None, ..found });
        let switched_on =
            text.lines().filter(|line| !line.starts_with("# ")).map(|line| line.trim_start_matches('#'));
        let settings: Flags = toml::from_str(&Vec::from_iter(switched_on).join("\n")).unwrap();
        assert!(
            settings.watch_account.is_some() && settings.notify.len() == 1 && settings.public_url.is_some()
        );
    }
}
