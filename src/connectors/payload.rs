//! Fills a connector's URL, headers and body. Text is escaped exactly once, for where it lands.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::{IndexMap, IndexSet};
use serde::de::IgnoredAny;
use url::Url;

use super::Connector;
use crate::core::error::{Error, Result, excerpt};
use crate::core::limits;
use crate::expr::fields::Parameters;
use crate::expr::template::{FillError, Piece, Slot, Template};
use crate::expr::uri;

const MAX_CHAIN: usize = 16;
const MAX_HEADER: usize = 8 << 10;

#[derive(Clone)]
enum Kind {
    /// Only ever a value.
    Text,
    /// A value once its own placeholders are filled.
    Template,
    /// The same, but a placeholder that has no value is just more text.
    Prompt,
    /// JSON that goes in as it is.
    Fragment,
    /// A connector's default, which is more of its author's template.
    Default,
}

/// The parameters of one call. Later ones win.
#[derive(Clone, Default)]
pub struct Values {
    entries: IndexMap<String, (Kind, String)>,
    /// Placeholders that were left unfilled in these values before they got here.
    pub unfilled: Vec<String>,
}

impl Values {
    pub fn text(&mut self, name: &str, value: impl Into<String>) {
        self.entries.insert(name.to_owned(), (Kind::Text, value.into()));
    }

    pub fn fragment(&mut self, name: &str, json: impl Into<String>) {
        self.entries.insert(name.to_owned(), (Kind::Fragment, json.into()));
    }

    pub fn template(&mut self, name: &str, text: impl Into<String>) {
        self.entries.insert(name.to_owned(), (Kind::Template, text.into()));
    }

    /// A caller's parameters. Those named like a prompt may refer to the others.
    pub fn requested(&mut self, parameters: &Parameters) {
        let kind = |name: &str| {
            if name.contains("prompt") && !name.ends_with(".output") { Kind::Prompt } else { Kind::Text }
        };
        self.entries
            .extend(parameters.iter().map(|(name, value)| (name.clone(), (kind(name), value.clone()))));
    }

    /// As it was written.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries.get(name).map(|(_, value)| value.as_str())
    }

    pub fn remove(&mut self, name: &str) {
        self.entries.shift_remove(name);
    }

    /// With its placeholders filled.
    pub fn filled(&self, name: &str) -> Result<String> {
        let filling = Filling::of(self);
        let slot = Slot { name: name.to_owned(), default: Some(String::new()) };
        filling.finish(filling.value(&slot, 0)?.unwrap_or_default().into_owned())
    }

    /// These values, over the connector's own.
    pub(super) fn over(&self, connector: &Connector) -> Self {
        let mut all = Self { unfilled: self.unfilled.clone(), ..Self::default() };
        all.entries.extend(
            connector.parameters.iter().map(|(name, value)| (name.clone(), (Kind::Default, value.clone()))),
        );
        all.entries.extend(self.entries.clone());
        let unescaped = all.get("no_escape_params").unwrap_or_default().to_owned();
        for name in unescaped.split(',') {
            if let Some((kind @ (Kind::Text | Kind::Prompt), _)) = all.entries.get_mut(name.trim()) {
                *kind = Kind::Fragment;
            }
        }
        all
    }

    /// `text` with every placeholder that has a value or a default filled.
    pub(super) fn with_defaults(&self, text: &str) -> Result<String> {
        let filling = Filling::of(self);
        Ok(filling.splice(text, 0)?.fill_text(&|slot| filling.value(slot, 0))?)
    }

    pub(super) fn body(&self, template: &str) -> Result<String> {
        let mut template = template.to_owned();
        for slot in Template::parse(&template)
            .slots()
            .filter(|slot| slot.default.as_deref() == Some("null") && self.get(&slot.name).is_none())
        {
            template = template.replace(&format!("\"${{parameters.{}:-null}}\"", slot.name), "null");
        }
        let filling = Filling::of(self);
        let body =
            filling.finish(filling.splice(&template, 0)?.fill_json(&|slot| filling.value(slot, 0))?)?;
        match serde_json::Deserializer::from_str(&body).into_iter::<IgnoredAny>().find_map(Result::err) {
            Some(error) => Err(Error::invalid(format!("Invalid payload: {} ({error})", excerpt(&body)))),
            None => Ok(body),
        }
    }

    /// A call's value may hold slashes, but cannot climb, or start a query.
    pub(super) fn url(&self, template: &str) -> Result<Url> {
        let filling = Filling::of(self);
        let escaped = |slot: &Slot| {
            let Some(value) = filling.value(slot, 0)? else { return Ok(None) };
            if value.split('/').any(|part| part == "..") {
                return Err(FillError::UnsafeSegment { name: slot.name.clone(), value: value.into_owned() });
            }
            Ok(Some(uri::query_value(&value).to_string().replace("%2F", "/").replace("%3A", ":").into()))
        };
        let text = filling.finish(filling.splice(template, 0)?.fill_text(&escaped)?)?;
        Url::parse(&text)
            .map_err(|error| Error::invalid(format!("The connector's URL cannot be used: {error}")))
    }

    /// The connector's own parameters win here, and they alone can fill a header that signs in or routes.
    pub(super) fn headers(
        &self,
        templates: &Parameters,
        connector: &Connector,
        credential: &Parameters,
    ) -> Result<HeaderMap> {
        let header = |(name, template): (&String, &String)| {
            let guarded = ["auth", "key", "token", "cookie", "host", "forwarded"]
                .iter()
                .any(|word| name.to_ascii_lowercase().contains(word));
            let text = Template::parse_with_bare_names(template).fill_text(&|slot| {
                Ok(match slot.name.strip_prefix("credential.") {
                    Some(key) => credential.get(key).map(|secret| secret.trim().into()),
                    None => connector
                        .parameters
                        .get(&slot.name)
                        .map(String::as_str)
                        .or(self.get(&slot.name).filter(|_| !guarded))
                        .map(Cow::from),
                })
            })?;
            let value = HeaderValue::from_str(&text).ok().filter(|value| value.len() <= MAX_HEADER);
            let (name, mut value) = HeaderName::try_from(name).ok().zip(value).ok_or_else(|| {
                Error::invalid(format!(
                    "The header [{}] has a control character, or is over 8 KB.",
                    excerpt(name)
                ))
            })?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        templates.iter().map(header).collect()
    }
}

/// One template being filled.
struct Filling<'a> {
    values: &'a Values,
    missing: RefCell<IndexSet<String>>,
    /// Shared by the whole expansion, so that templates of templates cannot multiply the work.
    budget: Cell<usize>,
}

impl<'a> Filling<'a> {
    fn of(values: &'a Values) -> Self {
        Self { values, missing: RefCell::default(), budget: Cell::new(limits::get().template_size) }
    }

    fn entry(&self, slot: &Slot, depth: usize) -> Result<Option<&'a (Kind, String)>, FillError> {
        let entry =
            self.values.entries.get(slot.name.trim_end_matches(".toString()")).filter(|_| depth < MAX_CHAIN);
        self.budget.set(
            self.budget
                .get()
                .checked_sub(entry.map_or(1, |(_, value)| value.len()))
                .ok_or(FillError::TooLarge)?,
        );
        Ok(entry)
    }

    /// Parses `text`, with fragments and the connector's defaults written into it.
    fn splice(&self, text: &str, depth: usize) -> Result<Template, FillError> {
        let mut pieces = Vec::new();
        for piece in Template::parse(text).pieces {
            let kind =
                piece.as_slot().and_then(|slot| self.values.entries.get(&slot.name)).map(|(kind, _)| kind);
            let entry = piece
                .as_slot()
                .filter(|_| matches!(kind, Some(Kind::Fragment | Kind::Default)))
                .map(|slot| self.entry(slot, depth));
            match entry.transpose()?.flatten() {
                Some((Kind::Default, text)) => pieces.extend(self.splice(text, depth + 1)?.pieces),
                Some((_, json)) => pieces.push(Piece::Literal(json.clone())),
                None => pieces.push(piece),
            }
        }
        Ok(Template::joining(pieces))
    }

    fn value(&self, slot: &Slot, depth: usize) -> Result<Option<Cow<'a, str>>, FillError> {
        let as_written =
            |slot: &Slot| slot.default.is_none().then(|| format!("${{parameters.{}}}", slot.name).into());
        Ok(match self.entry(slot, depth)? {
            Some((Kind::Text | Kind::Fragment, text)) => {
                let left = self
                    .values
                    .unfilled
                    .iter()
                    .filter(|name| text.contains(&format!("${{parameters.{name}}}")));
                self.missing.borrow_mut().extend(left.cloned());
                Some(text.into())
            }
            Some((Kind::Prompt, text)) => {
                let lookup = |inner: &Slot| {
                    if inner.name != slot.name && self.values.get(&inner.name).is_some() {
                        self.value(inner, depth + 1)
                    } else {
                        Ok(as_written(inner))
                    }
                };
                Some(self.splice(text, depth + 1)?.fill(&lookup)?.into())
            }
            Some((_, text)) => {
                Some(self.splice(text, depth + 1)?.fill(&|inner| self.value(inner, depth + 1))?.into())
            }
            None => as_written(slot).inspect(|_| self.missing.borrow_mut().extend([slot.name.clone()])),
        })
    }

    fn finish(&self, text: String) -> Result<String> {
        let missing = Vec::from_iter(self.missing.take());
        if missing.is_empty()
            || self
                .values
                .get("skip_validating_missing_parameters")
                .is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        {
            return Ok(text);
        }
        Err(Error::invalid(format!(
            "Some parameter placeholder not filled in payload: {}",
            missing.join(", ")
        )))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn any_text_reaches_the_model_unchanged(text in r#"(\PC|["'\\\n{}\[\]]|\$\{parameters\.(prompt|line|x)\})*"#) {
    let mut values = Values::default();
    values.text("line", &text);
    values.template("prompt", "Log: ${parameters.line}");
    values.fragment("_chat_history", format!("{}, ", json!(text)));
    values.template("messages", r#"[${parameters._chat_history:-}{"content":"${parameters.prompt}"}]"#);
    let mut connector = Connector::default();
    connector.parameters.insert("ask".into(), r"Human:\n${parameters.prompt}".into());
    let body = values.over(&connector).body(r#"{"a":"${parameters.ask}","b":${parameters.messages}}"#).unwrap();
    let expected = json!({"a": format!("Human:\nLog: {text}"), "b": [text, {"content": format!("Log: {text}")}]});
    prop_assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), expected);
    }
    }

    #[test]
    fn a_template_that_fills_itself_ends() {
        let mut values = Values::default();
        values.template("a", "${parameters.a}".repeat(9));
        assert!(values.body(r#""${parameters.a}""#).unwrap_err().message.contains("--max-template-size"));
    }

    #[test]
    fn a_value_stays_inside_the_path() {
        let url = |value| {
            let mut values = Values::default();
            values.text("path", value);
            values.url("https://a.example/v1/${parameters.path}").map(String::from).ok()
        };
        assert_eq!(url("m:1/x?y#z").unwrap(), "https://a.example/v1/m:1/x%3Fy%23z");
        assert_eq!(url("a/../../admin"), None);
    }
}
