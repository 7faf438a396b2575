//! Thousands of runs at once, each with a client that holds its connection open.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use murre_testkit::Murre;
use serde_json::json;

use crate::bystander::Bystander;
use crate::load::{CLIENTS, median, turns};
use crate::process::Process;
use crate::setup::{self, size};

/// Another account's slowest write, from the first request until every run is at the model. Each pass has a new instance.
pub async fn beginning() {
    let runs = size(2000);
    let mut slowest = Vec::new();
    for _ in 0..3 {
        let murre = setup::with_shop().await;
        let bystander = Bystander::at(&murre).await;
        turns(&murre, CLIENTS, size(100)).await;
        let mut crowd = std::pin::pin!(ask_all(&murre, runs, "stall\nsay done"));
        let beginning = async {
            tokio::select! { () = &mut crowd => unreachable!(), () = murre.model.stalled(runs) => {} }
        };
        slowest.push(bystander.slowest_write(beginning).await.as_secs_f64() * 1000.0);
    }
    println!(
        "another account's slowest write while {runs} runs begin: {:.0} ms, of {slowest:.0?}",
        median(slowest.clone())
    );
}

/// First the model holds every call until all have come, then it takes 2 s.
pub async fn at_the_model() {
    let runs = size(5000);
    let murre = setup::with_shop().await;
    let process = Process::of(&murre);
    let other = murre.member("other").await;
    let begun = Instant::now();
    tokio::join!(ask_all(&murre, runs, "stall\nsay done"), async {
        murre.model.stalled(runs).await;
        println!(
            "{runs} runs at the model after {:.1?}: {:.0} MB of its own (RssAnon)",
            begun.elapsed(),
            process.own_mb()
        );
        murre.model.release();
    });
    let begun = Instant::now();
    let mut times = Vec::new();
    let meanwhile = json!({ "prompt": "say in" });
    let bystander = async {
        loop {
            let begun = Instant::now();
            assert_eq!(murre.post_as(&other, "agent/ask", meanwhile.clone()).await.data()["text"], "in");
            times.push(begun.elapsed().as_secs_f64() * 1000.0);
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
    };
    tokio::select! { () = ask_all(&murre, runs, "pause 2000\nsay done") => {}, () = bystander => {} }
    println!(
        "{runs} runs that wait 2 s: all done in {:.1?}, at most {:.0} MB resident (VmHWM); another account's median answer took {:.0} ms",
        begun.elapsed(),
        process.peak_mb(),
        median(times)
    );
}

async fn ask_all(murre: &Murre, runs: usize, script: &str) {
    let ask = async |_| {
        let run = murre.ask_with(script, json!({ "agent": "clerk", "wait_seconds": 600 })).await;
        assert_eq!(run["text"], "done");
    };
    join_all((0..runs).map(ask)).await;
}
