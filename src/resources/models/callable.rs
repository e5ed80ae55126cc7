//! A model that is about to be called, with its rate limit, its interface and its guardrails.

use std::collections::HashMap;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::guardrails::{Enforcer, Guardrails, Judges};
use super::model::{Model, ModelState};
use super::rate_limit::Limiter;
use super::{Models, Resource, on_cluster, schema};
use crate::cluster::Session;
use crate::connectors::presets::CONTEXT_TOKENS;
use crate::connectors::{BatchLimits, CallContext, Guard, PredictRequest, Prediction, Remote};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::lenient;
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};
use crate::llm::Interface;
use crate::resources::caller::Caller;
use crate::resources::typed;

/// The ID of the model in the operator's settings.
pub const DEFAULT_MODEL: &str = "default";

#[derive(Default)]
pub struct CallableModel {
    pub id: String,
    pub name: String,
    /// A model that masthand does not have has no connector here, and is asked through the cluster.
    remote: Option<Remote>,
    interface: Parameters,
    limiter: Option<Limiter>,
    batch: BatchLimits,
    guardrails: Option<Guardrails>,
    /// The models that the guardrails ask, by ID.
    judges: HashMap<String, CallableModel>,
}

/// Proof that a call has been counted against its model's rate limit.
pub struct Admitted(());

impl Models {
    /// Whether the settings' model seems to be a small one: it is reached without TLS, or has little context.
    pub fn default_is_small(&self) -> bool {
        let Some(Remote { connector, .. }) = &self.settings.default else { return false };
        let context =
            connector.parameters.get(CONTEXT_TOKENS).and_then(|tokens| tokens.parse::<usize>().ok());
        context.is_some_and(|tokens| tokens <= 8192)
            || connector.actions.iter().any(|action| action.url.starts_with("http://"))
    }

    /// Returns one of masthand's models, and deploys it if need be. Any other ID is taken for one of the cluster's.
    pub async fn callable(&self, id: &str, caller: &Caller) -> Result<CallableModel> {
        let mut model = self.without_judges(id, caller).await?;
        for judge_id in model.guardrails.iter().flat_map(Guardrails::judge_ids) {
            let judge = self.without_judges(judge_id, caller).await?;
            // Judges of judges could go round in a circle.
            if judge.guardrails.as_ref().is_some_and(|guardrails| guardrails.judge_ids().next().is_some()) {
                let message = format!(
                    "The model [{}] cannot be a guardrail's judge, because it has one itself.",
                    excerpt(judge_id)
                );
                return Err(Error::invalid(message));
            }
            model.judges.insert(judge_id.to_owned(), judge);
        }
        Ok(model)
    }

    /// Does the same, but only for one of masthand's own.
    pub async fn own_callable(&self, id: &str, caller: &Caller) -> Result<CallableModel> {
        let model = self.callable(id, caller).await?;
        if model.is_own() { Ok(model) } else { Err(Error::not_found("Failed to find model")) }
    }

    /// Whether masthand has the model, or the cluster shows it to the caller.
    pub async fn exists(&self, id: &str, caller: &Caller) -> Result<bool> {
        match self.find(Resource::Model, id, caller).await {
            Err(error) if error.code == Code::NotFound => Ok((id == DEFAULT_MODEL
                && self.settings.default.is_some())
                || caller.cluster.ml_commons_has("models", id).await),
            found => found.map(|_| true),
        }
    }

    fn without_judges<'a>(&'a self, id: &'a str, caller: &'a Caller) -> BoxFuture<'a, Result<CallableModel>> {
        Box::pin(async move {
            caller.require_stored_access()?;
            let bare = CallableModel { id: id.to_owned(), name: id.to_owned(), ..CallableModel::default() };
            if id == DEFAULT_MODEL {
                let remote = self.settings.default.clone().ok_or_else(|| {
                    Error::invalid("There is no default model. Give masthand --llm-url and --llm-model.")
                })?;
                return Ok(CallableModel { remote: Some(remote), ..bare });
            }
            let record = match self.find(Resource::Model, id, caller).await {
                Err(error) if error.code == Code::NotFound => return Ok(bare),
                record => record?,
            };
            let model: Model = typed::read(&record)?;
            if model.is_enabled == Some(false) {
                return Err(Error::new(Code::Disabled, "Model is disabled."));
            }
            if !model.is_deployed() {
                if !model.deploys_when_called() {
                    return Err(Error::invalid("Model not ready yet. Please deploy the model first."));
                }
                self.set_state(id, ModelState::Deployed).await?;
            }
            let remote = match model.connector_id {
                Some(connector_id) => self.remote(&connector_id, caller).await?,
                None => {
                    let credential = self.decrypted(model.credential.as_deref(), id)?;
                    self.remote_of(model.connector.unwrap_or_default(), credential, self.egress().await?)
                }
            };
            let limiter = model
                .rate_limiter
                .map(|settings| self.rate_limits.limiter(id, record.created, &settings))
                .transpose()?;
            Ok(CallableModel {
                name: model.name,
                remote: Some(remote),
                interface: model.interface.unwrap_or_default(),
                limiter,
                batch: model
                    .batch_inference_config
                    .as_ref()
                    .map(BatchLimits::parse)
                    .transpose()?
                    .unwrap_or_default(),
                guardrails: model.guardrails,
                ..bare
            })
        })
    }
}

impl CallableModel {
    pub fn is_own(&self) -> bool {
        self.remote.is_some()
    }

    pub fn admit_call(&self) -> Result<Admitted> {
        if self.limiter.as_ref().is_some_and(|limiter| limiter.check().is_err()) {
            return Err(Error::new(Code::Throttled, "Request is throttled at model level."));
        }
        Ok(Admitted(()))
    }

    /// Returns the model's reply after `response_filter`, always as an object.
    pub async fn ask(&self, variables: &Variables<'_>, session: &Session) -> Result<Value> {
        self.admit_call()?;
        let enforcer = self.enforcer();
        match &self.remote {
            Some(remote) => remote.ask(variables, context(session, &enforcer)).await,
            None => on_cluster::ask(&self.id, variables, session).await,
        }
    }

    /// Does the same, and hands over the model's words as they come. One of the cluster's answers whole.
    pub async fn ask_streaming(
        &self,
        _: Admitted,
        variables: &Variables<'_>,
        session: &Session,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let enforcer = self.enforcer();
        match &self.remote {
            Some(remote) => {
                remote.ask_streaming(variables, context(session, &enforcer), interface, on_words).await
            }
            None => on_cluster::ask(&self.id, variables, session).await,
        }
    }

    /// `request` is the body of a `_predict`.
    pub async fn predict(&self, request: &Value, session: &Session) -> Result<Vec<Prediction>> {
        let Some(remote) = &self.remote else {
            return on_cluster::predict(&self.id, None, request, session).await;
        };
        let request = lenient::read(request)?;
        self.admit_call()?;
        remote.predict(&request, self.batch, context(session, &self.enforcer())).await
    }

    /// Returns each text's vector, or with `is_sparse` its weights by token.
    pub async fn embed(&self, texts: &[String], is_sparse: bool, session: &Session) -> Result<Vec<Value>> {
        self.admit_call()?;
        let predictions = match &self.remote {
            Some(remote) => {
                remote
                    .predict(&PredictRequest::of_texts(texts), self.batch, context(session, &self.enforcer()))
                    .await?
            }
            None => {
                let function = if is_sparse { "sparse_encoding" } else { "text_embedding" };
                on_cluster::predict(&self.id, Some(function), &json!({"text_docs": texts}), session).await?
            }
        };
        let mut embeddings = Vec::new();
        for entry in predictions.into_iter().flatten() {
            match (entry.data, entry.data_as_map) {
                (Some(vector), _) if !is_sparse => embeddings.push(vector.into()),
                (_, Some(reply)) if is_sparse => {
                    embeddings.extend(reply["response"].as_array().cloned().unwrap_or_default())
                }
                _ => {}
            }
        }
        if embeddings.len() != texts.len() {
            let (given, asked) = (embeddings.len(), texts.len());
            let message = format!(
                "The model [{}] gave {given} embeddings for {asked} texts. Check its connector's post_process_function.",
                excerpt(&self.id)
            );
            return Err(Error::new(Code::BadReply, message));
        }
        Ok(embeddings)
    }

    pub fn connector_parameter(&self, name: &str) -> Option<&str> {
        self.remote.as_ref()?.connector.parameters.get(name).map(String::as_str)
    }

    /// Whether a reply may have been cut down to the model's text before it gets here.
    pub fn may_filter_replies(&self) -> bool {
        let Some(remote) = &self.remote else { return true };
        remote.connector.actions.iter().any(|action| action.post_process_function.is_some())
            || ["response_filter", "output_processors"]
                .iter()
                .any(|name| self.connector_parameter(name).is_some())
    }

    /// Returns where predictions go, without the query, which may hold a key.
    pub fn url(&self) -> &str {
        let action = self.remote.as_ref().and_then(|remote| remote.connector.action("predict").ok());
        action.map_or("", |action| action.url.split('?').next().unwrap_or_default())
    }

    pub fn validate_input(&self, request: &Value) -> Result<()> {
        schema::validate(&self.interface, "input", request)
    }

    pub fn validate_output(&self, reply: &Value) -> Result<()> {
        schema::validate(&self.interface, "output", reply)
    }

    fn enforcer(&self) -> Option<Enforcer<'_>> {
        self.guardrails.as_ref().map(|guardrails| Enforcer { guardrails, judges: self })
    }
}

fn context<'a>(session: &'a Session, enforcer: &'a Option<Enforcer<'_>>) -> CallContext<'a> {
    CallContext { session, guard: enforcer.as_ref().map(|enforcer| enforcer as &dyn Guard) }
}

#[async_trait]
impl Judges for CallableModel {
    async fn ask_judge(&self, model_id: &str, question: &str, session: &Session) -> Result<Value> {
        let judge = self.judges.get(model_id).ok_or_else(|| Resource::Model.not_found(model_id))?;
        let mut variables = Variables::new(session.limits().template_size);
        variables.set(Origin::Caller, "question", question);
        judge.ask(&variables, session).await
    }
}
