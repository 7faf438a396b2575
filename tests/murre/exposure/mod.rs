//! Murre as an MCP server: the endpoint, the gateway, agents as tools, the stdio bridge and the library.

mod agents;
mod bridge;
mod endpoint;
mod gateway;
mod library;

use murre_testkit::mcp::{HANDSHAKE, Http, STATELESS, Stdio, cancellation, message};
use murre_testkit::{OWNER, Reply, until};

use crate::*;

const ERAS: [&str; 2] = [STATELESS, HANDSHAKE];

fn endpoint(murre: &Murre, token: &str, version: &'static str) -> Http {
    Http { url: format!("{}/mcp", murre.url), token: token.into(), version }
}

#[track_caller]
fn assert_fails(result: &Value, words: &str) {
    assert_eq!(result["isError"], true, "{result}");
    assert_holds(&result["content"][0]["text"], words);
}

/// The messages of a call that asks for progress.
async fn streamed(client: &Http, name: &str, arguments: Value) -> Vec<Value> {
    let params = json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": "p" } });
    let stream = client.request("tools/call", params).send().await.unwrap().text().await.unwrap();
    stream.lines().filter_map(|line| line.strip_prefix("data:")).map(|data| data.parse().unwrap()).collect()
}

/// The assistant's one run that is not over.
async fn under_way(murre: &Murre) -> Value {
    murre.ok("agent/list", json!({})).await["agents"][0]["working"][0].take()
}
