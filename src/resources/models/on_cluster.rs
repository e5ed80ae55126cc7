//! Calls the models and connectors that only the cluster's own ML Commons has, as the caller.

use serde_json::{Value, json};

use crate::cluster::{Request, Session, ml_commons};
use crate::connectors::presets::QUESTION_MESSAGE;
use crate::connectors::{Prediction, escaped, payload, predictions_in, reply_of};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::json::parse_tree;
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};
use crate::llm::{Interface, Message};

pub async fn ask(model_id: &str, variables: &Variables<'_>, session: &Session) -> Result<Value> {
    let body = json!({"parameters": parameters(variables)?});
    first_reply(predict(model_id, None, &body, session).await?)
}

pub async fn predict(
    model_id: &str,
    function: Option<&str>,
    body: &Value,
    session: &Session,
) -> Result<Vec<Prediction>> {
    match session.on_default_cluster().predict(model_id, function, body).await {
        Ok(reply) => read(&reply),
        Err(error) if matches!(error.code, Code::RouteAbsent | Code::RouteBlocked | Code::IndexMissing) => {
            Err(Error::not_found("Failed to find model"))
        }
        Err(error) if error.is_silence() => Err(error.during(format!(
            "The model [{}] is not one of masthand's, so the cluster was asked",
            excerpt(model_id)
        ))),
        Err(error) => Err(error),
    }
}

/// Registers a model with the cluster, and returns its ID.
pub async fn register(request: &Value, session: &Session) -> Result<String> {
    let request = Request::post(ml_commons::route("models/_register", &[])?, request);
    let reply = session.fetch::<Value>(request).await;
    let reply = reply
        .map_err(|error| error.during("The cluster did not register the agent's model (--models cluster)"))?;
    let id = reply["model_id"].as_str().map(str::to_owned);
    id.ok_or_else(|| Error::new(Code::BadReply, "The cluster gave the agent's model no ID."))
}

/// ML Commons has no route for a connector's action, other than its own ConnectorTool.
pub async fn call_connector(
    id: &str,
    action: &str,
    variables: &Variables<'_>,
    session: &Session,
) -> Result<Value> {
    let mut parameters = parameters(variables)?;
    parameters.insert("connector_id".to_owned(), id.to_owned());
    parameters.insert("connector_action".to_owned(), action.to_owned());
    let route = ml_commons::route("tools/_execute/ConnectorTool", &[])?;
    let request = Request::post(route, &json!({"parameters": parameters}));
    first_reply(read(&session.on_default_cluster().fetch(request).await?)?)
}

fn read(reply: &Value) -> Result<Vec<Prediction>> {
    predictions_in(reply).ok_or_else(|| {
        let message = format!("The cluster's reply is no prediction: {}", excerpt(&reply.to_string()));
        Error::new(Code::BadReply, message)
    })
}

fn first_reply(predictions: Vec<Prediction>) -> Result<Value> {
    let first = predictions.into_iter().next().map(reply_of);
    first.ok_or_else(|| Error::new(Code::BadReply, "The cluster's prediction is empty."))
}

/// ML Commons fills placeholders inside values, and does not escape a value that is JSON. Text that it
/// would misread in either way is escaped here, and named in `no_escape_params`.
fn parameters(variables: &Variables<'_>) -> Result<Parameters> {
    let mut values = payload::filled_where_possible(variables)?;
    let mut unescaped: Vec<String> =
        variables.get("no_escape_params").map(str::to_owned).into_iter().collect();
    if let Some(message) = question_message(variables, &values) {
        values.push(("body".to_owned(), Origin::Fragment, message));
    }
    let mut parameters = Parameters::new();
    for (name, origin, text) in values {
        let is_json = parse_tree(&text)?.is_some_and(|value| value.is_object() || value.is_array());
        let is_prose = name.contains("prompt") || name == "question";
        let is_left_for_the_connector = origin == Origin::Author;
        let value = if origin == Origin::Fragment {
            unescaped.push(name.clone());
            without_placeholders(&text)
        } else if is_json && !is_prose {
            without_placeholders(&text)
        } else if is_json || (text.contains("${") && !is_left_for_the_connector) {
            unescaped.push(name.clone());
            without_placeholders(&escaped(&text))
        } else {
            text
        };
        parameters.insert(name, value);
    }
    if !unescaped.is_empty() {
        parameters.insert("no_escape_params".to_owned(), unescaped.join(","));
    }
    Ok(parameters)
}

/// The connectors that ML Commons makes for an agent's `model` take the question as a whole message, in `body`.
fn question_message(variables: &Variables<'_>, values: &[(String, Origin, String)]) -> Option<String> {
    if variables.get("body").is_some() {
        return None;
    }
    let provider = Interface::named(variables.get("_llm_interface")?).ok()?.provider();
    let (_, _, prompt) = values.iter().find(|(name, ..)| name == "prompt")?;
    let with_media = variables.get(QUESTION_MESSAGE).map(str::to_owned);
    Some(with_media.unwrap_or_else(|| provider.message(Message::User(prompt)).to_string()))
}

/// Inside a JSON string, this spelling means the same, and no template engine sees a placeholder in it.
fn without_placeholders(json: &str) -> String {
    json.replace("${", "$\\u007b")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), ..ProptestConfig::default() })]

        #[test]
        fn a_question_reaches_the_clusters_connector_as_the_same_text(
            question in r#"(\$\{parameters\.key\}|\{"a":1\}|\[1\]|["\\\n{}$a é]){0,6}"#,
        ) {
            let mut variables = Variables::new(1 << 16);
            variables.set(Origin::Author, "prompt", "${parameters.question}");
            variables.set(Origin::Caller, "question", &question);
            let sent = parameters(&variables).unwrap();
            let is_unescaped = sent.get("no_escape_params").is_some_and(|names| names.split(',').any(|name| name == "prompt"));
            let inserted = if is_unescaped { sent["prompt"].clone() } else { escaped(&sent["prompt"]) };
            prop_assert!(!inserted.contains("${"), "{inserted}");
            prop_assert_eq!(serde_json::from_str::<String>(&format!("\"{inserted}\"")).unwrap(), question);
        }
    }
}
