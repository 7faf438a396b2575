//! A provider of models that follows a script in the newest user message, a line at a time:
//!
//! - `call NAME {json}`: a reply with this call. Lines of `and NAME {json}` after it add calls to that reply.
//! - `stall`: the next reply waits for [`Model::release`].
//! - `pause MS`: every reply takes this long.
//! - `say TEXT`: the answer. Without one it answers with the last reply's results, joined by ` | `, or else `Noted.`
//!
//! It speaks Chat Completions, Responses, Anthropic's format and Gemini's, and in each refuses what that provider refuses.

pub mod anthropic;
mod caching;
mod coder;
mod conversation;
pub mod gemini;
pub mod responses;
mod rules;
mod servers;
pub mod speech;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

pub use caching::Caching;
pub use conversation::Conversation;

use crate::{Served, serve, until};

type Hook = Box<dyn Fn(&Value) -> Response + Send>;

pub struct Model {
    shared: Arc<Shared>,
    url: String,
    served: Served,
}

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<Value>>,
    canned: Mutex<VecDeque<Response>>,
    hook: Mutex<Option<Hook>>,
    released: watch::Sender<bool>,
    listed: Mutex<Option<Value>>,
    lookups: AtomicUsize,
}

impl Model {
    pub const KEY: &str = "the-provider's-key";
    /// One of Anthropic's that belongs to no workspace.
    pub const PERSONAL_KEY: &str = "a-person's-key";
    /// What it reports for every reply: this many in, and a tenth of it out.
    pub const INPUT_TOKENS: u64 = 100;

    pub async fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let routes = Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/responses", post(responses::reply))
            .route("/openai/v1/responses", post(responses::reply))
            .route("/v1/audio/transcriptions", post(speech::transcribe))
            .route("/v1/models", get(models))
            .route("/api/ps", get(servers::ollama_loaded))
            .route("/v1/messages", post(anthropic::reply))
            .route("/v1beta/models", get(gemini::models))
            .route("/v1beta/models/{action}", post(gemini::reply))
            .layer(DefaultBodyLimit::disable());
        let served = serve(routes.with_state(shared.clone())).await;
        Self { shared, url: format!("{}/v1", served.url), served }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// As Anthropic's and Google's clients take it.
    pub fn origin(&self) -> &str {
        &self.served.url
    }

    pub fn requests(&self) -> Vec<Value> {
        self.shared.requests.lock().clone()
    }

    /// How often it has been asked about its models.
    pub fn lookups(&self) -> usize {
        self.shared.lookups.load(Ordering::Relaxed)
    }

    /// What it lists from now on, in OpenAI's format.
    pub fn list(&self, models: Value) {
        *self.shared.listed.lock() = Some(models);
    }

    pub fn forget(&self) {
        self.shared.requests.lock().clear();
    }

    pub fn last_request(&self) -> Value {
        self.shared.requests.lock().last().unwrap().clone()
    }

    /// The names of the tools in the last request.
    pub fn offered(&self) -> Vec<String> {
        let tools = self.last_request()["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
    }

    /// Answers one request with this, ahead of any script.
    pub fn next(&self, response: impl IntoResponse) {
        self.shared.canned.lock().push_back(response.into_response());
    }

    /// From now on, `hook` answers in Chat Completions, in place of any script.
    pub fn on(&self, hook: impl Fn(&Value) -> Response + Send + 'static) {
        *self.shared.hook.lock() = Some(Box::new(hook));
    }

    /// Waits until exactly so many requests are stalled. One whose client hangs up no longer counts.
    pub async fn stalled(&self, count: usize) {
        until(&format!("{count} model calls are stalled"), async || self.waiting() == count).await;
    }

    pub fn waiting(&self) -> usize {
        self.shared.released.receiver_count()
    }

    /// Lets stalled replies go, and all later ones.
    pub fn release(&self) {
        self.shared.released.send_replace(true);
    }
}

/// A streamed reply of these deltas. Without a `finish_reason` it is cut short.
pub fn stream(deltas: &[Value], finish_reason: Option<&str>) -> Response {
    let chunk = |choices: Value, usage: Value| {
        format!("data: {}\n\n", json!({ "object": "chat.completion.chunk", "choices": choices, "usage": usage }))
    };
    let mut body: String = deltas
        .iter()
        .map(|delta| chunk(json!([{ "index": 0, "delta": delta, "finish_reason": null }]), Value::Null))
        .collect();
    if let Some(reason) = finish_reason {
        body += &chunk(json!([{ "index": 0, "delta": {}, "finish_reason": reason }]), Value::Null);
        body += &chunk(
            json!([]),
            json!({ "prompt_tokens": Model::INPUT_TOKENS, "completion_tokens": Model::INPUT_TOKENS / 10 }),
        );
        body += "data: [DONE]\n\n";
    }
    events(body)
}

pub fn events(body: impl Into<String>) -> Response {
    ([(CONTENT_TYPE, "text/event-stream")], body.into()).into_response()
}

pub fn refusal(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": { "message": message } }))).into_response()
}

async fn models(State(shared): State<Arc<Shared>>, headers: HeaderMap, uri: Uri) -> Response {
    shared.lookups.fetch_add(1, Ordering::Relaxed);
    if headers.contains_key("anthropic-version") {
        return anthropic::models(&headers, &uri);
    }
    let listed = shared.listed.lock().clone().unwrap_or(json!([{ "id": "scripted", "object": "model" }]));
    Json(json!({ "object": "list", "data": listed })).into_response()
}

/// Azure takes the key in a header of its own.
fn unauthorized(headers: &HeaderMap) -> Option<Response> {
    let given = headers.get(AUTHORIZATION).map(|value| value.to_str().unwrap()).unwrap_or_default();
    let is_right =
        given == format!("Bearer {}", Model::KEY) || headers.get("api-key").is_some_and(|key| key == Model::KEY);
    (!is_right).then(|| refusal(401, &format!("Incorrect API key provided: {given}")))
}

async fn complete(State(shared): State<Arc<Shared>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    shared.requests.lock().push(request.clone());
    let invalid =
        || rules::check(&request).and_then(|()| servers::check(&request)).err().map(|fault| refusal(400, &fault));
    if let Some(refused) = unauthorized(&headers).or_else(invalid) {
        return refused;
    }
    if request["model"] == "ollama" {
        return servers::ollama_reply(&request);
    }
    if let Some(canned) = shared.canned.lock().pop_front() {
        return canned;
    }
    if let Some(hook) = &*shared.hook.lock() {
        return hook(&request);
    }
    let messages = request["messages"].as_array().unwrap();
    let words = |content: &'_ Value| {
        content.as_str().or_else(|| content.as_array()?.last()?["text"].as_str()).map(str::to_owned)
    };
    let script = |(place, message): (usize, &Value)| {
        Some(place).zip(words(&message["content"])).filter(|_| message["role"] == "user")
    };
    let (asked, script) = messages.iter().enumerate().rev().find_map(script).unwrap();
    let step = messages[asked..].iter().filter(|message| message["role"] == "assistant").count();
    let step = Step::of(&script, step);
    OptionFuture::from(step.pause.map(tokio::time::sleep)).await;
    if step.stalls {
        shared.released.subscribe().wait_for(|released| *released).await.unwrap();
    }
    if !step.calls.is_empty() {
        let halves = step.calls.iter().enumerate().flat_map(|(index, (name, arguments))| {
            let (first, rest) = arguments.split_at(arguments.floor_char_boundary(3));
            let id = format!("call_{}_{index}", messages.len());
            [json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": first } }), json!({ "index": index, "function": { "arguments": rest } })]
        });
        return stream(&halves.map(|call| json!({ "tool_calls": [call] })).collect::<Vec<_>>(), Some("tool_calls"));
    }
    let since =
        &messages[messages.iter().rposition(|message| message["role"] == "assistant").unwrap_or(0).max(asked)..];
    let results = since.iter().filter(|message| message["role"] == "tool").map(|message| &message["content"]);
    let answer = step.answer(results.filter_map(|content| content.as_str().or(content[0]["text"].as_str())));
    let (first, rest) = answer.split_at(answer.floor_char_boundary(2));
    stream(&[json!({ "role": "assistant", "content": first }), json!({ "content": rest })], Some("stop"))
}

#[derive(Default)]
struct Step<'a> {
    stalls: bool,
    pause: Option<Duration>,
    calls: Vec<(&'a str, &'a str)>,
    answer: Option<&'a str>,
}

impl<'a> Step<'a> {
    fn of(script: &'a str, wanted: usize) -> Self {
        let mut step = Self::default();
        let mut replies = 0;
        if script.starts_with("Call the tool `report_ready`") && wanted == 0 {
            step.calls.push(("report_ready", r#"{"word":"hello"}"#));
        }
        for line in script.lines().map(str::trim) {
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            replies += usize::from(word == "call");
            match word {
                "call" | "and" if replies == wanted + 1 => step.calls.push(rest.split_once(' ').unwrap_or((rest, ""))),
                "stall" => step.stalls |= replies == wanted,
                "pause" => step.pause = rest.parse().ok().map(Duration::from_millis),
                "say" => step.answer = Some(rest),
                _ => {}
            }
        }
        step
    }

    fn answer<'r>(&self, results: impl Iterator<Item = &'r str>) -> String {
        let results = results.filter_map(|result| result.split("\n\n[It is now ").next());
        let joined = Some(results.collect::<Vec<_>>().join(" | ")).filter(|joined| !joined.is_empty());
        self.answer.map(str::to_owned).or(joined).unwrap_or("Noted.".into())
    }
}
