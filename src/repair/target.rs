//! The things that a step changes and that can be put back. Each is read from the cluster before and after the step.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::cluster::{Request, Session};
use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::uri;
use crate::triage::remedy::Indexes;

/// A target's value has parts, such as one for each index. A part is put back whole or not at all, and is null if it does not exist.
pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    /// Each is a layer and a name. They are one part, because the cluster takes some only together.
    ClusterSettings {
        settings: Vec<(String, String)>,
    },
    /// This is whether a setting's list has this name. Other people's names come and go beside it. `vacant` stands for an empty list.
    Exclusion {
        layer: String,
        setting: String,
        name: String,
        vacant: Value,
    },
    IndexSettings {
        indexes: Indexes,
        names: BTreeSet<String>,
    },
    /// This is whether the indexes are open or closed.
    IndexStates {
        indexes: Indexes,
    },
    /// The step creates these, and to put them back is to delete them.
    NewIndexes {
        indexes: Indexes,
    },
    /// Nothing but masthand knows this index's name, so whatever it holds is masthand's to delete.
    Scratch {
        index: String,
    },
    Alias {
        name: String,
    },
    /// `route` is the kind of template, such as `index_template`.
    Template {
        route: String,
        name: String,
    },
    VotingExclusions,
}

/// A request as a plan shows and stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub method: String,
    pub uri: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

impl Call {
    pub fn new(method: &str, uri: impl Into<String>, body: impl Into<Option<Value>>) -> Self {
        Self { method: method.to_owned(), uri: uri.into(), body: body.into() }
    }

    pub fn request(&self) -> Result<Request> {
        let method =
            self.method.parse().map_err(|_| Error::internal(format!("[{}] is no method.", self.method)))?;
        Ok(Request::new(method, self.uri.trim_start_matches('/'), self.body.as_ref()))
    }
}

/// Fails on a name that could aim a request at anything but what it names.
pub fn segment(name: &str) -> Result<String> {
    let plain = uri::segment(name).filter(|_| !name.contains(['*', ',']) && name != "_all");
    plain.ok_or_else(|| Error::invalid(format!("[{name}] cannot be named exactly in a request.")))
}

fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<String> {
    Ok(names.into_iter().map(|name| segment(name)).collect::<Result<Vec<_>>>()?.join(","))
}

async fn get(session: &Session, target: String) -> Result<Value> {
    match session.fetch(Request::get(target)).await {
        Err(error) if error.status == http::StatusCode::NOT_FOUND => Ok(Value::Null),
        reply => reply,
    }
}

/// The state answers even for an index whose block hides its settings.
async fn metadata(session: &Session, indexes: &Indexes, part: &str) -> Result<Value> {
    let options = "flat_settings=true&expand_wildcards=all&ignore_unavailable=true";
    let target =
        format!("_cluster/state/metadata/{}?{options}&filter_path=metadata.indices.*.{part}", list(indexes)?);
    let reply: Value = session.fetch(Request::get(target)).await?;
    Ok(reply["metadata"]["indices"].clone())
}

/// Returns the names in a setting that is a list.
async fn listed(session: &Session, layer: &str, setting: &str) -> Result<Vec<String>> {
    let all: Value = session.fetch(Request::get("_cluster/settings?flat_settings=true")).await?;
    let names = all[layer][setting].as_str().unwrap_or_default().split(',').map(str::trim);
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

impl Target {
    pub async fn read(&self, session: &Session) -> Result<Values> {
        let one = |name: &str, value: Value| Values::from([(name.to_owned(), value)]);
        let each = |indexes: &Indexes, value: &dyn Fn(&str) -> Value| {
            indexes.iter().map(|index| (index.clone(), value(index))).collect()
        };
        Ok(match self {
            Self::ClusterSettings { settings } => {
                let all: Value = session.fetch(Request::get("_cluster/settings?flat_settings=true")).await?;
                let mut layers = json!({});
                for (layer, name) in settings {
                    layers[layer][name] = all[layer][name].clone();
                }
                one("cluster", layers)
            }
            Self::Exclusion { layer, setting, name, .. } => {
                one(name, listed(session, layer, setting).await?.contains(name).into())
            }
            Self::IndexSettings { indexes, names } => {
                let all = metadata(session, indexes, "settings").await?;
                let of = |own: &Value| {
                    Value::from_iter(names.iter().map(|name| (name.clone(), own[name].clone())))
                };
                each(indexes, &|index| all.get(index).map_or(Value::Null, |own| of(&own["settings"])))
            }
            Self::IndexStates { indexes } => {
                let all = metadata(session, indexes, "state").await?;
                each(indexes, &|index| all[index]["state"].clone())
            }
            Self::NewIndexes { indexes } => {
                let all = metadata(session, indexes, "settings").await?;
                let target = format!(
                    "{}/_stats/indexing?ignore_unavailable=true&filter_path=indices.*.primaries.indexing.*_total",
                    list(indexes)?
                );
                let statistics = get(session, target).await?;
                // Once someone has written to it, it holds more than the step put there.
                let is_written = |index: &str| {
                    let totals = &statistics["indices"][index]["primaries"]["indexing"];
                    ["index_total", "delete_total"].iter().any(|name| totals[name].as_u64() > Some(0))
                };
                let of = |index: &str, own: &Value| json!({"uuid": own["settings"]["index.uuid"], "written_to": is_written(index)});
                each(indexes, &|index| all.get(index).map_or(Value::Null, |own| of(index, own)))
            }
            Self::Scratch { index } => {
                let all = metadata(session, &[index.clone()].into(), "state").await?;
                one(index, all.get(index).map(|_| "present").into())
            }
            Self::Alias { name } => {
                let reply = get(session, format!("_alias/{}?expand_wildcards=all", segment(name)?)).await?;
                let members = reply
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(index, own)| (index.clone(), own["aliases"][name].clone()));
                one(name, members.collect())
            }
            Self::Template { route, name } => {
                let reply = get(session, format!("_{route}/{}", segment(name)?)).await?;
                one(
                    name,
                    if route == "template" { &reply[name] } else { &reply[format!("{route}s")][0][route] }
                        .clone(),
                )
            }
            Self::VotingExclusions => {
                let target = "_cluster/state/metadata/no-such-index*?filter_path=metadata.cluster_coordination.voting_config_exclusions";
                let reply: Value = session.fetch(Request::get(target)).await?;
                let all = reply["metadata"]["cluster_coordination"]["voting_config_exclusions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                one("cluster", json!(BTreeSet::from_iter(all.map(|one| to_text(&one["node_name"])))))
            }
        })
    }

    /// Returns the requests that give some parts these values. Each comes with the target that it alone changes, and that target's parts.
    pub async fn calls(
        &self,
        session: &Session,
        wanted: &Values,
        current: &Values,
    ) -> Result<Vec<(Call, Self, Indexes)>> {
        let mut by_value: Vec<(&Value, Indexes)> = Vec::new();
        for (part, value) in wanted {
            match by_value.iter_mut().find(|(known, _)| *known == value) {
                Some((_, parts)) => _ = parts.insert(part.clone()),
                None => by_value.push((value, [part.clone()].into())),
            }
        }
        let mut calls = Vec::new();
        for (value, parts) in by_value {
            calls.push((
                self.call(session, value, &parts, current).await?,
                self.narrowed(parts.clone()),
                parts,
            ));
        }
        Ok(calls)
    }

    fn narrowed(&self, parts: Indexes) -> Self {
        match self {
            Self::IndexSettings { names, .. } => Self::IndexSettings { indexes: parts, names: names.clone() },
            Self::IndexStates { .. } => Self::IndexStates { indexes: parts },
            Self::NewIndexes { .. } => Self::NewIndexes { indexes: parts },
            whole => whole.clone(),
        }
    }

    pub async fn call(
        &self,
        session: &Session,
        value: &Value,
        parts: &Indexes,
        current: &Values,
    ) -> Result<Call> {
        let body = value.clone();
        Ok(match self {
            Self::ClusterSettings { .. } => Call::new("PUT", "/_cluster/settings", body),
            Self::Exclusion { layer, setting, name, vacant } => {
                let mut names = listed(session, layer, setting).await?;
                names.retain(|other| other != name);
                names.extend((value == true).then(|| name.clone()));
                let list = if names.is_empty() { vacant.clone() } else { names.join(",").into() };
                Call::new("PUT", "/_cluster/settings", json!({layer: {setting: list}}))
            }
            Self::IndexSettings { .. } => Call::new("PUT", format!("/{}/_settings", list(parts)?), body),
            Self::IndexStates { .. } if value == "open" => {
                Call::new("POST", format!("/{}/_open?wait_for_active_shards=0", list(parts)?), None)
            }
            Self::IndexStates { .. } => {
                Call::new("POST", format!("/{}/_close?wait_for_active_shards=0", list(parts)?), None)
            }
            Self::NewIndexes { .. } | Self::Scratch { .. } if value.is_null() => {
                Call::new("DELETE", format!("/{}", list(parts)?), None)
            }
            Self::NewIndexes { .. } | Self::Scratch { .. } => {
                return Err(Error::invalid("An index that was deleted cannot be put back."));
            }
            Self::Alias { name } => {
                let members = |value: &Value| value.as_object().cloned().unwrap_or_else(Map::new);
                let (wanted, mut actions) = (members(value), Vec::new());
                for index in current
                    .values()
                    .flat_map(members)
                    .map(|(index, _)| index)
                    .filter(|index| !wanted.contains_key(index))
                {
                    actions.push(json!({"remove": {"index": index, "alias": name}}));
                }
                for (index, mut definition) in wanted {
                    (definition["index"], definition["alias"]) = (index.into(), name.as_str().into());
                    actions.push(json!({"add": definition}));
                }
                Call::new("POST", "/_aliases", json!({"actions": actions}))
            }
            Self::Template { route, name } if value.is_null() => {
                Call::new("DELETE", format!("/_{route}/{}", segment(name)?), None)
            }
            Self::Template { route, name } => Call::new("PUT", format!("/_{route}/{}", segment(name)?), body),
            Self::VotingExclusions => {
                match Vec::from_iter(value.as_array().into_iter().flatten().map(to_text)).join(",") {
                    names if names.is_empty() => {
                        Call::new("DELETE", "/_cluster/voting_config_exclusions?wait_for_removal=false", None)
                    }
                    names => Call::new(
                        "POST",
                        format!("/_cluster/voting_config_exclusions?node_names={}", uri::query_value(&names)),
                        None,
                    ),
                }
            }
        })
    }

    pub fn is_a_setting(&self) -> bool {
        matches!(self, Self::ClusterSettings { .. } | Self::Exclusion { .. } | Self::IndexSettings { .. })
    }

    /// Returns a name for one part that no part of another target has, unless it is the same thing.
    pub fn slot(&self, part: &str) -> String {
        json!((self.narrowed(Indexes::new()), part)).to_string()
    }

    /// Returns one part with its value, as words such as `index.blocks.write=true on orders`.
    pub fn described(&self, part: &str, value: &Value) -> String {
        let assignment = |(name, value): (&String, &Value)| {
            if value.is_null() { format!("{name} unset") } else { format!("{name}={}", to_text(value)) }
        };
        let assignments = |settings: &Value| {
            Vec::from_iter(settings.as_object().into_iter().flatten().map(assignment)).join(", ")
        };
        match self {
            Self::ClusterSettings { .. } => {
                let layers = value.as_object().into_iter().flatten();
                Vec::from_iter(layers.map(|(layer, settings)| format!("{} ({layer})", assignments(settings))))
                    .join(", ")
            }
            Self::Exclusion { setting, .. } if value == true => format!("{part} in {setting}"),
            Self::Exclusion { setting, .. } => format!("no {part} in {setting}"),
            Self::VotingExclusions => format!("the voting exclusions {value}"),
            _ if value.is_null() => format!("no {part}"),
            Self::IndexSettings { .. } => format!("{} on {part}", assignments(value)),
            Self::IndexStates { .. } => format!("{part} {}", if value == "open" { "open" } else { "closed" }),
            Self::NewIndexes { .. } if value["written_to"] == true => {
                format!("the index {part}, which has been written to")
            }
            Self::NewIndexes { .. } | Self::Scratch { .. } => format!("the index {part}"),
            Self::Alias { .. } => format!("the alias {part} as {value}"),
            Self::Template { .. } => format!("the template {part} as {value}"),
        }
    }
}

/// Returns a setting's value as the cluster gives it back, which is as text.
pub fn as_stored(value: &Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(as_stored).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name.clone(), as_stored(value))).collect()
        }
        Value::Null | Value::String(_) => value.clone(),
    }
}
