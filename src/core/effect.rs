//! What a tool or a request can do to the world, and the permit that every outgoing call needs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use http::{Method, StatusCode};

use super::error::{Code, Error, Result};

/// The most that a tool or a request can do. It has no default, so that every tool has to say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It changes nothing, and talks only to clusters.
    Reads,
    /// It changes nothing, but sends data to an outside service, such as a model.
    CallsOutside,
    /// It may change a cluster or an outside service.
    Writes,
}

/// One request that leaves masthand. Its query and body are left out, as they may hold people's data.
#[derive(Debug, Clone)]
pub struct Call {
    pub effect: Effect,
    /// The name of a cluster, or the host of an outside service.
    pub destination: String,
    pub method: Method,
    pub path: String,
}

/// What a caller may send, and the record of what has been sent for them. Clones share the record.
#[derive(Clone, Default)]
pub struct Permit {
    /// Why writes are refused, if they are.
    read_only_because: Option<&'static str>,
    /// How many writes may have arrived, over the whole request.
    writes_sent: Arc<AtomicUsize>,
    /// The calls that the audit log has to show: the first, and every later one that is not a read.
    audited: Arc<Mutex<Vec<Call>>>,
}

impl Permit {
    /// Refuses every write from here on. `reason` completes the sentence "It can write, and ...".
    pub fn restrict_to_reads(&mut self, reason: &'static str) {
        self.read_only_because.get_or_insert(reason);
    }

    pub fn allows(&self, effect: Effect) -> bool {
        effect != Effect::Writes || self.read_only_because.is_none()
    }

    /// Fails at once if a call with this effect would be refused.
    pub fn require(&self, effect: Effect) -> Result<()> {
        match self.read_only_because {
            Some(reason) if effect == Effect::Writes => {
                Err(Error::forbidden(format!("This changes a cluster, and {reason}.")))
            }
            _ => Ok(()),
        }
    }

    /// Returns the same permit with an empty record of calls, for one step of a request.
    pub fn for_step(&self) -> Self {
        Self { audited: Arc::default(), ..self.clone() }
    }

    /// Returns the same permit as if nothing had been sent yet.
    pub fn for_request(&self) -> Self {
        Self { read_only_because: self.read_only_because, ..Self::default() }
    }

    /// Records a call that is about to be sent, or refuses it.
    pub fn admit(&self, call: Call) -> Result<()> {
        let refusal = match self.read_only_because {
            Some(reason) if call.effect == Effect::Writes => Some(refusal(&call, reason)),
            _ => None,
        };
        // A write is counted before it is sent, because a deadline may end the run while it is under way.
        if refusal.is_none() && call.effect == Effect::Writes {
            self.writes_sent.fetch_add(1, Ordering::Relaxed);
        }
        let mut audited = self.audited.lock().unwrap_or_else(PoisonError::into_inner);
        if audited.is_empty() || call.effect != Effect::Reads {
            audited.push(call);
        }
        refusal.map_or(Ok(()), Err)
    }

    /// Takes back an admitted write for which no connection could be made.
    pub fn write_never_left(&self) {
        self.writes_sent.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn take_audited_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.audited.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Clients send a request again on 502, 503 and 504. Once a write may have arrived, those
    /// become a 500, so that the write is not repeated.
    pub fn discourage_retry(&self, mut error: Error) -> Error {
        let is_retried = matches!(error.status.as_u16(), 502..=504);
        // masthand's own 429 tells a person to try again.
        if self.writes_sent.load(Ordering::Relaxed) > 0 && (is_retried || error.code == Code::Throttled) {
            if is_retried {
                error.status = StatusCode::INTERNAL_SERVER_ERROR;
            }
            error.message.push_str(" A write may have been applied: check before running this again.");
        }
        error
    }
}

fn refusal(Call { method, path, destination, .. }: &Call, reason: &str) -> Error {
    Error::forbidden(format!("{method} {path} can change something on [{destination}], and {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::error::Code;

    fn call(effect: Effect, path: &str) -> Call {
        Call { effect, destination: "default".into(), method: Method::POST, path: path.into() }
    }

    #[test]
    fn the_audit_gets_the_first_call_and_every_later_write() {
        let permit = Permit::default();
        for (effect, path) in [
            (Effect::Reads, "/a"),
            (Effect::Reads, "/b"),
            (Effect::Writes, "/c"),
            (Effect::CallsOutside, "/d"),
        ] {
            permit.admit(call(effect, path)).unwrap();
        }
        let paths: Vec<_> = permit.take_audited_calls().into_iter().map(|call| call.path).collect();
        assert_eq!(paths, ["/a", "/c", "/d"]);
    }

    #[test]
    fn only_a_write_that_may_have_arrived_discourages_a_retry() {
        let status = |permit: &Permit| permit.discourage_retry(Error::new(Code::Timeout, "")).status;
        let mut permit = Permit::default();
        permit.for_step().admit(call(Effect::Writes, "/a")).unwrap();
        assert_eq!(status(&permit), 500);
        permit.write_never_left();
        permit.restrict_to_reads("it is a test");
        assert!(permit.admit(call(Effect::Writes, "/a")).is_err());
        assert!(permit.admit(call(Effect::CallsOutside, "/a")).is_ok());
        assert_eq!(status(&permit), 504);
    }
}
