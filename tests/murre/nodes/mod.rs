//! Several nodes on one PostgreSQL.

mod frozen;
mod locks;
mod outage;
mod requests;
mod storm;
mod takeover;

use futures_util::future::join_all;

use crate::*;

/// They start together, on an empty database, with the shortest lease. The shop is connected.
async fn cluster<const N: usize>(level: &str) -> [Murre; N] {
    cluster_like(&mut prepare().await, level).await
}

/// The same, with the settings and the stand-ins of `first`, which is not started.
async fn cluster_like<const N: usize>(first: &mut Murre, level: &str) -> [Murre; N] {
    first.database.clear();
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

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_schedule_is_fired_by_one_node() {
    let nodes = cluster::<3>("auto").await;
    let at =
        nodes[0].database.cells("SELECT to_char(now() AT TIME ZONE 'UTC' + interval '8 s', 'YYYY-MM-DD HH24:MI:SS')");
    let create = |n: usize| nodes[n % 3].ok("schedule/create", json!({ "prompt": "say tick", "at": at[0] }));
    join_all((0..30).map(create)).await;
    let count = |sql: &str| nodes[0].database.cells(&format!("SELECT COUNT(*) FROM {sql}"));
    murre_testkit::until("all are posted", async || count("work WHERE place IS NOT NULL") == ["30"]).await;
    assert_eq!(
        (count("runs"), count("alarms"), nodes[0].model.requests().len()),
        (vec!["30".into()], vec!["0".into()], 30)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_node_sees_a_provider_that_was_added() {
    let [first, second] = cluster("auto").await;
    let office = json!({ "model": "office/scripted", "base_url": first.model.url(), "key": murre_testkit::Model::KEY });
    first.ok("model/setup", office).await;
    let agent = json!({ "name": "assistant", "model": "office/scripted" });
    murre_testkit::until("the other node has it", async || {
        second.post("agent/update", agent.clone()).await.status == 200
    })
    .await;
    assert_eq!(second.ask("say hi").await["text"], "hi");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_change_of_setup_holds_at_once_on_another_node() {
    let [first, second] = cluster("auto").await;
    crate::kept::changes_hold_at_once(&first, &second).await;
}
