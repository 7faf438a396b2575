//! Storage, search and leases, on whichever database the tests are given.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;

use murre_base::db::{Db, Migration, Param};
use murre_base::jobs::{Job, Jobs, Lease, Worker};
use murre_base::metrics::Metrics;
use murre_base::search::{Index, Query};
use murre_base::secrets::Key;
use murre_base::settings::Settings;
use murre_base::{AccountId, Clock, Error, Kind, Result};
use murre_testkit::Database;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

const NOTES: Migration = Migration {
    feature: "notes",
    version: 1,
    sql: "CREATE TABLE notes (\n id SERIAL,\n body TEXT NOT NULL\n);\nCREATE SEARCH INDEX note_words ON notes;",
};

struct Place {
    database: Database,
    _folder: TempDir,
}

impl Place {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { database: Database::new(folder.path()), _folder: folder }
    }

    async fn open(&self, more: &[Migration]) -> Result<Db> {
        Db::open(
            self.database.location(),
            [murre_base::MIGRATIONS, more].concat(),
            Clock::default(),
            &Metrics::default(),
        )
        .await
    }
}

async fn bodies(db: &Db) -> Vec<String> {
    db.read(|conn| conn.all("SELECT body FROM notes ORDER BY body", &[])).await.unwrap()
}

#[tokio::test]
async fn any_text_comes_back_as_it_went_in() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let texts = ["", "'; DROP TABLE notes; -- $1 ?1", "a\0b", "\u{ffff}0", "\u{ffff}1\0", "👩‍🚀"];
    for text in texts {
        db.write(move |tx| tx.execute("INSERT INTO notes (body) VALUES ($1)", &[&text])).await.unwrap();
    }
    assert_eq!(db.read(|conn| conn.all::<String>("SELECT body FROM notes ORDER BY id", &[])).await.unwrap(), texts);
}

#[tokio::test]
async fn a_transaction_that_fails_takes_no_other_with_it() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let (told, mut heard) = mpsc::unbounded_channel();
    let writes = (0..60).map(|n| {
        let told = told.clone();
        db.write(move |tx| {
            tx.execute("INSERT INTO notes (body) VALUES ($1)", &[&format!("{n:02}")])?;
            tx.after_commit(move || told.send(n).unwrap());
            match n % 3 {
                0 => Ok(()),
                1 => Err(Error::conflict("no")),
                _ => tx.execute("INSERT INTO notes (body) VALUES (NULL)", &[]).map(drop),
            }
        })
    });
    let results = futures_util::future::join_all(writes).await;
    assert!(results.iter().enumerate().all(|(n, result)| result.is_ok() == (n % 3 == 0)));
    assert_eq!(bodies(&db).await, (0..60).step_by(3).map(|n| format!("{n:02}")).collect::<Vec<_>>());
    assert_eq!(std::iter::from_fn(|| heard.try_recv().ok()).filter(|n| n % 3 == 0).count(), 20);
}

#[tokio::test]
async fn what_is_sent_or_appended_is_seen_by_the_next_query_and_fails_the_whole_transaction() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let count = "SELECT COUNT(*) FROM notes";
    let insert = "INSERT INTO notes VALUES ($1, $2)";
    let counting = db.write(move |tx| {
        tx.send(insert, &[&1_i64, &"sent"])?;
        (2..12_i64).try_for_each(|id| tx.append("notes", &[&id, &"appended"]))?;
        let seen = tx.one::<u32>(count, &[])?;
        tx.append("notes", &[&12_i64, &"last"]).map(|()| seen)
    });
    assert_eq!(counting.await.unwrap(), 11);
    // The server refuses the first, and PostgreSQL's client the second before it is sent.
    for wrong in [Box::new(1_i64) as Box<dyn Param + Send>, Box::new("no id")] {
        let failing = db.write(move |tx| {
            tx.one::<u32>(count, &[])?;
            tx.send(insert, &[&20_i64, &"before"])?;
            tx.send(insert, &[&*wrong, &"wrong"])?;
            tx.send(insert, &[&21_i64, &"after"])
        });
        assert_eq!(failing.await.unwrap_err().kind, Kind::InternalError);
        assert_eq!(bodies(&db).await.len(), 12);
    }
}

#[tokio::test]
async fn one_accounts_slow_reads_leave_a_connection_to_others() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let [busy, other] = [(); 2].map(|()| db.of(&AccountId::generate()));
    let (begins, mut begun) = mpsc::unbounded_channel();
    let mut releases = Vec::new();
    for _ in 0..10 {
        let (release, released) = std::sync::mpsc::channel::<()>();
        releases.push(release);
        let busy = busy.clone();
        let begins = begins.clone();
        tokio::spawn(async move { busy.read(move |_| Ok((begins.send(()), released.recv()))).await });
    }
    for _ in 0..2 {
        begun.recv().await;
    }
    let reading = tokio::time::timeout(std::time::Duration::from_secs(120), bodies(&other));
    assert_eq!(reading.await, Ok(Vec::new()));
    assert!(begun.is_empty());
}

#[tokio::test]
async fn migrations_apply_once_and_all_or_none() {
    let place = Place::new();
    let fill = Migration { feature: "notes", version: 2, sql: "INSERT INTO notes (body) VALUES ('once');" };
    let broken = Migration { feature: "notes", version: 3, sql: "NONSENSE;" };
    let db = place.open(&[NOTES]).await.unwrap();
    assert!(place.open(&[NOTES, fill, broken]).await.err().unwrap().message.contains("migration 3"));
    assert!(bodies(&db).await.is_empty());
    place.open(&[NOTES, fill]).await.unwrap();
    place.open(&[NOTES, fill]).await.unwrap();
    assert_eq!(bodies(&db).await, ["once"]);
}

#[tokio::test]
async fn search_finds_words_within_one_account() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let mine = AccountId::generate();
    let theirs = AccountId::generate();
    let notes =
        [(&mine, "The Café's Petrel"), (&mine, "東京の天気 NEAR petrels"), (&theirs, "petrel"), (&mine, "gone petrel")];
    for (account, text) in notes.map(|(account, text)| (account.clone(), text)) {
        let add = db.write(move |tx| {
            let id = tx.one("INSERT INTO notes (body) VALUES ($1) RETURNING id", &[&text])?;
            Index("note_words").add(tx, id, &account, text)
        });
        add.await.unwrap();
    }
    db.write(|tx| tx.execute("DELETE FROM notes WHERE id = 4", &[])).await.unwrap();
    let cases: [(&str, &[i64]); 6] = [
        ("PETREL", &[2, 1]),
        ("cafe petr", &[1]),
        ("pe", &[]),
        ("東京", &[2]),
        ("\"near\" (petrel*", &[2]),
        ("gone", &[]),
    ];
    for (query, expected) in cases {
        let account = mine.clone();
        let parsed = Query::parse(query).unwrap();
        let found = db.read(move |conn| Index("note_words").find(conn, &account, &parsed, i64::MAX, 10)).await;
        assert_eq!(found.unwrap(), expected, "{query}");
    }
}

#[tokio::test]
async fn search_pages_through_old_and_new_texts_alike() {
    let place = Place::new();
    let db = place.open(&[NOTES]).await.unwrap();
    let found = db.write(|tx| {
        let index = Index("note_words");
        let account = AccountId::generate();
        let query = Query::parse("petr 0")?;
        for n in 1..=600 {
            let id = tx.insert("INSERT INTO notes (body) VALUES ('')", &[])?;
            index.add(tx, id, &account, &format!("petrel {}", n % 50))?;
        }
        tx.execute("DELETE FROM notes WHERE id IN (400, 550)", &[])?;
        Ok([index.find(tx, &account, &query, i64::MAX, 4)?, index.find(tx, &account, &query, 350, 2)?])
    });
    assert_eq!(found.await.unwrap(), [vec![600, 500, 450, 350], vec![300, 250]]);
}

/// A node whose worker hands each lease to the test, and then stays at work.
struct Node {
    jobs: Jobs,
    leases: mpsc::UnboundedReceiver<Lease>,
    _running: AbortOnDropHandle<()>,
}

impl Node {
    async fn start(db: &Db, name: &str) -> Self {
        let settings = Settings::load(db, &Key::parse(&"0".repeat(64)).unwrap(), HashMap::new()).await.unwrap();
        let (jobs, dispatcher) = Jobs::start(db.clone(), name.into(), settings, &Metrics::default()).await.unwrap();
        let (leased, leases) = mpsc::unbounded_channel();
        let worker: Worker = Box::new(move |lease| {
            leased.send(lease).unwrap();
            Box::pin(std::future::pending())
        });
        let running = tokio::spawn(dispatcher.run(
            HashMap::from([("test", worker)]),
            TaskTracker::new(),
            CancellationToken::new(),
        ));
        Self { jobs, leases, _running: AbortOnDropHandle::new(running) }
    }

    async fn queue(&self, db: &Db) {
        let jobs = self.jobs.clone();
        let job = Job { kind: "test".into(), subject: "it".into() };
        db.write(move |tx| jobs.queue(tx, &"acc".into(), job)).await.unwrap();
    }
}

#[tokio::test]
async fn a_job_queued_while_it_runs_runs_once_more() {
    let place = Place::new();
    let db = place.open(&[]).await.unwrap();
    let mut node = Node::start(&db, "a").await;
    for _ in 0..3 {
        node.queue(&db).await;
    }
    for _ in 0..2 {
        let lease = node.leases.recv().await.unwrap();
        db.write(move |tx| lease.finish(tx)).await.unwrap();
    }
    assert_eq!(db.read(|conn| conn.one::<u32>("SELECT COUNT(*) FROM jobs", &[])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_process_that_is_replaced_loses_its_lease_and_can_write_no_more() {
    let place = Place::new();
    let db = place.open(&[]).await.unwrap();
    let mut silent = Node::start(&db, "a").await;
    silent.queue(&db).await;
    let old = silent.leases.recv().await.unwrap();
    drop(silent);

    let new = Node::start(&db, "a").await.leases.recv().await.unwrap();
    assert_eq!(new.restarts, 0);
    assert_eq!(db.write(move |tx| old.check(tx)).await.unwrap_err().kind, Kind::Conflict);
    db.write(move |tx| new.check(tx)).await.unwrap();
}
