//! An MCP server for a shop, which keeps a ledger of the calls that really reached it.
//!
//! It runs inside the test. As a program it is a shell that joins its input and output to a socket.
//! A call's `then` argument makes it `stall` until [`Shop::release`], `die`, or `fail`.

mod authority;
mod remote;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{broadcast, mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub use authority::Authority;
pub use remote::Remote;

use crate::until;

pub struct Shop {
    shared: Arc<Shared>,
    port: u16,
    _task: AbortOnDropHandle<()>,
}

/// What the shop does about a message.
#[derive(Clone)]
pub enum Act {
    /// Answers with this result.
    Answer(Value),
    /// Writes this as it is.
    Write(String),
    Die,
}

type Hook = Arc<dyn Fn(&Value) -> Option<Vec<Act>> + Send + Sync>;

struct Shared {
    tools: Mutex<Vec<Value>>,
    hook: Mutex<Option<Hook>>,
    received: Mutex<Vec<Value>>,
    lines: Mutex<Vec<String>>,
    released: watch::Sender<bool>,
    /// To every open connection.
    unasked: broadcast::Sender<Act>,
}

pub fn tool(name: &str, description: &str) -> Value {
    let properties =
        json!({ "id": { "type": "string" }, "amount": { "type": "number" }, "then": { "type": "string" } });
    json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties, "required": ["id"] } })
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn error(to: &Value, code: i32, message: &str) -> Act {
    Act::Write(format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": to["id"], "error": { "code": code, "message": message } })
    ))
}

impl Shop {
    pub async fn start() -> Self {
        let tools = vec![
            tool("look", "Looks up an order."),
            tool("refund", "Refunds an order."),
            tool("erase", "Erases a customer."),
        ];
        let shared = Arc::new(Shared {
            tools: Mutex::new(tools),
            hook: Mutex::default(),
            received: Mutex::default(),
            lines: Mutex::default(),
            released: watch::Sender::default(),
            unasked: broadcast::Sender::new(16),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let serving = shared.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((connection, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serving.clone().converse(connection));
            }
        });
        Self { shared, port, _task: AbortOnDropHandle::new(task) }
    }

    /// The input of `server/add`.
    pub fn entry(&self) -> Value {
        self.entry_after("")
    }

    /// The program runs these shell commands first.
    pub fn entry_after(&self, commands: &str) -> Value {
        let script = format!("{commands}\nexec 3<>/dev/tcp/127.0.0.1/{}; (cat <&3; kill $$) & exec cat >&3", self.port);
        json!({ "name": "shop", "command": "bash", "args": ["-c", script] })
    }

    pub fn change_tools(&self, change: impl FnOnce(&mut Vec<Value>)) {
        change(&mut self.shared.tools.lock());
    }

    /// `hook` sees each message first. With None, the shop answers as usual.
    pub fn on(&self, hook: impl Fn(&Value) -> Option<Vec<Act>> + Send + Sync + 'static) {
        *self.shared.hook.lock() = Some(Arc::new(hook));
    }

    /// Does this on every open connection.
    pub fn act(&self, act: Act) {
        assert!(self.shared.unasked.send(act).is_ok(), "nobody is connected");
    }

    pub async fn connections(&self, count: usize) {
        until(&format!("the shop has {count} connections"), async || self.shared.unasked.receiver_count() == count)
            .await;
    }

    pub fn forget(&self) {
        self.shared.lines.lock().clear();
        self.shared.received.lock().clear();
    }

    /// Forgets every message, and returns the `params` of the calls among them.
    pub fn take_calls(&self) -> Vec<Value> {
        self.shared.lines.lock().clear();
        let messages = std::mem::take(&mut *self.shared.received.lock());
        let calls = messages.into_iter().filter(|message| message["method"] == "tools/call");
        calls.map(|mut call| call["params"].take()).collect()
    }

    /// What came over stdio, as it was written.
    pub fn lines(&self) -> Vec<String> {
        self.shared.lines.lock().clone()
    }

    pub fn messages(&self) -> Vec<Value> {
        self.shared.received.lock().clone()
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        self.shared.received.lock().iter().filter(|message| message["method"] == method).cloned().collect()
    }

    /// Each call that arrived, as `tool id`.
    pub fn ledger(&self) -> Vec<String> {
        self.received("tools/call").iter().map(|call| entry(&call["params"])).collect()
    }

    pub async fn has_calls(&self, count: usize) {
        until(&format!("the shop has {count} calls"), async || self.ledger().len() >= count).await;
    }

    /// Lets stalled calls answer, and all later ones.
    pub fn release(&self) {
        self.shared.released.send_replace(true);
    }
}

fn entry(params: &Value) -> String {
    format!("{} {}", params["name"].as_str().unwrap(), params["arguments"]["id"].as_str().unwrap_or("-"))
}

impl Shared {
    async fn converse(self: Arc<Self>, connection: TcpStream) {
        connection.set_nodelay(true).unwrap();
        let (input, mut output) = connection.into_split();
        let (acts, mut to_do) = mpsc::unbounded_channel();
        let mut lines = BufReader::new(input).lines();
        let mut unasked = self.unasked.subscribe();
        let mut answering = JoinSet::new();
        loop {
            let (id, act) = tokio::select! {
                line = lines.next_line() => {
                    // Half a line is what a sender that was killed leaves.
                    let Some(line) = line.ok().flatten() else { return };
                    let Ok(message) = serde_json::from_str::<Value>(&line) else { return };
                    self.lines.lock().push(line);
                    self.received.lock().push(message.clone());
                    let shared = self.clone();
                    let acts = acts.clone();
                    answering.spawn(async move {
                        shared.answer(&message).await.into_iter().for_each(|act| drop(acts.send((message["id"].clone(), act))));
                    });
                    continue;
                }
                Some(_) = answering.join_next() => continue,
                Some(act) = to_do.recv() => act,
                Ok(act) = unasked.recv() => (Value::Null, act),
            };
            let Some(text) = act.text(&id) else { return };
            let _ = output.write_all(text.as_bytes()).await;
        }
    }

    async fn answer(&self, message: &Value) -> Vec<Act> {
        let hook = self.hook.lock().clone();
        let params = &message["params"];
        if let Some(acts) = hook.and_then(|hook| hook(message)) {
            return acts;
        }
        let then = params["arguments"]["then"].as_str();
        if then == Some("stall") {
            self.released.subscribe().wait_for(|released| *released).await.unwrap();
        }
        vec![match (message["method"].as_str().filter(|_| !message["id"].is_null()), then) {
            (None, _) => return Vec::new(),
            (Some("initialize"), _) => Act::Answer(greeting("2025-11-25")),
            (Some("tools/list"), _) => Act::Answer(json!({ "tools": *self.tools.lock() })),
            (Some("tools/call"), Some("die")) => Act::Die,
            (Some("tools/call"), Some("fail")) => {
                Act::Answer(json!({ "content": text("no such order")["content"], "isError": true }))
            }
            (Some("tools/call"), _) => Act::Answer(text(&format!("{}: ok", entry(params)))),
            (Some(_), _) => error(message, -32601, "Method not found"),
        }]
    }
}

/// The result of `initialize`.
pub fn greeting(version: &str) -> Value {
    json!({ "protocolVersion": version, "capabilities": { "tools": { "listChanged": true } }, "serverInfo": { "name": "shop", "version": "1" } })
}

impl Act {
    fn text(self, id: &Value) -> Option<String> {
        match self {
            Act::Answer(result) => Some(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "result": result }))),
            Act::Write(text) => Some(text),
            Act::Die => None,
        }
    }
}
