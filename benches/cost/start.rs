//! How long a start takes, and what the process then holds.

use std::time::Instant;

use murre_testkit::Murre;
use serde_json::{Value, json};

use crate::load::median;
use crate::process::Process;
use crate::seed;
use crate::setup::{self, size};

pub async fn with_servers() {
    let mut murre = setup::with_shop().await;
    restart(&mut murre, "with one server").await;
    murre.ok("server/remove", json!({ "name": "shop" })).await;
    let entry = |n| (format!("shop-{n}"), json!({ "command": "cat", "env": { "KEY": "secret" }, "allow": ["look"] }));
    let config = json!({ "mcpServers": (0..100).map(entry).collect::<Value>() });
    std::fs::write(murre.data().join("config.json"), config.to_string()).unwrap();
    restart(&mut murre, "with 100 servers in config.json").await;
    assert_eq!(murre.ok("server/list", json!({})).await["servers"].as_array().unwrap().len(), 100);
}

pub async fn with_waiting_runs() {
    let runs = size(100_000);
    let mut murre = setup::with_shop().await;
    restart(&mut murre, "with no run waiting").await;
    let run = murre.ask("call shop_refund {\"id\": \"7\"}").await;
    assert_eq!(run["status"], "waiting");
    seed::copy_run(&mut murre, &run, 1..runs).await;
    restart(&mut murre, &format!("with {runs} runs waiting for approval")).await;
    assert_eq!(murre.ok("murre/status", json!({})).await["waiting"], runs);
    assert_eq!(murre.decide(&run, "allow").await["text"], "refund 7: ok");
}

/// The medians of nine starts, each from the command to an answer from `/readyz`.
async fn restart(murre: &mut Murre, what: &str) {
    let mut times = Vec::new();
    let mut sizes = Vec::new();
    for _ in 0..9 {
        murre.kill().await;
        let begun = Instant::now();
        murre.boot().await;
        assert_eq!(murre.get("", "/readyz").await.status, 200);
        times.push(begun.elapsed().as_secs_f64() * 1000.0);
        sizes.push(Process::of(murre).own_mb());
    }
    println!("start {what}: {:.1} ms, idle in {:.1} MB of its own (RssAnon)", median(times), median(sizes));
}
