//! Turning an HTTP request into a call at the gate.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{ConnectInfo, Path, State};
use axum::http::header::{ACCEPT, AUTHORIZATION};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use murre_base::{Error, Result};
use murre_gate::{Caller, Credential, Request, Surface};
use serde_json::{Value, json};

use crate::{App, arguments, openapi, reply, traces};

pub async fn list(State(app): State<App>, ConnectInfo(peer): ConnectInfo<SocketAddr>, headers: HeaderMap) -> Response {
    match identify(&app, peer, &headers, Surface::Api, "api/list").await {
        Ok(caller) => reply::json(Ok(json!({ "operations": app.gate.reachable(caller).await }))),
        Err(error) => reply::json(Err(error)),
    }
}

pub async fn describe(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    match identify(&app, peer, &headers, Surface::Api, "api/describe").await {
        Ok(caller) => axum::Json(openapi::document(&app.gate.reachable(caller).await)).into_response(),
        Err(error) => reply::json(Err(error)),
    }
}

pub async fn call(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    path: Result<Path<(String, String)>, PathRejection>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let name = path.map_or_else(
        |_| uri.path().trim_start_matches("/api/v1/").into(),
        |Path((group, verb))| format!("{group}/{verb}"),
    );
    let credential = Credential { token: bearer_token(&headers), peer: peer.ip(), surface: Surface::Api };
    let caller = match Box::pin(app.gate.identify_for_call(credential, &name)).await {
        Ok(caller) => caller,
        Err(error) => return reply::json(Err(error)),
    };
    let arguments = match uri.query().filter(|query| !query.is_empty()) {
        Some(_) => Err(Error::invalid("the address has a query string").hint("send arguments in the JSON body")),
        None => Box::pin(arguments::parse(body)).await,
    };
    let idempotency_key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into());
    let streams = headers
        .get(ACCEPT)
        .is_some_and(|accept| accept.as_bytes().trim_ascii().eq_ignore_ascii_case(b"text/event-stream"));
    let (events, received) = streams.then(crate::backlog::channel).unzip();
    let parent = traces::parent(&app, &headers, &Value::Null);

    // They keep a whole buffer of the connection alive, and a call can wait for long.
    drop((uri, headers));
    let call = app.calls.spawn(traces::within(parent, async move {
        app.gate.call(caller, Request { arguments, idempotency_key, events, ..Request::new(&name, Value::Null) }).await
    }));
    let result = async {
        call.await.unwrap_or_else(|_| Err(Error::internal("the operation failed unexpectedly").hint("see Murre's log")))
    };
    match received {
        Some(received) => Box::pin(reply::stream(received, result)).await,
        None => reply::json(result.await),
    }
}

pub async fn identify(
    app: &App,
    peer: SocketAddr,
    headers: &HeaderMap,
    surface: Surface,
    wanted: &str,
) -> Result<Caller> {
    let token = bearer_token(headers);
    // Boxed, its kilobytes are freed before a request begins to wait.
    Box::pin(app.gate.identify(Credential { token, peer: peer.ip(), surface }, wanted)).await
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim())
}
