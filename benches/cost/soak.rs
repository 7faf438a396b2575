//! Twenty minutes of mixed work, with what the process holds after each minute.

use std::time::{Duration, Instant};

use murre_testkit::{Murre, OWNER, Reply, client};
use serde_json::json;

use crate::load::{Cost, turn};
use crate::process::Process;
use crate::setup::size;

const MINUTES: usize = 20;

pub async fn run(murre: Murre) {
    let begun = Instant::now();
    let process = Process::of(&murre);
    let mut done = 0;
    for minute in 1..=size(MINUTES) as u64 {
        while begun.elapsed() < Duration::from_secs(60 * minute) {
            // The shop's program dies amid a write, and is started anew by the next call.
            let run = murre.ask("call shop_refund {\"id\": \"0\", \"then\": \"die\"}\nsay over").await;
            let unknown = murre.decide(&run, "allow").await;
            assert_eq!(murre.decide(&unknown, "deny").await["text"], "over");
            Cost::of(&murre, 8, 800, async |n| work(&murre, done + n).await).await;
            done += 800;
        }
        println!(
            "minute {minute}: {done} tasks, {:.1} MB of its own (RssAnon), {} open files, {} processes, {} threads",
            process.own_mb(),
            process.open_files(),
            process.descendants(),
            process.field("status", "Threads"),
        );
    }
}

async fn work(murre: &Murre, n: usize) {
    let ask = |prompt: &str| {
        let request = client().post(format!("{}/api/v1/agent/ask", murre.url)).bearer_auth(OWNER);
        request.json(&json!({ "prompt": prompt }))
    };
    match n % 7 {
        0 => drop(turn(murre, None, n).await),
        1 => {
            let run = murre.ask("call shop_refund {\"id\": \"1\"}").await;
            assert_eq!(murre.decide(&run, "allow").await["text"], "refund 1: ok");
        }
        2 => drop(murre.ok("shop/look", json!({ "id": n.to_string() })).await),
        3 => {
            let stream = ask("say streamed").header("accept", "text/event-stream").send().await.unwrap();
            assert!(stream.text().await.unwrap().contains("streamed"));
        }
        4 => {
            let run = murre.begin("stall").await;
            assert_eq!(murre.ok("run/cancel", json!({ "id": run["run"] })).await["status"], "cancelled");
        }
        5 => {
            let run = Reply::of(ask("say once").header("idempotency-key", n)).await.data();
            murre.ok("inbox/delete", json!({ "id": run["thread"] })).await;
        }
        // A client that hangs up amid its stream.
        _ => drop(ask("pause 50\nsay unheard").header("accept", "text/event-stream").send().await.unwrap()),
    }
}
