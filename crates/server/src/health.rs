//! `/healthz`, at which an instance says what it is, and can prove that it is a data folder's own.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use murre_base::secrets::{Key, Secret, sha256};
use serde_json::{Value, json};

use crate::{App, VERSION};

pub const CHALLENGE: &str = "murre-challenge";

pub async fn check(State(app): State<App>, headers: HeaderMap) -> Json<Value> {
    let mut health = json!({ "app": "murre", "version": VERSION, "instance": app.gate.key.sign(&["instance"])[..16] });
    if let Some(challenge) = headers.get(CHALLENGE).and_then(|challenge| challenge.to_str().ok()) {
        health["proof"] = proof(&app.options.bridge_token, challenge, app.options.port).into();
    }
    Json(health)
}

/// Only who has the token can make it. The port is in it, so that another program cannot fetch it and pass it on.
pub fn proof(token: &Secret, challenge: &str, port: u16) -> Option<String> {
    Key::parse(&sha256(token.expose())).ok().map(|key| key.sign(&["proof", challenge, &port.to_string()]))
}
