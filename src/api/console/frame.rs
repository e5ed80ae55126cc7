//! What surrounds every page: its head, the navigation, and the headers that keep it to itself.

use axum::response::{IntoResponse, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use maud::{DOCTYPE, Markup, html};

use super::{ROOT, parts};
use crate::core::error::Error;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// A mast with a sail.
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E\
    %3Crect width='24' height='24' rx='6' fill='%232563c9'/%3E\
    %3Cpath d='M11 4v12H5zM13 7l5 9h-5zM5 18h14l-2 2.5H7z' fill='%23fff'/%3E%3C/svg%3E";

pub struct Link {
    pub name: String,
    pub address: String,
    pub is_current: bool,
}

pub struct Frame<'a> {
    pub title: &'a str,
    pub sections: Vec<Link>,
    /// There are none if only one cluster is configured.
    pub clusters: Vec<Link>,
    pub user: Option<String>,
}

impl Frame<'_> {
    pub fn around(self, content: Markup) -> Response {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · masthand" }
                    link rel="icon" href=(ICON);
                    link rel="stylesheet" href="/_masthand/style.css";
                    script src="/_masthand/script.js" defer {}
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header {
                        a.brand href=(ROOT) { img src=(ICON) alt="" width="22" height="22"; "masthand" }
                        nav.sections aria-label="Pages" { (links(&self.sections, "page")) }
                        @if !self.clusters.is_empty() {
                            nav.segments aria-label="Clusters" { (links(&self.clusters, "true")) }
                        }
                        @if let Some(user) = &self.user { span.user title="Signed in as" { (user) } }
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
        (headers, document).into_response()
    }
}

fn links(links: &[Link], current: &str) -> Markup {
    html! { @for link in links { a href=(link.address) aria-current=[link.is_current.then_some(current)] { (link.name) } } }
}

/// Returns a page for a request that never became a visit. With its challenge, a 401 makes the browser ask for a login.
pub fn refusal(title: &str, error: Error) -> Response {
    let content = html! {
        h1 { (title) }
        (parts::problem(&error))
        @if error.challenge.is_some() {
            p { "Reload to sign in with your user and password. With an API key, give any user, and the key as the password." }
        } @else {
            p { a href=(ROOT) { "Go to the overview" } }
        }
    };
    let page = Frame { title, sections: Vec::new(), clusters: Vec::new(), user: None }.around(content);
    (error.status, error.challenge.map(|challenge| [(WWW_AUTHENTICATE, *challenge)]), page).into_response()
}
