//! One request for a page: who is asking, about which cluster, and with what in the URL.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::response::Response;
use http::request::Parts;
use maud::Markup;

use super::frame::{self, Frame, Link};
use super::{ROOT, parts};
use crate::api::Shared;
use crate::api::request::Sender;
use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::uri;
use crate::resources::Caller;
use crate::resources::models::DEFAULT_MODEL;
use crate::views::Reader;

/// Triage has the same deadline, so a silent cluster holds an overview no longer than that.
const PATIENCE: Duration = Duration::from_secs(10);
const SECTIONS: [(&str, &str); 13] = [
    ("Overview", ""),
    ("Alerts", "alerts"),
    ("Anomalies", "anomalies"),
    ("Logs", "logs"),
    ("History", "history"),
    ("Indexes", "indexes"),
    ("Shards", "shards"),
    ("Top", "top"),
    ("Nodes", "nodes"),
    ("Runs", "runs"),
    ("Mutes", "mutes"),
    ("Agents", "agents"),
    ("Ask", "ask"),
];

pub struct Visit {
    pub app: Shared,
    /// Their session is on the cluster that the URL names, so all that the page does happens there.
    pub caller: Caller,
    pub may_ask_a_model: bool,
    /// The page's path after `/_masthand/`, as it was sent.
    path: String,
    /// Blank values are left out, since a form sends every field.
    query: Parameters,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Response> {
        let admitted = async { app.admission.admit(Sender::from_request_parts(parts, app).await?.0).await };
        let caller = admitted.await.map_err(|error| frame::refusal("Not signed in", error))?;
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let mut query: Parameters =
            pairs.map(|(name, value)| (name.into(), value.trim().to_owned())).collect();
        query.retain(|_, value| !value.is_empty());
        let mut visit = Self {
            app: app.clone(),
            may_ask_a_model: app.engine.models.callable(DEFAULT_MODEL, &caller).await.is_ok(),
            caller,
            path: parts.uri.path().trim_start_matches(ROOT).trim_end_matches('/').to_owned(),
            query,
        };
        if let Some(name) = visit.query.shift_remove("cluster") {
            visit.choose_cluster(&name).map_err(|error| frame::refusal("No such cluster", error))?;
        }
        Ok(visit)
    }
}

impl Visit {
    pub fn given(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn choose_cluster(&mut self, name: &str) -> Result<()> {
        self.caller.cluster = self.caller.cluster.on(name)?;
        self.query.insert("cluster".to_owned(), self.cluster().to_owned());
        Ok(())
    }

    pub fn cluster(&self) -> &str {
        self.caller.cluster.cluster_name()
    }

    pub fn has_several_clusters(&self) -> bool {
        self.caller.cluster.cluster_names().len() > 1
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.app.engine, &self.caller)
    }

    /// Returns what makes links to other pages about the same cluster.
    pub fn links(&self) -> Links<'_> {
        Links { cluster: self.given("cluster") }
    }

    /// Returns this page's address with some parameters replaced, or removed if they are `None`.
    pub fn link_with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let kept = self.query.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let mut parameters: Vec<_> =
            kept.map(|(name, value)| (name.as_str(), Some(value.as_str()))).collect();
        parameters.extend(changes);
        Links { cluster: None }.to(&self.path, &parameters)
    }

    pub fn page(&self, title: &str, content: Markup) -> Response {
        let section = self.path.split('/').next().unwrap_or_default();
        let mut sections = Vec::new();
        for (name, path) in SECTIONS {
            let is_offered = match path {
                "ask" => self.may_ask_a_model,
                "mutes" => self.caller.is_admin(),
                _ => true,
            };
            if is_offered {
                let address = self.links().to(path, &[]);
                sections.push(Link { name: name.to_owned(), address, is_current: path == section });
            }
        }
        Frame { title, sections, clusters: self.cluster_links(), user: self.caller.owner.name() }
            .around(content)
    }

    /// Returns a page that has nothing but an error, under the error's status.
    pub fn failure(&self, title: &str, error: &Error) -> Response {
        let mut response = self.page(title, maud::html! { h1 { (title) } (parts::problem(error)) });
        *response.status_mut() = error.status;
        response
    }

    fn cluster_links(&self) -> Vec<Link> {
        if !self.has_several_clusters() {
            return Vec::new();
        }
        let is_about_all = self.path.is_empty() && self.given("cluster").is_none();
        let all = Links { cluster: None }.to("", &[]);
        let mut links = vec![Link { name: "All".to_owned(), address: all, is_current: is_about_all }];
        for name in self.caller.cluster.cluster_names() {
            // A finding, a result and a position in a list all belong to one cluster.
            let address = if self.path.contains('/') && !self.path.starts_with("agents/") {
                Links { cluster: Some(name) }.to("", &[])
            } else {
                self.link_with(&[("cluster", Some(name)), ("skip", None), ("run", None)])
            };
            links.push(Link {
                name: name.to_owned(),
                address,
                is_current: !is_about_all && name == self.cluster(),
            });
        }
        links
    }
}

/// Makes the addresses of pages about one cluster.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    pub cluster: Option<&'a str>,
}

impl Links<'_> {
    /// `path` follows `/_masthand/`, and is already escaped. A parameter without a value is left out.
    pub fn to(self, path: &str, parameters: &[(&str, Option<&str>)]) -> String {
        let mut address = format!("{ROOT}{path}");
        let mut separator = '?';
        for (name, value) in parameters.iter().chain([&("cluster", self.cluster)]) {
            if let Some(value) = value {
                // A colon may stand in a query, and keeps the times in a shared link readable.
                let value = uri::query_value(value).to_string().replace("%3A", ":");
                address += &format!("{separator}{}={value}", uri::query_value(name));
                separator = '&';
            }
        }
        address
    }

    /// Returns the address of one thing in a folder, such as an agent.
    pub fn to_item(self, folder: &str, id: &str, parameters: &[(&str, Option<&str>)]) -> String {
        self.to(&format!("{folder}/{}", uri::query_value(id)), parameters)
    }
}

/// Gives up on one part of a page, so that the rest can be shown.
pub async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(Error::new(Code::Timeout, format!("The cluster gave no answer within {PATIENCE:?}.")));
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(late)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn any_text_comes_back_from_a_link_as_it_was(text in "([ -~]|%3A|é|\n){0,20}") {
            let address = Links { cluster: Some(&text) }.to("alerts", &[("monitor", Some(&text))]);
            let url = url::Url::parse(&format!("http://localhost{address}")).unwrap();
            let values: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
            prop_assert_eq!(values, [text.clone(), text]);
        }
    }
}
