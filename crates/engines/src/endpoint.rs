//! What every provider's request has in common: sending it, reading its events, and saying why it failed.

use std::ops::ControlFlow;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use murre_agent::model::Said;
use murre_base::secrets::Secret;
use murre_base::text::{root_cause, shorten};
use murre_base::{Error, Kind, Result, http};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_stream::SseStream;

use crate::model::Format;
use crate::{Provider, anthropic};

/// Limit: A model's reply, with its framing.
/// Each token of a stream comes in a few hundred bytes of framing.
const REPLY_BYTES: usize = 128 << 20;
const LIST_BYTES: usize = 16 << 20;
const REFUSAL_BYTES: usize = 64 << 10;
/// Limit: Calls in a model's reply.
pub const CALLS: usize = 128;

pub struct Endpoint {
    pub provider: &'static Provider,
    pub client: Client,
    pub base: Url,
    pub key: Option<Secret>,
    pub silence: Duration,
    pub most_output: u32,
    /// Whether a model that thinks only when asked to is asked.
    pub thinks: bool,
}

/// Why a request got no reply. `status` is 0 if it got no answer at all.
pub struct Refusal {
    pub status: u16,
    pub error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: 0, error }
    }
}

impl Endpoint {
    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, self.url(path))
    }

    /// Anthropic's and Google's own clients take an address without the version, and people give both kinds.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let has_version =
            self.base.path().trim_end_matches('/').rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
        let version = match self.provider.format {
            Format::Anthropic if !has_version => "v1/",
            Format::Gemini if !has_version => "v1beta/",
            _ => "",
        };
        let mut url = http::under(&self.base, &format!("{version}{path}"));
        url.set_query(query.or(self.base.query()));
        url
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let (request, key) = (self.client.request(method, url), self.key.as_ref().map(Secret::expose));
        match self.provider.format {
            Format::Chat => key.into_iter().fold(request, RequestBuilder::bearer_auth),
            Format::Gemini => key.into_iter().fold(request, |request, key| request.header("x-goog-api-key", key)),
            Format::Anthropic => {
                let request = request.header("anthropic-version", anthropic::VERSION);
                key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
            }
        }
    }

    /// An event's data, unless it is blank.
    pub fn parse<T: DeserializeOwned>(&self, data: &str) -> Result<Option<T>> {
        let parsed = Some(data).filter(|data| !data.trim().is_empty()).map(serde_json::from_str).transpose();
        parsed.map_err(|error| self.broke_off(&format!("a chunk cannot be read: {error}")))
    }

    pub async fn get(&self, url: Url) -> Result<Value> {
        let response = self.send(self.request(Method::GET, url)).await.map_err(|refusal| refusal.error)?;
        serde_json::from_str(&self.text(response, LIST_BYTES).await?).map_err(|_| self.garbled("it is not JSON"))
    }

    /// Passes on the data of each event until `take` breaks or the stream ends. A reply that is no stream is one event.
    pub async fn events(
        &self,
        response: Response,
        mut take: impl FnMut(&str) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            return take(&self.text(response, REPLY_BYTES).await?).map(drop);
        }
        let mut events = pin!(SseStream::from_bytes_stream(self.body(response, REPLY_BYTES)));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| match error {
                sse_stream::Error::Body(cause) => {
                    cause.downcast().map_or_else(|cause| self.broke_off(&cause.to_string()), |own| *own)
                }
                _ => self.garbled("it is no stream of events"),
            })?;
            if take(event.data.as_deref().unwrap_or_default())?.is_break() {
                // A connection is used again only if its reply was read to the end.
                let _ = tokio::time::timeout(Duration::from_millis(50), events.count()).await;
                break;
            }
        }
        Ok(())
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Refusal> {
        let response = tokio::time::timeout(self.silence, request.send()).await.map_err(|_| self.silent())?;
        let response = response.map_err(|error| {
            let failure = self.fault(&format!(
                "cannot be reached at {}: {}",
                self.base.origin().ascii_serialization(),
                root_cause(&error)
            ));
            let failure = failure.hint(format!("check the network, and {}", self.provider.base_url.name));
            if error.is_builder() { failure } else { failure.retry_after(0) }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let pause = http::retry_after(response.headers());
        let body = self.text(response, REFUSAL_BYTES).await.unwrap_or_default();
        let body = serde_json::from_str(&body).unwrap_or(Value::String(body));
        let error = self.fault(&format!("answered {status}: {}", said_in(&body)));
        // Google says both of these in the body alone.
        let details = || body["error"]["details"].as_array().into_iter().flatten();
        let delay = details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse::<f64>().ok());
        let pause = pause.or(delay.map(|seconds| seconds.ceil() as u32));
        let status = if details().any(|detail| detail["reason"] == "API_KEY_INVALID") { 401 } else { status.as_u16() };
        let error = match status {
            // OpenAI reports an empty purse as 429, and no wait fills it.
            429 if body["error"]["code"] == "insufficient_quota" => error.hint("add credit at the provider"),
            408 | 429 | 500.. => {
                error.hint("the provider is busy or down; ask again later").retry_after(pause.unwrap_or(0))
            }
            401 | 403 => error.hint(format!("check the key in {}; `murre setup` stores one", self.provider.key.name)),
            402 => error.hint("add credit at the provider"),
            300..=399 | 404 | 405 => error.hint(format!("check the model's name, and {}", self.provider.base_url.name)),
            _ => error.hint("check that the model exists and can use tools"),
        };
        Err(Refusal { status, error })
    }

    fn body(&self, response: Response, most: usize) -> impl Stream<Item = Result<http::Bytes>> {
        futures_util::stream::try_unfold((response, 0), move |(mut response, read)| async move {
            let chunk = tokio::time::timeout(self.silence, response.chunk()).await.map_err(|_| self.silent())?;
            match chunk.map_err(|error| self.broke_off(&root_cause(&error)))? {
                Some(chunk) if read + chunk.len() > most => Err(self.garbled(&format!("it is over {most} bytes"))),
                chunk => Ok(chunk.map(|chunk| (chunk.clone(), (response, read + chunk.len())))),
            }
        })
    }

    async fn text(&self, response: Response, most: usize) -> Result<String> {
        let (mut body, mut bytes) = (pin!(self.body(response, most)), Vec::new());
        while let Some(chunk) = body.next().await {
            bytes.extend(chunk?);
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// A provider may quote the key that it refuses.
    pub fn fault(&self, what: &str) -> Error {
        let message =
            self.key.iter().fold(format!("provider {} {what}", self.provider.name), |text, key| key.mask_in(text));
        Error::upstream(shorten(&message, 600))
    }

    pub fn broke_off(&self, cause: &str) -> Error {
        self.fault(&format!("broke off its reply: {cause}")).hint("ask again later").retry_after(0)
    }

    pub fn garbled(&self, cause: &str) -> Error {
        self.fault(&format!("sent a reply that cannot be read: {cause}"))
            .hint(format!("check {}", self.provider.base_url.name))
    }

    pub fn withheld(&self, why: &str) -> Error {
        let error = self.fault(&format!("withheld its reply because of {why}"));
        Error { kind: Kind::Forbidden, ..error }.hint("put the request in other words")
    }

    pub fn too_many_calls(&self) -> Error {
        self.garbled(&format!("it has more than {CALLS} tool calls"))
    }

    /// A call that was cut off must not run. An answer that was is kept, and says so.
    pub fn cut_at_limit(&self, mut said: Said) -> Result<Said> {
        if said.text.is_empty() || !said.calls.is_empty() {
            return Err(self
                .fault("ran out of tokens before its reply was whole")
                .hint("raise MURRE_MAX_OUTPUT_TOKENS, or ask for less"));
        }
        said.text += "\n\n[The answer was cut off here, at the model's limit of tokens.]";
        Ok(said)
    }

    fn silent(&self) -> Error {
        let error = self.fault(&format!("was silent for {} seconds", self.silence.as_secs()));
        Error { kind: Kind::OutcomeUnknown, ..error }
            .hint("for a slow model, raise MURRE_MODEL_TIMEOUT_SECONDS")
            .retry_after(0)
    }
}

/// The words in an error's body, wherever this provider puts them.
pub fn said_in(body: &Value) -> String {
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"], body];
    let text = places.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
