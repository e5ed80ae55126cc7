//! A fix as text that can be pasted: into a shell, or into Dev Tools.

use super::text::{plain_json, shell_word};
use crate::triage::Fix;

/// How a `curl` command reaches the cluster.
pub struct Curl {
    pub url: String,
    pub insecure: bool,
    pub login: Login,
}

/// curl asks for the password, which so stays out of the command and the shell's history.
pub enum Login {
    None,
    User(String),
    /// The cluster has users, and the shell's `MASTHAND_USER` says which one this is.
    FromVariable,
}

impl Curl {
    /// A command that loses data is commented out, so that it cannot be pasted along with the others.
    pub fn command(&self, fix: &Fix) -> String {
        let mut line =
            format!("{}curl -sS -X {}", if fix.loses_data { "# " } else { "" }, shell_word(&fix.method));
        if self.insecure {
            line += " --insecure";
        }
        match &self.login {
            Login::None => {}
            Login::User(name) => line += &format!(" -u {}", shell_word(name)),
            Login::FromVariable => line += r#" -u "$MASTHAND_USER""#,
        }
        line += &format!(" {}", shell_word(&format!("{}{}", self.url, fix.uri)));
        if let Some(body) = &fix.body {
            line += &format!(
                " -H 'Content-Type: application/json' -d {}",
                shell_word(&plain_json(&body.to_string()))
            );
        }
        line
    }
}

/// Returns the request as Dev Tools in OpenSearch Dashboards takes it.
pub fn for_dev_tools(fix: &Fix) -> String {
    let body = fix.body.as_ref().map_or(String::new(), |body| plain_json(&format!("\n{body:#}")));
    format!("{} {}{body}", fix.method, fix.uri)
}
