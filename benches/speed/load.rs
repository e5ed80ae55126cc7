//! Sends requests as fast as they are answered. The client is kept lean, because its own time is
//! part of both sides of a ratio and would flatter it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

#[derive(Clone)]
pub struct Request {
    method: http::Method,
    uri: String,
    body: Bytes,
    /// Any other ends the benchmark.
    pub status: u16,
}

impl Request {
    pub fn get(uri: &str) -> Self {
        Self { method: http::Method::GET, uri: format!("/{uri}"), body: Bytes::new(), status: 200 }
    }

    pub fn post(uri: &str, body: &Value) -> Self {
        Self { method: http::Method::POST, body: body.to_string().into(), ..Self::get(uri) }
    }
}

/// Calls to one server, taken in turn. A call is one request, or several in a row.
pub struct Calls {
    address: String,
    calls: Vec<Vec<Request>>,
    next: Cell<usize>,
}

struct Connection<'a> {
    address: &'a str,
    sender: SendRequest<Full<Bytes>>,
}

impl Connection<'_> {
    async fn send(&mut self, Request { method, uri, body, status }: &Request) -> Result<Bytes> {
        let request = http::Request::builder()
            .method(method)
            .uri(uri)
            .header("host", self.address)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(Full::new(body.clone()))?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(head.status == *status, "{uri} answered {}: {}", head.status, String::from_utf8_lossy(&body));
        Ok(body)
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

impl Calls {
    pub fn new(url: &str, calls: Vec<Vec<Request>>) -> Self {
        Self { address: url.trim_start_matches("http://").to_owned(), calls, next: Cell::new(0) }
    }

    async fn connect(&self) -> Result<Connection<'_>> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(Connection { address: &self.address, sender })
    }

    /// The replies to the first call.
    pub fn replies(&self) -> Result<Vec<String>> {
        block_on(async {
            let (mut connection, mut replies) = (self.connect().await?, Vec::new());
            for request in &self.calls[0] {
                replies.push(String::from_utf8(connection.send(request).await?.into())?);
            }
            Ok(replies)
        })
    }

    /// The time of each call that was started within `duration`, and of them all.
    pub fn repeat(&self, connections: usize, duration: Duration) -> Result<(Vec<Duration>, Duration)> {
        block_on(async {
            let connections = try_join_all((0..connections).map(|_| self.connect())).await?;
            let started = Instant::now();
            let keep_calling = async |mut connection: Connection| {
                let mut times = Vec::new();
                while started.elapsed() < duration {
                    let (call, sent) = (self.next.replace(self.next.get() + 1), Instant::now());
                    for request in &self.calls[call % self.calls.len()] {
                        connection.send(request).await?;
                    }
                    times.push(sent.elapsed());
                }
                anyhow::Ok(times)
            };
            Ok((try_join_all(connections.into_iter().map(keep_calling)).await?.concat(), started.elapsed()))
        })
    }
}
