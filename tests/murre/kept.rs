//! A turn does little, since an account's setup is kept in memory. A change to that must hold at once all the same.

use crate::*;

/// Before each change at one node, the other has just used what it replaces.
pub async fn changes_hold_at_once(changing: &Murre, asked: &Murre) {
    let refund = async || asked.ask(&call("refund", "1")).await["status"].take();
    assert_eq!(refund().await, "waiting");
    let rule = json!({ "agent": "assistant", "tool": "shop/refund", "targets": { "id": ["1"] } });
    let rule = changing.ok("approval/remember", rule).await["id"].take();
    assert_eq!(refund().await, "done");
    changing.ok("approval/edit_rule", json!({ "id": rule, "targets": { "id": ["2"] } })).await;
    assert_eq!(refund().await, "waiting");
    assert_eq!(asked.ask(&call("refund", "2")).await["status"], "done");
    changing.ok("approval/revoke", json!({ "id": rule })).await;
    assert_eq!(asked.ask(&call("refund", "2")).await["status"], "waiting");

    changing.ok("agent/update", json!({ "name": "assistant", "approval": "ask" })).await;
    assert_eq!(asked.ask(&call("look", "1")).await["status"], "waiting");
    let newest = changing.ok("history/list", json!({})).await["changes"][0]["id"].take();
    changing.ok("history/undo", json!({ "id": newest })).await;
    assert_eq!(asked.ask(&call("look", "1")).await["usage"]["cost"], 0.0);
    changing.ok("usage/set_price", json!({ "model": "openai/scripted", "input": 100, "output": 100 })).await;
    assert!(asked.ask("say hi").await["usage"]["cost"].as_f64().unwrap() > 0.0);

    let made = changing.ok("token/create", json!({ "name": "app", "scopes": ["agent:assistant"] })).await;
    let by_token = async || asked.post_as(text(&made["token"]), "agent/ask", json!({ "prompt": "say in" })).await;
    for _ in 0..2 {
        assert_eq!(by_token().await.data()["text"], "in");
    }
    changing.ok("token/revoke", json!({ "id": made["id"] })).await;
    let runs = asked.database.cells("SELECT COUNT(*) FROM runs");
    by_token().await.is_refused("unauthenticated", "revoked");
    assert_eq!(asked.database.cells("SELECT COUNT(*) FROM runs"), runs);

    changing.ok("usage/set_budget", json!({ "day_tokens": 1 })).await;
    assert_eq!(asked.ask("say hi").await["error"]["code"], "payment_required");
}

#[tokio::test]
async fn a_change_of_setup_holds_from_the_next_message_on() {
    let murre = with_shop("auto").await;
    changes_hold_at_once(&murre, &murre).await;
}

#[tokio::test]
async fn a_token_that_was_just_used_and_is_revoked_learns_nothing_and_its_refusal_is_on_record_once() {
    let murre = start().await;
    for input in [json!({ "prompt": "" }), json!({ "prompt": "hi", "agent": "nobody" }), json!({ "wrong": 1 })] {
        let made = murre.ok("token/create", json!({ "name": "app", "scopes": ["full"] })).await;
        let token = text(&made["token"]);
        murre.post_as(token, "agent/ask", json!({ "prompt": "say in" })).await.data();
        let before = murre.records(json!({})).await.len();
        assert_ne!(murre.post_as(token, "agent/ask", input.clone()).await.status, 401);
        murre.post_as(token, "agent/ask", json!({ "prompt": "say in" })).await.data();
        murre.ok("token/revoke", json!({ "id": made["id"] })).await;
        murre.post_as(token, "agent/ask", input).await.is_refused("unauthenticated", "revoked");
        assert_eq!(murre.records(json!({})).await.len(), before + 4);
    }
}

/// Upkeep counts too, now and then, so this takes the least of several.
#[tokio::test]
async fn a_turn_takes_four_transactions_and_25_statements() {
    let murre = with_shop("auto").await;
    let mut token_check = (f64::MAX, f64::MAX);
    let mut turn = token_check;
    let counts = async || {
        let metrics = murre_testkit::client().get(format!("{}/metrics", murre.url)).bearer_auth(murre_testkit::OWNER);
        let metrics = metrics.send().await.unwrap().text().await.unwrap();
        let of = |name| metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap();
        (of("murre_db_transactions_total"), of("murre_db_statements_total"))
    };
    for _ in 0..20 {
        let first = counts().await;
        let before = counts().await;
        assert_eq!(murre.ask(&call("look", "7")).await["text"], "look 7: ok");
        let after = counts().await;
        token_check = (token_check.0.min(before.0 - first.0), token_check.1.min(before.1 - first.1));
        turn = (turn.0.min(after.0 - before.0), turn.1.min(after.1 - before.1));
    }
    assert_eq!((turn.0 - token_check.0, turn.1 - token_check.1), (4.0, 25.0));
}
