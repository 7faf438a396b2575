//! Accepting connections, and the limits on each.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::HeaderMap;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio::time::Sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::pacing::Pacing;

/// Limit: The wait for a request's headers.
/// From the end of the reply before it. Proxies let go of an idle connection sooner.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(150);
/// Limit: A request's headers.
const HEADERS_BYTES: usize = 64 << 10;
/// Limit: The wait for a client that takes none of its reply.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves each as a task of `tasks`. After `stop`, a connection ends with the request that it is at.
pub async fn accept(
    mut listener: TcpListener,
    routes: impl Fn(&HeaderMap) -> Router + Send + Sync + 'static,
    tasks: &TaskTracker,
    stop: &CancellationToken,
) {
    let mut http = http1::Builder::new();
    let routes = Arc::new(routes);
    let pacing = Arc::new(Pacing::default());
    http.timer(TokioTimer::new()).header_read_timeout(HEADERS_TIMEOUT).max_header_size(HEADERS_BYTES);
    while let Some((socket, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        // Without this, each piece of a stream waits for the last one's acknowledgement.
        let _ = socket.set_nodelay(true);
        let routes = routes.clone();
        let pacing = pacing.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            let client = SocketAddr::new(client(peer.ip(), request.headers()), peer.port());
            request.extensions_mut().insert(ConnectInfo(client));
            let lane = pacing.lane_of(request.headers());
            let routes = TowerToHyperService::new(routes(request.headers()));
            async move {
                lane.turn().await;
                routes.call(request).await
            }
        });
        let socket = WriteTimeout { socket, timeout: WRITE_TIMEOUT, blocked: None };
        let connection = http.serve_connection(TokioIo::new(socket), service);
        let stop = stop.clone();
        tasks.spawn(async move {
            let mut connection = pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
}

/// Whom a request is from. A proxy on this machine or a private network adds its own peer to `X-Forwarded-For`, so the
/// list is believed from its end to the first public address. What stands before that is the client's own word.
fn client(peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse().ok().or_else(|| hop.parse::<SocketAddr>().ok().map(|address| address.ip()))
    });
    let mut client = peer;
    while is_private(client)
        && let Some(Some(hop)) = hops.next()
    {
        client = hop;
    }
    client
}

fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_private(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unique_local(),
    }
}

/// A socket whose writing fails once the other end has taken nothing for `timeout`.
struct WriteTimeout<S> {
    socket: S,
    timeout: Duration,
    blocked: Option<Pin<Box<Sleep>>>,
}

impl<S> WriteTimeout<S> {
    fn limit(&mut self, cx: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.blocked = None;
            return written;
        }
        ready!(self.blocked.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.timeout))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WriteTimeout<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WriteTimeout<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(cx, bytes);
        self.limit(cx, written)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(cx, slices);
        self.limit(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn only_a_private_peer_is_believed_and_only_to_the_first_public_address() {
        for (peer, list, expected) in [
            ("127.0.0.1", "203.0.113.9", "203.0.113.9"),
            ("127.0.0.1", "198.51.100.1, 203.0.113.9, 10.0.0.2", "203.0.113.9"),
            ("::ffff:172.17.0.1", "[2001:db8::1]:443", "2001:db8::1"),
            ("127.0.0.1", "203.0.113.9, unknown", "127.0.0.1"),
            ("198.51.100.1", "203.0.113.9", "198.51.100.1"),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("x-forwarded-for", list.parse().unwrap());
            assert_eq!(client(peer.parse().unwrap(), &headers).to_string(), expected);
        }
    }

    #[tokio::test]
    async fn writing_fails_when_the_reader_takes_nothing_and_what_it_takes_starts_the_wait_anew() {
        let (socket, mut reader) = tokio::io::duplex(4);
        let mut writer = WriteTimeout { socket, timeout: Duration::from_millis(1), blocked: None };
        assert_eq!(writer.write_all(b"too much").await.unwrap_err().kind(), io::ErrorKind::TimedOut);
        reader.read_exact(&mut [0; 4]).await.unwrap();
        writer.write_all(b"more").await.unwrap();
        assert!(writer.blocked.is_none());
    }
}
