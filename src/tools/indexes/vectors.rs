//! `VectorDBTool`, `NeuralSparseSearchTool` and `RAGTool`, which search by meaning.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Indexes;
use super::hits::{as_upstream_spells, print_hit};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::limits::Limits;
use crate::expr::json::{RawJson, quote, to_text};
use crate::expr::template::Origin;
use crate::llm;
use crate::logs::{Fields, Source};
use crate::tools::models::for_connector;
use crate::tools::output::{Answer, Content, listing, with_notes};
use crate::tools::{Arguments, Context, OpenEnded, Output, budget, parse};

const RAG_PROMPT: &str = "Answer from these documents alone, and say so if they do not hold the answer.\n\
The documents: ${parameters.output_field}\nThe question: ${parameters.input}";

#[derive(Deserialize, JsonSchema)]
pub struct Retrieval {
    /// The text to search for. Default `question`.
    input: Option<String>,
    /// Required. Names, aliases or patterns.
    index: Option<Indexes>,
    /// Required. The field that holds the embeddings.
    embedding_field: Option<String>,
    /// The model that embeds the text. A semantic field, or an index with a default model, needs none.
    model_id: Option<String>,
    /// The fields to give of each hit. Default all.
    source_field: Option<Vec<String>>,
    /// How many hits to give. Default 2.
    doc_size: Option<u64>,
    /// How many neighbours each shard looks for, in a dense search. Default 10, or `doc_size` if that is more.
    k: Option<u64>,
    /// The nested field that holds `embedding_field`. Needed only by a caller who may not list the index's fields.
    nested_path: Option<String>,
}

/// Finds the documents that are nearest in meaning to a text, by dense vectors.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DenseSearch(Retrieval);

/// Finds the documents that are nearest in meaning to a text, by sparse vectors.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SparseSearch(Retrieval);

/// Finds the documents that are nearest in meaning to a question, and has a model answer from them.
#[derive(Deserialize, JsonSchema)]
pub struct Rag {
    /// The model that embeds the question. The other parameters of the search are VectorDBTool's.
    embedding_model_id: Option<String>,
    /// The model that answers. Its `prompt` gets the documents as `${parameters.output_field}`.
    inference_model_id: Option<String>,
    /// Default `neural`.
    query_type: Option<QueryType>,
    /// With false, the documents are the output. Default true.
    #[serde(alias = "enable_Content_Generation")]
    enable_content_generation: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum QueryType {
    Neural,
    NeuralSparse,
}

impl OpenEnded for DenseSearch {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["input"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let (hits, notes) = self.0.search(QueryType::Neural, arguments, context).await?;
        Ok(Output::new(hits, notes))
    }
}

impl OpenEnded for SparseSearch {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["input"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let (hits, notes) = self.0.search(QueryType::NeuralSparse, arguments, context).await?;
        Ok(Output::new(hits, notes))
    }
}

impl OpenEnded for Rag {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["input"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let generates = self.enable_content_generation.unwrap_or(true);
        if generates && self.inference_model_id.is_none() {
            return Err(Error::missing_parameter("inference_model_id"));
        }
        let retrieval = Retrieval { model_id: self.embedding_model_id, ..parse::all(arguments)? };
        let text = retrieval.text(arguments)?;
        let (hits, mut notes) =
            retrieval.search(self.query_type.unwrap_or(QueryType::Neural), arguments, context).await?;
        let Some(model_id) = self.inference_model_id.filter(|_| generates) else {
            return Ok(Output::new(hits, notes));
        };
        if hits.hits.is_empty() {
            notes.hint("No document was found, so the answer does not come from the index.");
        }
        let documents: String = hits
            .hits
            .iter()
            .map(|hit| format!("_id: {}\n_source: {}\n", to_text(&hit["_id"]), hit["_source"]))
            .collect();
        if documents.len() > context.limits().model_budget {
            let sentence =
                "The model was shown only the start of the documents. Name fewer fields in [source_field].";
            notes.gap(Gap::Capped(sentence.to_owned()));
        }
        let documents =
            budget::fit(&documents, &[], "Say that you saw only this part.", context.limits().model_budget);
        let mut variables = for_connector(arguments);
        variables.set(Origin::Step, "input", text);
        variables.set(
            Origin::Step,
            "output_field",
            if documents.is_empty() { documents } else { quote(&documents) },
        );
        if arguments.raw("prompt").is_none() {
            variables.set(Origin::Author, "prompt", RAG_PROMPT);
        }
        let reply = context.host.predict(&model_id, &variables, context.cluster).await?;
        let answer = llm::text_of(&reply);
        if answer.trim().is_empty() {
            return Err(Error::new(Code::BadReply, "The model gave an empty answer."));
        }
        Ok(Output::new(Generated { answer, hits: hits.hits }, notes))
    }
}

impl Retrieval {
    /// A model that gives a `question` has its whole call as the `input`.
    fn text(&self, arguments: &Arguments) -> Result<String> {
        let is_whole_call = |input: &&str| {
            input.starts_with('{') && arguments.raw("question").is_some_and(|question| question != *input)
        };
        let input = self.input.as_deref().filter(|input| !is_whole_call(input));
        input
            .or(arguments.raw("question"))
            .map(str::to_owned)
            .ok_or_else(|| Error::missing_parameter("input"))
    }

    async fn search(
        self,
        query_type: QueryType,
        arguments: &Arguments<'_>,
        context: &Context<'_>,
    ) -> Result<(Hits, Notes)> {
        let text = self.text(arguments)?;
        let indexes = self.index.as_ref().ok_or_else(|| Error::missing_parameter("index"))?;
        let target = indexes.search_target()?;
        let field =
            self.embedding_field.as_deref().ok_or_else(|| Error::missing_parameter("embedding_field"))?;
        if self.doc_size == Some(0) {
            return Err(Error::bad_parameter("doc_size", "0", "expected 1 or more"));
        }
        let size = self.doc_size.unwrap_or(2);
        let fields = Fields::read(&Source::new(context.cluster, &indexes.written, &indexes.segment)?).await;
        let mut notes = Notes::default();
        let nested_path = nested_path(field, self.nested_path.as_deref(), &fields, &mut notes);
        let is_sparse = query_type == QueryType::NeuralSparse;
        // The cluster cannot call one of masthand's models, so it is sent the embedding instead.
        let mut embedding = None;
        if let Some(model_id) = &self.model_id {
            embedding =
                context.host.embed_with_own_model(model_id, &text, is_sparse, context.cluster).await?;
        }
        let (query_name, plugin, mut options) = match embedding {
            Some(tokens) if is_sparse => ("neural_sparse", "neural-search", json!({"query_tokens": tokens})),
            Some(vector) => ("knn", "k-NN", json!({"vector": vector})),
            None if is_sparse => ("neural_sparse", "neural-search", json!({"query_text": text})),
            None => ("neural", "neural-search", json!({"query_text": text})),
        };
        if let Some(model_id) = self.model_id.filter(|_| options.get("query_text").is_some()) {
            options["model_id"] = model_id.into();
        }
        if !is_sparse {
            options["k"] = self.k.unwrap_or(size.max(10)).into();
        }
        let mut query = json!({query_name: {field: options}});
        if let Some(path) = nested_path {
            query = json!({"nested": {"path": path, "score_mode": "max", "query": query}});
        }
        let mut body = json!({"size": size, "query": query});
        if let Some(fields) = self.source_field {
            body["_source"] = fields.into();
        }
        let (mut reply, search_notes): (Value, _) =
            context.cluster.search_indexes(&target, &body).await.map_err(|error| match error.code {
                Code::QueryUnknown => Error::new(
                    Code::PluginAbsent,
                    format!("A [{query_name}] query needs the {plugin} plugin, which the cluster lacks."),
                ),
                _ => error,
            })?;
        let hits: Vec<Value> = serde_json::from_value(reply["hits"]["hits"].take()).unwrap_or_default();
        notes.append(search_notes);
        if hits.is_empty() {
            notes.extend(doubt_about_field(field, &fields)?);
        }
        if !hits.is_empty() && hits.iter().all(|hit| hit["_source"] == json!({})) {
            notes
                .gap(Gap::MissingDetails("No document that was found has any of [source_field].".to_owned()));
        }
        Ok((Hits { hits, limits: *context.limits() }, notes))
    }
}

/// Returns the path by which a query reaches a field. Under any other path, or none, it finds nothing without saying why.
fn nested_path<'a>(
    field: &'a str,
    given: Option<&'a str>,
    fields: &Result<Fields>,
    notes: &mut Notes,
) -> Option<&'a str> {
    let mapped = match fields {
        Ok(fields) if fields.has(field) => fields.nested_path(field),
        _ => return given,
    };
    if given.is_some() && given != mapped {
        notes.hint(format!(
            "[nested_path] was ignored, because the mapping has [{}] {}.",
            excerpt(field),
            mapped.map_or("in no nested field".to_owned(), |path| format!("in the nested field [{path}]"))
        ));
    }
    mapped
}

/// Fails if a search found nothing because the indexes lack its field, and returns a gap if that is not known.
fn doubt_about_field(field: &str, fields: &Result<Fields>) -> Result<Option<Gap>> {
    match fields {
        Ok(fields) if fields.has(field) || fields.is_of_no_index() => Ok(None),
        Ok(fields) => {
            let problem = format!("the index has no such field. {}", fields.suggest(field));
            Err(Error::bad_parameter("embedding_field", field, problem))
        }
        Err(error) => Ok(Some(Gap::Unchecked(format!(
            "Could not check that [embedding_field] exists, and whether it needs a [nested_path]: {error}"
        )))),
    }
}

struct Hits {
    hits: Vec<Value>,
    limits: Limits,
}

impl Answer for Hits {
    fn text(&self) -> Content {
        if self.hits.is_empty() {
            return Content::Text("Can not get any match from search result.".to_owned());
        }
        let hits = json!(self.hits).to_string();
        Content::Text(as_upstream_spells(hits.len(), &self.limits, |out| {
            for hit in RawJson::from_checked(&hits).elements() {
                print_hit(hit, ["_index", "_source", "_id", "_score"], out);
                out.push("\n");
            }
        }))
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.hits.len() as u64, "hits", &self.hits, notes)
    }

    fn gist(&self) -> Option<String> {
        Some(format!("nearest documents: {}", self.hits.len()))
    }
}

struct Generated {
    answer: String,
    hits: Vec<Value>,
}

impl Answer for Generated {
    fn text(&self) -> Content {
        Content::Text(self.answer.clone())
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"answer": self.answer, "hits": self.hits}), notes)
    }
}
