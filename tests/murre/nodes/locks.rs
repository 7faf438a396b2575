//! One account's requests that all wait for a lock.

use futures_util::future::join_all;
use murre_testkit::until;

use crate::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_account_that_waits_for_its_own_lock_leaves_a_connection_to_others() {
    let mut murre = prepare().await;
    murre.boot().await;
    let other = murre.member("other").await;
    let (is_locked, locked) = tokio::sync::oneshot::channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let database = murre.database.location();
    let holding = std::thread::spawn(move || {
        database.alone(true, |tx| {
            tx.all::<String>("SELECT id FROM accounts WHERE name <> 'other' FOR NO KEY UPDATE", &[])?;
            is_locked.send(()).unwrap();
            let _ = released.recv();
            Ok(())
        })
    });
    locked.await.unwrap();

    let note = || json!({ "text": "Milk" });
    let waiting =
        "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    tokio::join!(join_all((0..20).map(|_| murre.ok("notes/add", note()))), async {
        until("connections wait", async || murre.database.cells(waiting)[0].parse::<u32>().unwrap() >= 3).await;
        assert_eq!(murre.post_as(&other, "notes/add", note()).await.data()["text"], "Milk");
        assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["1"]);
        drop(release);
    });
    holding.join().unwrap().unwrap();
    assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["21"]);
}
