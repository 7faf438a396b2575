//! The standard turn, the gateway call and own memory, each beside the floor's. PostgreSQL is also set beside SQLite.

use futures_util::future::join_all;
use murre_testkit::mcp::{Http, STATELESS};
use murre_testkit::{Murre, OWNER, client};
use serde_json::json;

use crate::floor::Floor;
use crate::load::{CLIENTS, Cost, alternate, turn, turns};
use crate::process::Process;
use crate::seed;
use crate::setup::{self, size};

struct Side<'a> {
    name: &'static str,
    client: &'a Murre,
    process: Process,
}

pub async fn run() {
    let murre = setup::with_shop().await;
    let mut instances = match murre.database.url() {
        Some(_) => vec![("SQLite", setup::with_shop_on_sqlite().await), ("PostgreSQL", murre)],
        None => vec![("SQLite", murre)],
    };
    // Idle is before any work, and setting up is work.
    for (_, instance) in &mut instances {
        instance.crash().await;
    }
    let floor = Floor::beside(&instances[0].1).await;
    let mut sides = vec![Side { name: "floor", client: &floor.client, process: floor.process() }];
    sides.extend(instances.iter().map(|(name, client)| Side { name, client, process: Process::of(client) }));
    compare(&sides, &floor).await;
    count(sides[sides.len() - 1].client).await;
}

async fn compare(sides: &[Side<'_>], floor: &Floor) {
    report_memory("idle", sides);
    for side in sides {
        turn(side.client, None, 0).await;
        println!(
            "first request with one tool, {}: {} bytes",
            side.name,
            side.client.model.requests()[0].to_string().len()
        );
        side.turns(CLIENTS, size(500)).await;
    }
    assert_eq!(floor.stored_rows() as usize, 3 * (size(500) + 1));
    let costs = alternate(sides, async |side| side.turns(CLIENTS, size(1600)).await).await;
    report(&format!("turn, {CLIENTS} clients"), sides, &costs);
    let costs = alternate(sides, async |side| side.turns(1, size(200)).await).await;
    report("turn, 1 client", sides, &costs);
    let costs = alternate(sides, async |side| side.gateway_calls(size(2400)).await).await;
    report(&format!("gateway call, {CLIENTS} clients"), sides, &costs);
    report_memory("after those loads", sides);
}

impl Side<'_> {
    async fn turns(&self, clients: usize, count: usize) -> Cost {
        Cost::to(self.process, self.client, clients, count, async |n| drop(turn(self.client, None, n).await)).await
    }

    async fn gateway_calls(&self, count: usize) -> Cost {
        let mcp = Http { url: format!("{}/mcp", self.client.url), token: OWNER.into(), version: STATELESS };
        let client = client();
        let call = async |n: usize| {
            let request =
                mcp.request("tools/call", json!({ "name": "shop_look", "arguments": { "id": n.to_string() } }));
            let answer = client.execute(request.build().unwrap()).await.unwrap().text().await.unwrap();
            assert!(answer.contains(&format!("look {n}: ok")), "{answer}");
        };
        Cost::to(self.process, self.client, CLIENTS, count, call).await
    }
}

/// Each side against each one before it.
fn report(what: &str, sides: &[Side], costs: &[Cost]) {
    for (place, (side, cost)) in sides.iter().zip(costs).enumerate() {
        println!("{what}, {}: {cost}", side.name);
        for (other, others_cost) in sides.iter().zip(&costs[..place]) {
            println!("    against {}: {}", other.name, cost.against(*others_cost));
        }
    }
}

fn report_memory(when: &str, sides: &[Side]) {
    let floor = sides[0].process.own_mb();
    let others = sides[1..].iter().map(|side| {
        let own = side.process.own_mb();
        format!(", {} {own:.1} MB ({:.2}x)", side.name, own / floor)
    });
    println!("own memory (RssAnon) {when}: floor {floor:.1} MB{}", others.collect::<String>());
}

/// What a turn asks of the database, with the sealing of its records.
async fn count(murre: &Murre) {
    let counters = async || {
        murre.ok("audit/head", json!({})).await;
        let names = ["murre_db_statements_total", "murre_db_transactions_total", "murre_db_commit_seconds_count"];
        let mut counts = join_all(names.map(|name| murre.metric(name))).await;
        counts.extend([seed::stored_bytes(murre), seed::written_bytes(murre)]);
        counts
    };
    let count = size(2000);
    let before = counters().await;
    turns(murre, CLIENTS, count).await;
    let names = ["statements", "transactions", "commits", "bytes stored", "bytes written"];
    let each = counters().await.into_iter().zip(before).map(|(after, before)| (after - before) / count as f64);
    println!("each turn: {}", each.zip(names).map(|(n, name)| format!("{n:.1} {name}")).collect::<Vec<_>>().join(", "));
}
