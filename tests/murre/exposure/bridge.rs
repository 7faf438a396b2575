//! `murre mcp`.

use std::sync::Arc;

use axum::http::HeaderMap;
use murre_testkit::{Output, serve};
use parking_lot::Mutex;

use super::*;

fn tool(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": arguments })
}

#[tokio::test]
async fn it_serves_both_eras_and_outlives_a_restart_on_another_port() {
    let mut murre = with_shop("auto").await;
    let mut bridge = Stdio::start(&mut murre.command(&["mcp", "--name", "home", "--instructions", "Be brief."]));
    let hello = bridge.send(HANDSHAKE, "initialize", json!({ "protocolVersion": "2024-11-05" })).await["result"].take();
    assert_eq!(
        [&hello["protocolVersion"], &hello["serverInfo"]["name"], &hello["instructions"]],
        ["2024-11-05", "home", "Be brief."]
    );
    assert_holds(&bridge.send(STATELESS, "server/discover", json!({})).await["result"]["_meta"], "home");
    let names = column(&bridge.send(STATELESS, "tools/list", json!({})).await["result"]["tools"], "name");
    assert!(names.contains(&"agent_ask".into()) && !names.contains(&"shop_look".into()), "{names:?}");

    bridge.write(message(HANDSHAKE, "tools/call", tool("agent_ask", json!({ "prompt": "stall\nsay hi" })))).await;
    murre.model.stalled(1).await;
    let run = under_way(&murre).await;
    murre.kill().await;
    assert_holds(&bridge.read().await["error"], "what it had accepted goes on");
    murre.model.release();
    murre.boot().await;
    let answer = bridge.send(HANDSHAKE, "tools/call", tool("run_wait", json!({ "id": run["run"] }))).await;
    assert_eq!(answer["result"]["structuredContent"]["text"], "hi");
}

#[tokio::test]
async fn bad_lines_are_answered_and_a_cancelled_request_is_not() {
    let murre = start().await;
    let mut bridge = Stdio::start(&mut murre.command(&["mcp"]));
    let huge = message(HANDSHAKE, "tools/call", tool("agent_ask", json!({ "prompt": "a".repeat(5 << 20) })));
    for (line, code, id) in [
        ("not json".into(), -32700, json!(null)),
        ("[]".into(), -32600, json!(null)),
        (huge.to_string(), -32600, json!(1)),
    ] {
        bridge.write(line).await;
        let answer = bridge.read().await;
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id));
    }
    bridge.write(message(HANDSHAKE, "tools/call", tool("agent_ask", json!({ "prompt": "stall" })))).await;
    murre.model.stalled(1).await;
    let run = under_way(&murre).await;
    bridge.write(cancellation()).await;
    assert_eq!(murre.settled(&run).await["status"], "cancelled");
    bridge.write("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"b\",\"method\":\"ping\"}\r").await;
    assert_eq!(bridge.read().await, json!({ "jsonrpc": "2.0", "id": "b", "result": {} }));
    assert!(bridge.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_run_that_outlasts_the_timeout_returns_its_id() {
    let murre = start().await;
    let mut bridge = Stdio::start(murre.command(&["mcp"]).env("MURRE_MCP_TIMEOUT_MS", "2400"));
    let answer = bridge.send(STATELESS, "tools/call", tool("agent_ask", json!({ "prompt": "stall" }))).await;
    assert_eq!(answer["result"]["structuredContent"]["run"], under_way(&murre).await["run"]);
}

#[tokio::test]
async fn no_token_goes_to_a_stranger_or_to_one_who_only_claims_to_be_murre() {
    let murre = start().await;
    for app in ["murre", "other"] {
        let heard = Arc::<Mutex<Vec<HeaderMap>>>::default();
        let hearing = heard.clone();
        let stranger = serve(axum::Router::new().fallback(async move |headers| {
            hearing.lock().push(headers);
            axum::Json(json!({ "app": app, "version": "1", "instance": "1" }))
        }))
        .await;
        let mut command = murre.command(&["mcp"]);
        command.env("MURRE_URL", &stranger.url).envs((app == "other").then_some(("MURRE_TOKEN", OWNER)));
        let output = Output::of(&mut command, "").await;
        assert!(output.code != 0 && output.stdout.is_empty() && output.stderr.contains("MURRE_"), "{output:?}");
        let heard = heard.lock();
        assert!(!heard.is_empty() && heard.iter().all(|headers| !headers.contains_key("authorization")));
    }
}

#[tokio::test]
async fn what_keeps_it_from_serving_is_said_on_stderr() {
    let mut murre = start().await;
    murre.cli(&["mcp", "--agents"]).await.is(1, "murre agent expose");
    for (name, value, words) in [
        ("MURRE_MCP_TIMEOUT_MS", "999", "1000 to 120000"),
        ("MURRE_TOKEN", OWNER, "MURRE_URL or MURRE_PORT"),
        ("MURRE_URL", "http://murre.invalid", "ALLOW_INSECURE_HTTP"),
    ] {
        Output::of(murre.command(&["mcp"]).env(name, value), "").await.is(2, words);
    }
    murre.kill().await;
    assert_eq!(murre.cli(&["mcp"]).await.is(1, "murre serve").stdout, "");
}

#[tokio::test]
async fn each_printed_entry_starts_the_bridge_with_no_other_environment() {
    let murre = start().await;
    murre.ok("agent/expose", json!({ "agent": "assistant" })).await;
    for (app, list) in [
        ("claude-desktop", "mcpServers"),
        ("claude-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
    ] {
        let entry =
            murre.cli(&["mcp", "--agents", "--print", app]).await.stdout.parse::<Value>().unwrap()[list]["murre"]
                .take();
        let mut command = tokio::process::Command::new(text(&entry["command"]));
        command.args(entry["args"].as_array().unwrap().iter().map(text)).env_clear().kill_on_drop(true);
        command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
        let mut bridge = Stdio::start(command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()));
        assert_eq!(
            column(&bridge.send(HANDSHAKE, "tools/list", json!({})).await["result"]["tools"], "name"),
            ["assistant"]
        );
    }
}
