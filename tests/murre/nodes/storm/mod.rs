//! Three loaded nodes, while nodes are killed and frozen and the database restarts. `scripts/node-storm` runs it.

mod partitions;

use std::time::Duration;

use tokio::process::Command;
use tokio::time::sleep;

use super::cluster_like;
use crate::storm::{Storm, number, prepare_for_storm};

/// Longer than a lease, with the time that a sweep needs.
const PAST_A_LEASE: Duration = Duration::from_millis(6500);

#[tokio::test]
#[ignore = "needs a PostgreSQL that it may restart"]
async fn kills_freezes_and_restarts_of_the_database_lose_no_run_and_repeat_no_write() {
    let restart = std::env::var("MURRE_TEST_RESTART_DATABASE").expect("run scripts/node-storm");
    let rounds = number("STORM_ROUNDS", 1);
    let mut rng = fastrand::Rng::with_seed(number("STORM_SEED", 1));
    let mut stand_ins = prepare_for_storm().await;
    let mut nodes = cluster_like::<3>(&mut stand_ins, "full").await;
    let storm = Storm::over(&nodes);
    let blows = async {
        for _ in 0..rounds {
            let mut blows = ["kill", "kill", "kill for long", "freeze", "restart the database"];
            rng.shuffle(&mut blows);
            for blow in blows {
                sleep(Duration::from_millis(rng.u64(500..2000))).await;
                let place = rng.usize(..nodes.len());
                match blow {
                    "kill" | "kill for long" => {
                        storm.kill(place, &mut nodes[place]).await;
                        sleep(if blow == "kill" { Duration::ZERO } else { PAST_A_LEASE }).await;
                        storm.boot(place, &mut nodes[place]).await;
                    }
                    "freeze" => {
                        nodes[place].freeze(true);
                        sleep(PAST_A_LEASE).await;
                        nodes[place].freeze(false);
                    }
                    _ => assert!(Command::new("bash").args(["-c", &restart]).status().await.unwrap().success()),
                }
            }
        }
    };
    storm.under_load(12, blows).await;
    let blows = [("Kills", 3 * rounds), ("Freezes past the lease", rounds), ("Crashes of the database", rounds)];
    println!("{}", storm.check(&nodes.each_ref(), &blows).await);
}
