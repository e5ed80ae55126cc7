//! The search engines: how each is asked, and where its reply has the links.

use http::{HeaderMap, HeaderValue};
use serde_json::Value;
use url::Url;

use super::html::Html;
use crate::connectors::{Page, select};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::limits::Limits;

pub const PAGE_SIZE: usize = 10;

pub struct Engine {
    /// The search without its text, its offset and its key.
    url: Url,
    query_key: String,
    offset_key: String,
    first_offset: usize,
    /// The JSONPath of the links. Without one, the reply is DuckDuckGo's page.
    links_path: Option<String>,
    /// Google takes its key in the query.
    key: Option<String>,
    pub headers: HeaderMap,
}

impl Engine {
    /// `setting` gives the step's parameters that no model chose.
    pub fn named(setting: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let name = setting("engine").unwrap_or_else(|| "google".to_owned());
        let required = |parameter: &str| {
            setting(parameter).ok_or_else(|| {
                Error::invalid(format!("The engine {name} needs the parameter [{parameter}]."))
            })
        };
        let at = |usual: &str| Self::at(&setting("endpoint").unwrap_or_else(|| usual.to_owned()));
        Ok(match name.trim().to_ascii_lowercase().as_str() {
            "google" => Self {
                offset_key: "start".to_owned(),
                first_offset: 1,
                key: Some(required("api_key")?),
                ..at("https://customsearch.googleapis.com/customsearch/v1")?
                    .with("cx", &required("engine_id")?)
                    .reading("$.items[*].link")
            },
            "bing" => at("https://api.bing.microsoft.com/v7.0/search")?
                .with("count", &PAGE_SIZE.to_string())
                .reading("$.webPages.value[*].url")
                .signed("ocp-apim-subscription-key", Some(required("api_key")?))?,
            "duckduckgo" => Self { offset_key: "s".to_owned(), ..at("https://html.duckduckgo.com/html/")? },
            "custom" => Self {
                query_key: setting("query_key").unwrap_or_else(|| "q".to_owned()),
                offset_key: setting("offset_key").unwrap_or_else(|| "offset".to_owned()),
                ..Self::at(&required("endpoint")?)?
                    .with(&setting("limit_key").unwrap_or_else(|| "limit".to_owned()), &PAGE_SIZE.to_string())
                    .reading(&required("custom_res_url_jsonpath")?)
                    .signed("authorization", setting("Authorization"))?
            },
            _ => {
                return Err(Error::invalid(format!(
                    "Unsupported search engine: {}. Use google, bing, duckduckgo or custom.",
                    excerpt(&name)
                )));
            }
        })
    }

    fn at(endpoint: &str) -> Result<Self> {
        let url = Url::parse(endpoint)
            .map_err(|error| Error::invalid(format!("The [endpoint] is not a URL: {error}")))?;
        let (query_key, offset_key) = ("q".to_owned(), "offset".to_owned());
        Ok(Self {
            url,
            query_key,
            offset_key,
            first_offset: 0,
            links_path: None,
            key: None,
            headers: HeaderMap::new(),
        })
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    fn reading(self, links_path: &str) -> Self {
        Self { links_path: Some(links_path.to_owned()), ..self }
    }

    fn signed(mut self, header: &'static str, secret: Option<String>) -> Result<Self> {
        if let Some(secret) = secret {
            let mut value = HeaderValue::from_str(&secret)
                .map_err(|_| Error::invalid("The engine's key has a control character."))?;
            value.set_sensitive(true);
            self.headers.insert(header, value);
        }
        Ok(self)
    }

    /// Returns the text and the offset of a `next_page`. Nothing else of it is used, so it cannot lead elsewhere.
    pub fn position_in(&self, next_page: &str) -> Result<(String, usize)> {
        let own = Url::parse(next_page)
            .ok()
            .filter(|url| url.origin() == self.url.origin() && url.path() == self.url.path());
        let pair = |key: &str| {
            own.as_ref()?.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
        };
        let offset = pair(&self.offset_key).and_then(|offset| offset.parse::<usize>().ok());
        let position =
            pair(&self.query_key).zip(offset.map(|offset| offset.saturating_sub(self.first_offset)));
        position.ok_or_else(|| {
            Error::bad_parameter("next_page", next_page, "expected the next_page of an earlier search")
        })
    }

    /// Returns the address of a page of results, which may be shown: it has no key, and nothing of the endpoint's own query.
    pub fn next_page(&self, query: &str, offset: usize) -> Url {
        let mut url = self.url.clone();
        url.set_query(None);
        self.positioned(url, query, offset)
    }

    pub fn request(&self, query: &str, offset: usize) -> Url {
        let mut url = self.positioned(self.url.clone(), query, offset);
        if let Some(key) = &self.key {
            url.query_pairs_mut().append_pair("key", key);
        }
        url
    }

    fn positioned(&self, mut url: Url, query: &str, offset: usize) -> Url {
        let offset = offset.saturating_add(self.first_offset).to_string();
        url.query_pairs_mut().append_pair(&self.query_key, query).append_pair(&self.offset_key, &offset);
        url
    }

    /// A reply that is not a list of results is an error, because it would read as "nothing found".
    pub async fn links(&self, reply: Page, limits: Limits) -> Result<Vec<String>> {
        let unusable = |why: &str| Error::new(Code::BadReply, format!("The search engine's reply {why}."));
        let Some(path) = &self.links_path else {
            let page = Html::read(&reply.text);
            let results =
                page.links.iter().filter(|(classes, _)| classes.split(' ').any(|class| class == "result__a"));
            let links: Vec<_> = results.filter_map(|(_, address)| self.unwrapped(address)).collect();
            let says_none = reply.text.contains("no-results");
            return if links.is_empty() && !says_none {
                Err(unusable("lists no results, and may be a CAPTCHA"))
            } else {
                Ok(links)
            };
        };
        let reply: Value = serde_json::from_str(&reply.text).map_err(|_| unusable("is not JSON"))?;
        let found_at = async |path| select(reply.to_string(), "custom_res_url_jsonpath", path, limits).await;
        let links: Vec<_> = match found_at(path).await? {
            Some(Value::Array(links)) => links.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            Some(Value::String(link)) => vec![link],
            _ => Vec::new(),
        };
        if !links.is_empty() {
            return Ok(links);
        }
        if reply.get("error").is_some_and(|error| !error.is_null() && error != false && error != "") {
            return Err(unusable(&format!("has no links at {path}, and has an [error]")));
        }
        let list_path = path.split_once("[*]").map_or(path.as_str(), |(list_path, _)| list_path);
        match found_at(list_path).await? {
            Some(Value::Array(results)) if results.is_empty() => Ok(links),
            // Google and Bing leave the list out when it is empty.
            None if reply.get("searchInformation").is_some() || reply.get("queryContext").is_some() => {
                Ok(links)
            }
            _ => Err(unusable(&format!("has no links at {path}"))),
        }
    }

    /// DuckDuckGo's links lead through a redirect of its own, which has the page's address in `uddg`.
    fn unwrapped(&self, address: &str) -> Option<String> {
        let url = self.url.join(address).ok()?;
        let inner = url.query_pairs().find(|(name, _)| name == "uddg").map(|(_, inner)| inner.into_owned());
        Some(inner.unwrap_or_else(|| url.into()))
    }
}
