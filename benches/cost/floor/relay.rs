//! The floor's server: a turn with three synced commits, and a gateway call with one.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio::net::TcpListener;

use super::Config;
use super::journal::Journal;
use super::model::{Message, Model};
use super::tools::{ToolCall, ToolResult, Tools};

/// What the names of the shop's tools begin with, for a model or a client.
const PREFIX: &str = "shop_";

struct Relay {
    authorization: String,
    model: Model,
    tools: Tools,
    journal: Journal,
    next_run: AtomicI64,
}

#[derive(Deserialize)]
struct Question {
    prompt: String,
}

#[derive(Serialize)]
struct Answer {
    data: Run,
}

#[derive(Serialize)]
struct Run {
    run: i64,
    text: String,
}

#[derive(Deserialize)]
struct McpRequest<'a> {
    id: u64,
    #[serde(borrow)]
    params: ToolCall<'a>,
}

#[derive(Serialize)]
struct McpResponse {
    jsonrpc: &'static str,
    id: u64,
    result: ToolResult,
}

/// Prints its address, and serves until it is killed. Its runtime has as many threads as Murre's.
#[tokio::main]
pub async fn serve(config: &str) {
    let config: Config = serde_json::from_str(config).unwrap();
    let tools = Tools::start(&config.shop).await;
    let look = tools.definition("look").await;
    let function = json!({ "name": format!("{PREFIX}look"), "description": look["description"], "parameters": look["inputSchema"] });
    let offered = to_raw_value(&json!([{ "type": "function", "function": function }])).unwrap();
    let relay = Relay {
        authorization: format!("Bearer {}", config.token),
        model: Model::new(&config.model_url, &config.model_key, offered),
        tools,
        journal: Journal::open(&config.database),
        next_run: AtomicI64::new(1),
    };
    let routes = Router::new().route("/api/v1/agent/ask", post(ask)).route("/mcp", post(pass_on));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    axum::serve(listener, routes.with_state(Arc::new(relay))).await.unwrap();
}

async fn ask(
    State(relay): State<Arc<Relay>>,
    headers: HeaderMap,
    Json(question): Json<Question>,
) -> Result<Json<Answer>, StatusCode> {
    let run = relay.admit(&headers)?;
    let mut messages = vec![Message { role: "user", content: question.prompt, ..Message::default() }];
    relay.journal.append(run, &messages).await;
    let mut stored = messages.len();
    loop {
        let reply = relay.model.reply(&messages).await;
        // A result is stored with the reply that follows it.
        relay.journal.append(run, &(&messages[stored..], &reply)).await;
        if reply.tool_calls.is_empty() {
            return Ok(Json(Answer { data: Run { run, text: reply.content } }));
        }
        let mut results = Vec::new();
        for call in &reply.tool_calls {
            let arguments = serde_json::from_str(&call.function.arguments).unwrap();
            let result = relay.call(&call.function.name, arguments).await?;
            let content = result.content.into_iter().map(|part| part.text).collect();
            results.push(Message { role: "tool", content, tool_call_id: Some(call.id.clone()), ..Message::default() });
        }
        messages.push(reply);
        stored = messages.len();
        messages.extend(results);
    }
}

async fn pass_on(
    State(relay): State<Arc<Relay>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<McpResponse>, StatusCode> {
    let run = relay.admit(&headers)?;
    let McpRequest { id, params } = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    relay.journal.append(run, &params).await;
    Ok(Json(McpResponse { jsonrpc: "2.0", id, result: relay.call(params.name, params.arguments).await? }))
}

impl Relay {
    /// Returns a number for the request.
    fn admit(&self, headers: &HeaderMap) -> Result<i64, StatusCode> {
        match headers.get("authorization") {
            Some(given) if *given == self.authorization => Ok(self.next_run.fetch_add(1, Ordering::Relaxed)),
            _ => Err(StatusCode::UNAUTHORIZED),
        }
    }

    async fn call(&self, alias: &str, arguments: &RawValue) -> Result<ToolResult, StatusCode> {
        let name = alias.strip_prefix(PREFIX).ok_or(StatusCode::NOT_FOUND)?;
        Ok(self.tools.call(ToolCall { name, arguments }).await)
    }
}
