//! The kill storm: SIGKILL at random moments under load. `scripts/kill-storm` runs its long form.
//!
//! The storms of several nodes use the same clients, tasks and final check.

mod check;
mod clients;
mod tasks;

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::mail::MailInstance;
use crate::*;
pub use clients::Storm;

/// A server is killed after fewer steps of its clients than this. So each kill costs the same work on any machine.
const STEPS_IN_A_LIFE: u64 = 12;
/// Past the last of those steps, so that a kill does not always follow an answer.
const JITTER_MS: u64 = 5;
/// After one kill in so many, the next comes while the server starts.
const EARLY_KILL_EVERY: u64 = 10;
const REPORT_EVERY: u64 = 100;

#[tokio::test]
async fn random_kills_under_load_lose_no_run_and_repeat_no_write() {
    let kills = number("STORM_KILLS", 12);
    let mut rng = fastrand::Rng::with_seed(number("STORM_SEED", 1));
    let mut murre = prepare_for_storm().await;
    murre.boot().await;
    murre.connect("full", grants()).await;
    let storm = Storm::over(std::slice::from_ref(&murre.murre));
    let begun = Instant::now();
    let mut early_kills = 0;
    let blows = async {
        let mut last_start = Duration::ZERO;
        for kill in 1..=kills {
            if kill % EARLY_KILL_EVERY == 0 {
                murre.launch();
                sleep(last_start.mul_f64(rng.f64())).await;
                murre.kill().await;
                early_kills += 1;
            } else {
                if murre.has_ended() {
                    let starting = Instant::now();
                    storm.boot(0, &mut murre).await;
                    last_start = starting.elapsed();
                }
                storm.steps(rng.u64(..STEPS_IN_A_LIFE)).await;
                sleep(Duration::from_millis(rng.u64(..JITTER_MS))).await;
                storm.kill(0, &mut murre).await;
            }
            if kill % REPORT_EVERY == 0 {
                println!("{kill} kills in {} s: {}", begun.elapsed().as_secs(), storm.progress());
            }
        }
        storm.boot(0, &mut murre).await;
    };
    storm.under_load(6, blows).await;
    let blows = [("Kills", kills), ("Of those, while the server started", early_kills)];
    println!("{}", storm.check(&[&murre], &blows).await);
    println!("It took {} s.", begun.elapsed().as_secs());
}

pub fn number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// A server that takes mail.
pub async fn prepare_for_storm() -> MailInstance {
    let mut murre = MailInstance::prepare().await;
    murre.env.remove("MAIL_IMAP_LISTEN");
    use_named_binary(&mut murre);
    murre
}
