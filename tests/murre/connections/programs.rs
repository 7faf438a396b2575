//! Servers that are programs: what they print, how they page, and how they end.

use murre_testkit::shop::{self, Act, error, greeting, tool};
use murre_testkit::until;

use super::*;

fn line(message: Value) -> Act {
    Act::Write(format!("{message}\n"))
}

#[tokio::test]
async fn whatever_else_a_program_prints_the_connection_lives() {
    let murre = start().await;
    let noise =
        r#"printf 'Shop 1.0\n\n{"level":"info","id":1,"msg":"up"}\n[1]\n\377\n'; head -c 3000000 /dev/zero >&2"#;
    murre.connect_as(murre.shop.entry_after(noise), grants()).await;
    murre.shop.on(|message| {
        let log = line(json!({ "id": message["id"], "result": "not an answer" }));
        (message["method"] == "tools/call")
            .then(|| vec![log, Act::Write("working… ".into()), Act::Answer(shop::text("fine"))])
    });
    assert_eq!(use_tool(&murre, "look", "1").await, "fine");
    assert!(murre.shop.messages().iter().all(|message| message["method"].is_string()), "no log line was answered");
}

#[tokio::test]
async fn each_era_is_found_and_then_remembered() {
    type Greet = fn(&Value) -> Option<Vec<Act>>;
    let stateless: Greet = |message| match message["method"].as_str()? {
        "server/discover" => {
            Some(vec![Act::Answer(json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} }))])
        }
        "initialize" => Some(vec![error(message, -32601, "Method not found")]),
        _ => message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].is_null().then(|| vec![Act::Die]),
    };
    let cases: [(Greet, &str); 5] = [
        (stateless, "stateless"),
        (|message| (message["method"] == "server/discover").then(Vec::new), "handshake"),
        (|message| (message["method"] == "server/discover").then(|| vec![Act::Die]), "handshake"),
        (|message| (message["method"] == "server/discover").then(|| vec![Act::Answer(json!({}))]), "handshake"),
        (|message| (message["method"] == "initialize").then(|| vec![Act::Answer(greeting("2024-11-05"))]), "handshake"),
    ];
    for (greet, protocol) in cases {
        let mut murre = start().await;
        murre.shop.on(greet);
        murre.connect("auto", grants()).await;
        murre.crash().await;
        let before = murre.shop.messages().len();
        assert_eq!(use_tool(&murre, "look", "1").await, "look 1: ok");
        assert_eq!(murre.ok("server/get", shop()).await["protocol"], protocol);
        assert_eq!(
            murre.shop.messages()[before]["method"],
            if protocol == "stateless" { "server/discover" } else { "initialize" }
        );
    }
}

#[tokio::test]
async fn paging_gives_every_tool_once_and_a_failed_page_removes_none() {
    let murre = start().await;
    murre.ok("server/add", murre.shop.entry()).await;
    let pages = |next: fn(&str) -> Option<Value>| {
        murre.shop.on(move |message| {
            let cursor = message["params"]["cursor"].as_str().unwrap_or("a");
            let page =
                |next| Act::Answer(json!({ "tools": [tool("a", ""), tool(&cursor[..1], "")], "nextCursor": next }));
            (message["method"] == "tools/list")
                .then(|| vec![next(cursor).map_or_else(|| error(message, -32603, "broken"), page)])
        });
    };
    let ways: [fn(&str) -> Option<Value>; 3] =
        [|at| Some(if at == "a" { "b" } else { "" }.into()), |_| Some("b".into()), |at| Some(format!("b{at}").into())];
    for next in ways {
        pages(next);
        assert_eq!(column(&murre.ok("server/test", shop()).await["tools"], "name"), ["a", "b"]);
    }
    murre.ok("server/allow", json!({ "name": "shop", "tools": [{ "name": "b" }] })).await;
    murre.ok("server/enable", shop()).await;
    pages(|at| (at == "a").then(|| "b".into()));
    assert_holds(&murre.ok("server/test", shop()).await["error"], "broken");
    assert_eq!(use_tool(&murre, "b", "1").await, "b 1: ok");
    assert_eq!(murre.ok("server/get", shop()).await["changes"], json!([]));
}

#[tokio::test]
async fn a_program_that_exits_or_sits_idle_is_started_for_the_next_call() {
    let murre = with_shop("auto").await;
    use_tool(&murre, "refund", "1").await;
    murre.shop.act(Act::Die);
    murre.shop.connections(0).await;
    use_tool(&murre, "look", "2").await;
    murre.ok("settings/set", json!({ "name": "MURRE_SERVER_IDLE_SECONDS", "value": "1" })).await;
    murre.shop.connections(0).await;
    use_tool(&murre, "refund", "3").await;
    assert_eq!(murre.shop.ledger(), ["refund 1", "look 2", "refund 3"]);
}

#[tokio::test]
async fn a_long_answer_counts_though_the_program_exits_while_it_is_parsed() {
    let murre = with_shop("auto").await;
    let mut answer = shop::text("refunded");
    answer["_meta"] = json!({ "padding": "x".repeat(16 << 20) });
    murre
        .shop
        .on(move |message| (message["method"] == "tools/call").then(|| vec![Act::Answer(answer.clone()), Act::Die]));
    assert_eq!(use_tool(&murre, "refund", "1").await, "refunded");
}

#[tokio::test]
async fn a_program_that_will_not_start_is_not_started_for_every_call() {
    let murre = with_shop("auto").await;
    murre.shop.on(|_| Some(vec![Act::Die]));
    let before = murre.shop.messages().len();
    for _ in 0..10 {
        murre.post("shop/refund", json!({ "id": "1" })).await.is_refused("upstream_error", "did not start");
    }
    assert!(murre.shop.messages().len() < before + 5);
    murre.shop.on(|_| None);
    until("it is tried again", async || murre.post("shop/look", json!({ "id": "1" })).await.status == 200).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_process_is_left_however_a_server_or_murre_ends() {
    let mut murre = start().await;
    let length = crate::computer::long();
    let stubborn = format!("bash -c 'trap \"\" TERM HUP; exec sleep {length}' </dev/null >/dev/null 2>&1");
    let entry = murre.shop.entry_after(&format!("{stubborn} & setsid {stubborn} &"));
    let alive = async |count| crate::computer::sleepers(&length, count).await;
    murre.connect_as(entry, grants()).await;
    alive(0).await;
    for ending in ["disable", "die", "terminate", "kill"] {
        use_tool(&murre, "look", "1").await;
        alive(2).await;
        match ending {
            "disable" => drop((murre.ok("server/disable", shop()).await, murre.ok("server/enable", shop()).await)),
            "die" => murre.shop.act(Act::Die),
            "terminate" => {
                murre.terminate().await;
                murre.ended().await;
                murre.boot().await;
            }
            _ => murre.kill().await,
        }
        alive(0).await;
    }
}

#[tokio::test]
async fn a_test_says_why_not_with_secrets_masked() {
    let murre = start().await;
    let cases = [
        (json!({ "command": "no-such-program" }), "was not found on PATH"),
        (
            json!({ "command": "sh", "args": ["-c", "echo bad key $KEY >&2; exit 3"], "env": { "KEY": "hush-hush" } }),
            "It wrote:\\nbad key ***",
        ),
        (json!({ "command": "sleep", "args": ["600"] }), "did not answer within 2 seconds"),
        (json!({ "command": "sh", "args": ["-c", "head -c 40000000 /dev/zero; sleep 600"] }), "over 32 MiB"),
        (json!({ "command": "true", "env": { "KEY": "${OPENAI_API_KEY}" } }), "${OPENAI_API_KEY}\\\" has no value"),
    ];
    for (number, (mut entry, words)) in cases.into_iter().enumerate() {
        entry["name"] = format!("s{number}").into();
        murre.ok("server/add", entry.clone()).await;
        let seconds = if entry["command"] == "sleep" { 2 } else { 30 };
        assert_holds(
            &murre.ok("server/test", json!({ "name": entry["name"], "timeout_seconds": seconds })).await["error"],
            words,
        );
    }
}

#[tokio::test]
async fn progress_passes_through_and_sampling_and_a_malformed_question_are_declined() {
    let murre = with_shop("auto").await;
    murre.shop.on(|message| {
        let ask = |method: &str| line(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": {} }));
        let params = json!({ "progressToken": message["params"]["_meta"]["progressToken"], "progress": 1, "message": "halfway" });
        let progress = line(json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }));
        (message["method"] == "tools/call").then(|| vec![progress, ask("elicitation/create"), ask("sampling/createMessage")])
    });
    let request = murre.request(murre_testkit::OWNER, "agent/ask").header("accept", "text/event-stream");
    let mut stream = request.json(&json!({ "prompt": call("look", "1") })).send().await.unwrap();
    let mut heard = String::new();
    while !heard.contains("halfway") {
        heard += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    let answer = |id: &str| murre.shop.messages().into_iter().find(|message| message["id"] == id);
    until("both are answered", async || answer("sampling/createMessage").and(answer("elicitation/create")).is_some())
        .await;
    assert_eq!(answer("elicitation/create").unwrap()["result"], json!({ "action": "decline" }));
    assert_eq!(answer("sampling/createMessage").unwrap()["error"]["code"], -32601);
}
