//! One client asks at one node, and another waits for the same run at a second.

use std::time::Instant;

use murre_testkit::Murre;

use crate::load::median;
use crate::setup::{self, size};

pub async fn run() {
    let murre = setup::with_shop().await;
    if murre.database.url().is_none() {
        return println!("SQLite has one node");
    }
    let mut other = murre.another();
    let mut lags = Vec::new();
    other.boot().await;
    for _ in 0..size(60) {
        let run = murre.begin("pause 50\nsay done").await;
        let heard = async |node: &Murre| (node.settled(&run).await, Instant::now());
        let ((here, first), (there, second)) = tokio::join!(heard(&murre), heard(&other));
        assert_eq!(here, there);
        lags.push((second - first).as_secs_f64() * 1000.0);
    }
    println!("another node hears of a run's end {:.1} ms later", median(lags));
}
