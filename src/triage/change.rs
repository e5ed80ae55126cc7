//! Something about a cluster that differed between two of the watcher's samples.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// When it was first seen.
    pub at: Time,
    /// This is set if the watcher could not see for a while, so that the change may be as old as this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    pub kind: Kind,
    pub subject: String,
    pub action: Action,
    /// The part of the subject that changed, such as an index's setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub old: Value,
    pub new: Value,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cluster,
    Node,
    ClusterManager,
    Health,
    ClusterSetting,
    Index,
    IndexSetting,
    Alias,
    /// Its subject is the index.
    Mapping,
    /// This is a template of the older kind, from `_template`.
    Template,
    IndexTemplate,
    ComponentTemplate,
    Pipeline,
    SearchPipeline,
    Monitor,
    Detector,
    /// Its subject is the ID of a mute or of a maintenance window.
    Mute,
    /// Its subject is the ID of a run of a fix or of a job.
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Changed,
    Deleted,
    Joined,
    Left,
    Restarted,
    Upgraded,
}

/// The history has this in place of a value that may be a secret.
pub const HIDDEN: &str = "(hidden)";

impl Change {
    /// Rollovers and dynamic mappings make such changes all the time, so they are suspected only when nothing else is.
    pub fn is_routine(&self) -> bool {
        match self.kind {
            Kind::Index => self.action == Action::Created,
            Kind::Mapping => self.field.as_deref().is_none_or(|field| field.contains("fields")),
            Kind::Alias | Kind::Health => true,
            _ => false,
        }
    }

    /// Whether `old` is not the value itself, because that was secret or too long.
    pub fn hides_its_value(&self) -> bool {
        self.old.as_str().is_some_and(|old| old == HIDDEN || old.contains(" bytes, digest "))
    }
}

impl Kind {
    /// Whether someone did it through masthand, as opposed to the watcher seeing it in the cluster.
    pub fn is_an_act(self) -> bool {
        matches!(self, Self::Mute | Self::Run)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Node => "node",
            Self::ClusterManager => "cluster manager",
            Self::Health => "cluster's health",
            Self::ClusterSetting => "cluster setting",
            Self::Index | Self::IndexSetting => "index",
            Self::Alias => "alias",
            Self::Mapping => "mapping of",
            Self::Template => "template",
            Self::IndexTemplate => "index template",
            Self::ComponentTemplate => "component template",
            Self::Pipeline => "pipeline",
            Self::SearchPipeline => "search pipeline",
            Self::Monitor => "monitor",
            Self::Detector => "detector",
            Self::Mute => "mute",
            Self::Run => "run",
        }
    }
}
