//! An authorization server: registering with it, and trading a code or a refresh token there.

use std::time::Duration;

use murre_base::http::Outbound;
use murre_base::secrets::Secret;
use murre_base::text::{quote, shorten};
use murre_base::{Error, Kind, Result, Time};
use murre_gate::Gate;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::CLIENT_URL;
use super::discovery::{Discovered, Metadata, fetch};

pub const CALLBACK_PATH: &str = "oauth/callback";
pub const DOCUMENT_PATH: &str = "oauth/client.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Provider {
    pub issuer: String,
    /// It has promised to name itself when it sends the browser back.
    pub names_itself: bool,
    pub resource: String,
    pub redirect_uri: String,
    pub client: Client,
    token_endpoint: String,
    revocation_endpoint: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    secret: Option<Secret>,
    /// The secret goes in the body, and not in a header.
    posts_secret: bool,
    /// The person registered it by hand, so no other can take its place unasked.
    is_given: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub access: Secret,
    pub refresh: Option<Secret>,
    /// A little before it expires.
    pub stale: Option<Time>,
    pub scope: String,
}

/// How the person wants Murre to be known to an authorization server.
pub struct Wish {
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub register: bool,
}

/// What an authorization server reads at Murre's `client_id`, or is sent when Murre registers.
pub fn client_document(gate: &Gate) -> Value {
    let redirect_uri = gate.link(CALLBACK_PATH);
    json!({
        "client_id": gate.settings.text(&CLIENT_URL).unwrap_or_else(|| gate.link(DOCUMENT_PATH)),
        "client_name": "Murre",
        "application_type": if redirect_uri.starts_with("https:") { "web" } else { "native" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    })
}

impl Provider {
    /// A client is used again only with the issuer that it is from.
    pub async fn of(
        gate: &Gate,
        outbound: &Outbound,
        found: &Discovered,
        wish: Wish,
        known: Option<Self>,
    ) -> Result<Self> {
        let (Discovered { resource, metadata, .. }, document) = (found, client_document(gate));
        let (redirect_uri, own_id) = (gate.link(CALLBACK_PATH), document["client_id"].as_str().unwrap_or_default());
        let has_document = metadata.client_id_metadata_document_supported == Some(true) && own_id.starts_with("https:");
        let client = match (wish.client_id, known.filter(|_| !wish.register)) {
            (Some(id), _) => {
                let posts_secret = !takes(metadata, "client_secret_basic");
                Client { id, secret: wish.client_secret, posts_secret, is_given: true }
            }
            (None, Some(known))
                if known.issuer == metadata.issuer && (known.client.is_given || known.redirect_uri == redirect_uri) =>
            {
                known.client
            }
            (None, Some(known)) if known.client.is_given => {
                let message =
                    format!("its authorization server is now {}, and the client is another's", quote(&metadata.issuer));
                return Err(Error::conflict(message).hint("give a `client_id` of the new one, or `register`"));
            }
            _ if has_document && !wish.register => {
                Client { id: own_id.into(), secret: None, posts_secret: false, is_given: false }
            }
            _ => register(outbound, metadata, document).await.map_err(|error| {
                error.hint(format!(
                    "give the server a key in `headers`, or register an OAuth client with the redirect address \
                     {redirect_uri} and give its `client_id`"
                ))
            })?,
        };
        Ok(Self {
            issuer: metadata.issuer.clone(),
            names_itself: metadata.authorization_response_iss_parameter_supported == Some(true),
            resource: resource.clone(),
            redirect_uri,
            client,
            token_endpoint: metadata.token_endpoint.clone(),
            revocation_endpoint: metadata.revocation_endpoint.clone(),
        })
    }

    /// `scope` is what was asked for. A grant that will never work again is `unauthenticated`.
    pub async fn trade(&self, outbound: &Outbound, grant: &[(&str, &str)], scope: &str, now: Time) -> Result<Tokens> {
        let (status, body) =
            self.post(outbound, &self.token_endpoint, &[grant, &[("resource", &self.resource)]].concat()).await?;
        let text = |field: &str| body[field].as_str().filter(|text| !text.is_empty());
        let Some(access) = text("access_token").filter(|token| status == 200 && HeaderValue::from_str(token).is_ok())
        else {
            let mut error = refusal("gave no token", status, &body);
            error.message = grant[1..].iter().fold(error.message, |text, (_, value)| Secret::new(*value).mask_in(text));
            let is_final =
                [200, 400, 401].contains(&status) && text("error").is_some_and(|it| it != "temporarily_unavailable");
            return Err(if is_final { Error { kind: Kind::Unauthenticated, ..error } } else { error });
        };
        let lasts =
            body["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok()).filter(|seconds| *seconds > 0);
        Ok(Tokens {
            access: Secret::new(access),
            refresh: text("refresh_token").map(Secret::new),
            stale: lasts.map(|seconds| now + Duration::from_secs((seconds - (seconds / 10).min(30)).min(1 << 32))),
            scope: text("scope").unwrap_or(scope).into(),
        })
    }

    /// Says whether the authorization server confirmed it.
    pub async fn revoke(&self, outbound: &Outbound, tokens: &Tokens) -> bool {
        let Some(endpoint) = &self.revocation_endpoint else { return false };
        let token = tokens.refresh.as_ref().unwrap_or(&tokens.access).expose();
        matches!(self.post(outbound, endpoint, &[("token", token)]).await, Ok((200, _)))
    }

    /// Whether registering anew would mend an authorization server's having forgotten this client.
    pub fn is_replaceable(&self) -> bool {
        !self.client.is_given
    }

    async fn post(&self, outbound: &Outbound, endpoint: &str, fields: &[(&str, &str)]) -> Result<(u16, Value)> {
        let ((url, client), Client { id, secret, posts_secret, .. }) = (outbound.open(endpoint)?, &self.client);
        let (mut request, mut fields) = (client.post(url.clone()), fields.to_vec());
        match secret.as_ref().map(Secret::expose) {
            Some(secret) if !posts_secret => {
                let [id, secret] =
                    [id, secret].map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
                request = request.basic_auth(id, Some(secret));
            }
            secret => {
                fields.extend([("client_id", id.as_str())].into_iter().chain(secret.map(|it| ("client_secret", it))))
            }
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        fetch(&url, request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)).await
    }
}

/// RFC 8414 makes Basic the default.
fn takes(metadata: &Metadata, method: &str) -> bool {
    let methods = metadata.token_endpoint_auth_methods_supported.as_ref();
    methods.map_or(method == "client_secret_basic", |methods| methods.iter().any(|it| it == method))
}

async fn register(outbound: &Outbound, metadata: &Metadata, mut document: Value) -> Result<Client> {
    let endpoint = metadata.registration_endpoint.as_ref();
    let (url, client) =
        outbound.open(endpoint.ok_or_else(|| Error::conflict("it lets no new client register itself"))?)?;
    let method =
        ["none", "client_secret_basic", "client_secret_post"].into_iter().find(|method| takes(metadata, method));
    document["token_endpoint_auth_method"] = method.into();
    document.as_object_mut().map(|fields| fields.shift_remove("client_id"));
    let (status, body) = fetch(&url, client.post(url.clone()).json(&document)).await?;
    let id = body["client_id"].as_str().filter(|_| (200..300).contains(&status));
    let id = id.ok_or_else(|| refusal("did not register Murre", status, &body))?.into();
    let method = body["token_endpoint_auth_method"].as_str().or(method);
    let secret = body["client_secret"].as_str().filter(|secret| !secret.is_empty() && method != Some("none"));
    Ok(Client {
        id,
        secret: secret.map(Secret::new),
        posts_secret: method == Some("client_secret_post"),
        is_given: false,
    })
}

fn refusal(what: &str, status: u16, body: &Value) -> Error {
    let said: Vec<_> = ["error", "error_description"].iter().filter_map(|field| body[field].as_str()).collect();
    let said = if said.is_empty() { format!("status {status}") } else { said.join(", ") };
    Error::upstream(format!("the authorization server {what}: {}", shorten(&said, 300)))
}
