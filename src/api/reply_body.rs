//! Keeps a request's memory charged until its reply has been sent.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

use crate::core::memory::Account;

pub struct ReplyBody {
    body: Body,
    account: Account,
}

impl ReplyBody {
    pub fn new(body: Body, mut account: Account) -> Self {
        // Of a request whose reply is written, nothing else is left for a slow reader to hold.
        if let Some(size) = body.size_hint().exact() {
            account.shrink_to(usize::try_from(size).unwrap_or(usize::MAX));
        }
        Self { body, account }
    }
}

/// The connection drops the body as soon as it has taken the last bytes, so the bytes hold the account.
struct ChargedBytes {
    bytes: Bytes,
    _account: Account,
}

impl AsRef<[u8]> for ChargedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl HttpBody for ReplyBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, account } = self.get_mut();
        // A stream of events does its work here.
        let polled = account.clone().sync_scope(|| Pin::new(body).poll_frame(context));
        if !account.holds_memory() {
            return polled;
        }
        polled.map_ok(|frame| {
            frame.map_data(|bytes| Bytes::from_owner(ChargedBytes { bytes, _account: account.clone() }))
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
