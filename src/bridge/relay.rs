//! One message, as a request to the instance.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use murre_base::{Error, Result, http};
use murre_connectors::mirror;
use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::time::timeout;

use super::Bridge;
use super::locate::Found;

/// How long a request waits for an instance that may be restarting.
const RESTART: Duration = Duration::from_secs(3);
const MAY_GO_ON: &str = "what it had accepted goes on; agent_list shows the runs under way";

impl Bridge {
    /// Returns the answer, or null for a notification. `note` gets what comes ahead of the answer.
    pub(super) async fn relay(&self, session: &str, message: &Value, mut note: impl FnMut(Value)) -> Result<Value> {
        let answer = self.exchange(session, message, None, &mut note).await?;
        if answer["error"]["code"] != -32020 || message["method"] != "tools/call" {
            return Ok(answer);
        }
        // The tool wants some of its arguments in headers too.
        let list = json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list" });
        let listed = self.exchange(session, &list, None, &mut drop).await?;
        let tool = listed["result"]["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["name"] == message["params"]["name"]);
        self.exchange(session, message, tool.map(|tool| &tool["inputSchema"]), &mut note).await
    }

    async fn exchange(
        &self,
        session: &str,
        message: &Value,
        schema: Option<&Value>,
        note: &mut impl FnMut(Value),
    ) -> Result<Value> {
        let begun = Instant::now();
        let response = loop {
            match self.send(session, message, schema).await {
                Err(error) if error.retry_after.is_some() && begun.elapsed() < RESTART.min(self.timeout) => {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                response => break response?,
            }
        };
        let status = response.status();
        if status == 202 {
            return Ok(Value::Null);
        } else if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            let answer = self.in_time(response.json::<Value>()).await?.ok().filter(|answer| answer["jsonrpc"] == "2.0");
            return answer.ok_or_else(|| Error::upstream(format!("Murre's address answered {status}, and not in MCP")));
        }
        let mut events = pin!(SseStream::from_bytes_stream(response.bytes_stream()).filter_map(async |event| {
            event.ok().map_or(Some(None), |event| event.data?.parse::<Value>().ok().map(Some))
        }));
        while let Some(message) = self.in_time(events.next()).await?.flatten() {
            if message.get("method").is_none() {
                return Ok(message);
            }
            note(message);
        }
        Err(lost())
    }

    /// An error with `retry_after` set says that the message never left.
    async fn send(&self, session: &str, message: &Value, schema: Option<&Value>) -> Result<Response> {
        let Found { client, base, token } = self.locator.find().await?;
        let version = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let wait = self.timeout - (self.timeout / 5).min(Duration::from_secs(5));
        let request = client
            .post(http::under(&base, &self.path[1..]))
            .headers(version.map(|version| mirror::headers(version, message, schema)).unwrap_or_default())
            .header(ACCEPT, "application/json, text/event-stream")
            .header("mcp-session-id", session)
            .header("prefer", format!("wait={}", wait.as_secs()))
            .bearer_auth(token.expose());
        self.in_time(request.json(message).send())
            .await?
            .map_err(|error| if error.is_connect() { http::unreachable(&base, &error).retry_after(0) } else { lost() })
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        timeout(self.timeout, work).await.map_err(|_| {
            Error::upstream(format!(
                "Murre gave no answer within {} ms (MURRE_MCP_TIMEOUT_MS)",
                self.timeout.as_millis()
            ))
            .hint(MAY_GO_ON)
        })
    }
}

fn lost() -> Error {
    Error::upstream("the connection to Murre broke").hint(MAY_GO_ON)
}
