//! Several nodes on one PostgreSQL.

mod requests;
mod storm;
mod takeover;

use futures_util::future::join_all;

use crate::*;

/// They start together, on an empty database, with the shortest lease. The shop is connected.
async fn cluster<const N: usize>(level: &str) -> [Murre; N] {
    let mut first = prepare().await;
    assert!(first.database.url().is_some(), "set MURRE_TEST_DATABASE_URL, or run scripts/test");
    first.set("MURRE_SECRET_KEY", "7".repeat(64)).set("MURRE_LEASE_SECONDS", 3);
    let mut nodes = std::array::from_fn(|_| first.another());
    join_all(nodes.iter_mut().map(Murre::boot)).await;
    nodes[0].connect(level, grants()).await;
    nodes
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_start_together_make_one_instance() {
    for node in &cluster::<4>("auto").await {
        assert_eq!(column(&node.ok("account/list", json!({})).await["accounts"], "name"), ["owner"]);
        assert_eq!(node.ask(&call("look", "7")).await["text"], "look 7: ok");
    }
}
