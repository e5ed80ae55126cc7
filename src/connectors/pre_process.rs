//! Turns a prediction's texts into the parameters of its calls, by a built-in function or a script.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_with::serde_as;

use super::batching::BatchLimits;
use super::connector::{Action, Connector};
use super::painless;
use super::payload::{self, Payload};
use crate::cluster::Session;
use crate::core::error::{Error, Result, excerpt};
use crate::expr::json::{parse_tree, to_text};
use crate::expr::lenient::{Text, TextMap};
use crate::expr::parameters::{Parameters, parse_optional_flag, parse_whole};
use crate::expr::template::{Origin, Variables};

/// The names of the built-in functions start with this. Any other function is a Painless script.
pub const BUILT_IN: &str = "connector.pre_process.";
const STEP_SIZE: &str = "input_docs_processed_step_size";
const NOVA_MEDIA: [&str; 4] = ["text", "image", "video", "audio"];

#[serde_as]
#[derive(Default, Deserialize)]
pub struct PredictRequest {
    #[serde_as(as = "Option<TextMap>")]
    pub(super) parameters: Option<Parameters>,
    text_docs: Option<Value>,
    #[serde_as(as = "Option<Text>")]
    query_text: Option<String>,
}

pub(super) struct BuiltIn {
    /// How many texts one call can take, if there is a limit.
    texts_per_call: Option<usize>,
    /// Gives a call's parameters from its texts, of which there is at least one, and a reranking's query.
    parameters: fn(&[String], Option<&str>) -> Value,
}

pub(super) fn built_in(name: &str) -> Result<BuiltIn> {
    let all = |parameters| BuiltIn { texts_per_call: None, parameters };
    let single = |parameters| BuiltIn { texts_per_call: Some(1), parameters };
    Ok(match name {
        "openai.embedding" | "default.embedding" => all(|texts, _| json!({"input": texts})),
        "cohere.embedding" => all(|texts, _| json!({"texts": texts})),
        "cohere.multimodal_embedding" => all(|images, _| json!({"images": images})),
        "cohere.rerank" | "default.rerank" => {
            all(|texts, query| json!({"query": query, "documents": texts, "top_n": texts.len()}))
        }
        "bedrock.rerank" => all(bedrock_rerank),
        "bedrock.embedding" | "bedrock.nova.text_embedding" => {
            single(|texts, _| json!({"inputText": texts[0]}))
        }
        "bedrock.nova.image_embedding" => single(|images, _| json!({"inputImage": images[0]})),
        "bedrock.nova.video_embedding" => single(|videos, _| json!({"inputVideo": videos[0]})),
        "bedrock.nova.audio_embedding" => single(|sounds, _| json!({"inputAudio": sounds[0]})),
        "bedrock.nova.embedding" => single(nova),
        // A text and the image after it are embedded together.
        "bedrock.multimodal_embedding" => BuiltIn {
            texts_per_call: Some(2),
            parameters: |pair, _| json!({"inputText": pair.first().filter(|text| !text.is_empty()), "inputImage": pair.get(1)}),
        },
        _ => {
            let function = format!("{BUILT_IN}{name}");
            return Err(Error::bad_parameter(
                "pre_process_function",
                &function,
                "there is no such built-in function",
            ));
        }
    })
}

fn bedrock_rerank(texts: &[String], query: Option<&str>) -> Value {
    let source = |text: &String| json!({"type": "INLINE", "inlineDocumentSource": {"type": "TEXT", "textDocument": {"text": text}}});
    json!({
        "queries": [{"type": "TEXT", "textQuery": {"text": query}}],
        "sources": texts.iter().map(source).collect::<Value>(),
        "numberOfResults": texts.len(),
    })
}

/// A document is plain text, or a JSON object that names its medium.
fn nova(documents: &[String], _: Option<&str>) -> Value {
    let document: Value = serde_json::from_str(&documents[0]).unwrap_or_default();
    match NOVA_MEDIA.into_iter().find(|medium| document.get(medium).is_some()) {
        Some(medium) => json!({medium: document[medium]}),
        None => json!({"text": documents[0]}),
    }
}

/// Nova's one template has a member for each medium, and Bedrock refuses those that are left empty.
pub(super) fn without_unused_media(action: &Action, body: String) -> Result<String> {
    let is_nova =
        action.pre_process_function.as_ref().is_some_and(|function| function.contains(".bedrock.nova."));
    if !is_nova {
        return Ok(body);
    }
    let Some(mut request) = parse_tree(&body)? else { return Ok(body) };
    if let Some(Value::Object(members)) = request.get_mut("singleEmbeddingParams") {
        members.retain(|name, medium| {
            let content = medium.get("value").or(medium.pointer("/source/bytes"));
            !(NOVA_MEDIA.contains(&name.as_str()) && content.is_some_and(Value::is_null))
        });
    }
    Ok(request.to_string())
}

impl PredictRequest {
    pub fn of_texts(texts: &[String]) -> Self {
        Self { text_docs: Some(texts.into()), ..Self::default() }
    }

    /// Returns the parameters of each call to make, or `None` if the request has no texts.
    pub(super) async fn calls(
        &self,
        connector: &Connector,
        action: &Action,
        batch: BatchLimits,
        session: &Session,
    ) -> Result<Option<Vec<Parameters>>> {
        let Some(documents) = &self.text_docs else { return Ok(None) };
        // An image without a text comes after a null.
        let texts = Vec::<Option<String>>::deserialize(documents).ok().filter(|texts| !texts.is_empty());
        let texts = texts
            .ok_or_else(|| Error::invalid("[text_docs] must be a list of strings, with at least one"))?;
        let texts: Vec<String> = texts.into_iter().map(Option::unwrap_or_default).collect();
        let query = self.query_text.as_deref();
        let implied = format!("{BUILT_IN}default.{}", if query.is_some() { "rerank" } else { "embedding" });
        let function = action.pre_process_function.as_ref().unwrap_or(&implied);
        let built_in = function.strip_prefix(BUILT_IN).map(built_in).transpose()?;

        let most = built_in.as_ref().map_or(Some(1), |function| function.texts_per_call);
        let step_size =
            match connector.parameters.get(STEP_SIZE).map(|text| parse_whole(STEP_SIZE, text)).transpose()? {
                _ if query.is_some() => texts.len(),
                Some(0) => return Err(Error::bad_parameter(STEP_SIZE, "0", "expected 1 or more")),
                Some(size) if built_in.is_some() => size.min(most.unwrap_or(size)),
                given => given.or(most).unwrap_or(texts.len()),
            };
        let mut calls = Vec::new();
        // A reranking needs all its texts together, and so does an image with its caption.
        let may_split =
            query.is_none() && built_in.as_ref().is_none_or(|function| function.texts_per_call.is_none());
        let batches = if may_split { batch.split(&texts) } else { vec![&texts[..]] };
        for texts in batches.into_iter().flat_map(|batch| batch.chunks(step_size)) {
            calls.push(match &built_in {
                Some(function) => as_parameters(&(function.parameters)(texts, query)),
                None => self.run_script(function, texts, connector, session).await?,
            });
        }
        Ok(Some(calls))
    }

    async fn run_script(
        &self,
        source: &str,
        texts: &[String],
        connector: &Connector,
        session: &Session,
    ) -> Result<Parameters> {
        let mut params = Map::new();
        let algorithm = if self.query_text.is_some() { "TEXT_SIMILARITY" } else { "TEXT_EMBEDDING" };
        params.insert("algorithm".to_owned(), algorithm.into());
        params.insert("text_docs".to_owned(), texts.iter().map(|text| painless::escaped(text)).collect());
        if let Some(query) = &self.query_text {
            params.insert("query_text".to_owned(), painless::escaped(query).into());
        }
        let parameter = |name: &str| {
            let given = self.parameters.as_ref().and_then(|given| given.get(name));
            given.or(connector.parameters.get(name)).map(String::as_str)
        };
        returned_parameters(painless::run(source, params, parameter, session).await)
    }
}

/// Returns what a script makes of a call's plain parameters. It is skipped unless the connector or the call asks for it.
pub(super) async fn of_plain_call(
    connector: &Connector,
    action: &Action,
    call: &Variables<'_>,
    session: &Session,
) -> Result<Parameters> {
    let Some(source) =
        action.pre_process_function.as_ref().filter(|function| !function.starts_with(BUILT_IN))
    else {
        return Ok(Parameters::new());
    };
    let payload = Payload::new(connector, call);
    if !parse_optional_flag(payload.get("pre_process_function.process_remote_inference_input"))? {
        return Ok(Parameters::new());
    }
    let wants_objects =
        parse_optional_flag(payload.get("pre_process_function.convert_remote_inference_param_to_object"))?;
    let mut params = Map::new();
    for (name, origin, text) in payload::filled_where_possible(call)? {
        let value = match parse_tree(&text)?.filter(|value| value.is_object() || value.is_array()) {
            Some(value) if wants_objects => value,
            Some(_) => text.into(),
            None if origin == Origin::Fragment => text.into(),
            None => painless::escaped(&text).into(),
        };
        params.insert(name, value);
    }
    returned_parameters(painless::run(source, params, |name| payload.get(name), session).await)
}

fn returned_parameters(returned: Result<Option<String>>) -> Result<Parameters> {
    let text = returned.map_err(|error| error.during("The pre_process_function failed"))?.unwrap_or_default();
    match parse_tree(&text)? {
        Some(returned) if returned["parameters"].is_object() => Ok(as_parameters(&returned["parameters"])),
        _ => Err(Error::invalid(format!(
            r#"The pre_process_function has to return {{"parameters": {{...}}}}, and returned [{}]."#,
            excerpt(&text)
        ))),
    }
}

fn as_parameters(members: &Value) -> Parameters {
    let given = members.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| (name.clone(), to_text(value))).collect()
}
