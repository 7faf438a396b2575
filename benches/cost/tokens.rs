//! What the model is sent over a long thread with the assistant, which is what a user pays for.

use murre_testkit::model::Conversation;

use crate::process::Process;
use crate::seed;
use crate::setup::{self, size};

/// The model's window decides how much of the thread it is shown, and so how often a summary is made.
pub async fn run() {
    for window in [None, Some(128_000), Some(32_000)] {
        let mut murre = setup::prepared().await;
        murre.set("MURRE_WINDOW_TOKENS", window.unwrap_or(0)).boot().await;
        let turns = size(200);
        let process = Process::of(&murre);
        let cpu = process.cpu();
        let stored = seed::stored_bytes(&murre);
        let Conversation { caching, first_request_bytes, summaries, .. } = Conversation::hold(&murre, turns).await;
        let cpu_ms = process.cpu().ms_since(&cpu) / turns as f64;
        let stored = (seed::stored_bytes(&murre) - stored) / turns as f64;
        let window = window.map_or("not known".into(), |tokens| format!("{tokens} tokens"));
        println!(
            "{turns} turns, window {window}: first request {first_request_bytes} bytes, {summaries} summaries\n    {caching}"
        );
        println!("    each turn: {cpu_ms:.1} ms of CPU, {stored:.0} bytes stored");
    }
}
