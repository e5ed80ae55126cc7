//! Reads a whole HTTP body, within a limit on its size and within the memory budget.

use std::pin::pin;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::core::error::Error;
use crate::core::memory::{COPIES, Charge};

/// A body of unknown length that passes this size gets room for the whole limit.
const LARGE: usize = 1 << 20;

pub struct WholeBody {
    pub bytes: Vec<u8>,
    /// This covers the bytes and what is made from them.
    pub charge: Charge,
}

pub enum ReadFailure<E> {
    TooLarge,
    /// The memory budget has no room for the body.
    Refused(Error),
    Transport(E),
}

/// Reads a service's reply. Its length is charged before any of it is read, so a request that has
/// to wait holds nothing meanwhile.
pub async fn read_reply<B: Body<Data = Bytes>>(
    body: B,
    limit: usize,
) -> Result<WholeBody, ReadFailure<B::Error>> {
    let length = announced_length(&body, limit)?;
    let mut charge = Charge::default();
    charge.grow(length.saturating_mul(COPIES)).await.map_err(ReadFailure::Refused)?;
    read_into(WholeBody { bytes: Vec::with_capacity(length), charge }, body, limit).await
}

/// Reads a caller's request. It is charged as it arrives, because announcing a length costs a caller nothing.
pub async fn read_request<B: Body<Data = Bytes>>(
    body: B,
    limit: usize,
) -> Result<WholeBody, ReadFailure<B::Error>> {
    announced_length(&body, limit)?;
    read_into(WholeBody { bytes: Vec::new(), charge: Charge::default() }, body, limit).await
}

fn announced_length<B: Body>(body: &B, limit: usize) -> Result<usize, ReadFailure<B::Error>> {
    usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|length| *length <= limit)
        .ok_or(ReadFailure::TooLarge)
}

async fn read_into<B: Body<Data = Bytes>>(
    mut whole: WholeBody,
    body: B,
    limit: usize,
) -> Result<WholeBody, ReadFailure<B::Error>> {
    let mut body = pin!(body);
    loop {
        let chunk = match body.frame().await {
            Some(frame) => frame.map_err(ReadFailure::Transport)?.into_data().unwrap_or_default(),
            None => return Ok(whole),
        };
        let length = whole.bytes.len() + chunk.len();
        if length > limit {
            return Err(ReadFailure::TooLarge);
        }
        whole.charge.grow(length.saturating_mul(COPIES)).await.map_err(ReadFailure::Refused)?;
        // Reserved memory costs nothing until it is written to, whereas growing by steps leaves copies behind.
        if length > whole.bytes.capacity().max(LARGE) {
            let _ = whole.bytes.try_reserve_exact(limit - whole.bytes.len());
        }
        whole.bytes.extend_from_slice(&chunk);
    }
}
