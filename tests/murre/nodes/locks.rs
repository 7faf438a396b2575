//! Requests that wait for a lock.

use futures_util::future::join_all;
use murre_testkit::{PATIENCE, until};

use crate::*;

const WAITING: &str =
    "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// A transaction beside Murre's.
struct Holder {
    go_on: std::sync::mpsc::Sender<()>,
    thread: std::thread::JoinHandle<murre_base::Result<()>>,
}

impl Holder {
    /// Returns once `first` has run. `last` runs at the [end](Self::end).
    async fn begin(murre: &Murre, first: &'static str, last: &'static str) -> Self {
        let (is_locked, locked) = tokio::sync::oneshot::channel();
        let (go_on, may_go_on) = std::sync::mpsc::channel();
        let database = murre.database.location();
        let thread = std::thread::spawn(move || {
            database.alone(true, |tx| {
                assert_ne!(tx.execute(first, &[])?, 0);
                is_locked.send(()).unwrap();
                let _ = may_go_on.recv();
                tx.execute(last, &[]).map(drop)
            })
        });
        locked.await.unwrap();
        Self { go_on, thread }
    }

    fn end(self) -> murre_base::Result<()> {
        drop(self.go_on);
        self.thread.join().unwrap()
    }
}

async fn until_waiting(murre: &Murre, connections: u32) {
    until("connections wait", async || murre.database.cells(WAITING)[0].parse::<u32>().unwrap() >= connections).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_account_that_waits_for_its_own_lock_leaves_a_connection_to_others() {
    let mut murre = prepare().await;
    murre.boot().await;
    let other = murre.member("other").await;
    let holder =
        Holder::begin(&murre, "SELECT id FROM accounts WHERE name <> 'other' FOR NO KEY UPDATE", "SELECT 1").await;

    let note = || json!({ "text": "Milk" });
    tokio::join!(join_all((0..20).map(|_| murre.ok("notes/add", note()))), async {
        until_waiting(&murre, 3).await;
        assert_eq!(murre.post_as(&other, "notes/add", note()).await.data()["text"], "Milk");
        assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["1"]);
        holder.end().unwrap();
    });
    assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["21"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_erasure_holds_up_no_other_change_and_outlasts_a_deadlock() {
    let mut murre = prepare().await;
    murre.boot().await;
    let leaver = murre.member("leaver").await;
    murre.member("other").await;
    murre.post_as(&leaver, "notes/add", json!({ "text": "Milk" })).await.data();
    // As indexing and sealing do: one of the account's rows first, and then the account, for a new row's foreign key.
    let holder = Holder::begin(
        &murre,
        "SELECT id FROM notes FOR UPDATE",
        "SELECT id FROM accounts WHERE name = 'leaver' FOR KEY SHARE",
    )
    .await;
    tokio::join!(murre.ok("account/delete", json!({ "id": "leaver" })), async {
        until_waiting(&murre, 1).await;
        let disabling = murre.ok("account/disable", json!({ "id": "other" }));
        tokio::time::timeout(PATIENCE, disabling).await.expect("it waits for the erasure");
        // PostgreSQL may end either of the two.
        assert!(holder.end().err().is_none_or(|error| error.message.contains("deadlock")));
    });
    assert_eq!(murre.database.cells("SELECT COUNT(*) FROM notes"), ["0"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn changes_to_several_accounts_take_turns() {
    let mut murre = prepare().await;
    murre.boot().await;
    let leaver = murre.member("leaver").await;
    murre.member("other").await;
    let holder = Holder::begin(&murre, "SELECT id FROM accounts WHERE name = 'other' FOR SHARE", "SELECT 1").await;
    let (erased, ..) = tokio::join!(
        murre.post_as(&leaver, "account/erase", json!({ "name": "leaver" })),
        murre.ok("account/disable", json!({ "id": "other" })),
        murre.ok("oversight/cap", json!({ "group": "staff", "level": "ask" })),
        async {
            until_waiting(&murre, 3).await;
            // Only the first has begun to lock accounts.
            let in_line = murre.database.cells(&format!("{WAITING} AND wait_event = 'advisory'"));
            holder.end().unwrap();
            assert_eq!(in_line, ["2"]);
        }
    );
    assert_eq!(erased.data()["name"], "leaver");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn kills_do_not_count_against_a_run_that_waits_for_the_database() {
    let mut murre = start().await;
    let run = murre.begin("stall\nsay late").await;
    murre.model.stalled(1).await;
    murre.kill().await;
    murre.model.release();
    let holder = Holder::begin(&murre, "SELECT id FROM threads FOR UPDATE", "SELECT 1").await;
    // The connection of a process that was killed goes on waiting.
    for _ in 0..5 {
        murre.boot().await;
        until_waiting(&murre, 1).await;
        murre.kill().await;
        // PostgreSQL would notice only once the lock is free.
        murre.database.execute(&WAITING.replace("COUNT(*)", "pg_terminate_backend(pid, 5000)"));
    }
    holder.end().unwrap();
    murre.boot().await;
    let run = murre.settled(&run).await;
    assert_eq!(run["text"], "late", "{run}");
}
