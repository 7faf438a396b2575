//! JSON-RPC with one server: matching answers to requests, and answering what the server asks.

use murre_base::json;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use murre_base::text::shorten;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Fault;
use super::asking::Asking;

/// Limit: One message from a server.
pub const MESSAGE_BYTES: usize = 32 << 20;

pub const ELICIT: &str = "elicitation/create";

const LOG_BYTES: usize = 16 << 10;
/// A longer message is parsed on a thread that serves no requests.
const SHORT_BYTES: usize = 128 << 10;

pub struct Peer {
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, Waiter>>,
    /// Messages that nobody waits on: answers to the server, and cancellations.
    outbox: mpsc::Sender<Value>,
    parsing: TaskTracker,
    pub tools_changed: AtomicBool,
    /// Whether a change to its resources or prompts counts as one to its tools.
    pub lists_readables: AtomicBool,
    pub asking: Arc<Asking>,
    pub changes: watch::Sender<()>,
    is_retired: AtomicBool,
    cause: Mutex<String>,
    pub closed: CancellationToken,
}

struct Waiter {
    answer: oneshot::Sender<Result<Value, Fault>>,
    /// For a tool call: its progress and the server's log.
    news: Option<mpsc::Sender<Value>>,
}

/// A request under way. Dropping it unanswered tells the server to stop.
pub struct Pending {
    peer: Arc<Peer>,
    pub id: u64,
    pub answer: oneshot::Receiver<Result<Value, Fault>>,
    pub cancels: bool,
}

impl Peer {
    pub fn new() -> (Arc<Self>, mpsc::Receiver<Value>) {
        let (outbox, to_send) = mpsc::channel(256);
        (
            Arc::new(Self {
                next_id: AtomicU64::new(1),
                waiting: Mutex::default(),
                outbox,
                parsing: TaskTracker::new(),
                tools_changed: AtomicBool::new(false),
                lists_readables: AtomicBool::new(false),
                asking: Arc::default(),
                changes: watch::Sender::default(),
                is_retired: AtomicBool::new(false),
                cause: Mutex::default(),
                closed: CancellationToken::new(),
            }),
            to_send,
        )
    }

    pub fn begin(self: &Arc<Self>, news: Option<mpsc::Sender<Value>>) -> Result<Pending, Fault> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut waiting = self.waiting.lock();
        if self.closed.is_cancelled() {
            return Err(Fault::Stale(self.cause()));
        }
        let (answer, answered) = oneshot::channel();
        waiting.insert(id, Waiter { answer, news });
        Ok(Pending { peer: self.clone(), id, answer: answered, cancels: false })
    }

    pub fn is_waiting_for(&self, id: &Value) -> bool {
        id.as_u64().is_some_and(|id| self.waiting.lock().contains_key(&id))
    }

    /// Takes it out of use for new calls. Those under way still find out for themselves whether they ran.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.closed.is_cancelled() && !self.is_retired.load(Ordering::Relaxed)
    }

    /// Fails every request under way. The first cause stands.
    pub fn close(&self, cause: &str) {
        let mut waiting = self.waiting.lock();
        if !self.closed.is_cancelled() {
            *self.cause.lock() = cause.into();
            self.closed.cancel();
        }
        for (_, waiter) in waiting.drain() {
            let _ = waiter.answer.send(Err(Fault::Lost(self.cause())));
        }
    }

    pub fn cause(&self) -> String {
        self.cause.lock().clone()
    }

    /// Takes a line or an event. Banners and logs, in JSON or not, are skipped without a reply.
    /// Once polled, it goes on even if this future is dropped.
    pub async fn receive(self: &Arc<Self>, bytes: Vec<u8>) {
        if bytes.len() <= SHORT_BYTES {
            return self.parse(&bytes);
        }
        let peer = self.clone();
        let _ = self.parsing.spawn_blocking(move || peer.parse(&bytes)).await;
    }

    /// Waits until all that was received has been passed on.
    pub async fn finish_receiving(&self) {
        self.parsing.close();
        self.parsing.wait().await;
    }

    fn parse(&self, bytes: &[u8]) {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "jsonrpc")]
            _version: String,
            id: Value,
        }
        let text = String::from_utf8_lossy(bytes);
        // What a server prints without ending the line stands in front of its next message.
        let Some(text) = text.find('{').map(|start| &text[start..]) else { return };
        match json::parse(text).or_else(|_| json::parse(&*without_lone_surrogates(text))) {
            // In a schema, a large integer is only a bound.
            Ok(message) if message["jsonrpc"] == "2.0" && message["result"]["tools"].is_array() => {
                self.dispatch(json::rounded(&message).into_owned())
            }
            Ok(message) if message["jsonrpc"] == "2.0" => self.dispatch(message),
            Ok(_) => {}
            Err(error) => {
                if let Ok(Envelope { id, .. }) = serde_json::from_str(text) {
                    self.answer(&id, Err(Fault::Unanswered(format!("its answer cannot be read: {error}"))));
                }
            }
        }
    }

    fn dispatch(&self, mut message: Value) {
        let id = message["id"].take();
        let params = message["params"].take();
        match (message["method"].as_str(), id.is_null()) {
            (None, _) if !message["error"].is_null() => self.answer(&id, Err(Fault::Refused(message["error"].take()))),
            (None, _) if message["result"].is_object() => self.answer(&id, Ok(message["result"].take())),
            (None, _) => self.answer(&id, Err(Fault::Unanswered("its answer holds no result".into()))),
            (Some("notifications/progress"), true) => {
                let waiting = self.waiting.lock();
                let text = params["message"].as_str().map(|text| shorten(text, 500));
                if let Some(news) = number(&params["progressToken"]).and_then(|id| waiting.get(&id)?.news.as_ref()) {
                    let [progress, total] = ["progress", "total"].map(|field| params[field].as_number());
                    let _ = news
                        .try_send(json!({ "type": "progress", "progress": progress, "total": total, "message": text }));
                }
            }
            // A log line names no call, and among several it could be shown to the wrong caller.
            (Some("notifications/message"), true) if params["data"].to_string().len() <= LOG_BYTES => {
                if let [only] =
                    self.waiting.lock().values().filter_map(|it| it.news.as_ref()).take(2).collect::<Vec<_>>()[..]
                {
                    let _ = only.try_send(json!({ "type": "log", "level": params["level"], "data": params["data"] }));
                }
            }
            (Some("notifications/tools/list_changed"), true) => self.note_change(),
            (Some("notifications/resources/list_changed" | "notifications/prompts/list_changed"), true)
                if self.lists_readables.load(Ordering::Relaxed) =>
            {
                self.note_change()
            }
            (Some("notifications/cancelled"), true) => self.asking.withdraw(&params["requestId"]),
            (Some(_), true) => {}
            (Some(ELICIT), false) => self.elicit(id, params),
            (Some(method), false) => self.post(reply(&id, reply_to(method))),
        }
    }

    fn note_change(&self) {
        self.tools_changed.store(true, Ordering::Relaxed);
        self.changes.send_replace(());
    }

    fn elicit(&self, id: Value, params: Value) {
        let Some(answering) = self.asking.answer(&id, params) else {
            return self.post(reply(&id, reply_to(ELICIT)));
        };
        let outbox = self.outbox.clone();
        tokio::spawn(async move {
            if let Some(result) = answering.await {
                let _ = outbox.send(reply(&id, Some(result))).await;
            }
        });
    }

    fn answer(&self, id: &Value, answer: Result<Value, Fault>) {
        if let Some(waiter) = number(id).and_then(|id| self.waiting.lock().remove(&id)) {
            let _ = waiter.answer.send(answer);
        }
    }

    fn post(&self, message: Value) {
        let _ = self.outbox.try_send(message);
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.peer.waiting.lock().remove(&self.id).is_some() && self.cancels {
            self.peer.post(
                json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": self.id } }),
            );
        }
    }
}

fn reply(id: &Value, result: Option<Value>) -> Value {
    match result {
        Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        None => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Murre does not offer this" } })
        }
    }
}

/// What is answered without the person: a server gets no use of their models or folders, and no question of its own
/// is put to them outside a call.
pub fn reply_to(method: &str) -> Option<Value> {
    match method {
        "ping" => Some(json!({})),
        ELICIT => Some(json!({ "action": "decline" })),
        "roots/list" => Some(json!({ "roots": [] })),
        _ => None,
    }
}

/// Some servers give an id back as a string.
fn number(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}

/// JavaScript that cuts a text in the middle of an emoji writes half of it, which is no character.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| json.get(at..at + 6)?.strip_prefix("\\u").and_then(|hex| u16::from_str_radix(hex, 16).ok());
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        at += found;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 6,
            (Some(0xd800..=0xdfff), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
        at += 2;
    }
    mended
}
