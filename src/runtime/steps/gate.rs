//! The gate that every tool call passes. From a tool's [`Effect`] it decides what the call may send,
//! what a model may choose, whether it may overlap with another, and what the audit log says of it.

use std::time::Instant;

use crate::cluster::Session;
use crate::core::effect::{Call, Effect, Permit};
use crate::core::error::{Error, Result};
use crate::core::owner::Owner;
use crate::runtime::telemetry::metrics::Metrics;
use crate::tools::{Arguments, Context, Tool};

/// Proxies log this status for a request whose client went away.
const ABANDONED: u16 = 499;

/// Returns the session for one call. It keeps the caller's own restrictions, read-only mode among
/// them, and adds that a tool which says it does not write cannot.
pub fn session_for(caller: &Session, effect: Effect) -> Session {
    let mut session = caller.for_step();
    if effect != Effect::Writes {
        session.permit.restrict_to_reads("this tool only reads");
    }
    session
}

/// Whether two calls may be under way at once. A write has to see, and be seen by, its neighbours in order.
pub fn may_overlap(earlier: Effect, later: Effect) -> bool {
    earlier != Effect::Writes && later != Effect::Writes
}

/// Refuses a write that would have another target without a model's choices, however those got
/// into its arguments.
pub async fn require_authors_target(
    tool: &Tool,
    arguments: &Arguments<'_>,
    context: &Context<'_>,
) -> Result<()> {
    let Some(without_model) = &arguments.without_model else { return Ok(()) };
    let Some(target) = tool.write_target(arguments, context).await? else { return Ok(()) };
    if tool.write_target(without_model, context).await.ok().flatten() == Some(target) {
        return Ok(());
    }
    Err(Error::forbidden(
        "A model may not choose the path, the cluster or any other part of what a write is aimed at. \
         Give those in the tool's config, or with the run.",
    ))
}

/// The audit log's record of one tool call, prediction or pass-through request. It is written when
/// it is dropped, so that a cancelled call is logged too, and it holds no parameter.
pub struct Audit<'a> {
    who: Option<&'a Owner>,
    agent: Option<&'a str>,
    step: Option<&'a str>,
    tool: &'a str,
    permit: &'a Permit,
    /// Only tool calls are measured.
    metrics: Option<&'a Metrics>,
    started: Instant,
    pub status: u16,
}

impl<'a> Audit<'a> {
    /// Starts the record of the calls that will be sent under `permit`.
    pub fn new(who: Option<&'a Owner>, tool: &'a str, permit: &'a Permit) -> Self {
        Self {
            who,
            agent: None,
            step: None,
            tool,
            permit,
            metrics: None,
            started: Instant::now(),
            status: ABANDONED,
        }
    }

    pub(in crate::runtime) fn in_agent(mut self, agent: Option<&'a str>) -> Self {
        self.agent = agent;
        self
    }

    pub(in crate::runtime) fn of_step(mut self, step: &'a str, metrics: &'a Metrics) -> Self {
        self.step = Some(step);
        self.metrics = Some(metrics);
        self
    }

    pub async fn record<T>(mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = work.await;
        self.status = outcome.as_ref().map_or_else(|error| error.status.as_u16(), |_| 200);
        outcome
    }

    fn log(&self, call: Option<&Call>) {
        tracing::info!(
            target: "audit",
            who = self.who.and_then(Owner::name).as_deref().unwrap_or("anonymous"),
            agent = self.agent,
            step = self.step,
            tool = self.tool,
            cluster = call.map(|call| call.destination.as_str()),
            method = call.map(|call| call.method.as_str()),
            route = call.map(|call| call.path.as_str()),
            writes = call.is_some_and(|call| call.effect == Effect::Writes),
            status = self.status,
            took_ms = self.started.elapsed().as_micros() as f64 / 1000.0,
            "tool call"
        );
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        if let Some(metrics) = self.metrics {
            metrics.tool_calls.record(self.tool, self.status, self.started.elapsed());
        }
        let calls = self.permit.take_audited_calls();
        if calls.is_empty() {
            self.log(None);
        }
        for call in &calls {
            self.log(Some(call));
        }
    }
}
