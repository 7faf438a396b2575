//! The HTTP server: the JSON API and its description.
//!
//! It holds no SQL and makes no decision. Every request goes to the gate, by the operation's name.

mod api;
mod oauth;
mod openapi;
mod reply;

use std::net::SocketAddr;

use axum::extract::State;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use murre_base::text::quote;
use murre_base::{Error, Kind};
use murre_connectors::{CALLBACK_PATH, DOCUMENT_PATH};
use murre_gate::Gate;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone)]
struct App {
    gate: Gate,
    /// Calls run here, so that one goes on to its end and its record when its client hangs up.
    calls: TaskTracker,
}

/// Serves until `stop`, and then until every request under way is answered.
pub async fn serve(listener: TcpListener, gate: Gate, stop: CancellationToken) {
    let calls = TaskTracker::new();
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/join", get(async || "To accept this invitation, give the whole link to: murre login LINK\n"))
        .route(&format!("/{CALLBACK_PATH}"), get(oauth::callback))
        .route(&format!("/{DOCUMENT_PATH}"), get(oauth::document))
        .route("/api/v1", get(api::list))
        .route("/api/v1/openapi.json", get(api::describe))
        .route("/api/v1/{group}/{*verb}", post(api::call))
        .fallback(nowhere)
        .method_not_allowed_fallback(nowhere)
        .with_state(App { gate, calls: calls.clone() });
    // Without this, each piece of a stream waits for the last one's acknowledgement.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
    let _ = serving.with_graceful_shutdown(stop.cancelled_owned()).await;
    calls.close();
    calls.wait().await;
}

async fn health(State(app): State<App>) -> Response {
    Json(json!({ "app": "murre", "version": VERSION, "instance": app.gate.key.sign(&["instance"])[..16] }))
        .into_response()
}

async fn nowhere(method: Method, uri: Uri) -> Response {
    let error = Error::new(Kind::NotFound, format!("nothing answers {method} {}", quote(uri.path())));
    reply::json(Err(error.hint("POST a JSON object to /api/v1/GROUP/VERB; GET /api/v1 lists the operations")))
}
