//! A turn whose call is a write, for agents that differ only in their rules.

use murre_testkit::{Murre, shop};
use serde_json::json;

use crate::load::{CLIENTS, Cost, alternate};
use crate::setup::{self, size};

const RULES: usize = 1000;
const TOOLS: usize = 50;
/// What every call names.
const ORDER: &str = "order-0";

struct Side {
    agent: &'static str,
    what: String,
}

pub async fn run() {
    let mut murre = setup::prepared().await;
    let names: Vec<_> = (0..TOOLS).map(|n| format!("refund{n}")).collect();
    murre.shop.change_tools(|tools| *tools = names.iter().map(|name| shop::tool(name, "Refunds an order.")).collect());
    murre.boot().await;
    murre.connect("auto", names.iter().map(|name| json!({ "name": name })).collect()).await;

    // With no rule to cover it, only the level lets a write through.
    add_agent(&murre, "none", "full").await;
    let mut sides = vec![Side { agent: "none", what: "no rule".into() }];
    for (agent, rules, tools) in [("one", 1, 1), ("spread", RULES, TOOLS), ("piled", RULES, 1)] {
        add_agent(&murre, agent, "ask").await;
        // Each is for another order, and the one that covers the call is the newest.
        for n in (0..rules).rev() {
            let tool = format!("shop/{}", names[n % tools]);
            let targets = json!({ "id": [format!("order-{n}")] });
            let rule = json!({ "agent": agent, "tool": tool, "targets": targets, "per_day": 1_000_000 });
            murre.ok("approval/remember", rule).await;
        }
        sides.push(Side { agent, what: format!("{} of {rules} rules on its tool", rules / tools) });
    }

    let pass =
        async |side: &Side| Cost::of(&murre, CLIENTS, size(600), async |_| write(&murre, side.agent).await).await;
    pass(&sides[0]).await;
    let costs = alternate(&sides, pass).await;
    println!("turn with a write, {}: {}", sides[0].what, costs[0]);
    for (side, cost) in sides.iter().zip(&costs).skip(1) {
        println!("turn with a write, {}: {cost}\n    against no rule: {}", side.what, cost.against(costs[0]));
    }
}

async fn add_agent(murre: &Murre, name: &str, level: &str) {
    murre.ok("agent/create", json!({ "name": name, "tools": ["shop/refund0"], "approval": level })).await;
}

async fn write(murre: &Murre, agent: &str) {
    let prompt = format!("call shop_refund0 {{\"id\": \"{ORDER}\"}}");
    let run = murre.ask_with(&prompt, json!({ "agent": agent })).await;
    assert_eq!(run["text"], format!("refund0 {ORDER}: ok"), "{run}");
}
