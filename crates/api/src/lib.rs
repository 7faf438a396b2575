//! The HTTP server and the API on it: connections, the JSON API with its description, health, and the MCP endpoint.
//!
//! It makes no decision, and holds no SQL. Every request goes to the gate, by the operation's name.
//! It also has the operations about the node itself: `admin` and `settings`.
//! Other crates bring their own routes, and the instance joins them.

pub mod admin;
pub mod arguments;
pub mod backlog;
mod calls;
mod connections;
mod health;
mod log;
mod mcp;
pub mod metrics;
mod openai;
mod openapi;
mod pacing;
pub mod reply;
pub mod settings;
mod traces;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, Method, Uri};
use axum::middleware::from_fn;
use axum::response::Response;
use axum::routing::{get, post};
use murre_base::secrets::Secret;
use murre_base::text::quote;
use murre_base::{Error, Kind};
use murre_gate::RootGate;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use health::{CHALLENGE, proof};
pub use log::Log;
pub use mcp::access::{OAUTH_SCOPE, RESOURCE_METADATA_PATH, allow_other_sites, issuer};
pub use mcp::{AGENTS_PATH, Profile};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a request's handler works with.
#[derive(Clone)]
pub struct App {
    pub gate: RootGate,
    /// Calls run here, so that one goes on to its end and its record when its client hangs up.
    pub calls: TaskTracker,
    /// It ends the streams that have no end of their own.
    pub stop: CancellationToken,
    options: Arc<Options>,
    in_flight: mcp::InFlight,
}

pub struct Options {
    pub mcp: Profile,
    /// With it and the `port` that it listens on, the instance proves to its own bridge who it is.
    pub bridge_token: Secret,
    pub port: u16,
}

impl App {
    pub fn new(gate: RootGate, options: Options, stop: CancellationToken) -> Self {
        let in_flight = mcp::InFlight::new(gate.db.signals().clone());
        Self { gate, calls: TaskTracker::new(), stop, options: Arc::new(options), in_flight }
    }

    /// Serves until `stop`, and then until every request under way is answered. `routes` picks a request's router.
    pub async fn serve(self, listener: TcpListener, routes: impl Fn(&HeaderMap) -> Router + Send + Sync + 'static) {
        let answering = async {
            connections::accept(listener, routes, &self.calls, &self.stop).await;
            self.calls.close();
            self.calls.wait().await;
        };
        tokio::select! { () = answering => {}, () = self.in_flight.maintain() => {} }
    }
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get(health::check))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/mcp", post(mcp::post).fallback(mcp::other).layer(from_fn(allow_other_sites)))
        .route(AGENTS_PATH, post(mcp::post).fallback(mcp::other).layer(from_fn(allow_other_sites)))
        .merge(openai::routes())
        .route("/api/v1", get(calls::list))
        .route("/api/v1/openapi.json", get(calls::describe))
        .route("/api/v1/{group}/{*verb}", post(calls::call))
}

/// The answer to a program's request that no route takes.
pub fn not_found(method: &Method, uri: &Uri) -> Response {
    let error = Error::new(Kind::NotFound, format!("nothing answers {method} {}", quote(uri.path())));
    reply::json(Err(error.hint("POST a JSON object to /api/v1/GROUP/VERB; GET /api/v1 lists the operations")))
}
