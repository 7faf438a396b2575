//! The HTTP+SSE transport of 2024: one stream from the server, whose first event says where to post.

use std::sync::Arc;

use futures_util::StreamExt;
use murre_base::Error;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Url};
use serde_json::Value;

use super::Fault;
use super::peer::Peer;
use super::web::{self, Web};

pub struct OldSse {
    web: Web,
    endpoint: Url,
    peer: Arc<Peer>,
}

impl OldSse {
    pub async fn open(web: Web, peer: &Arc<Peer>) -> Result<Self, Fault> {
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("text/event-stream"))]);
        let response = web.send(Method::GET, &web.url, accept, None).await?;
        let not_mcp = || Fault::Unanswered("its answer is not MCP".into());
        let mut events = Box::pin(web::events(Some(response).filter(web::is_events).ok_or_else(not_mcp)?));
        let endpoint = loop {
            let event = events.next().await.ok_or_else(not_mcp)??;
            if event.event.as_deref() == Some("endpoint") {
                break web.url.join(event.data.unwrap_or_default().trim()).map_err(|_| not_mcp())?;
            }
        };
        if endpoint.origin() != web.url.origin() {
            return Err(Fault::Unsent(Error::upstream(
                "it asks for messages to be posted to another host, which is not done",
            )));
        }
        let reading = peer.clone();
        tokio::spawn(peer.closed.clone().run_until_cancelled_owned(async move {
            while let Some(Ok(event)) = events.next().await {
                reading.receive(event.data.unwrap_or_default().into()).await;
            }
            reading.close("it closed its stream");
        }));
        Ok(Self { web, endpoint, peer: peer.clone() })
    }

    pub async fn send(&self, message: &Value) -> Result<(), Fault> {
        match self.web.send(Method::POST, &self.endpoint, HeaderMap::new(), Some(message)).await {
            Err(Fault::Rejected { status: 404, said, .. }) => {
                self.peer.retire();
                Err(Fault::Stale(format!("it has forgotten the session: {said}")))
            }
            sent => sent.map(drop),
        }
    }
}
