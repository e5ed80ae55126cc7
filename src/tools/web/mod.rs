//! `WebSearchTool`.

mod engine;
mod html;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::engine::{Engine, PAGE_SIZE};
use self::html::Html;
use super::output::{Answer, Content, with_notes};
use super::{Arguments, Context, OpenEnded, Output};
use crate::connectors::Web;
use crate::core::effect::{Effect, Permit};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::secret::SECRET_PARAMETERS;
use crate::core::work;
use crate::expr::parameters::is_blank;
use crate::expr::template::Origin;

const LONGEST_CONTENT: usize = 20_000;

/// Searches the web, and gives the text of each page that is found.
#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    /// What to search for. Default `question`.
    query: Option<String>,
    /// The `next_page` of an earlier search, to go on from there.
    next_page: Option<String>,
}

impl OpenEnded for WebSearch {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["query", "next_page"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let engine = Engine::named(|name| setting(arguments, name))?;
        let (query, offset) = match (self.next_page, self.query.as_deref().or(arguments.raw("question"))) {
            (Some(next_page), _) => engine.position_in(&next_page)?,
            (None, Some(query)) => (query.to_owned(), 0),
            (None, None) => return Err(Error::missing_parameter("query")),
        };
        let web = context.host.web().await?;
        let permit = &context.cluster.permit;
        let results = async {
            let reply =
                web.get(&engine.request(&query, offset), Some(engine.headers.clone()), permit).await?;
            engine.links(reply, *context.limits()).await
        };
        let mut links = results.await.map_err(|error| error.during("Web search failed"))?;
        links.truncate(PAGE_SIZE);

        let mut notes = Notes::default();
        let mut items = Vec::new();
        for (link, page) in
            links.iter().zip(join_all(links.iter().map(|link| read(link, &web, permit))).await)
        {
            match page {
                Ok(Html { title, mut text, .. }) => {
                    if text.len() > LONGEST_CONTENT {
                        text.truncate(text.floor_char_boundary(LONGEST_CONTENT));
                        notes.gap(Gap::Capped(format!(
                            "Only the first {LONGEST_CONTENT} bytes of a page's text are given."
                        )));
                    }
                    items.push(json!({"url": link, "title": title, "content": text}));
                }
                Err(error) => {
                    notes
                        .gap(Gap::Unread(error.during(format!("The page [{}] was not read", excerpt(link)))));
                    items.push(Value::Null);
                }
            }
        }
        if !items.is_empty() && items.iter().all(Value::is_null) {
            let message =
                format!("None of the pages that were found could be read. {}", notes.sentences().join(" "));
            return Err(Error::new(Code::BadReply, message));
        }
        let next_page = engine.next_page(&query, offset.saturating_add(PAGE_SIZE));
        Ok(Output::new(Results(json!({"next_page": next_page.as_str(), "items": items})), notes))
    }
}

/// No model chooses a setting, and only the author chooses an endpoint for the author's key.
fn setting(arguments: &Arguments, name: &str) -> Option<String> {
    let origins_of = |name| arguments.variables.candidates(name).map(|(origin, _)| origin);
    let has_authors_key =
        SECRET_PARAMETERS.into_iter().flat_map(origins_of).any(|origin| origin == Origin::Author);
    let may_choose = |origin| match origin {
        Origin::Model | Origin::AgentDefault => false,
        Origin::Author => true,
        _ => !(has_authors_key && name == "endpoint"),
    };
    let settings = arguments.without_model.as_deref().unwrap_or(arguments);
    let mut candidates = settings.variables.candidates(name);
    candidates
        .find(|(origin, value)| may_choose(*origin) && !is_blank(value))
        .map(|(_, value)| value.to_owned())
}

/// A page is sent none of the engine's credentials.
async fn read(link: &str, web: &Web, permit: &Permit) -> Result<Html> {
    let url = Url::parse(link).map_err(|error| Error::invalid(format!("It is not a URL: {error}")))?;
    let page = web.get(&url, None, permit).await?;
    let is_plain = page.media_type.starts_with("text/") || page.media_type.ends_with("json");
    if page.media_type.is_empty() || page.media_type.contains("html") {
        Ok(work::linear(page.text.len(), || Html::read(&page.text)))
    } else if is_plain {
        Ok(Html { text: page.text, ..Html::default() })
    } else {
        Err(Error::invalid(format!("It is {}, and not text.", page.media_type)))
    }
}

struct Results(Value);

impl Answer for Results {
    fn text(&self) -> Content {
        Content::Text(self.0.to_string())
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.0.clone(), notes)
    }
}
