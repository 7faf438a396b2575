//! An OAuth 2.1 authorization server that says yes at once. Codes and refresh tokens work once.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use murre_base::secrets::{random_hex, sha256};
use parking_lot::{Mutex, MutexGuard};
use reqwest::Url;
use serde_json::{Value, json};

type Fields = HashMap<String, String>;

#[derive(Clone, Default)]
pub struct Authority(Arc<Mutex<Books>>);

#[derive(Default)]
pub struct Books {
    /// Each client's redirect address.
    clients: Fields,
    codes: HashMap<String, Fields>,
    /// Each token's scopes.
    pub access: Fields,
    pub refresh: Fields,
    /// The `grant_type` of each request for a token.
    pub trades: Vec<String>,
    /// What the shop names as its authorization server, if not this one.
    pub issuer: Option<String>,
}

impl Authority {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock()
    }

    pub(super) fn routes(&self) -> Router {
        let routes = Router::new()
            .route("/.well-known/oauth-protected-resource/mcp", get(resource))
            .route("/.well-known/oauth-authorization-server", get(metadata))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/revoke", post(revoke));
        routes.with_state(self.clone())
    }

    pub(super) fn refuse(&self, headers: &HeaderMap, scope: &str) -> Option<Response> {
        let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().unwrap().strip_prefix("Bearer "));
        let (status, error) = match token.and_then(|token| self.books().access.get(token).cloned()) {
            Some(scopes) if scopes.split(' ').any(|it| it == scope) => return None,
            Some(_) => (StatusCode::FORBIDDEN, "insufficient_scope"),
            None => (StatusCode::UNAUTHORIZED, "invalid_token"),
        };
        Some((status, [(WWW_AUTHENTICATE, format!(r#"Bearer error="{error}", scope="{scope}""#))]).into_response())
    }
}

fn origin(headers: &HeaderMap) -> String {
    format!("http://{}", headers[HOST].to_str().unwrap())
}

fn fields(form: &str) -> Fields {
    Url::parse(&format!("x:?{form}")).unwrap().query_pairs().into_owned().collect()
}

async fn resource(State(authority): State<Authority>, headers: HeaderMap) -> Json<Value> {
    let issuer = authority.books().issuer.clone().unwrap_or_else(|| origin(&headers));
    Json(json!({ "resource": origin(&headers) + "/mcp", "authorization_servers": [issuer] }))
}

async fn metadata(headers: HeaderMap) -> Json<Value> {
    let at = |path: &str| origin(&headers) + path;
    Json(json!({
        "issuer": at(""),
        "authorization_endpoint": at("/authorize"),
        "token_endpoint": at("/token"),
        "registration_endpoint": at("/register"),
        "revocation_endpoint": at("/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
    }))
}

async fn register(State(authority): State<Authority>, Json(mut client): Json<Value>) -> Response {
    let id = random_hex();
    authority.books().clients.insert(id.clone(), client["redirect_uris"][0].as_str().unwrap().into());
    client["client_id"] = id.into();
    (StatusCode::CREATED, Json(client)).into_response()
}

async fn authorize(State(authority): State<Authority>, uri: Uri) -> Response {
    let (asked, code, mut books) = (fields(uri.query().unwrap()), random_hex(), authority.books());
    if books.clients.get(&asked["client_id"]) != Some(&asked["redirect_uri"])
        || asked["code_challenge_method"] != "S256"
    {
        return (StatusCode::BAD_REQUEST, "unknown client").into_response();
    }
    let back = Url::parse_with_params(&asked["redirect_uri"], [("code", &code), ("state", &asked["state"])]).unwrap();
    books.codes.insert(code, asked);
    Redirect::to(back.as_str()).into_response()
}

async fn token(State(authority): State<Authority>, headers: HeaderMap, form: String) -> Response {
    let (given, mut books) = (fields(&form), authority.books());
    books.trades.push(given["grant_type"].clone());
    let is_asker = |asked: &Fields| {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(hex::decode(sha256(&given["code_verifier"])).unwrap());
        asked["code_challenge"] == challenge
            && ["client_id", "redirect_uri", "resource"].iter().all(|it| asked[*it] == given[*it])
    };
    let scope = match given.get("code") {
        Some(code) => books.codes.remove(code).filter(is_asker).map(|asked| asked["scope"].clone()),
        None => books.refresh.remove(&given["refresh_token"]),
    };
    let Some(scope) = scope.filter(|_| given["resource"] == origin(&headers) + "/mcp") else {
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": "invalid_grant" }))).into_response();
    };
    let (access, refresh) = (random_hex(), random_hex());
    books.access.insert(access.clone(), scope.clone());
    books.refresh.insert(refresh.clone(), scope);
    Json(json!({ "token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": 3600 }))
        .into_response()
}

async fn revoke(State(authority): State<Authority>, form: String) {
    authority.books().refresh.remove(&fields(&form)["token"]);
}
