//! What every page shares: who is asking, the frame, and the controls of a filter.

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use maud::{DOCTYPE, Markup, html};
use serde::de::DeserializeOwned;

use super::PAGES;
use crate::api::Shared;
use crate::api::request::{Query, Sender};
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::{time, uri};
use crate::resources::Caller;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// An admitted caller's request for a page.
pub struct Visit {
    pub app: Shared,
    pub caller: Caller,
    query: Query,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Response> {
        let admitted = async { app.admission.admit(Sender::from_request_parts(parts, app).await?.0).await };
        let caller = admitted.await.map_err(|error| failed("Not signed in", error))?;
        Ok(Self { app: app.clone(), caller, query: Query::of(&parts.uri) })
    }
}

impl Visit {
    pub fn given(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Returns the value of a time field, which may be a span such as `2h`.
    pub fn time(&self, name: &str) -> Option<String> {
        self.given(name).map(time::ago)
    }

    /// Runs a tool on the chosen cluster, and returns its answer with its notes.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        tool: &str,
        given: Vec<(&str, Option<String>)>,
    ) -> Result<(T, Vec<String>)> {
        let given = given.into_iter().chain([("cluster", self.given("cluster").map(str::to_owned))]);
        let parameters: Parameters =
            given.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        let (json, notes) = self.app.engine.ask_tool(tool, parameters, &self.caller).await?;
        Ok((
            serde_json::from_str(&json).map_err(|error| Error::internal(error.to_string()))?,
            notes.sentences(),
        ))
    }

    /// Returns a page's address with these parameters, on the same cluster.
    pub fn link(&self, path: &str, parameters: &[(&str, Option<&str>)]) -> String {
        let all = parameters.iter().copied().chain([("cluster", self.given("cluster"))]);
        let pairs: Vec<_> =
            all.filter_map(|(name, value)| Some(format!("{name}={}", uri::query_value(value?)))).collect();
        if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", pairs.join("&")) }
    }

    pub fn field(&self, label: &str, name: &str, hint: &str) -> Markup {
        html! { label { (label) input name=(name) value=[self.given(name)] placeholder=(hint); } }
    }

    /// Draws a drop-down list, whose first choice is the default.
    pub fn choice(&self, label: &str, name: &str, choices: &[&str]) -> Markup {
        let is_chosen =
            |choice: &str| self.given(name).is_some_and(|given| given.eq_ignore_ascii_case(choice));
        html! { label { (label) select name=(name) { @for choice in choices { option selected[is_chosen(choice)] { (choice) } } } } }
    }

    pub fn filters(&self, controls: Markup) -> Markup {
        let clusters = self.caller.cluster.cluster_names();
        html! {
            form.filters method="get" {
                (controls)
                @if clusters.len() > 1 { (self.choice("Cluster", "cluster", &clusters)) }
                button { "Show" }
            }
        }
    }

    pub fn page(&self, title: &str, content: Markup) -> Response {
        frame(title, &|path| self.link(path, &[]), content)
    }
}

/// An error always takes the place of what could not be read, so that nothing looks empty.
pub fn problem(error: &Error) -> Markup {
    html! { p.problem role="alert" { (error.message) } (notes(&error.notes)) }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { @for note in notes { p.note { "Note: " (note) } } }
}

/// With its challenge, a 401 makes the browser ask for a login.
pub fn failed(title: &str, error: Error) -> Response {
    let page = frame(title, &str::to_owned, html! { h1 { (title) } (problem(&error)) });
    (error.status, error.challenge.map(|challenge| [(WWW_AUTHENTICATE, *challenge)]), page).into_response()
}

fn frame(title: &str, link: &dyn Fn(&str) -> String, content: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · masthand" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/_masthand/style.css";
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header {
                    strong { "masthand" }
                    nav { @for (name, path) in PAGES { a href=(link(path)) aria-current=[(name == title).then_some("page")] { (name) } } }
                    span.quiet { (jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC").to_string()) }
                }
                main #content tabindex="-1" { (content) }
            }
        }
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    (StatusCode::OK, headers, document).into_response()
}
