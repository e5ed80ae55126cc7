//! Ready-made connectors for the providers that a unified `model` or the settings can name.

use serde_json::{Value, json};

use super::Connector;
use super::connector::{Action, ClientConfig};
use crate::core::error::{Error, Result};
use crate::expr::fields::Parameters;
use crate::expr::uri;
use crate::llm::Interface;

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

/// The member of a credential that holds the provider's key.
pub fn key_name(interface: Interface) -> &'static str {
    match interface {
        Interface::OpenAi => "openai_api_key",
        Interface::Gemini => "gemini_api_key",
        Interface::Anthropic => "anthropic_api_key",
        Interface::Bedrock | Interface::DeepSeek => "secret_key",
    }
}

/// `options` are the `model_parameters`. Its `base_url` stands in for the provider's own host.
pub fn connector(
    interface: Interface,
    model: &str,
    options: &Parameters,
    credential: &Parameters,
) -> Result<Connector> {
    let region = options.get("region").or(credential.get("region")).map_or("us-east-1", String::as_str);
    let key = format!("${{credential.{}}}", key_name(interface));
    let (in_path, quoted) = (uri::query_value(model), json!(model));
    let numbers = |names: &[(&str, &str)]| -> Result<serde_json::Map<String, Value>> {
        let given = names.iter().filter_map(|(ours, theirs)| Some((*ours, *theirs, options.get(*ours)?)));
        given
            .map(|(ours, theirs, text)| {
                Ok((
                    theirs.to_owned(),
                    serde_json::from_str::<serde_json::Number>(text)
                        .map_err(|_| Error::bad_parameter(ours, text, "expected a number"))?
                        .into(),
                ))
            })
            .collect()
    };
    let members = |members: serde_json::Map<String, Value>| {
        members.iter().map(|(name, value)| format!(",\"{name}\":{value}")).collect::<String>()
    };
    let turns = format!(
        "${{parameters._chat_history:-}}{}${{parameters._interactions:-}}",
        interface.message(true, "${parameters.prompt}")
    );
    let system = r#""${parameters.system_prompt:-Be helpful.}""#;
    let (host, path, headers, body) = match interface {
        Interface::OpenAi => {
            let mut more = numbers(&[
                ("max_tokens", "max_completion_tokens"),
                ("temperature", "temperature"),
                ("top_p", "top_p"),
            ])?;
            more.extend(
                options.get("reasoning_effort").map(|effort| ("reasoning_effort".to_owned(), json!(effort))),
            );
            let body = format!(
                r#""model":{quoted},"messages":[{{"role":"system","content":{system}}},{turns}]{}"#,
                members(more)
            );
            (
                "https://api.openai.com".to_owned(),
                "v1/chat/completions".to_owned(),
                vec![("authorization", format!("Bearer {key}"))],
                body,
            )
        }
        Interface::Anthropic => {
            let mut more =
                numbers(&[("max_tokens", "max_tokens"), ("temperature", "temperature"), ("top_p", "top_p")])?;
            more.entry("max_tokens").or_insert(4096.into());
            let body = format!(r#""model":{quoted},"system":{system},"messages":[{turns}]{}"#, members(more));
            (
                "https://api.anthropic.com".to_owned(),
                "v1/messages".to_owned(),
                vec![("x-api-key", key), ("anthropic-version", "2023-06-01".to_owned())],
                body,
            )
        }
        Interface::Gemini => {
            let config = json!(numbers(&[
                ("max_tokens", "maxOutputTokens"),
                ("temperature", "temperature"),
                ("top_p", "topP")
            ])?);
            let body = format!(
                r#""systemInstruction":{{"parts":[{{"text":{system}}}]}},"contents":[{turns}],"generationConfig":{config}"#
            );
            (
                "https://generativelanguage.googleapis.com".to_owned(),
                format!("v1beta/models/{in_path}:generateContent"),
                vec![("x-goog-api-key", key)],
                body,
            )
        }
        Interface::Bedrock | Interface::DeepSeek => {
            let config = json!(numbers(&[
                ("max_tokens", "maxTokens"),
                ("temperature", "temperature"),
                ("top_p", "topP")
            ])?);
            let body =
                format!(r#""system":[{{"text":{system}}}],"messages":[{turns}],"inferenceConfig":{config}"#);
            (
                format!("https://bedrock-runtime.{}.amazonaws.com", uri::query_value(region)),
                format!("model/{in_path}/converse"),
                Vec::new(),
                body,
            )
        }
    };
    let signed = interface == Interface::Bedrock;
    // A local server needs no key.
    let headers = headers
        .into_iter()
        .filter(|(_, value)| !value.contains("${") || credential.contains_key(key_name(interface)));
    let action = Action {
        action_type: "PREDICT".to_owned(),
        method: "POST".to_owned(),
        url: joined(options.get("base_url").unwrap_or(&host), &path),
        headers: headers.map(|(name, value)| (name.to_owned(), value)).collect(),
        request_body: Some(format!("{{{body}${{parameters.tool_configs:-}}}}")),
        ..Action::default()
    };
    let scope = [("region", region), ("service_name", "bedrock")].into_iter().filter(|_| signed);
    Ok(Connector {
        name: interface.name().to_owned(),
        version: "1".to_owned(),
        protocol: if signed { "aws_sigv4" } else { "http" }.to_owned(),
        parameters: scope
            .chain([("parallel_tool_calls", "true"), ("_llm_interface", interface.name())])
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
        actions: vec![action],
        client_config: Some(ClientConfig {
            max_retry_times: 3,
            read_timeout: 600,
            retry_backoff_policy: "exponential_equal_jitter".to_owned(),
            ..ClientConfig::default()
        }),
        ..Connector::default()
    })
}

/// People give a server's URL bare, with `/v1`, or whole.
fn joined(base: &str, path: &str) -> String {
    let (base, (version, rest)) =
        (base.trim().trim_end_matches('/'), path.split_once('/').unwrap_or_default());
    let is_bare = base.split_once("://").is_some_and(|(_, host)| !host.contains('/'));
    match base.ends_with(rest) {
        true => base.to_owned(),
        false if is_bare || version == "model" => format!("{base}/{path}"),
        false => format!("{base}/{rest}"),
    }
}
