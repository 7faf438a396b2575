//! The Streamable HTTP transport, with the sessions and resumable streams that it had before 2026.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::sync::oneshot;

use super::Fault;
use super::peer::{MESSAGE_BYTES, Peer};
use super::web::{self, Web};

const SESSION: &str = "mcp-session-id";

pub struct Http {
    web: Web,
    peer: Arc<Peer>,
    session: OnceLock<HeaderValue>,
    /// What the handshake agreed on.
    pub version: OnceLock<HeaderValue>,
}

/// Where a stream can be taken up again.
struct Position {
    last_event: Option<HeaderValue>,
    pause: Duration,
}

impl Default for Position {
    fn default() -> Self {
        Self { last_event: None, pause: Duration::from_secs(1) }
    }
}

impl Http {
    pub fn new(web: Web, peer: &Arc<Peer>) -> Self {
        Self { web, peer: peer.clone(), session: OnceLock::new(), version: OnceLock::new() }
    }

    /// For a request, returns once its answer has been given to the peer.
    pub async fn send(&self, message: &Value, headers: HeaderMap) -> Result<(), Fault> {
        let response = self.request(Method::POST, headers, Some(message)).await?;
        if let Some(session) = response.headers().get(SESSION).filter(|_| message["method"] == "initialize") {
            let _ = self.session.set(session.clone());
        }
        let is_answered = || message.get("method").is_none() || !self.peer.is_waiting_for(&message["id"]);
        if is_answered() {
            return Ok(());
        } else if !web::is_events(&response) {
            self.peer.receive(web::text(response, MESSAGE_BYTES).await?.into()).await;
            return if is_answered() { Ok(()) } else { Err(Fault::Unanswered("its answer is not MCP".into())) };
        }
        let mut response = response;
        let mut position = Position::default();
        loop {
            let ended = self.read(response, &mut position, &is_answered).await;
            match ended {
                _ if is_answered() => return Ok(()),
                Ok(()) | Err(Fault::Lost(_)) if position.last_event.is_some() && self.version.get().is_some() => {}
                ended => return ended.and(Err(Fault::Lost("it closed its stream without an answer".into()))),
            }
            // Taking a stream up again does not send the request again.
            tokio::time::sleep(position.pause).await;
            response =
                self.open(&position).await.map_err(|_| Fault::Lost("it closed its stream without an answer".into()))?;
        }
    }

    /// Reads what the server says unasked, for as long as it offers a stream for that.
    pub async fn listen(&self, opened: oneshot::Sender<()>) {
        let mut position = Position::default();
        let mut opened = Some(opened);
        while let Ok(response) = self.open(&position).await {
            drop(opened.take());
            let _ = self.read(response, &mut position, &|| false).await;
            tokio::time::sleep(position.pause.max(Duration::from_secs(1))).await;
        }
    }

    pub fn has_session(&self) -> bool {
        self.session.get().is_some()
    }

    pub async fn end_session(&self) {
        if self.session.get().is_some() {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.request(Method::DELETE, HeaderMap::new(), None))
                .await;
        }
    }

    async fn open(&self, position: &Position) -> Result<Response, Fault> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("text/event-stream"))]);
        if let Some(id) = &position.last_event {
            headers.insert("last-event-id", id.clone());
        }
        Some(self.request(Method::GET, headers, None).await?)
            .filter(web::is_events)
            .ok_or(Fault::Lost("it gave no stream".into()))
    }

    async fn read(
        &self,
        response: Response,
        position: &mut Position,
        is_done: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), Fault> {
        let mut events = Box::pin(web::events(response));
        while let Some(event) = events.next().await {
            let event = event?;
            position.last_event = event.id.and_then(|id| id.try_into().ok()).or(position.last_event.take());
            position.pause = event.retry.map_or(position.pause, |ms| Duration::from_millis(ms.clamp(50, 60_000)));
            self.peer.receive(event.data.unwrap_or_default().into()).await;
            if is_done() {
                // A connection is used again only if its reply was read to the end.
                tokio::spawn(async move { tokio::time::timeout(Duration::from_secs(1), pin!(events).count()).await });
                break;
            }
        }
        Ok(())
    }

    async fn request(&self, method: Method, mut headers: HeaderMap, body: Option<&Value>) -> Result<Response, Fault> {
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, text/event-stream"));
        for (name, value) in [(SESSION, &self.session), ("mcp-protocol-version", &self.version)] {
            if let Some(value) = value.get() {
                headers.insert(name, value.clone());
            }
        }
        match self.web.send(method, &self.web.url, headers, body).await {
            // The specification says 404 for a session that is gone. Many servers say 400.
            Err(Fault::Rejected { status, said, .. })
                if body.is_some()
                    && self.session.get().is_some()
                    && (status == 404 || (status == 400 && is_about_session(&said))) =>
            {
                self.peer.retire();
                Err(Fault::Stale(format!("it has forgotten the session: {said}")))
            }
            response => response,
        }
    }
}

fn is_about_session(said: &str) -> bool {
    ["session", "initializ"].iter().any(|word| said.to_lowercase().contains(word))
}
