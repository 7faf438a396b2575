//! The reference servers, FastMCP and the Python SDK, over each transport that they offer.

use std::process::Stdio;

use murre_testkit::{browse, until};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::*;

/// Starts a server that takes its port from `PORT`. Over stdio, Murre starts it.
async fn launch(program: &[&str], transport: &str) -> (Value, Option<Child>) {
    if transport == "stdio" {
        let args = [&program[1..], &[transport]].concat();
        return (json!({ "name": "peer", "command": program[0], "args": args }), None);
    }
    let address = free_address();
    let mut command = Command::new(program[0]);
    command.args(&program[1..]).arg(transport).env("PORT", address.port().to_string());
    command.env("NODE_OPTIONS", format!("--import={:?}", peer("loopback.js")));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until("the peer listens", async || TcpStream::connect(address).await.is_ok()).await;
    let path = if transport == "sse" { "sse" } else { "mcp" };
    (json!({ "name": "peer", "url": format!("http://{address}/{path}") }), Some(child))
}

/// Every tool is allowed, so that every definition is shown to the model. Returns the protocol.
async fn allow_all(murre: &Murre) -> Value {
    let mut tested = murre.ok("server/test", json!({ "name": "peer", "timeout_seconds": 60 })).await;
    assert!(tested["ok"] == true && tested["skipped"].is_null(), "{tested}");
    let tools: Vec<_> =
        column(&tested["tools"], "name").iter().map(|name| json!({ "name": name, "effect": "read" })).collect();
    murre.ok("server/allow", json!({ "name": "peer", "tools": tools })).await;
    murre.ok("server/enable", json!({ "name": "peer" })).await;
    tested["protocol"].take()
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn the_everything_server_works_over_each_transport() {
    for transport in ["stdio", "streamableHttp", "sse"] {
        let murre = start().await;
        let (entry, _server) = launch(&["mcp-server-everything"], transport).await;
        murre.ok("server/add", entry).await;
        assert_eq!(allow_all(&murre).await == "sse", transport == "sse");
        let script = "call peer_get-sum {\"a\":2,\"b\":3}\nand peer_get-tiny-image {}\n\
                      and peer_trigger-long-running-operation {\"duration\":0.2,\"steps\":2}";
        let run = murre.ask(script).await;
        ["is 5", "image/png", "completed"].iter().for_each(|words| assert_holds(&run["text"], words));
        assert_eq!(run["attachments"][0]["mime_type"], "image/png");
        assert_eq!(murre.ok("server/get", json!({ "name": "peer" })).await["changes"], json!([]), "{transport}");
    }
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn the_everything_server_asks_runs_a_task_and_is_read_by_the_typescript_clients() {
    let murre = start().await;
    let (entry, _server) = launch(&["mcp-server-everything"], "streamableHttp").await;
    murre.ok("server/add", entry).await;
    allow_all(&murre).await;
    let run = murre.begin(r#"call peer_simulate-research-query {"topic": "python", "ambiguous": true}"#).await;
    let token = murre.token(&["service:peer"]).await;
    let script = peer("reader.js");
    for major in ["1", "2"] {
        let args = [script.to_str().unwrap(), major, &format!("{}/mcp", murre.url), &token];
        let seen: Value = super::run(&murre, "node", &args, "").await.parse().unwrap();
        assert_holds(&seen["linked"], "Resource 1:");
        assert_holds(&seen["listed"], "# Everything Server");
        assert_eq!((&seen["templates"], &seen["prompt"]), (&json!(2), &json!("What's weather in Oslo?")));
    }
    let content = json!({ "interpretation": "snake" });
    murre.ok("server/answer", json!({ "id": murre.question().await["id"], "content": content })).await;
    assert_holds(&murre.settled(&run).await["text"], "Research Report: python (snake)");

    // It refuses the call until one link has been opened, and then asks for another.
    let run = murre.begin(r#"call peer_trigger-url-elicitation {"url": "https://pay.test/", "errorPath": true}"#).await;
    for _ in 0..2 {
        murre.ok("server/answer", json!({ "id": murre.question().await["id"] })).await;
    }
    assert_holds(&murre.settled(&run).await["text"], "completed the URL elicitation");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_stateless_server_of_the_python_sdk_is_read_and_asks_between_rounds() {
    let murre = start().await;
    let script = peer("ferry.py");
    let (entry, _server) = launch(&["python", script.to_str().unwrap()], "http").await;
    murre.ok("server/add", entry).await;
    assert_eq!(allow_all(&murre).await, "stateless");
    let tools = murre.ok("server/get", json!({ "name": "peer" })).await["tools"].take();
    assert_eq!(column(&tools, "name"), ["book", "resource:ferry://times/{port}", "prompt:greet"]);
    let read = format!("call {} {}", text(&tools[1]["alias"]), json!({ "port": "Tórshavn" }));
    assert_eq!(murre.ask(&read).await["text"], "Tórshavn at nine");
    assert_eq!(murre.ask(r#"call peer_prompt_greet {"name": "Ann"}"#).await["text"], "Greet Ann");
    let run = murre.begin("call peer_book {}").await;
    murre.ok("server/answer", json!({ "id": murre.question().await["id"], "content": { "seats": 2 } })).await;
    assert_eq!(murre.settled(&run).await["text"], "2 seats");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn the_filesystem_server_writes_and_reads() {
    let murre = start().await;
    let folder = tempfile::tempdir().unwrap();
    murre
        .ok("server/add", json!({ "name": "peer", "command": "mcp-server-filesystem", "args": [folder.path()] }))
        .await;
    allow_all(&murre).await;
    let file = json!({ "path": folder.path().join("note.txt"), "content": "Grüße" });
    let run = murre
        .ask(&format!("call peer_write_file {file}\ncall peer_read_text_file {}", json!({ "path": file["path"] })))
        .await;
    assert_eq!(run["text"], "Grüße");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_fastmcp_server_works_over_each_transport_and_behind_its_oauth() {
    let script = peer("notes.py");
    for (transport, protocol) in [("stdio", "stateless"), ("http", "stateless"), ("sse", "sse"), ("oauth", "stateless")]
    {
        let murre = start().await;
        let (entry, _server) = launch(&["python", script.to_str().unwrap()], transport).await;
        murre.ok("server/add", entry).await;
        if transport == "oauth" {
            let (status, page) =
                browse(text(&murre.ok("server/sign_in", json!({ "name": "peer" })).await["link"])).await;
            assert_eq!(status, 200, "{page}");
        }
        assert_eq!(allow_all(&murre).await, protocol, "{transport}");
        let run = murre.ask(r#"call peer_outline {"note": {"title": "Trip", "parts": [{"title": "Ferry"}]}}"#).await;
        assert_eq!(run["text"], "Trip, Ferry", "{transport}");
    }
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn a_server_of_the_python_sdk_is_signed_in_to_and_its_tokens_are_refreshed_and_revoked() {
    let murre = start().await;
    let sdk = format!("PYTHONPATH={}", peer("mcp1").display());
    let script = peer("guarded.py");
    let callback = format!("{}/oauth/callback", murre.url);
    let (entry, _server) = launch(&["env", &sdk, "python", script.to_str().unwrap(), &callback], "http").await;
    murre.ok("server/add", entry).await;
    let mut refreshes = 0;
    for client in [None, Some("client_secret_post"), Some("client_secret_basic")] {
        let input = json!({ "name": "peer", "client_id": client, "client_secret": client.map(|_| "by-hand") });
        let (status, page) = browse(text(&murre.ok("server/sign_in", input).await["link"])).await;
        assert_eq!(status, 200, "{client:?}: {page}");
        allow_all(&murre).await;
        for refreshed in refreshes..refreshes + 3 {
            let result = murre.ok("peer/expire", json!({})).await;
            assert_eq!(result["content"][0]["text"], format!("{refreshed} refreshed"), "{client:?}");
        }
        refreshes += 2;
        let revoked = murre.ok("server/sign_out", json!({ "name": "peer" })).await["revoked"].take();
        // The SDK refuses a revocation whose body has no secret, whatever its header has.
        assert_eq!(revoked, client != Some("client_secret_basic"), "{client:?}");
    }
}
