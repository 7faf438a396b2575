//! Credits, top-ups and calls that are sold.

mod credits;
pub mod stripe;
mod x402;

use crate::*;

/// With billing on, and a member who has no credit. A model call costs 1,500.
async fn with_member() -> (Murre, String) {
    let mut murre = prepare().await;
    murre.with_every_key().set("MURRE_BILLING", true).set("MURRE_MAX_OUTPUT_TOKENS", 16).boot().await;
    murre.ok("usage/set_price", json!({ "model": "openai/scripted", "input": 10, "output": 50 })).await;
    let member = murre.member("member").await;
    (murre, member)
}

/// The member's. It is checked against the history.
async fn balance(murre: &Murre) -> i64 {
    let statement = murre.ok("billing/get", json!({ "account": "member", "limit": 200 })).await;
    let sum: i64 = statement["entries"].as_array().unwrap().iter().map(|it| it["credits"].as_i64().unwrap()).sum();
    assert_eq!(statement["balance"], sum);
    sum
}
