//! Answers with server-sent events. The work is part of the stream, so a caller who hangs up ends it.

use std::convert::Infallible;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tracing::Instrument;

#[derive(Clone)]
pub struct EventSender(UnboundedSender<String>);

impl EventSender {
    pub fn send(&self, data: String) {
        // The receiver is dropped only together with the work that sends to it.
        let _ = self.0.send(data);
    }
}

pub fn respond<F: Future<Output = ()> + Send + 'static>(work: impl FnOnce(EventSender) -> F) -> Response {
    let (sender, mut receiver) = unbounded_channel();
    let working = stream::once(work(EventSender(sender)).in_current_span()).filter_map(async |()| None);
    let all = stream::select(stream::poll_fn(move |context| receiver.poll_recv(context)), working);
    Sse::new(all.map(|data| Ok::<_, Infallible>(sse::Event::default().data(data))))
        .keep_alive(KeepAlive::default())
        .into_response()
}
