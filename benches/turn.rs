//! What the standard turn costs the server's own process: a new thread, two model calls and one tool call.
//! It reads `/proc`, so it needs Linux.
#![allow(clippy::unwrap_used)]

use std::time::Instant;

use futures_util::future::join_all;
use murre_testkit::Murre;
use serde_json::json;

const CLIENTS: usize = 16;
const TURNS_EACH: usize = 125;
/// Linux counts CPU time in ticks of this length.
const TICK_MS: f64 = 10.0;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut murre = Murre::prepare(env!("CARGO_BIN_EXE_murre")).await;
    murre.boot().await;
    murre.connect("auto", json!([{ "name": "look", "effect": "read" }])).await;
    murre.crash().await;
    println!("idle: {:.1} MB", resident_mb(&murre));
    for pass in ["warm-up", "pass 1", "pass 2", "pass 3"] {
        let (cpu, begun, turns) = (cpu_ms(&murre), Instant::now(), (CLIENTS * TURNS_EACH) as f64);
        join_all((0..CLIENTS).map(async |client| {
            for turn in 0..TURNS_EACH {
                let run = murre.ask(&format!("call shop_look {{\"id\": \"{client}-{turn}\"}}")).await;
                assert_eq!(run["text"], format!("look {client}-{turn}: ok"));
            }
        }))
        .await;
        let (each, rate) = ((cpu_ms(&murre) - cpu) / turns, turns / begun.elapsed().as_secs_f64());
        println!("{pass}: {each:.2} ms of CPU a turn, {rate:.0} turns a second, {:.1} MB", resident_mb(&murre));
    }
}

fn read(murre: &Murre, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", murre.pid().as_raw_nonzero())).unwrap()
}

fn cpu_ms(murre: &Murre) -> f64 {
    let stat = read(murre, "stat");
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() * TICK_MS).sum()
}

fn resident_mb(murre: &Murre) -> f64 {
    let status = read(murre, "status");
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}
