//! Accepts connections, with or without TLS, and gives slow or idle clients only so long.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::service::Service;
use crate::core::reloadable::Reloadable;

/// Returns once `shutdown` has resolved and the requests in flight are answered.
pub async fn accept(
    listener: TcpListener,
    tls: Option<Arc<Reloadable<TlsAcceptor>>>,
    service: Arc<Service>,
    shutdown: impl Future<Output = ()>,
) {
    let connections = GracefulShutdown::new();
    let mut shutdown = std::pin::pin!(shutdown);
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(open(stream, tls.as_ref().map(|tls| tls.get()), service.clone(), connections.watcher()))),
                Err(error) => {
                    // The usual cause is a lack of file descriptors, which time-outs will free.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
    drop(listener);
    connections.shutdown().await;
}

async fn open(stream: TcpStream, tls: Option<Arc<TlsAcceptor>>, service: Arc<Service>, watcher: Watcher) {
    let _ = stream.set_nodelay(true);
    // A client that stops reading would otherwise hold its reply, and the run behind a stream, for ever.
    let mut stream = Box::pin(TimeoutWriter::new(stream));
    stream.as_mut().set_timeout_pinned(Some(service.client_timeout()));
    let Some(tls) = tls else { return serve_connection(stream, service, watcher).await };
    if let Ok(Ok(stream)) = tokio::time::timeout(service.client_timeout(), tls.accept(stream)).await {
        serve_connection(stream, service, watcher).await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    service: Arc<Service>,
    watcher: Watcher,
) {
    let mut http = http1::Builder::new();
    // The wait for headers is also the wait between requests.
    http.timer(TokioTimer::new()).header_read_timeout(service.client_timeout());
    let _ = watcher
        .watch(http.serve_connection(
            TokioIo::new(stream),
            service_fn(move |request| service.clone().answer(request)),
        ))
        .await;
}
