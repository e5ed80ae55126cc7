//! The ways of calling a connector, each with its pre- and post-process functions.

use std::borrow::Cow;

use futures_util::future::BoxFuture;
use http::Method;
use serde_json::{Value, json};

use super::batching::BatchLimits;
use super::connector::Action;
use super::guard::{CallContext, Passage, Side};
use super::payload::Payload;
use super::post_process::{self, OutputEntry, Prediction, reply_of};
use super::pre_process::{self, PredictRequest};
use super::processing::process_reply;
use super::remote::{Invocation, Remote};
use crate::cluster::Session;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};
use crate::llm::Interface;

impl Remote {
    /// Calls any action. masthand cannot know what one sets off, so it counts as a write.
    pub fn call<'a>(
        &'a self,
        action: &'a str,
        variables: &'a Variables<'_>,
        session: &'a Session,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let action = self.connector.action(action)?;
            self.reply_to(action, Effect::Writes, variables, CallContext { session, guard: None }).await
        })
    }

    /// Returns the method and URL of an action, or `None` for a GET.
    pub fn write_target(&self, action: &str, variables: &Variables<'_>) -> Result<Option<String>> {
        let action = self.connector.action(action)?;
        if action.method == Method::GET.as_str() {
            return Ok(None);
        }
        Ok(Some(format!("{} {}", action.method, Payload::new(&self.connector, variables).url(&action.url)?)))
    }

    /// Asks the model, and returns its reply after `response_filter`, always as an object.
    pub async fn ask(&self, variables: &Variables<'_>, context: CallContext<'_>) -> Result<Value> {
        let action = self.connector.action("predict")?;
        self.reply_to(action, effect_of_asking(action), variables, context).await
    }

    /// Does the same, and hands each piece of the model's text over as it arrives. A reply that a
    /// script or a guard has to see first comes whole.
    pub async fn ask_streaming(
        &self,
        variables: &Variables<'_>,
        context: CallContext<'_>,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let action = self.connector.action("predict")?;
        if action.post_process_script().is_some() || context.checks(Side::Output) {
            return self.ask(variables, context).await;
        }
        let made = pre_process::of_plain_call(&self.connector, action, variables, context.session).await?;
        let variables = variables.over(Origin::Step, &made);
        let payload = Payload::new(&self.connector, &variables);
        let invocation = Invocation { action, payload, effect: effect_of_asking(action), context };
        if !self.continues_a_response(&invocation) {
            match self.fetch_streaming(&invocation, interface, on_words).await {
                Ok(Some(reply)) => return Ok(reply),
                Err(error) if !self.may_overcome(&error) => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        process_reply(self.fetch(&invocation).await?, &invocation.payload, &self.limits).await
    }

    /// Some providers embed one text at a time, so a request may take several calls.
    pub async fn predict(
        &self,
        request: &PredictRequest,
        batch: BatchLimits,
        context: CallContext<'_>,
    ) -> Result<Vec<Prediction>> {
        let action = self.connector.action("predict")?;
        let function = action.post_process_function.as_deref().unwrap_or_default();
        let built_in =
            function.strip_prefix(post_process::BUILT_IN).map(post_process::built_in).transpose()?;
        let mut given = Variables::new(self.limits.template_size);
        given.push_with_prompts(request.parameters.as_ref().unwrap_or(&Parameters::new()));
        let calls = match request.calls(&self.connector, action, batch, context.session).await? {
            Some(calls) => calls,
            None => {
                let mut made =
                    pre_process::of_plain_call(&self.connector, action, &given, context.session).await?;
                made.retain(|name, _| given.get(name).is_none());
                vec![made]
            }
        };
        let mut predictions = Vec::new();
        for made in calls {
            let mut variables = given.borrowed();
            variables.push(Origin::Step, Cow::Owned(made));
            let payload = Payload::new(&self.connector, &variables);
            let invocation = Invocation { action, payload, effect: effect_of_asking(action), context };
            predictions.push(match built_in {
                Some(read) => read(&self.fetch(&invocation).await?).ok_or_else(|| {
                    Error::invalid(format!("The model's reply is not what {function} reads."))
                })?,
                None => self.entries(&invocation).await?,
            });
        }
        Ok(predictions)
    }

    async fn reply_to(
        &self,
        action: &Action,
        effect: Effect,
        variables: &Variables<'_>,
        context: CallContext<'_>,
    ) -> Result<Value> {
        let made = pre_process::of_plain_call(&self.connector, action, variables, context.session).await?;
        let variables = variables.over(Origin::Step, &made);
        let payload = Payload::new(&self.connector, &variables);
        Ok(reply_of(self.entries(&Invocation { action, payload, effect, context }).await?))
    }

    async fn entries(&self, invocation: &Invocation<'_>) -> Result<Prediction> {
        let Invocation { action, payload, context, .. } = invocation;
        let reply = self.fetch(invocation).await?;
        let entries = match action.post_process_script() {
            Some(source) => post_process::run_script(source, reply, payload, context.session).await?,
            None => vec![OutputEntry::response(process_reply(reply, payload, &self.limits).await?)],
        };
        // A script or a processor can make words that the reply did not have. A filter only selects from
        // what the judge has seen, but a pattern may match the part where it did not match the whole.
        let is_rewritten =
            action.post_process_script().is_some() || payload.get("output_processors").is_some();
        if is_rewritten || payload.get("response_filter").is_some() {
            let delivered = || {
                let reply = match &entries[..] {
                    [only] => only.as_reply(),
                    several => json!(several),
                };
                let passage = Passage::of_reply(&json!(entries).to_string(), &reply)?;
                Ok(if is_rewritten { passage } else { passage.without_judge() })
            };
            context.check(Side::Output, delivered).await?;
        }
        Ok(entries)
    }
}

/// Asking a model changes nothing, unless its connector asks with a method that is meant to.
fn effect_of_asking(action: &Action) -> Effect {
    if matches!(action.method.as_str(), "GET" | "POST") { Effect::CallsOutside } else { Effect::Writes }
}

impl Action {
    fn post_process_script(&self) -> Option<&str> {
        self.post_process_function.as_deref().filter(|function| !function.starts_with(post_process::BUILT_IN))
    }
}
