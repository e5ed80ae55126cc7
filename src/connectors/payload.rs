//! Fills a connector's URL, headers and body. A value is escaped exactly once, for where it lands.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexSet;
use serde::de::IgnoredAny;
use url::Url;

use super::connector::{Action, Connector};
use super::credential::Credential;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::limits::LONGEST_URL;
use crate::expr::parameters::Parameters;
use crate::expr::template::{Expansion, FillError, Origin, Purpose, Slot, Template, Variables};
use crate::expr::uri;

const LONGEST_HEADER: usize = 8 << 10;
/// A header with one of these words in its name signs in or routes, so no call's value may fill it.
const GUARDED_HEADERS: [&str; 6] = ["auth", "key", "token", "cookie", "host", "forwarded"];

/// The values of one call, over the connector's own parameters.
pub struct Payload<'a> {
    connector: &'a Connector,
    variables: Variables<'a>,
}

impl<'a> Payload<'a> {
    pub fn new(connector: &'a Connector, call: &'a Variables<'a>) -> Self {
        let mut variables = call.over(Origin::ConnectorDefault, &connector.parameters);
        let unescaped = variables.get("no_escape_params").unwrap_or_default().to_owned();
        for name in unescaped.split(',').map(str::trim) {
            // What a model wrote never becomes syntax, whatever the list says.
            let winner = variables.candidates(name).next().map(|(origin, json)| (origin, json.to_owned()));
            if let Some((Origin::Caller | Origin::Prompt | Origin::Step, json)) = winner {
                variables.set(Origin::Fragment, name, json);
            }
        }
        Self { connector, variables }
    }

    /// Returns a parameter as it was written.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)
    }

    /// Returns `template` with every placeholder filled that has a value or a default.
    pub fn partly_filled(&self, template: &str) -> Result<String> {
        let expansion = Expansion::new(&self.variables, Purpose::ConnectorUrl);
        let lookup = |slot: &Slot| expansion.value_or_placeholder(slot, &[]);
        Ok(expansion.parse(template, &[])?.fill_text(&lookup, self.variables.size_limit)?)
    }

    /// Returns the values that the call itself puts into a URL.
    pub(super) fn values_in(&self, url: &str) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for slot in Template::parse(url).slots() {
            let Some((origin, text)) = self.variables.candidates(&slot.name).next() else { continue };
            if origin != Origin::ConnectorDefault {
                let expansion = Expansion::new(&self.variables, Purpose::ConnectorUrl);
                values.push(expansion.expand(origin, text, &[&slot.name])?.into_owned());
            }
        }
        Ok(values)
    }

    /// Returns the `question`, if the request uses it and nothing else of the caller's can get into the request.
    pub(super) fn lone_question(&self, action: &Action) -> Option<&str> {
        let body = action.request_body.as_deref()?;
        if action.pre_process_function.is_some() || self.get("input_processors").is_some() {
            return None;
        }
        let mut used = IndexSet::new();
        let mut templates = vec![body, &action.url];
        while let Some(template) = templates.pop() {
            for Slot { name, .. } in Template::parse(template).slots() {
                if !used.insert(name.clone()) || name == "question" {
                    continue;
                }
                for (origin, text) in self.variables.candidates(name) {
                    let is_callers = matches!(origin, Origin::Caller | Origin::Prompt | Origin::Model)
                        || name.ends_with("chat_history");
                    if is_callers && !text.is_empty() {
                        return None;
                    }
                    if origin.makes_template(text) {
                        templates.push(text);
                    }
                }
            }
        }
        self.get("question").filter(|_| used.contains("question"))
    }

    pub fn body(&self, template: &str) -> Result<String> {
        // Upstream's blueprints write `"${parameters.name:-null}"` for a string that may be null.
        let mut template = template.to_owned();
        for slot in Template::parse(&template).slots() {
            if slot.default.as_deref() == Some("null") && self.get(&slot.name).is_none() {
                template = template.replace(&format!("\"${{parameters.{}:-null}}\"", slot.name), "null");
            }
        }
        // Upstream's tutorials put `_tools` into a request through a `tool_configs` that the caller gives.
        let mut variables = self.variables.borrowed();
        if let Some(members) = self.nested_tools() {
            variables.set(Origin::Fragment, "tool_configs", members);
        }
        let expansion = Expansion::new(&variables, Purpose::ConnectorBody);
        let lookup = |slot: &Slot| expansion.value_or_placeholder(slot, &[]);
        let body = expansion.parse(&template, &[])?.fill_json(&lookup, self.variables.size_limit)?;
        require_filled(expansion, &self.variables)?;
        match serde_json::Deserializer::from_str(&body).into_iter::<IgnoredAny>().find_map(Result::err) {
            Some(error) => Err(Error::invalid(format!("Invalid payload: {} ({error})", excerpt(&body)))),
            None => Ok(body),
        }
    }

    fn nested_tools(&self) -> Option<String> {
        let fragment =
            |name| self.variables.candidates(name).next().filter(|(origin, _)| *origin == Origin::Fragment);
        let ((_, members), (_, tools)) = (fragment("tool_configs")?, fragment("_tools")?);
        let places = ["[${parameters._tools:-}]", "[${parameters._tools}]"];
        let place = places.into_iter().find(|place| members.contains(place))?;
        // Where the members are JSON already, the placeholder is only text in a tool's description.
        serde_json::from_str::<IgnoredAny>(&format!("{{\"\":0{members}}}")).err()?;
        Some(members.replacen(place, &format!("[{tools}]"), 1))
    }

    /// A call's value may hold slashes, as models' names do, but it cannot climb, start a query or change the host.
    pub fn url(&self, template: &str) -> Result<Url> {
        let url = fill_url(&self.variables, template)?;
        let nothing = Variables::new(self.variables.size_limit);
        let own = fill_url(&nothing.over(Origin::ConnectorDefault, &self.connector.parameters), template);
        if own.is_ok_and(|own| own.origin() != url.origin()) {
            return Err(Error::invalid(
                "A call's parameters cannot change the connector's host, which is sent its credentials.",
            ));
        }
        Ok(url)
    }

    /// In a header, the connector's own parameters outrank the call's.
    pub fn headers(&self, templates: &Parameters, credential: &Credential) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, template) in templates {
            let is_guarded = GUARDED_HEADERS.iter().any(|word| name.to_ascii_lowercase().contains(word));
            let lookup = |slot: &Slot| {
                let value = match slot.name.strip_prefix("credential.") {
                    Some(key) => credential.expose(key).map(str::trim),
                    None => {
                        let own = self.connector.parameters.get(&slot.name).map(String::as_str);
                        own.or(self.get(&slot.name).filter(|_| !is_guarded))
                    }
                };
                Ok(value.map(Cow::from))
            };
            let text =
                Template::parse_with_bare_names(template).fill_text(&lookup, self.variables.size_limit)?;
            let value = HeaderValue::from_str(&text).ok().filter(|value| value.len() <= LONGEST_HEADER);
            let (name, mut value) = HeaderName::try_from(name).ok().zip(value).ok_or_else(|| {
                Error::invalid(format!(
                    "The header [{}] has a control character, or is over 8 KB.",
                    excerpt(name)
                ))
            })?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(headers)
    }
}

fn fill_url(variables: &Variables, template: &str) -> Result<Url> {
    let expansion = Expansion::new(variables, Purpose::ConnectorUrl);
    let escaped = |slot: &Slot| {
        let Some(value) = expansion.value_or_placeholder(slot, &[])? else { return Ok(None) };
        // A single dot is refused too, because it makes two beside another value or a dot of the template's.
        if value.split('/').any(|segment| segment == "." || segment == "..") {
            return Err(FillError::UnsafeSegment { name: slot.name.clone(), value: value.into_owned() });
        }
        Ok(Some(uri::query_value(&value).to_string().replace("%2F", "/").replace("%3A", ":").into()))
    };
    let text = expansion.parse(template, &[])?.fill_text(&escaped, variables.size_limit)?;
    require_filled(expansion, variables)?;
    if text.len() > LONGEST_URL {
        return Err(Error::new(
            Code::UriTooLong,
            format!("The connector's URL is longer than {LONGEST_URL} bytes."),
        ));
    }
    Url::parse(&text).map_err(|error| Error::invalid(format!("The connector's URL cannot be used: {error}")))
}

/// Returns a variable with its placeholders filled, as it would go into a body.
pub fn filled(variables: &Variables, name: &str) -> Result<String> {
    let expansion = Expansion::new(variables, Purpose::ConnectorBody);
    let value = expansion.value(&Slot { name: name.to_owned(), default: None }, &[])?;
    require_filled(expansion, variables)?;
    Ok(value.unwrap_or_default().into_owned())
}

/// Returns every variable with its origin and its text. A template that could be filled is plain text
/// from then on, and only one that still has placeholders keeps [`Origin::Author`].
pub fn filled_where_possible(variables: &Variables) -> Result<Vec<(String, Origin, String)>> {
    let names: IndexSet<_> = variables.layers().flat_map(|(_, values)| values.keys()).collect();
    let mut all = Vec::new();
    for name in names {
        let Some((origin, text)) = variables.candidates(name).next() else { continue };
        let expansion = Expansion::new(variables, Purpose::ConnectorBody);
        let filled = expansion.expand(origin, text, &[name])?.into_owned();
        let origin = match origin {
            Origin::Fragment => origin,
            _ if expansion.into_missing().is_empty() => Origin::Step,
            _ => Origin::Author,
        };
        all.push((name.clone(), origin, filled));
    }
    Ok(all)
}

fn require_filled(expansion: Expansion, variables: &Variables) -> Result<()> {
    let missing = Vec::from_iter(expansion.into_missing());
    let is_waived = variables
        .get("skip_validating_missing_parameters")
        .is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
    if missing.is_empty() || is_waived {
        return Ok(());
    }
    Err(Error::invalid(format!("Some parameter placeholder not filled in payload: {}", missing.join(", "))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn variables(values: &[(Origin, &str, &str)]) -> Variables<'static> {
        let mut variables = Variables::new(1 << 20);
        for (origin, name, value) in values {
            variables.set(*origin, name, *value);
        }
        variables
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn any_text_reaches_the_model_unchanged(text in r#"(\PC|["'\\\n{}\[\]]|\$\{parameters\.(prompt|line|x)\})*"#) {
            let call = variables(&[
                (Origin::Caller, "line", &text),
                (Origin::Author, "prompt", "Log: ${parameters.line}"),
                (Origin::Fragment, "_chat_history", &format!("{}, ", json!(text))),
                (Origin::Author, "messages", r#"[${parameters._chat_history:-}{"content":"${parameters.prompt}"}]"#),
            ]);
            let mut connector = Connector::default();
            connector.parameters.insert("ask".into(), r"Human:\n${parameters.prompt}".into());
            let body = Payload::new(&connector, &call).body(r#"{"a":"${parameters.ask}","b":${parameters.messages}}"#).unwrap();
            let expected = json!({"a": format!("Human:\nLog: {text}"), "b": [text, {"content": format!("Log: {text}")}]});
            prop_assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), expected);
        }

        #[test]
        fn no_value_leaves_its_place_in_the_path(value in r"([./?#\\@]|%2[eEfF]|a){1,8}") {
            let call = variables(&[(Origin::Caller, "model", &value), (Origin::Caller, "no_escape_params", "model")]);
            if let Ok(url) = Payload::new(&Connector::default(), &call).url("https://a.example/v1/${parameters.model}${parameters.model}/chat") {
                prop_assert!(url.as_str().starts_with("https://a.example/v1/") && url.path().ends_with("/chat"), "{}", url);
                prop_assert_eq!((url.query(), url.fragment()), (None, None));
            }
        }
    }

    #[test]
    fn a_template_that_fills_itself_is_missing_a_value() {
        let call = variables(&[(Origin::Author, "a", &"${parameters.a}".repeat(9))]);
        let error = Payload::new(&Connector::default(), &call).body(r#""${parameters.a}""#).unwrap_err();
        assert_eq!(error.message, "Some parameter placeholder not filled in payload: a");
    }

    #[test]
    fn a_models_name_may_hold_slashes_and_colons() {
        let call = variables(&[(Origin::Caller, "path", "m:1/x?y#z")]);
        let url = Payload::new(&Connector::default(), &call).url("https://a.example/v1/${parameters.path}");
        assert_eq!(url.unwrap().as_str(), "https://a.example/v1/m:1/x%3Fy%23z");
    }
}
