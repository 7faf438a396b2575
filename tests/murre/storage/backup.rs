//! Backups, and the rotation of the key.

use std::cell::Cell;

use futures_util::future::{join, join_all};
use murre_testkit::until;

use super::*;

/// Returns the paths of the backup and its key.
pub async fn back_up(murre: &Murre) -> [String; 2] {
    murre.operator(&["backup", "one.backup"]).await.is(0, "cannot be restored without the key");
    [murre.home.path().join("one.backup"), murre.data().join("secret.key")].map(|path| path.display().to_string())
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn every_kind_of_record_is_restored() {
    let (mut it, fixture) = Fixture::start().await;
    it.stop().await;
    let [file, key] = back_up(&it).await;
    let mut other = it.elsewhere();
    other.operator(&["restore", &file, "--key", &key]).await.is(0, "is as it was");
    // All that differs is what has the unfinished runs wait for their people.
    other.database.execute(
        "UPDATE accounts SET paused = 0 WHERE name = 'owner'; DELETE FROM notices WHERE subject LIKE 'restored run %';
         UPDATE runs SET seq = seq - 1 WHERE transcript IS NULL;
         DELETE FROM events WHERE event = '{\"type\":\"restored\"}';
         UPDATE approvals SET reason =
             REPLACE(reason, '; this question is back from a backup, so the call may have been made since', '')",
    );
    assert_eq!(rows(&other), rows(&it));
    other.boot().await;
    fixture.assert_intact_in(&other).await;
}

#[tokio::test]
async fn after_a_stop_the_sqlite_file_alone_is_the_whole_database() {
    let mut murre = start().await;
    let run = murre.ask("Hello").await;
    murre.stop().await;
    for end in ["wal", "shm"] {
        let _ = std::fs::remove_file(murre.data().join(format!("murre.db-{end}")));
    }
    murre.boot().await;
    assert_eq!(murre.ok("run/get", json!({ "id": run["run"] })).await["status"], "done");
}

/// A reader that gets this lock as it closes the file takes itself for the last, and deletes the log.
#[tokio::test]
async fn a_running_instance_keeps_its_lock_on_the_sqlite_file() {
    use rustix::fs::{FlockOperation, fcntl_lock};

    let mut murre = prepare().await;
    murre.env.remove("MURRE_DATABASE_URL");
    murre.boot().await;
    murre.ask("Hello").await;
    back_up(&murre).await;
    let file = fs::File::options().write(true).open(murre.data().join("murre.db")).unwrap();
    let lock = || fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive);
    assert!(lock().is_err());
    murre.kill().await;
    assert_eq!(lock(), Ok(()));
}

/// Without the inner tables of SQLite's search indexes, which are made anew.
fn rows(murre: &Murre) -> Vec<(String, Vec<String>)> {
    let is_kept = |table: &String| !table.contains("_words") && !table.starts_with("sqlite_");
    let cells = |table: String| {
        let mut cells = murre.database.cells(&format!("SELECT * FROM {table}"));
        cells.sort();
        (table, cells)
    };
    murre.database.tables().into_iter().filter(is_kept).map(cells).collect()
}

#[tokio::test]
async fn a_backup_under_load_restores_whole_and_repeats_no_write() {
    let murre = with_shop("full").await;
    let done = Cell::new(0);
    let is_made = Cell::new(false);
    let held = murre.begin(&call_then("refund", "held", "stall")).await;
    murre.shop.has_calls(1).await;
    let client = async |number: usize| {
        while !is_made.get() {
            murre.ask(&call("refund", &format!("{number}-{}", done.get()))).await;
            done.set(done.get() + 1);
        }
    };
    let backing = async {
        until("there is a load", async || done.get() > 30).await;
        let made = (done.get(), back_up(&murre).await);
        is_made.set(true);
        made
    };
    let (_, (answered, [file, key])) = join(join_all((0..8).map(client)), backing).await;

    let mut other = murre.elsewhere();
    let calls = murre.shop.ledger().len();
    other.operator(&["restore", &file, "--key", &key]).await.is(0, "The account owner is paused");
    other.boot().await;
    assert_eq!(other.ok("audit/verify", json!({})).await["ok"], true);
    let count = |from: &str| other.database.cells(&format!("SELECT COUNT(*) FROM {from}"))[0].parse::<usize>().unwrap();
    assert!(count("runs WHERE status = 'done'") >= answered);
    assert_eq!([count("runs"), count("messages WHERE role = 'user'")], [count("threads"); 2]);
    assert_eq!(murre.shop.ledger().len(), calls);
    other.ok("account/resume", json!({})).await;
    let approval = other.settled(&held).await["approval"].take();
    assert_eq!(other.ok("approval/get", json!({ "id": approval })).await["kind"], "unknown_outcome");
}

#[tokio::test]
async fn a_cut_off_or_changed_backup_or_a_wrong_key_changes_nothing() {
    let source = start().await;
    let mut target = start().await;
    source.ok("notes/add", json!({ "text": "from the backup" })).await;
    target.ok("notes/add", json!({ "text": "in the way" })).await;
    let [file, key] = back_up(&source).await;
    source.operator(&["backup", "one.backup"]).await.is(1, "already a file");
    target.operator(&["restore", &file, "--key", &key, "--replace"]).await.is(1, "running");
    target.stop().await;

    let whole = fs::read_to_string(&file).unwrap();
    let before = target.database.dump();
    for (broken, why) in [
        (whole[..whole.len() / 2].into(), "cut off"),
        (whole[..=whole.trim_end().rfind('\n').unwrap()].into(), "cut off"),
        (whole.replace("from the backup", "from the bickup"), "checksum is wrong"),
        (whole.replace('\n', "\r\n"), "checksum is wrong"),
        (whole.replacen("\"migrations\":[", "\"migrations\":[[\"later\",1],", 1), "newer release"),
        (String::new(), "no backup"),
    ] {
        fs::write(target.home.path().join("broken"), broken).unwrap();
        target.operator(&["restore", "broken", "--key", &key, "--replace"]).await.is(1, why);
    }
    target.operator(&["restore", &file, "--replace"]).await.is(1, "another key");
    target.operator(&["restore", &file, "--key", &key]).await.is(1, "--replace");
    assert_eq!(target.database.dump(), before);

    target.operator(&["restore", &file, "--key", &key, "--replace"]).await.is(0, "");
    target.boot().await;
    target.cli(&["notes", "list"]).await.is(0, "from the backup");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn after_a_rotation_the_new_key_opens_everything_and_the_old_one_nothing() {
    let (mut it, fixture) = Fixture::start().await;
    it.operator(&["admin", "rotate-key"]).await.is(1, "running");
    it.stop().await;
    let file = it.data().join("secret.key");
    let tables = ["settings", "sign_ins", "mail_connections", "push_subscriptions"];
    let secrets = |it: &Murre| tables.map(|table| it.database.cells(&format!("SELECT sealed FROM {table}")).remove(0));
    let first = fs::read_to_string(&file).unwrap();
    let before = secrets(&it);
    it.operator(&["admin", "rotate-key"]).await.is(0, "encrypted with the new key");
    assert!(secrets(&it).iter().zip(before).all(|(new, old)| *new != old));

    it.set("MURRE_SECRET_KEY", fs::read_to_string(&file).unwrap());
    it.operator(&["admin", "rotate-key"]).await.is(2, "MURRE_NEW_SECRET_KEY");
    it.set("MURRE_NEW_SECRET_KEY", "7".repeat(64)).operator(&["admin", "rotate-key"]).await.is(0, "");
    assert!(!it.set("MURRE_SECRET_KEY", first).try_boot().await);
    it.set("MURRE_SECRET_KEY", "7".repeat(64)).boot().await;
    fixture.assert_intact_in(&it).await;
    it.ok("google/mail_search", json!({ "query": "order" })).await;
}
