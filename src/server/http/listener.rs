//! Accepts connections, and serves HTTP/1 and HTTP/2 on them.
//!
//! tonic's own server cannot reload certificates, and at shutdown it waits for ever on a silent socket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::large_messages::{Meter, Metered};
use crate::server::access::grant::Peer;
use crate::server::access::tls::{Tls, name_of};
use crate::server::error::ServerError;
use crate::server::telemetry;

/// h2 closes a connection whose unread small DATA frames pass a budget of half this window. At the
/// largest window, each stream's own window holds a fast sender back long before that.
pub const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
const STREAM_WINDOW_BYTES: u32 = 64 << 10;
const MOST_STREAMS_PER_CONNECTION: u32 = 1000;
/// Audio that arrives after its call has ended is answered with a reset, and h2 closes a connection after 1,024.
const MOST_RESETS_PER_CONNECTION: usize = 1 << 24;
const KEEPALIVE: Duration = Duration::from_secs(30);
/// How long a new connection has to send its first request.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// Room for a whole call centre to connect again at once.
const BACKLOG: u32 = 4096;

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self, ServerError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            Ok(Self { address: socket.local_addr()?, socket: socket.listen(BACKLOG)? })
        };
        bind().map_err(|cause| ServerError::Bind { address, cause })
    }

    /// Accepts until `closing`, and returns when every connection has ended. Dropping it ends them.
    pub async fn accept<F>(self, closing: CancellationToken, serve: impl Fn(TcpStream) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = closing.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => _ = connections.spawn(serve(stream)),
                    Err(error) => {
                        tracing::error!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }

    /// From `closing` on, a connection takes no new requests.
    pub async fn serve(self, routes: Router, tls: Option<Arc<Tls>>, closing: CancellationToken) {
        let serve = |stream| {
            let (routes, closing, acceptor) = (routes.clone(), closing.clone(), tls.as_ref().map(|tls| tls.acceptor()));
            async move {
                let Some(acceptor) = acceptor else {
                    return serve_connection(stream, Peer::default(), routes, closing).await;
                };
                match closing.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream))).await {
                    Some(Ok(Ok(stream))) => {
                        let peer = Peer {
                            certificate: stream.get_ref().1.peer_certificates().and_then(<[_]>::first).map(name_of),
                        };
                        serve_connection(stream, peer, routes, closing).await;
                    }
                    Some(Ok(Err(error))) => telemetry::handshake_failed(&error),
                    _ => {}
                }
            }
        };
        self.accept(closing.clone(), serve).await;
    }
}

fn protocols() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .max_send_buf_size(STREAM_WINDOW_BYTES as usize)
        .max_concurrent_streams(MOST_STREAMS_PER_CONNECTION)
        // By default, 20 calls that are cancelled as soon as they are made close the connection.
        .max_pending_accept_reset_streams(10 * MOST_STREAMS_PER_CONNECTION as usize)
        .max_local_error_reset_streams(MOST_RESETS_PER_CONNECTION)
        .keep_alive_interval(KEEPALIVE);
    builder
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    routes: Router,
    closing: CancellationToken,
) {
    let (has_asked, meter) = (AtomicBool::new(false), Meter::default());
    let stream = Metered::new(stream, meter.clone());
    let service = hyper::service::service_fn(|mut request: hyper::Request<Incoming>| {
        has_asked.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(peer.clone());
        request.extensions_mut().insert(meter.clone());
        routes.clone().oneshot(request)
    });
    let protocols = protocols();
    let mut connection = std::pin::pin!(protocols.serve_connection_with_upgrades(TokioIo::new(stream), service));
    let stays_silent = async {
        sleep(HANDSHAKE_TIMEOUT).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    tokio::select! {
        _ = &mut connection => return,
        () = closing.cancelled() => {}
        () = stays_silent => {}
    }
    connection.as_mut().graceful_shutdown();
    if timeout(Duration::from_secs(1), &mut connection).await.is_err() && has_asked.load(Ordering::Relaxed) {
        let _ = connection.await;
    }
}
