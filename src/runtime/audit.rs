//! One log line and one measurement for each tool call, however the call ends.

use std::time::Instant;

use crate::cluster::Session;
use crate::resources::Caller;
use crate::runtime::metrics::Metrics;

/// The status that proxies log for a request whose client went away.
const ABANDONED: u16 = 499;

/// Written when dropped, so that a cancelled call is logged too. It holds no parameter.
pub struct Audit<'a> {
    pub caller: &'a Caller,
    pub metrics: &'a Metrics,
    pub agent: Option<&'a str>,
    pub step: &'a str,
    pub tool: &'a str,
    pub session: &'a Session,
    pub started: Instant,
    pub status: Option<u16>,
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let (status, took, call) = (
            self.status.unwrap_or(ABANDONED),
            self.started.elapsed(),
            self.session.permit.take_audited_calls(),
        );
        let call = call.first();
        self.metrics.tool_calls.record(self.tool, status, took);
        tracing::info!(
            target: "audit",
            who = self.caller.owner.name().as_deref().unwrap_or("anonymous"),
            agent = self.agent,
            step = self.step,
            tool = self.tool,
            cluster = call.map(|call| call.destination.as_str()),
            method = call.map(|call| call.method.as_str()),
            route = call.map(|call| call.path.as_str()),
            status,
            took_ms = took.as_micros() as f64 / 1000.0,
            "tool call"
        );
    }
}
