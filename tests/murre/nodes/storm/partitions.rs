//! Three loaded nodes, while their links to the database delay or drop packets. `scripts/partition-storm` runs it.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use murre_testkit::until;
use tokio::time::sleep;

use super::PAST_A_LEASE;
use crate::storm::{Storm, number, prepare_for_storm};
use crate::*;

const WITHIN_A_LEASE: Duration = Duration::from_millis(1500);
/// Longer than a node waits for the database, and than its connections last with no answer.
const PAST_EVERY_TIMEOUT: Duration = Duration::from_secs(35);
/// Of the clients, between two blows.
const STEPS: u64 = 100;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Cut,
    /// The database gets all that a node sends, such as a commit, and the node hears nothing of it.
    AnswersLost,
    /// Of each packet in each direction, in milliseconds.
    Delay(u32),
}

/// What befalls how many links, and for how long.
const ROUND: [(Fault, usize, Duration); 12] = [
    (Fault::Cut, 1, WITHIN_A_LEASE),
    (Fault::Cut, 2, WITHIN_A_LEASE),
    (Fault::Cut, 3, WITHIN_A_LEASE),
    (Fault::Cut, 1, PAST_A_LEASE),
    (Fault::Cut, 2, PAST_A_LEASE),
    (Fault::Cut, 3, PAST_A_LEASE),
    (Fault::Cut, 2, PAST_EVERY_TIMEOUT),
    (Fault::AnswersLost, 1, PAST_A_LEASE),
    (Fault::AnswersLost, 3, PAST_A_LEASE),
    (Fault::Delay(10), 3, PAST_A_LEASE),
    (Fault::Delay(100), 2, PAST_A_LEASE),
    (Fault::Delay(1000), 1, PAST_A_LEASE),
];

#[tokio::test]
#[ignore = "needs the namespaces of scripts/partition-storm"]
async fn partitions_and_delay_lose_no_run_and_repeat_no_write() {
    let orders = std::env::var("MURRE_TEST_LINKS").expect("run scripts/partition-storm");
    let set_link = |place: usize, fault: Fault| {
        let [to_database, to_node] = match fault {
            Fault::Cut => ["drop".into(), "drop".into()],
            Fault::AnswersLost => ["0".into(), "drop".into()],
            Fault::Delay(ms) => [ms.to_string(), ms.to_string()],
        };
        let link = place + 1;
        std::fs::write(&orders, format!("near{link} {to_database}\nfar{link} {to_node}\n")).unwrap();
    };
    let rounds = number("STORM_ROUNDS", 1);
    let mut rng = fastrand::Rng::with_seed(number("STORM_SEED", 1));
    let mut stand_ins = prepare_for_storm().await;
    stand_ins.set("MURRE_SECRET_KEY", "7".repeat(64)).set("MURRE_LEASE_SECONDS", 3);
    let mut nodes: [Murre; 3] = std::array::from_fn(|place| on_link(&stand_ins, place + 1));
    join_all(nodes.iter_mut().map(Murre::boot)).await;
    nodes[0].connect("full", grants()).await;

    let storm = Storm::over(&nodes);
    let mut slowest_return = Duration::ZERO;
    let blows = async {
        for _ in 0..rounds {
            let mut round = ROUND;
            rng.shuffle(&mut round);
            for (fault, count, lasts) in round {
                storm.steps(STEPS).await;
                let mut places = [0, 1, 2];
                rng.shuffle(&mut places);
                places[..count].iter().for_each(|place| set_link(*place, fault));
                sleep(lasts).await;
                places.iter().for_each(|place| set_link(*place, Fault::Delay(0)));
                let mended = Instant::now();
                join_all(nodes.iter().map(until_ready)).await;
                let took = mended.elapsed();
                slowest_return = slowest_return.max(took);
                println!("{fault:?} on {count} for {lasts:?}, all ready {took:.1?} later: {}", storm.progress());
            }
        }
    };
    storm.under_load(12, blows).await;

    let mut taken_over = 0;
    for node in &nodes {
        let run = node.ask("say back").await;
        assert_eq!(run["text"], "back", "{run}");
        storm.count_run(&run);
        taken_over += node.metric("murre_jobs_taken_over_total").await as u64;
    }
    assert!(taken_over > 0, "no partition cost a node its lease");
    let delays = ROUND.iter().filter(|(fault, ..)| matches!(fault, Fault::Delay(_))).count() as u64;
    let blows = [
        ("Partitions", (ROUND.len() as u64 - delays) * rounds),
        ("Spells of delay", delays * rounds),
        ("Jobs that another node took over", taken_over),
        ("Longest wait until every node was ready again, in ms", slowest_return.as_millis() as u64),
    ];
    println!("{}", storm.check(&nodes.each_ref(), &blows).await);
    let connections = "SELECT client_addr, COUNT(*) FROM pg_stat_activity WHERE client_addr <> '10.0.0.1' GROUP BY 1";
    println!("Connections that the database holds for each node: {:?}", nodes[0].database.cells(connections));
}

/// A node that reaches the database by this link alone.
fn on_link(like: &Murre, link: usize) -> Murre {
    let mut url = reqwest::Url::parse(&like.database.url().unwrap()).unwrap();
    url.set_host(Some(&format!("10.0.{link}.2"))).unwrap();
    let mut node = like.another();
    node.set("MURRE_DATABASE_URL", url);
    node
}

async fn until_ready(node: &Murre) {
    until("the node is ready again", async || node.get("", "/readyz").await.status == 200).await;
}
