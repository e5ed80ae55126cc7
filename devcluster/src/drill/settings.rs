//! Every setting that a running cluster lets someone change, as the cluster itself lists them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Api, Node};

/// Half of the draws are from the settings with one of these words, or too few rounds would do any harm.
const WORDS: [&str; 9] =
    ["block", "refresh", "pipeline", "limit", "max_", "wait_for", "auto_create", "allow", "timeout"];

/// Each pair is a setting's name and its default value.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub of_indexes: Vec<(String, String)>,
    pub of_cluster: Vec<(String, String)>,
}

impl Settings {
    /// The survey takes a minute or two, so it is made once for each version of OpenSearch.
    pub fn kept_in(folder: &Path) -> Result<Self> {
        let version = std::env::var("DEVCLUSTER_VERSION").unwrap_or("default".to_owned());
        let file = folder.join(format!("settings-{version}"));
        if !file.exists() {
            fs::create_dir_all(folder)?;
            fs::write(&file, serde_json::to_vec(&Self::survey(&Node::start()?.api)?)?)?;
        }
        Ok(serde_json::from_slice(&fs::read(file)?)?)
    }

    /// A setting is dynamic if the cluster lets it be removed.
    fn survey(node: &Api) -> Result<Self> {
        let flat = "include_defaults=true&flat_settings=true";
        node.ok("PUT", "survey", &json!({"settings": {"number_of_replicas": 0}}))?;
        let dynamic =
            |defaults: &Value, uri: &str, body: fn(&str) -> Value| -> Result<Vec<(String, String)>> {
                let mut settings = Vec::new();
                for (name, default) in defaults.as_object().context("the node lists no settings")? {
                    if let Some(default) = default.as_str()
                        && node.send("PUT", uri, &body(name))?.status == 200
                    {
                        settings.push((name.clone(), default.to_owned()));
                    }
                }
                Ok(settings)
            };
        let of_index = node.ok("GET", &format!("survey/_settings?{flat}"), &Value::Null)?;
        let of_cluster = node.ok("GET", &format!("_cluster/settings?{flat}"), &Value::Null)?;
        Ok(Self {
            of_indexes: dynamic(
                &of_index["survey"]["defaults"],
                "survey/_settings",
                |name| json!({name: null}),
            )?,
            of_cluster: dynamic(
                &of_cluster["defaults"],
                "_cluster/settings",
                |name| json!({"transient": {name: null}}),
            )?,
        })
    }
}

/// Returns a setting's name, and an awkward value of the same type as its default.
pub fn draw(settings: &[(String, String)], random: &mut Rng) -> (String, String) {
    let is_narrowed = random.bool();
    let fitting =
        settings.iter().filter(|(name, _)| !is_narrowed || WORDS.iter().any(|word| name.contains(word)));
    let fitting = Vec::from_iter(fitting);
    let (name, default) = fitting[random.usize(..fitting.len())];
    let unit = default.trim_start_matches(|letter: char| letter.is_ascii_digit() || "-.".contains(letter));
    let values: &[&str] = match unit {
        "true" => &["false"],
        "false" => &["true"],
        "" if !default.is_empty() => &["0", "1", "2", "1000000"],
        "ms" | "s" | "m" | "h" | "d" | "nanos" | "micros" => &["-1", "1ms", "1h"],
        "b" | "kb" | "mb" | "gb" => &["1b", "1kb", "100gb"],
        "%" => &["0%", "1%", "99%"],
        _ => &["none", "all", "absent"],
    };
    (name.clone(), values[random.usize(..values.len())].to_owned())
}
