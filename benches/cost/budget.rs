//! The standard turn, with and without a budget for the day. One account's runs take turns to reserve from it.

use serde_json::json;

use crate::load::{CLIENTS, alternate, turns};
use crate::setup::{self, size};

pub async fn run() {
    let sides = [setup::with_shop().await, setup::with_shop().await];
    sides[1].ok("usage/set_budget", json!({ "day_tokens": 1_000_000_000 })).await;
    let costs = alternate(&sides, async |murre| turns(murre, CLIENTS, size(800)).await).await;
    println!("turn, no budget: {}", costs[0]);
    println!("turn, a day's budget: {}\n    against none: {}", costs[1], costs[1].against(costs[0]));
}
