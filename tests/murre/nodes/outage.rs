//! The database fails, or the node freezes, in the middle of a call to a built-in service.

use std::sync::mpsc::{Sender, channel};

use murre_testkit::{OWNER, Reply, until};

use super::cluster;
use crate::services::line;
use crate::*;

/// The lock is held until the sender is dropped.
async fn lock_table(murre: &Murre, table: &'static str, mode: &'static str) -> Sender<()> {
    let (is_locked, locked) = tokio::sync::oneshot::channel();
    let (release, released) = channel();
    let database = murre.database.location();
    std::thread::spawn(move || {
        database.alone(true, |tx| {
            tx.execute(&format!("LOCK TABLE {table} IN {mode} MODE"), &[])?;
            is_locked.send(()).unwrap();
            let _ = released.recv();
            Ok(())
        })
    });
    locked.await.unwrap();
    release
}

/// Drops every connection for a moment, once a call waits for the lock.
async fn cut_off(murre: &Murre, lock: Sender<()>) {
    let waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until("the call waits", async || !murre.database.cells(waiting).is_empty()).await;
    murre.cut_storage(true);
    drop(lock);
    murre.cut_storage(false);
}

async fn outcomes(murre: &Murre, tool: &str) -> Vec<String> {
    column(&murre.records(json!({ "tool": tool })).await.into(), "outcome")
}

/// The connections are dropped one by one, so more than one try may meet the outage.
async fn assert_made_again(murre: &Murre, tool: &str) {
    let mut outcomes = outcomes(murre, tool).await;
    assert_eq!(outcomes.pop().unwrap(), "ok");
    outcomes.dedup();
    assert_eq!(outcomes, ["unknown"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_local_change_or_a_read_is_made_once_the_database_is_back() {
    let murre = start().await;
    let lock = lock_table(&murre, "notes", "EXCLUSIVE").await;
    let run = murre.begin(&line("notes_add", json!({ "text": "Oat milk" }))).await;
    cut_off(&murre, lock).await;
    assert_holds(&murre.settled(&run).await["text"], "Oat milk");
    assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["1"]);
    assert_made_again(&murre, "notes/add").await;

    // Reads run side by side, and only one of these is held up.
    let lock = lock_table(&murre, "notes", "ACCESS EXCLUSIVE").await;
    let run = murre.begin("call notes_list {}\nand tasks_list {}").await;
    cut_off(&murre, lock).await;
    assert_holds(&murre.settled(&run).await["text"], "Oat milk");
    assert_made_again(&murre, "notes/list").await;
    assert_eq!(outcomes(&murre, "tasks/list").await.pop().unwrap(), "ok");
    assert_eq!(murre.ok("audit/verify", json!({})).await["ok"], true);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_call_that_the_database_always_fails_is_given_up() {
    let murre = start().await;
    murre.database.execute(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER no_room BEFORE INSERT ON notes EXECUTE FUNCTION no_room()",
    );
    let run = murre.ask(&line("notes_add", json!({ "text": "Milk" }))).await;
    assert_holds(&run["text"], "the database is not available");
    assert_eq!(outcomes(&murre, "notes/add").await, ["unknown", "unknown", "unknown", "unknown", "failed"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_is_not_reported_as_failed_and_is_not_made_again_unasked() {
    let murre = start().await;
    let note = json!({ "id": murre.ok("notes/add", json!({ "text": "Milk" })).await["id"] });
    let asking = murre.ask(&line("notes_delete", note.clone())).await;
    let lock = lock_table(&murre, "notes", "EXCLUSIVE").await;
    murre.ok("approval/decide", json!({ "id": asking["approval"], "decision": "allow" })).await;
    cut_off(&murre, lock).await;
    let run = murre.settled(&asking).await;
    let approval = murre.ok("approval/get", json!({ "id": run["approval"] })).await;
    assert_eq!(approval["kind"], "unknown_outcome");
    assert_holds(&approval["reason"], "the database is not available");

    let delete = || Reply::of(murre.request(OWNER, "notes/delete").header("idempotency-key", "once").json(&note));
    let lock = lock_table(&murre, "notes", "EXCLUSIVE").await;
    tokio::join!(delete(), cut_off(&murre, lock)).0.is_refused("outcome_unknown", "may have happened");
    delete().await.is_refused("outcome_unknown", "may have happened");
    assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_wakes_after_another_has_made_its_local_change_does_not_make_it_again() {
    let [mut first, second] = cluster("auto").await;
    first.ok("agent/create", json!({ "name": "scribe", "tools": ["notes"] })).await;
    // It freezes as it learns that the change has not been made before.
    let lock = lock_table(&first, "replies", "ACCESS EXCLUSIVE").await;
    let input = json!({ "agent": "scribe", "wait_seconds": 0 });
    let run = first.ask_with(&line("notes_add", json!({ "text": "Milk" })), input).await;
    let looking = "SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'SELECT fingerprint%'";
    until("it looks", async || !first.database.cells(looking).is_empty()).await;
    first.freeze(true);
    drop(lock);
    assert_holds(&second.settled(&run).await["text"], "Milk");

    first.freeze(false);
    // It lets its calls finish.
    first.stop().await;
    assert_eq!(second.database.cells("SELECT COUNT(*) FROM notes"), ["1"]);
}
