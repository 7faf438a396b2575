//! Any node serves any request.

use std::convert::Infallible;

use axum::body::Body;
use futures_util::future::join_all;
use murre_testkit::mcp::{HANDSHAKE, Http, cancellation};
use murre_testkit::{OWNER, Reply, until};
use tokio::sync::mpsc;

use super::cluster;
use crate::*;

/// The events of `run/wait`, as far as they have come.
struct Stream(reqwest::Response, Vec<u8>);

impl Stream {
    async fn of(node: &Murre, run: &Value) -> Self {
        let request = node.request(OWNER, "run/wait").header("accept", "text/event-stream");
        Self(request.json(&json!({ "id": run["run"], "wait_seconds": 30 })).send().await.unwrap(), Vec::new())
    }

    fn events(&self) -> Vec<Value> {
        let read = String::from_utf8_lossy(&self.1);
        read.lines().filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect()
    }

    fn text(&self) -> String {
        self.events().iter().filter(|it| it["type"] == "text").fold(String::new(), |so_far, event| {
            assert_eq!(event["offset"], so_far.len());
            so_far + text(&event["text"])
        })
    }

    async fn reaches(&mut self, wanted: &str) {
        while self.text().len() < wanted.len() {
            self.1.extend(self.0.chunk().await.unwrap().unwrap());
        }
        assert_eq!(self.text(), wanted);
    }

    async fn end(mut self) -> Vec<Value> {
        while let Some(chunk) = self.0.chunk().await.unwrap() {
            self.1.extend(chunk);
        }
        self.events()
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_reply_streams_whole_and_once_to_followers_who_come_late_to_another_node() {
    let [a, b] = cluster("auto").await;
    let (chunks, mut to_send) = mpsc::unbounded_channel::<Result<String, Infallible>>();
    let body = Body::from_stream(futures_util::stream::poll_fn(move |cx| to_send.poll_recv(cx)));
    a.model.next(([("content-type", "text/event-stream")], body));
    let say = |text: &str, end: Option<&str>| {
        let choice = json!({ "index": 0, "delta": { "content": text }, "finish_reason": end });
        chunks.send(Ok(format!("data: {}\n\n", json!({ "choices": [choice] })))).unwrap();
    };
    let run = a.begin("anything").await;
    let long = "é\u{1}\"\n".repeat(5000);
    say(&long, None);
    Stream::of(&a, &run).await.reaches(&long).await;

    let mut early = Stream::of(&b, &run).await;
    early.reaches(&long).await;
    let mut late = Stream::of(&b, &run).await;
    late.reaches(&long).await;
    say(" and more", Some("stop"));
    drop(chunks);
    for mut stream in [early, late] {
        stream.reaches(&format!("{long} and more")).await;
        assert_eq!(stream.end().await.last().unwrap()["data"]["text"], format!("{long} and more"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_is_approved_waited_for_and_cancelled_at_other_nodes() {
    let [a, b, c] = cluster("auto").await;
    let run = a.ask(&call("refund", "7")).await;
    b.ok("approval/decide", json!({ "id": run["approval"], "decision": "allow" })).await;
    assert_eq!(c.settled(&run).await["text"], "refund 7: ok");
    assert_eq!(a.shop.ledger(), ["refund 7"]);

    let run = a.begin("stall").await;
    a.model.stalled(1).await;
    let waiting = Stream::of(&c, &run).await;
    b.ok("run/cancel", json!({ "id": run["run"] })).await;
    a.model.stalled(0).await;
    assert_eq!(waiting.end().await.last().unwrap()["data"]["status"], "cancelled");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_is_revoked_or_set_at_one_node_holds_at_another() {
    let [a, b] = cluster("auto").await;
    let made = a.ok("token/create", json!({ "name": "app", "scopes": ["full"] })).await;
    let token = text(&made["token"]);
    let order = json!({ "id": "7" });
    b.post_as(token, "shop/look", order.clone()).await.data();
    let (waited, _) = tokio::join!(b.post_as(token, "agent/ask", json!({ "prompt": "stall" })), async {
        a.model.stalled(1).await;
        a.ok("token/revoke", json!({ "id": made["id"] })).await
    });
    waited.is_refused("unauthenticated", "stopped working");
    b.post_as(token, "shop/look", order.clone()).await.is_refused("unauthenticated", "revoked");

    a.ok("server/allow", json!({ "name": "shop", "tools": [{ "name": "refund" }] })).await;
    b.post("shop/look", order).await.is_refused("not_found", "shop/look");
    a.ok("server/disable", json!({ "name": "shop" })).await;
    a.shop.connections(0).await;

    a.ok("settings/set", json!({ "name": "MURRE_QUEUE_LIMIT", "value": "2" })).await;
    let is_set = async || b.ok("settings/list", json!({})).await.to_string().contains(r#"LIMIT","value":"2""#);
    until("the other node has the setting", is_set).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_mcp_client_cancels_its_call_at_another_node() {
    let [a, b] = cluster("auto").await;
    let at = |node: &Murre| Http { url: format!("{}/mcp", node.url), token: OWNER.into(), version: HANDSHAKE };
    let calling = at(&a);
    let cancelling = at(&b);
    let (result, _) = tokio::join!(calling.call("shop_look", json!({ "id": "7", "then": "stall" })), async {
        a.shop.has_calls(1).await;
        cancelling.post().json(&cancellation()).send().await.unwrap()
    });
    assert_holds(&result, "cancelled");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_request_that_is_repeated_at_every_node_at_once_makes_one_run() {
    let nodes = cluster::<3>("auto").await;
    for key in 0..10 {
        let send = |node: &Murre| {
            Reply::of(
                node.request(OWNER, "agent/ask").header("idempotency-key", key).json(&json!({ "prompt": "say 1" })),
            )
        };
        let runs: Vec<_> = join_all(nodes.iter().map(send)).await.into_iter().map(Reply::data).collect();
        assert!(runs.iter().all(|run| *run == runs[0] && run["text"] == "1"), "{runs:?}");
    }
    assert_eq!(nodes[0].model.requests().len(), 10);
}

/// All but one of them find the file gone.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_change_that_is_repeated_at_every_node_at_once_has_its_first_result_at_each() {
    let nodes = cluster::<3>("auto").await;
    nodes[0].ok("files/put", json!({ "path": "0.txt", "text": "High at six" })).await;
    for key in 0..10 {
        let input = json!({ "path": format!("{key}.txt"), "to": format!("{}.txt", key + 1) });
        let send =
            |node: &Murre| Reply::of(node.request(OWNER, "files/move").header("idempotency-key", key).json(&input));
        let results: Vec<_> = join_all(nodes.iter().map(send)).await.into_iter().map(Reply::data).collect();
        assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    }
}
