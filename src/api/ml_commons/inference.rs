//! Upstream's `inference_results`, the envelope of every execution and prediction.

use std::borrow::Cow;
use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::connectors::Prediction;
use crate::core::work;
use crate::expr::json::{Printer, Style};
use crate::tools::Entry;

/// A larger reply is escaped as it is sent, this much at a time, so that it is never held twice.
const CHUNK_SIZE: usize = 256 << 10;

/// A part of an execution's reply.
enum Piece<'a> {
    Json(Cow<'a, str>),
    /// This goes inside a JSON string.
    Text(Cow<'a, str>),
}

/// An entry's name, result and data, owned or borrowed.
type EntryParts<'a> = (Cow<'a, str>, Option<Cow<'a, str>>, Option<Cow<'a, str>>);

fn pieces<'a>(entries: impl Iterator<Item = EntryParts<'a>>) -> Vec<Piece<'a>> {
    let fixed = |json: &'static str| Piece::Json(json.into());
    let mut pieces = vec![fixed(r#"{"inference_results":[{"output":["#)];
    for (position, (name, result, data)) in entries.enumerate() {
        if position > 0 {
            pieces.push(fixed(","));
        }
        pieces.extend([fixed(r#"{"name":""#), Piece::Text(name), fixed("\"")]);
        if let Some(result) = result {
            pieces.extend([fixed(r#","result":""#), Piece::Text(result), fixed("\"")]);
        }
        if let Some(data) = data {
            pieces.extend([fixed(r#","dataAsMap":"#), Piece::Json(data)]);
        }
        pieces.push(fixed("}"));
    }
    pieces.push(fixed("]}]}"));
    pieces
}

/// Returns the body of an execution's reply.
pub fn of_entries(entries: &[Entry]) -> String {
    let size: usize = entries.iter().map(Entry::size).sum();
    let parts = entries.iter().map(|Entry { name, result, data }| {
        (Cow::from(name), result.as_ref().map(Cow::from), data.as_ref().map(Cow::from))
    });
    work::linear(size, || {
        let mut out = Printer::unlimited(Style::SOURCE, 2 * size + 128);
        for piece in pieces(parts) {
            match piece {
                Piece::Json(json) => out.push(&json),
                Piece::Text(text) => out.push_escaped(&text),
            }
        }
        out.into_text()
    })
}

/// Returns an execution's reply.
pub fn response(entries: Vec<Entry>) -> Response {
    let body = if entries.iter().map(Entry::size).sum::<usize>() <= CHUNK_SIZE {
        Body::from(of_entries(&entries))
    } else {
        let parts = entries
            .into_iter()
            .map(|entry| (entry.name.into(), entry.result.map(Cow::from), entry.data.map(Cow::from)));
        Body::from_stream(stream::iter(pieces(parts).into_iter().flat_map(chunks).map(Ok::<_, Infallible>)))
    };
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

fn chunks(mut piece: Piece<'static>) -> impl Iterator<Item = Bytes> {
    let mut sent = 0;
    std::iter::from_fn(move || match &mut piece {
        Piece::Json(json) if !json.is_empty() => Some(std::mem::take(json).into_owned().into()),
        Piece::Text(text) if sent < text.len() => {
            let end = text.floor_char_boundary(sent + CHUNK_SIZE);
            let mut out = Printer::unlimited(Style::SOURCE, 2 * (end - sent));
            out.push_escaped(&text[sent..end]);
            sent = end;
            Some(out.into_text().into())
        }
        Piece::Json(_) | Piece::Text(_) => None,
    })
}

/// Returns the body of a prediction's reply.
pub fn of_predictions(predictions: Vec<Prediction>) -> Value {
    let result = |output| json!({"output": output, "status_code": 200});
    json!({"inference_results": predictions.into_iter().map(result).collect::<Value>()})
}
