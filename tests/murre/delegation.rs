//! Handing work on, and gaining nothing by it.

use murre_testkit::until;

use crate::*;

/// Agents at level `full` with the shop's tools. Each may hand work to the next, and the last to the first.
async fn ring(murre: &Murre, names: &[&str]) {
    for name in &names[1..] {
        murre.ok("agent/create", json!({ "name": name, "tools": ["shop"], "approval": "full" })).await;
    }
    for (name, next) in names.iter().zip(names.iter().cycle().skip(1)) {
        murre.ok("agent/update", json!({ "name": name, "delegates": [next] })).await;
    }
}

async fn pair(level: &str) -> Murre {
    let murre = with_shop(level).await;
    ring(&murre, &["assistant", "clerk"]).await;
    murre
}

fn hand(agent: &str, prompt: &str) -> String {
    format!("call agent_delegate {}\n", json!({ "agent": agent, "prompt": prompt }))
}

#[tokio::test]
async fn several_delegates_work_at_once_and_a_crash_begins_none_twice() {
    let mut murre = pair("full").await;
    let script =
        hand("clerk", &(call("refund", "1") + "stall")) + &hand("clerk", "stall\nsay two").replacen("call", "and", 1);
    let run = murre.begin(&script).await;
    murre.model.stalled(2).await;
    murre.crash().await;
    murre.model.release();
    let run = murre.settled(&run).await;
    assert_eq!((text(&run["text"]), &run["usage"]["input_tokens"]), ("refund 1: ok | two", &json!(500)));
    assert_eq!(murre.shop.ledger(), ["refund 1"]);
    assert_eq!(column(&murre.ok("inbox/list", json!({})).await["threads"], "id"), [text(&run["thread"])]);
}

#[tokio::test]
async fn work_goes_only_to_those_listed_never_in_a_circle_and_three_deep_at_most() {
    let murre = with_shop("full").await;
    assert_holds(&murre.ask(&hand("assistant", "say hi")).await["text"], "agent_delegate");
    ring(&murre, &["assistant", "a", "b", "c", "d"]).await;
    let along =
        |agents: &[&str]| agents.iter().rev().fold("say deep".into(), |prompt: String, agent| hand(agent, &prompt));
    assert_eq!(murre.ask(&along(&["a", "b", "c"])).await["text"], "deep");
    assert_holds(&murre.ask(&along(&["a", "b", "c", "d"])).await["text"], "handed on 3 times");
    assert_holds(&murre.ask(&along(&["b"])).await["text"], "may not hand work");
    murre.ok("agent/update", json!({ "name": "b", "delegates": ["assistant"] })).await;
    assert_holds(&murre.ask(&along(&["a", "b", "assistant"])).await["text"], "cannot be handed back");
}

#[tokio::test]
async fn a_delegate_has_the_stricter_level_and_its_question_reaches_the_asker() {
    let mut murre = pair("auto").await;
    let run = murre.ask(&hand("clerk", &call("refund", "7"))).await;
    assert_eq!(murre.ok("approval/get", json!({ "id": run["approval"] })).await["agent"], "clerk");
    murre.crash().await;
    assert_eq!(murre.decide(&run, "allow").await["text"], "refund 7: ok");
}

#[tokio::test]
async fn a_mark_goes_to_the_delegate_and_comes_back_from_it() {
    let murre = start().await;
    murre.connect("full", json!([{ "name": "look", "effect": "read", "untrusted": true }, { "name": "refund" }])).await;
    ring(&murre, &["assistant", "clerk"]).await;
    for script in [
        call("look", "1") + &hand("clerk", &call("refund", "1")),
        hand("clerk", &call("look", "2")) + &call("refund", "2"),
    ] {
        let run = murre.ask(&script).await;
        assert_holds(&murre.ok("approval/get", json!({ "id": run["approval"] })).await["reason"], "untrusted");
    }
    assert_eq!(murre.shop.ledger(), ["look 1", "look 2"]);
}

#[tokio::test]
async fn a_delegate_keeps_the_outside_caller() {
    let murre = start().await;
    murre.connect("full", json!([{ "name": "refund", "bind": { "id": "order" } }])).await;
    ring(&murre, &["assistant", "clerk"]).await;
    let run = murre.ask_with(&hand("clerk", "call shop_refund {}"), json!({ "caller": { "order": "A17" } })).await;
    assert_eq!((text(&run["text"]), murre.shop.ledger()), ("refund A17: ok", vec!["refund A17".into()]));
}

#[tokio::test]
async fn a_delegate_spends_from_the_askers_budgets() {
    for budget in ["run_tokens", "day_tokens"] {
        let murre = pair("full").await;
        murre.ok("settings/set", json!({ "name": "MURRE_MAX_OUTPUT_TOKENS", "value": "16" })).await;
        murre.ok("usage/set_budget", json!({ "agent": "assistant", budget: 300 })).await;
        let run = murre.ask(&hand("clerk", &call("look", "1").repeat(9))).await;
        assert_eq!((text(&run["error"]["code"]), murre.model.requests().len()), ("payment_required", 3), "{budget}");
    }
}

#[tokio::test]
async fn cancelling_a_run_stops_its_delegates() {
    let murre = pair("full").await;
    let run = murre.begin(&hand("clerk", &call_then("look", "7", "stall"))).await;
    murre.shop.has_calls(1).await;
    assert_eq!(murre.ok("run/cancel", json!({ "id": run["run"] })).await["status"], "cancelled");
    until("the shop hears of it", async || !murre.shop.received("notifications/cancelled").is_empty()).await;
    assert_eq!(murre.ok("murre/status", json!({})).await["working"], 0);
}
