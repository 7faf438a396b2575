//! From a server's address to its authorization server: RFC 9728, then RFC 8414 or OpenID Connect Discovery.
//!
//! Every address here is the server's to choose, so each request passes the outbound guard.

use std::time::Duration;

use murre_base::http::{self, Outbound};
use murre_base::text::quote;
use murre_base::{Error, Result};
use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Challenge;
use crate::client::{Fault, body_text};

pub const PATIENCE: Duration = Duration::from_secs(15);
const DOCUMENT_BYTES: usize = 256 << 10;

pub struct Discovered {
    /// What tokens are asked for.
    pub resource: String,
    pub scopes: Vec<String>,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
struct Protected {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub struct Metadata {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
}

pub async fn discover(outbound: &Outbound, address: &str, challenge: &Challenge) -> Result<Discovered> {
    let server = outbound.check(address)?;
    let (origin, path) = (server.origin().ascii_serialization(), server.path().trim_end_matches('/'));
    let places = match &challenge.resource_metadata {
        Some(given) => vec![server.join(given).map_or(given.clone(), String::from)],
        None => [path, ""].map(|path| format!("{origin}/.well-known/oauth-protected-resource{path}")).into(),
    };
    let Some(protected) = first::<Protected>(outbound, places).await? else {
        // Before June 2025, a server was its own authorization server, with these endpoints unless it said otherwise.
        let usual = || Metadata {
            issuer: origin.clone(),
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            ..Metadata::default()
        };
        let metadata = metadata(outbound, &origin).await?.unwrap_or_else(usual);
        return Ok(Discovered { resource: format!("{origin}{path}"), scopes: Vec::new(), metadata });
    };
    // Otherwise a server could be handed a token that is good for another.
    let covers = |named: Url| {
        named.origin() == server.origin()
            && format!("{path}/").starts_with(&format!("{}/", named.path().trim_end_matches('/')))
    };
    if !Url::parse(&protected.resource).is_ok_and(covers) {
        return Err(Error::upstream(format!(
            "it asks for a token for {}, which is not its address",
            quote(&protected.resource)
        )));
    }
    let issuer =
        protected.authorization_servers.first().ok_or_else(|| Error::upstream("it names no authorization server"))?;
    let metadata = metadata(outbound, issuer).await?;
    let metadata = metadata.ok_or_else(|| Error::upstream(format!("{} publishes no OAuth metadata", quote(issuer))))?;
    Ok(Discovered { resource: protected.resource, scopes: protected.scopes_supported.unwrap_or_default(), metadata })
}

async fn metadata(outbound: &Outbound, issuer: &str) -> Result<Option<Metadata>> {
    let url = outbound.check(issuer)?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    let places = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    match first::<Metadata>(outbound, places).await? {
        Some(found) if found.issuer.trim_end_matches('/') != issuer.trim_end_matches('/') => {
            Err(Error::upstream(format!("the metadata of {} is that of {}", quote(issuer), quote(&found.issuer))))
        }
        Some(found) if !found.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") => {
            Err(Error::upstream(format!("{} does not say that it supports PKCE, which MCP requires", quote(issuer))))
        }
        found => Ok(found),
    }
}

/// Many sites answer any path with a page, so what is not the document counts as not there.
async fn first<T: DeserializeOwned>(outbound: &Outbound, mut places: Vec<String>) -> Result<Option<T>> {
    places.dedup();
    for place in places {
        let (url, client) = outbound.open(&place)?;
        match fetch(&url, client.get(url.clone())).await? {
            (200, body) if let Ok(found) = T::deserialize(&body) => return Ok(Some(found)),
            (status @ (429 | 500..), _) => {
                return Err(Error::upstream(format!("{} answered {status}", url.origin().ascii_serialization())));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// The status, and the body if it is JSON.
pub async fn fetch(url: &Url, request: RequestBuilder) -> Result<(u16, Value)> {
    let sent = request.header(ACCEPT, "application/json").timeout(PATIENCE).send().await;
    let response = sent.map_err(|error| http::unreachable(url, &error))?;
    let status = response.status().as_u16();
    let body = body_text(response, DOCUMENT_BYTES).await.map_err(Fault::into_error)?;
    Ok((status, serde_json::from_str(&body).unwrap_or_default()))
}
