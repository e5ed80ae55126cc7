//! Which names each template applies to, and which pipelines it gives the indexes that it makes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counters::at;
use super::fact::Fact;
use super::indexes::{INGEST_PIPELINES, SEARCH_PIPELINE};
use super::pipelines::Pipelines;
use super::probe::Probe;
use crate::core::error::Result;
use crate::expr::{glob, uri};

/// A larger template does not belong in a finding, so a person has to mend it.
const LARGEST_MENDED: usize = 20_000;
const MOST_MENDED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    IndexTemplate,
    ComponentTemplate,
    /// This is the older kind.
    Template,
}

#[derive(Serialize, Deserialize)]
pub struct Template {
    pub kind: Kind,
    pub name: String,
    pub patterns: Vec<String>,
    pub priority: u64,
    pub components: Vec<String>,
    /// The keys are settings, such as `index.default_pipeline`.
    pub pipelines: BTreeMap<String, String>,
    /// This is the whole template without its settings that name a missing pipeline, if it has any.
    pub mended: Option<Value>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Templates(pub Vec<Template>);

impl Kind {
    pub fn route(self) -> &'static str {
        match self {
            Self::IndexTemplate => "index_template",
            Self::ComponentTemplate => "component_template",
            Self::Template => "template",
        }
    }

    fn settings_path(self) -> &'static str {
        if self == Self::Template { "settings" } else { "template.settings" }
    }
}

impl Templates {
    /// Returns a template after the components that it is made of, so that the last to name a setting wins.
    pub fn parts_of<'a>(&'a self, template: &'a Template) -> Vec<&'a Template> {
        let component = |name: &String| {
            self.0.iter().find(|one| one.kind == Kind::ComponentTemplate && one.name == *name)
        };
        template.components.iter().filter_map(component).chain([template]).collect()
    }

    /// Returns the templates and components from which an index or a data stream of this name is made.
    pub fn making(&self, name: &str) -> Vec<&Template> {
        let fitting =
            self.0.iter().filter(|one| one.patterns.iter().any(|pattern| glob::matches(pattern, name)));
        let (composable, older): (Vec<_>, Vec<_>) = fitting.partition(|one| one.kind == Kind::IndexTemplate);
        match composable.into_iter().max_by_key(|one| one.priority) {
            Some(winner) => self.parts_of(winner),
            None => older,
        }
    }
}

/// `fields` is a `filter_path` within each template, which spares the cluster from sending their mappings.
async fn read_kind(probe: &Probe, kind: Kind, name: &str, fields: &[String]) -> Result<Vec<(String, Value)>> {
    let route = kind.route();
    let within = if kind == Kind::Template { "*".to_owned() } else { format!("{route}s.{route}") };
    let mut target = format!("_{route}{name}?local=true");
    if !fields.is_empty() {
        let paths = Vec::from_iter(fields.iter().map(|field| format!("{within}.{field}")));
        target += &format!("&filter_path={route}s.name,{}", paths.join(","));
    }
    let mut reply: BTreeMap<String, Value> = probe.get(target).await?;
    if kind == Kind::Template {
        return Ok(reply.into_iter().collect());
    }
    let listed = reply.remove(&format!("{route}s")).unwrap_or_default();
    let entries = listed.as_array().into_iter().flatten();
    Ok(entries
        .map(|entry| (entry["name"].as_str().unwrap_or_default().to_owned(), entry[route].clone()))
        .collect())
}

async fn read_outlines(probe: &Probe, kind: Kind) -> Result<Vec<Template>> {
    let settings = Vec::from_iter(INGEST_PIPELINES.into_iter().chain([SEARCH_PIPELINE]));
    let path_of = |setting: &str| format!("{}.{setting}", kind.settings_path());
    let mut fields = Vec::from_iter(["index_patterns", "priority", "composed_of"].map(str::to_owned));
    fields.extend(settings.iter().map(|setting| path_of(setting)));
    let texts = |list: &Value| {
        list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    };
    let mut templates = Vec::new();
    for (name, body) in read_kind(probe, kind, "", &fields).await? {
        let named =
            |setting: &&str| Some(((*setting).to_owned(), at(&body, &path_of(setting)).as_str()?.to_owned()));
        templates.push(Template {
            kind,
            name,
            patterns: texts(&body["index_patterns"]),
            priority: body["priority"].as_u64().unwrap_or(0),
            components: texts(&body["composed_of"]),
            pipelines: settings.iter().filter_map(named).collect(),
            mended: None,
        });
    }
    Ok(templates)
}

async fn read_without(probe: &Probe, template: &Template, settings: &[&str]) -> Result<Option<Value>> {
    let Some(name) = uri::segment(&template.name) else { return Ok(None) };
    let found = read_kind(probe, template.kind, &format!("/{name}"), &[]).await?;
    let Some((_, mut body)) = found.into_iter().find(|(name, _)| *name == template.name) else {
        return Ok(None);
    };
    let pointer = format!("/{}/index", template.kind.settings_path().replace('.', "/"));
    if let Some(own) = body.pointer_mut(&pointer).and_then(Value::as_object_mut) {
        own.retain(|name, _| !settings.contains(&format!("index.{name}").as_str()));
    }
    Ok(Some(body).filter(|body| body.to_string().len() <= LARGEST_MENDED))
}

pub(super) async fn read(probe: &Probe, pipelines: &Fact<Pipelines>) -> Result<Templates> {
    let (composable, components, older) = tokio::try_join!(
        read_outlines(probe, Kind::IndexTemplate),
        read_outlines(probe, Kind::ComponentTemplate),
        read_outlines(probe, Kind::Template)
    )?;
    let mut templates = Vec::from_iter([composable, components, older].into_iter().flatten());
    let mut mended = 0;
    for template in &mut templates {
        let is_missing = |setting: &&str| {
            let named = template.pipelines.get(*setting).filter(|name| *name != "_none");
            named.zip(pipelines.optional()).is_some_and(|(name, all)| !all.0.contains_key(name))
        };
        let broken = Vec::from_iter(INGEST_PIPELINES.into_iter().filter(is_missing));
        if !broken.is_empty() && mended < MOST_MENDED {
            template.mended = read_without(probe, template, &broken).await?;
            mended += 1;
        }
    }
    Ok(Templates(templates))
}
