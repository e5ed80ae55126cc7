//! A receiver of notifications.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::eventually;

/// This returns the answer to a message that is refused.
type Refusal = Box<dyn Fn(&str) -> Option<Response> + Send>;

/// A receiver that keeps what it accepts.
pub struct Hook {
    pub url: String,
    pub received: Arc<Received>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
pub struct Received {
    refusal: Mutex<Option<Refusal>>,
    pub attempts: AtomicUsize,
    accepted: Mutex<Vec<Value>>,
}

impl Hook {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/s3cret", listener.local_addr().unwrap());
        let received = Arc::new(Received::default());
        let shared = received.clone();
        let receive = async move |body: String| {
            shared.attempts.fetch_add(1, Ordering::SeqCst);
            let refused = shared.refusal.lock().unwrap().as_ref().and_then(|refusal| refusal(&body));
            if refused.is_none() {
                shared.accepted.lock().unwrap().push(serde_json::from_str(&body).unwrap_or_default());
            }
            refused.unwrap_or_default()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { url, received, _runtime: runtime }
    }

    pub fn answer(&self, status: u16) {
        let status = http::StatusCode::from_u16(status).unwrap();
        self.refuse(move |_| (!status.is_success()).then(|| status.into_response()));
    }

    pub fn refuse(&self, refusal: impl Fn(&str) -> Option<Response> + Send + 'static) {
        *self.received.refusal.lock().unwrap() = Some(Box::new(refusal));
    }

    pub fn messages(&self) -> Vec<Value> {
        self.received.accepted.lock().unwrap().clone()
    }

    /// Returns the events of one check's findings, in the order in which they arrived.
    pub fn events_of(&self, check: &str) -> Vec<String> {
        let messages = self.messages().into_iter().filter(|message| message["finding"]["check"] == check);
        messages.map(|message| message["event"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn await_message(&self, words: &[&str]) -> Value {
        let find = || {
            self.messages()
                .into_iter()
                .find(|message| words.iter().all(|word| message.to_string().contains(word)))
        };
        eventually(&format!("a message had {words:?}"), || find().is_some());
        find().unwrap()
    }

    /// Returns the findings whose incidents have opened and not closed. One message can be about several.
    pub fn still_open(&self) -> Vec<Value> {
        let mut open = std::collections::BTreeMap::new();
        for message in self.messages() {
            let others = message["others"].as_array().into_iter().flatten();
            let findings = others.map(|other| (&other["incident"], other));
            for (incident, finding) in findings.chain([(&message["incident"], &message["finding"])]) {
                if message["event"] == "closed" {
                    open.remove(&incident.to_string());
                } else {
                    open.insert(incident.to_string(), finding.clone());
                }
            }
        }
        open.into_values().collect()
    }

    #[track_caller]
    pub fn await_all_closed(&self) {
        let has_happened = super::happens(|| self.still_open().is_empty());
        for message in self.messages() {
            println!(
                "{} {} {} {}",
                message["event"], message["incident"], message["finding"]["summary"], message["others"]
            );
        }
        assert!(has_happened, "these never closed: {}", Value::from(self.still_open()));
    }

    #[track_caller]
    pub fn await_event(&self, event: &str, check: &str) -> Value {
        self.await_message(&[&format!(r#""event":"{event}""#), &format!(r#""check":"{check}""#)])
    }
}
