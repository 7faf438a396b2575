//! Accepting connections, and the limits on each.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::HeaderMap;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Limit: The wait for a request's headers.
/// From the end of the reply before it. Proxies let go of an idle connection sooner.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(150);
/// Limit: A request's headers.
const HEADERS_BYTES: usize = 64 << 10;

/// Serves each as a task of `tasks`. After `stop`, a connection ends with the request that it is at.
pub async fn accept(
    mut listener: TcpListener,
    routes: impl Fn(&HeaderMap) -> Router + Send + Sync + 'static,
    tasks: &TaskTracker,
    stop: &CancellationToken,
) {
    let (mut http, routes) = (http1::Builder::new(), Arc::new(routes));
    http.timer(TokioTimer::new()).header_read_timeout(HEADERS_TIMEOUT).max_header_size(HEADERS_BYTES);
    while let Some((socket, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        // Without this, each piece of a stream waits for the last one's acknowledgement.
        let _ = socket.set_nodelay(true);
        let routes = routes.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            TowerToHyperService::new(routes(request.headers())).call(request)
        });
        let (connection, stop) = (http.serve_connection(TokioIo::new(socket), service), stop.clone());
        tasks.spawn(async move {
            let mut connection = pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
}
