//! What the release build costs. `scripts/bench` runs it, and docs/performance.md explains each figure.
#![allow(clippy::unwrap_used)]

mod budget;
mod bystander;
mod crowd;
mod floor;
mod growth;
mod load;
mod nodes;
mod process;
mod rules;
mod seed;
mod setup;
mod soak;
mod standard;
mod start;
mod strain;
mod tokens;

use std::process::ExitCode;
use std::time::Instant;

/// The floor is this program too, and has Murre's allocator.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_PARTS: &str = "start turn budget rules tokens burst crowd waiting archive growth thread nodes strain";

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if let [first, config] = &words[..]
        && first == floor::SERVE
    {
        floor::serve(config);
        return ExitCode::SUCCESS;
    }
    // Cargo adds `--bench`.
    let is_known = |word: &str| USUAL_PARTS.split(' ').chain(["soak", "--quick", "--bench"]).any(|known| known == word);
    if let Some(word) = words.iter().find(|word| !is_known(word)) {
        eprintln!("error: there is no part {word:?}; there are {USUAL_PARTS} and soak");
        return ExitCode::from(2);
    }
    if words.iter().any(|word| word == "--quick") {
        println!("These loads are a twentieth of their size, so the figures mean little.");
    }
    let mut parts: Vec<_> = words.iter().map(String::as_str).filter(|word| !word.starts_with("--")).collect();
    if parts.is_empty() {
        parts.extend(USUAL_PARTS.split(' '));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for part in parts {
        let begun = Instant::now();
        println!("-- {part}");
        runtime.block_on(measure(part));
        println!("   ({:.0?})", begun.elapsed());
    }
    ExitCode::SUCCESS
}

async fn measure(part: &str) {
    match part {
        "start" => start::with_servers().await,
        "turn" => standard::run().await,
        "budget" => budget::run().await,
        "rules" => rules::run().await,
        "tokens" => tokens::run().await,
        "burst" => crowd::beginning().await,
        "crowd" => crowd::at_the_model().await,
        "waiting" => start::with_waiting_runs().await,
        "archive" => growth::messages().await,
        "growth" => growth::tenfold().await,
        "thread" => growth::long_thread().await,
        "nodes" => nodes::run().await,
        "strain" => strain::run(setup::with_shop().await).await,
        "soak" => soak::run(setup::with_shop().await).await,
        _ => unreachable!("{part} is listed, and not measured"),
    }
}
