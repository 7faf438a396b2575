//! The kill storm: SIGKILL at random moments under load. `scripts/kill-storm` runs its long form.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use murre_testkit::{OWNER, client};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::*;

const CLIENTS: usize = 8;

/// The server's address, and whether the storm is over.
type Weather = watch::Receiver<(String, bool)>;

/// Sends a request with its key until some life of the server answers.
async fn post(weather: &Weather, client: &reqwest::Client, operation: &str, key: &str, input: &Value) -> Value {
    loop {
        let request = client.post(format!("{}/api/v1/{operation}", weather.borrow().0)).bearer_auth(OWNER).json(input);
        let request = if key.is_empty() { request } else { request.header("idempotency-key", key) };
        match async { request.send().await?.json::<Value>().await }.await {
            Ok(mut reply) if reply["error"].is_null() => return reply["data"].take(),
            // A killed server's last transaction can still be ending on PostgreSQL.
            Ok(reply) => assert!(!reply["error"]["retry_after"].is_null(), "{operation}: {reply}"),
            Err(_) => {}
        }
        sleep(Duration::from_millis(10)).await;
    }
}

/// Each run reads, writes unasked, and writes after a yes. No unknown outcome is tried again, so a write that
/// reaches the shop twice can only be Murre's doing.
async fn work(name: usize, weather: Weather, doubts: &AtomicUsize) -> Vec<(String, Value)> {
    let (client, mut finished) = (client(), Vec::new());
    while !weather.borrow().1 {
        let id = format!("{name}-{}", finished.len());
        let ask = json!({ "prompt": call("look", &id) + &call("refund", &id) + &call("erase", &id) + "say all done", "wait_seconds": 0 });
        let mut run = post(&weather, &client, "agent/ask", &id, &ask).await;
        while ["queued", "running", "waiting"].contains(&text(&run["status"])) {
            if let Some(approval) = run["approval"].as_str() {
                let is_call =
                    post(&weather, &client, "approval/get", "", &json!({ "id": approval })).await["kind"] == "call";
                doubts.fetch_add((!is_call).into(), Ordering::Relaxed);
                let decision = json!({ "id": approval, "decision": if is_call { "allow" } else { "deny" } });
                post(&weather, &client, "approval/decide", approval, &decision).await;
            }
            run = post(&weather, &client, "run/wait", "", &json!({ "id": run["run"] })).await;
        }
        finished.push((id, run));
    }
    finished
}

#[tokio::test]
async fn random_kills_under_load_lose_no_run_and_repeat_no_write() {
    let number = |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let (kills, mut rng) = (number("STORM_KILLS", 12), fastrand::Rng::with_seed(number("STORM_SEED", 1)));
    let mut murre = with_shop("full").await;
    let ((forecast, weather), doubts) = (watch::channel((murre.url.clone(), false)), AtomicUsize::new(0));
    let storm = async {
        for _ in 0..kills {
            sleep(Duration::from_millis(rng.u64(0..500))).await;
            murre.kill().await;
            // Another test's server could be given the port next.
            forecast.send_replace((String::new(), false));
            murre.boot().await;
            forecast.send_replace((murre.url.clone(), false));
        }
        forecast.send_replace((murre.url.clone(), true));
    };
    let ((), runs) = tokio::join!(storm, join_all((0..CLIENTS).map(|name| work(name, weather.clone(), &doubts))));
    let runs: Vec<_> = runs.into_iter().flatten().collect();

    let mut reached = HashMap::<String, usize>::new();
    murre.shop.ledger().into_iter().for_each(|entry| *reached.entry(entry).or_default() += 1);
    let mut counts = BTreeMap::<&str, usize>::new();
    for (id, run) in &runs {
        let is_done = run["text"] == "all done";
        assert!(is_done || run["error"].to_string().contains("5 times in a row"), "{run}");
        *counts.entry(if is_done { "runs done" } else { "runs failed after five restarts" }).or_default() += 1;
        *counts.entry("reads repeated").or_default() += reached.get(&format!("look {id}")).map_or(0, |times| times - 1);
        let records = murre.records(json!({ "run": run["run"] })).await;
        for tool in ["refund", "erase"] {
            let times = reached.get(&format!("{tool} {id}")).copied().unwrap_or(0);
            let outcomes: Vec<_> = records
                .iter()
                .filter(|record| record["tool"] == format!("shop/{tool}"))
                .map(|record| text(&record["outcome"]))
                .collect();
            let agree =
                matches!((times, &outcomes[..]), (1, ["ok"]) | (0 | 1, ["unknown"])) || (times == 0 && !is_done);
            assert!(agree, "{tool} {id} reached the shop {times} times, and is on record as {outcomes:?}");
            *counts.entry("writes made, each once").or_default() += times;
        }
    }
    let asked = murre.ok("audit/export", json!({ "tool": "agent/ask", "limit": 1000 })).await;
    assert_eq!(text(&asked["lines"]).lines().count(), runs.len().min(1000), "a message was accepted twice");
    let verified = murre.ok("audit/verify", json!({})).await;
    assert!(verified["ok"] == true && runs.len() >= CLIENTS, "{verified}");
    println!(
        "{kills} kills, {} runs accepted, {counts:?}, {doubts:?} unknown outcomes, {} records in a valid chain",
        runs.len(),
        verified["records"]
    );
}
