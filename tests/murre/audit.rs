//! The record, and the chain that shows when it was tampered with.

use crate::*;

/// With a sealed chain of more than eight records, and its head.
async fn with_chain() -> (Murre, Value) {
    let murre = with_shop("auto").await;
    murre.ask(&call("look", "1").repeat(3)).await;
    let head = murre.ok("audit/head", json!({})).await;
    (murre, head)
}

#[tokio::test]
async fn editing_deleting_or_reordering_a_row_fails_verification_at_that_row() {
    let (murre, head) = with_chain().await;
    let last = head["records"].as_u64().unwrap();
    murre
        .database
        .execute("CREATE TABLE kept AS SELECT * FROM audit; CREATE TABLE kept_heads AS SELECT * FROM audit_heads");
    let edits = [
        "time = time + 1",
        "caller = 'x'",
        "agent = NULL",
        "run = 'x'",
        "thread = 'x'",
        "tool = 'x'",
        "digest = 'x'",
        "decision = 'denied'",
        "approver = 'x'",
        "arguments = '{}'",
        "arguments = NULL, erased = 'x'",
        "on_behalf_of = '{}'",
        "reason = 'x'",
        "outcome = 'failed'",
        "duration_ms = 999999",
        "id = 'x'",
        "link = 'x'",
    ];
    let edits = edits.map(|edit| (format!("UPDATE audit SET {edit} WHERE seq = {}", last - 1), json!(last - 1)));
    let others = [
        ("DELETE FROM audit WHERE seq = 3".into(), json!(3)),
        (format!("DELETE FROM audit WHERE seq = {last}"), json!(last)),
        ("DELETE FROM audit".into(), json!(1)),
        (
            "UPDATE audit SET seq = -seq WHERE seq IN (3, 4); UPDATE audit SET seq = 7 + seq WHERE seq < 0".into(),
            json!(3),
        ),
        (format!("DELETE FROM audit WHERE seq = {last}; UPDATE audit_heads SET seq = seq - 1"), Value::Null),
    ];
    for (tampering, first_bad) in edits.into_iter().chain(others) {
        murre.database.execute(&tampering);
        let verdict = murre.ok("audit/verify", json!({})).await;
        assert_eq!(
            (&verdict["ok"], &verdict["first_bad"]["seq"]),
            (&json!(false), &first_bad),
            "{tampering}: {verdict}"
        );
        murre.cli(&["audit", "verify"]).await.is(1, "problem");
        murre.database.execute("DELETE FROM audit; INSERT INTO audit SELECT * FROM kept; DELETE FROM audit_heads; INSERT INTO audit_heads SELECT * FROM kept_heads");
        assert_eq!(murre.ok("audit/verify", json!({})).await["ok"], true);
    }
}

#[tokio::test]
async fn a_head_kept_elsewhere_shows_a_database_that_was_rolled_back() {
    let (murre, early) = with_chain().await;
    murre.database.execute("CREATE TABLE kept_heads AS SELECT * FROM audit_heads");
    murre.ask(&call("look", "2")).await;
    let late = murre.ok("audit/head", json!({})).await;
    assert_eq!(murre.ok("audit/verify", json!({ "head": early["head"] })).await["ok"], true);
    let roll_back = format!(
        "DELETE FROM audit WHERE seq > {}; DELETE FROM audit_heads; INSERT INTO audit_heads SELECT * FROM kept_heads",
        early["records"]
    );
    murre.database.execute(&roll_back);
    assert_eq!(murre.ok("audit/verify", json!({})).await["ok"], true);
    assert_holds(&murre.ok("audit/verify", json!({ "head": late["head"] })).await["first_bad"], "ends before");
    murre.ask(&call("look", "3").repeat(2)).await;
    assert_holds(&murre.ok("audit/verify", json!({ "head": late["head"] })).await["first_bad"], "differs");
}

#[tokio::test]
async fn changes_and_refusals_by_every_road_are_recorded_without_their_secrets() {
    let murre = start().await;
    let reader = murre.token(&["api:inbox"]).await;
    murre
        .ok(
            "server/add",
            json!({ "name": "far", "url": "http://127.0.0.1:1/mcp?key=hush-1", "headers": { "x-key": "hush-2" } }),
        )
        .await;
    murre
        .post(
            "server/add",
            json!({ "name": "Bad", "command": "x", "env": { "KEY": "hush-3" }, "evn": { "KEY": "hush-4" } }),
        )
        .await;
    murre.post_as(&reader, "agent/create", json!({ "name": "mine" })).await;
    murre.post_as("hush-5", "agent/ask", json!({})).await;
    murre.post("shop/look", json!({ "id": "1" })).await;
    let records: Value = murre.records(json!({})).await.into();
    assert_eq!(
        column(&records, "tool"),
        ["token/create", "server/add", "server/add", "agent/create", "agent/ask", "shop/look"]
    );
    assert_eq!(column(&records, "decision"), ["allowed", "allowed", "denied", "denied", "denied", "denied"]);
    assert_eq!(
        records[1]["arguments"],
        json!({ "name": "far", "url": "http://127.0.0.1:1/***", "headers": { "x-key": "***" } })
    );
    assert!(!(murre.database.dump() + &murre.ok("server/list", json!({})).await.to_string()).contains("hush-"));
}

#[tokio::test]
async fn records_are_filtered_and_exported_as_json_lines() {
    let (murre, head) = with_chain().await;
    let first_call = murre.records(json!({ "tool": "shop" })).await.remove(0);
    let filters = [
        (json!({ "tool": "shop/look" }), 3),
        (json!({ "tool": "server" }), 4),
        (json!({ "agent": "assistant" }), 3),
        (json!({ "thread": first_call["thread"] }), 4),
        (json!({ "since": first_call["time"], "tool": "shop" }), 3),
        (json!({ "until": first_call["time"], "tool": "shop" }), 0),
        (json!({ "since": "1900-01-01T00:00:00Z", "until": "2200-01-01T00:00:00Z", "tool": "shop" }), 3),
        (json!({ "since": "2200-01-01T00:00:00Z" }), 0),
    ];
    for (filter, count) in filters {
        assert_eq!(murre.records(filter.clone()).await.len(), count, "{filter}");
    }
    let exported = murre.cli(&["audit", "export", "--limit", "2"]).await.stdout;
    let lines: Vec<Value> = exported.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), &lines), (head["records"].as_u64().unwrap() as usize, &murre.records(json!({})).await));
}

#[tokio::test]
async fn each_days_calls_are_counted_once_whether_they_are_sealed_or_not() {
    let mut murre = prepare().await;
    murre.set_clock("2027-03-01T08:00:00Z");
    murre.boot().await;
    murre.connect("auto", grants()).await;
    for time in ["2027-03-01T09:00:00Z", "2027-03-01T10:00:00Z", "2027-03-04T09:00:00Z"] {
        murre.set_clock(time);
        murre.ask(&call("look", "1")).await;
        murre.ok("audit/head", json!({})).await;
    }
    murre.ok("shop/look", json!({ "id": "1" })).await;
    let days = async |days: u32| murre.ok("audit/count", json!({ "days": days })).await["days"].take();
    assert_eq!(days(3).await, json!([{ "day": "2027-03-01", "calls": 2 }, { "day": "2027-03-04", "calls": 2 }]));
    assert_eq!(days(2).await, json!([{ "day": "2027-03-04", "calls": 2 }]));
}
