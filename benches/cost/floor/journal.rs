//! The floor's storage: one thread that commits all waiting rows with one sync.

use std::path::Path;
use std::sync::mpsc;

use rusqlite::Connection;
use tokio::sync::oneshot;

/// Those of Murre's writing connection.
const SETTINGS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432";
const GROUP: usize = 256;

pub struct Journal(mpsc::Sender<Entry>);

struct Entry {
    run: i64,
    event: String,
    synced: oneshot::Sender<()>,
}

impl Journal {
    pub fn open(path: &Path) -> Self {
        let connection = Connection::open(path).unwrap();
        connection.execute_batch(SETTINGS).unwrap();
        connection.execute_batch("CREATE TABLE journal (run BIGINT NOT NULL, event TEXT NOT NULL)").unwrap();
        let (sender, entries) = mpsc::channel();
        std::thread::spawn(move || write(&connection, &entries));
        Self(sender)
    }

    /// Returns once the event is on disk.
    pub async fn append(&self, run: i64, event: &impl serde::Serialize) {
        let (synced, waiting) = oneshot::channel();
        self.0.send(Entry { run, event: serde_json::to_string(event).unwrap(), synced }).unwrap();
        waiting.await.unwrap();
    }
}

fn write(connection: &Connection, entries: &mpsc::Receiver<Entry>) {
    let mut begin = connection.prepare("BEGIN IMMEDIATE").unwrap();
    let mut insert = connection.prepare("INSERT INTO journal VALUES (?1, ?2)").unwrap();
    let mut commit = connection.prepare("COMMIT").unwrap();
    while let Ok(first) = entries.recv() {
        let mut group = Vec::new();
        begin.execute([]).unwrap();
        for entry in [first].into_iter().chain(entries.try_iter()).take(GROUP) {
            insert.execute((entry.run, entry.event)).unwrap();
            group.push(entry.synced);
        }
        commit.execute([]).unwrap();
        for synced in group {
            let _ = synced.send(());
        }
    }
}
