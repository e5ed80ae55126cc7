//! Ready-made connectors for the providers that a unified `model` or the settings can name.

use serde_json::{Map, Number, Value, json};

use super::client_config::{BackoffPolicy, ClientConfig};
use super::connector::{Action, Connector, Protocol};
use super::credential::Credential;
use super::remote::REQUEST_FIELDS;
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::uri;
use crate::llm::{Interface, Message};

const PROVIDERS: [(&str, Interface); 4] = [
    ("openai/v1/chat/completions", Interface::OpenAi),
    ("bedrock/converse", Interface::Bedrock),
    ("gemini/v1beta/generatecontent", Interface::Gemini),
    ("anthropic/v1/messages", Interface::Anthropic),
];

/// A provider's name may be cut short at a slash: `openai`.
pub fn provider(name: &str) -> Result<Interface> {
    let name = name.trim().to_ascii_lowercase();
    let found = PROVIDERS.iter().find(|(known, _)| *known == name || known.starts_with(&format!("{name}/")));
    found.map(|(_, interface)| *interface).ok_or_else(|| {
        Error::invalid(format!(
            "Unknown model provider type. Use one of [{}]",
            PROVIDERS.map(|(name, _)| name).join(", ")
        ))
    })
}

/// Returns the member of a credential that holds the provider's key.
pub fn key_name(interface: Interface) -> &'static str {
    match interface {
        Interface::OpenAi => "openai_api_key",
        Interface::Gemini => "gemini_api_key",
        Interface::Anthropic => "anthropic_api_key",
        Interface::Bedrock | Interface::DeepSeek => "secret_key",
    }
}

/// The parameter that says how many tokens a model's context holds.
pub const CONTEXT_TOKENS: &str = "context_tokens";

/// The parameter that holds the question as a whole message, so that a run can replace it with one that has images.
pub const QUESTION_MESSAGE: &str = "_question";

/// What differs between the providers' requests.
struct Preset {
    host: String,
    path: String,
    /// The header that carries the key, and what comes before the key in it.
    key_header: Option<(&'static str, &'static str)>,
    other_headers: &'static [(&'static str, &'static str)],
    /// The members of the request's body, as a template.
    members: String,
}

const SYSTEM_PROMPT: &str = r#""${parameters.system_prompt:-Be helpful.}""#;

/// `options` are the `model_parameters`. Its `base_url` stands in for the provider's own host.
pub fn connector(
    interface: Interface,
    model: &str,
    options: &Parameters,
    credential: &Credential,
) -> Result<Connector> {
    let region =
        options.get("region").map(String::as_str).or(credential.expose("region")).unwrap_or("us-east-1");
    let question = interface.provider().message(Message::User("${parameters.prompt}"));
    let turns = format!(
        "${{parameters._chat_history:-}}${{parameters.{QUESTION_MESSAGE}}}${{parameters._interactions:-}}"
    );
    let preset = match interface {
        Interface::OpenAi => openai(model, options, &turns)?,
        Interface::Anthropic => anthropic(model, options, &turns)?,
        Interface::Gemini => gemini(model, options, &turns)?,
        Interface::Bedrock | Interface::DeepSeek => bedrock(model, options, &turns, region)?,
    };

    let mut headers = Parameters::new();
    // A local server needs no key.
    if let Some((name, scheme)) = preset.key_header
        && let Some(key) =
            [key_name(interface), "api_key"].into_iter().find(|key| credential.expose(key).is_some())
    {
        headers.insert(name.to_owned(), format!("{scheme}${{credential.{key}}}"));
    }
    headers.extend(owned(preset.other_headers));

    let is_signed = interface == Interface::Bedrock;
    let mut parameters = Parameters::new();
    if is_signed {
        parameters.extend(owned(&[("region", region), ("service_name", "bedrock")]));
    }
    parameters.extend(owned(&[("parallel_tool_calls", "true"), ("_llm_interface", interface.name())]));
    parameters.insert(QUESTION_MESSAGE.to_owned(), question.to_string());

    if let Some(fields) = options.get("request_fields") {
        let object = serde_json::from_str::<Map<_, _>>(fields);
        object.map_err(|_| Error::bad_parameter("request_fields", fields, "expected a JSON object"))?;
        parameters.insert(REQUEST_FIELDS.to_owned(), fields.clone());
    }
    parameters
        .extend(options.get_key_value(CONTEXT_TOKENS).map(|(name, tokens)| (name.clone(), tokens.clone())));

    let action = Action {
        action_type: "PREDICT".to_owned(),
        method: "POST".to_owned(),
        url: joined(options.get("base_url").unwrap_or(&preset.host), &preset.path),
        headers,
        request_body: Some(format!("{{{}${{parameters.tool_configs:-}}}}", preset.members)),
        ..Action::default()
    };
    Ok(Connector {
        name: interface.name().to_owned(),
        version: "1".to_owned(),
        protocol: if is_signed { Protocol::AwsSigv4 } else { Protocol::Http },
        parameters,
        actions: vec![action],
        client_config: Some(ClientConfig {
            max_retry_times: 3,
            read_timeout: 600,
            retry_backoff_policy: BackoffPolicy::ExponentialEqualJitter,
            ..ClientConfig::default()
        }),
        ..Connector::default()
    })
}

fn openai(model: &str, options: &Parameters, turns: &str) -> Result<Preset> {
    let mut tuning = tuning(options, "max_completion_tokens", "top_p")?;
    if let Some(effort) = options.get("reasoning_effort") {
        tuning.insert("reasoning_effort".to_owned(), json!(effort));
    }
    // Azure takes only tokens of Entra ID as bearers on these routes.
    let is_azure = options.get("base_url").is_some_and(|url| url.contains("/openai/deployments/"));
    let messages = format!(r#"[{{"role":"system","content":{SYSTEM_PROMPT}}},{turns}]"#);
    Ok(Preset {
        host: "https://api.openai.com".to_owned(),
        path: "v1/chat/completions".to_owned(),
        key_header: Some(if is_azure { ("api-key", "") } else { ("authorization", "Bearer ") }),
        other_headers: &[],
        members: format!(r#""model":{},"messages":{messages}{}"#, json!(model), more_members(&tuning)),
    })
}

fn anthropic(model: &str, options: &Parameters, turns: &str) -> Result<Preset> {
    let mut tuning = tuning(options, "max_tokens", "top_p")?;
    tuning.entry("max_tokens").or_insert(4096.into());
    Ok(Preset {
        host: "https://api.anthropic.com".to_owned(),
        path: "v1/messages".to_owned(),
        key_header: Some(("x-api-key", "")),
        other_headers: &[("anthropic-version", "2023-06-01")],
        members: format!(
            r#""model":{},"system":{SYSTEM_PROMPT},"messages":[{turns}]{}"#,
            json!(model),
            more_members(&tuning)
        ),
    })
}

fn gemini(model: &str, options: &Parameters, turns: &str) -> Result<Preset> {
    let tuning = json!(tuning(options, "maxOutputTokens", "topP")?);
    let system = format!(r#"{{"parts":[{{"text":{SYSTEM_PROMPT}}}]}}"#);
    Ok(Preset {
        host: "https://generativelanguage.googleapis.com".to_owned(),
        path: format!("v1beta/models/{}:generateContent", uri::query_value(model)),
        key_header: Some(("x-goog-api-key", "")),
        other_headers: &[],
        members: format!(r#""systemInstruction":{system},"contents":[{turns}],"generationConfig":{tuning}"#),
    })
}

fn bedrock(model: &str, options: &Parameters, turns: &str, region: &str) -> Result<Preset> {
    let tuning = json!(tuning(options, "maxTokens", "topP")?);
    Ok(Preset {
        host: format!("https://bedrock-runtime.{}.amazonaws.com", uri::query_value(region)),
        path: format!("model/{}/converse", uri::query_value(model)),
        key_header: None,
        other_headers: &[],
        members: format!(
            r#""system":[{{"text":{SYSTEM_PROMPT}}}],"messages":[{turns}],"inferenceConfig":{tuning}"#
        ),
    })
}

/// Returns the options that tune a model, under the provider's own names for them.
fn tuning(options: &Parameters, max_tokens: &str, top_p: &str) -> Result<Map<String, Value>> {
    let mut tuning = Map::new();
    for (ours, theirs) in [("max_tokens", max_tokens), ("temperature", "temperature"), ("top_p", top_p)] {
        if let Some(text) = options.get(ours) {
            let number: Number = serde_json::from_str(text)
                .map_err(|_| Error::bad_parameter(ours, text, "expected a number"))?;
            tuning.insert(theirs.to_owned(), number.into());
        }
    }
    Ok(tuning)
}

/// Writes members that follow others in an object, so each comes after a comma.
fn more_members(members: &Map<String, Value>) -> String {
    members.iter().map(|(name, value)| format!(",\"{name}\":{value}")).collect()
}

fn owned(pairs: &[(&str, &str)]) -> Parameters {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

/// Adds the API's path to a server's URL, which people give bare, with `/v1`, or whole, and perhaps with a query.
fn joined(base: &str, path: &str) -> String {
    if let Some((base, query)) = base.trim().split_once('?') {
        return format!("{}?{query}", joined(base, path));
    }
    let base = base.trim().trim_end_matches('/');
    let (version, rest) = path.split_once('/').unwrap_or_default();
    let is_bare = base.split_once("://").is_some_and(|(_, host)| !host.contains('/'));
    if base.ends_with(rest) {
        base.to_owned()
    } else if is_bare || version == "model" {
        format!("{base}/{path}")
    } else {
        format!("{base}/{rest}")
    }
}
