//! The floor's MCP client: one program over stdio, with any number of calls under way.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;

#[derive(Serialize, Deserialize)]
pub struct Program {
    command: String,
    args: Vec<String>,
}

type Waiting = Arc<Mutex<HashMap<u64, oneshot::Sender<Box<RawValue>>>>>;

pub struct Tools {
    input: tokio::sync::Mutex<ChildStdin>,
    waiting: Waiting,
    next_id: AtomicU64,
}

#[derive(Serialize, Deserialize)]
pub struct ToolCall<'a> {
    pub name: &'a str,
    #[serde(borrow)]
    pub arguments: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
pub struct ToolResult {
    pub content: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "text")]
pub struct Text {
    pub text: String,
}

#[derive(Serialize)]
struct Request<'a, P> {
    jsonrpc: &'a str,
    id: u64,
    method: &'a str,
    params: P,
}

#[derive(Deserialize)]
struct Response {
    id: u64,
    result: Box<RawValue>,
}

impl Tools {
    pub async fn start(program: &Program) -> Self {
        let mut command = Command::new(&program.command);
        command.args(&program.args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let waiting = Waiting::default();
        tokio::spawn(read(child.stdout.take().unwrap(), waiting.clone()));
        let tools = Self { input: child.stdin.take().unwrap().into(), waiting, next_id: AtomicU64::new(1) };
        let client = json!({ "name": "floor", "version": "1" });
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        tools.request::<Value>("initialize", greeting).await;
        tools.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        tools
    }

    pub async fn definition(&self, name: &str) -> Value {
        let listed: Value = self.request("tools/list", json!({})).await;
        listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap().clone()
    }

    pub async fn call(&self, call: ToolCall<'_>) -> ToolResult {
        self.request("tools/call", call).await
    }

    async fn request<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> T {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (answered, answer) = oneshot::channel();
        self.waiting.lock().insert(id, answered);
        self.send(&Request { jsonrpc: "2.0", id, method, params }).await;
        serde_json::from_str(answer.await.unwrap().get()).unwrap()
    }

    async fn send(&self, message: &impl Serialize) {
        let line = serde_json::to_string(message).unwrap() + "\n";
        self.input.lock().await.write_all(line.as_bytes()).await.unwrap();
    }
}

async fn read(output: ChildStdout, waiting: Waiting) {
    let mut lines = BufReader::new(output).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        let Response { id, result } = serde_json::from_str(&line).unwrap();
        let _ = waiting.lock().remove(&id).unwrap().send(result);
    }
}
