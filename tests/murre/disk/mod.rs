//! Failing each write and each sync of a turn in turn, on SQLite, and checking the state after each.
//!
//! The tests try every sync and a few of the writes. `scripts/disk-faults` tries them all, with every kind of fault.

mod library;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use murre_testkit::{OWNER, Reply, until};
use rustix::io::Errno;

use crate::*;
use library::{Disk, Fault, Kind};

/// A server that takes longer over a request hangs.
const HANGS_AFTER: Duration = Duration::from_secs(90);

#[tokio::test]
async fn a_failed_write_or_sync_loses_no_accepted_run_and_repeats_no_write() {
    if std::env::var("MURRE_TEST_DATABASE_URL").is_ok_and(|url| !url.is_empty()) {
        return;
    }
    let mut sweeps = Vec::new();
    if std::env::var_os("EVERY_DISK_FAULT").is_some() {
        for kind in [Kind::Write, Kind::Sync] {
            for error in [Errno::IO, Errno::NOSPC] {
                sweeps.extend([false, true].map(|lasts| (Fault { kind, error, lasts }, 1)));
            }
        }
    } else {
        sweeps.push((Fault { kind: Kind::Sync, error: Errno::IO, lasts: true }, 1));
        sweeps.push((Fault { kind: Kind::Write, error: Errno::NOSPC, lasts: false }, 50));
    }
    let folder = tempfile::tempdir().unwrap();
    let library = library::build(folder.path());
    join_all(sweeps.into_iter().map(|(fault, stride)| sweep(&library, fault, stride))).await;
}

#[derive(Debug, Default)]
struct Counts {
    faults: u32,
    refused: u32,
    /// A commit whose sync failed may be on the disk all the same.
    refused_but_stored: u32,
    unknown_outcomes: u32,
}

/// Fails the first call of a turn, then a later one in the next turn, and so on until a turn ends before its fault.
async fn sweep(library: &Path, fault: Fault, stride: usize) {
    let mut server = Server::start(library).await;
    for place in (1..).step_by(stride) {
        if !server.turn(fault, place).await {
            break;
        }
    }
    assert!(server.counts.faults > 1, "{fault} missed the turn: {:?}", server.counts);
    println!("{fault}: {:?}", server.counts);
}

struct Server {
    murre: Murre,
    disk: Disk,
    /// Calls that reached the shop before their intent was stored.
    unrecorded: Arc<Mutex<Vec<String>>>,
    runs: usize,
    counts: Counts,
}

impl Server {
    async fn start(library: &Path) -> Self {
        let mut murre = prepare().await;
        use_named_binary(&mut murre);
        let disk = Disk::under(&mut murre, library);
        murre.boot().await;
        murre.connect("full", grants()).await;
        murre.ok("agent/create", json!({ "name": "clerk", "approval": "full", "tools": ["shop/refund"] })).await;
        let unrecorded = Arc::<Mutex<Vec<String>>>::default();
        let noting = unrecorded.clone();
        let database = murre.database.clone();
        murre.shop.on(move |message| {
            let id = message["params"]["arguments"]["id"].as_str()?;
            let intents = format!("SELECT id FROM audit WHERE tool = 'shop/refund' AND arguments LIKE '%\"{id}\"%'");
            if database.cells(&intents).is_empty() {
                noting.lock().unwrap().push(id.into());
            }
            None
        });
        Self { murre, disk, unrecorded, runs: 0, counts: Counts::default() }
    }

    /// One message with one write, a crash, and the checks. False if the turn was over before the fault.
    async fn turn(&mut self, fault: Fault, place: u32) -> bool {
        let case = format!("{fault} at {place}");
        let id = format!("order-{place}");
        self.disk.quiet().await;
        self.disk.fail(fault, place);
        let reply = self.ask(&id).await;
        let accepted = reply.body["data"]["run"].as_str();
        if let Some(run) = accepted {
            self.follow(&case, fault, run).await;
        } else {
            reply.is_refused("internal_error", "has room");
            assert!(reply.headers.contains_key("retry-after"), "{case}");
            assert_eq!((self.stored_runs(), self.writes(&id)), (self.runs, 0), "{case}: a refused message ran");
            self.counts.refused += 1;
        }
        assert!(!self.murre.has_ended(), "{case}: the server ended: {}", self.murre.log());
        self.murre.kill().await;
        let has_failed = self.disk.has_failed();
        self.disk.mend();
        self.murre.boot().await;

        if accepted.is_some() {
            assert_eq!(self.stored_runs(), self.runs + 1, "{case}: an accepted message was lost");
        } else if self.stored_runs() > self.runs {
            assert_eq!(fault.kind, Kind::Sync, "{case}: a refused message was stored");
            self.counts.refused_but_stored += 1;
        }
        let run = self.ask(&id).await.data();
        assert!(accepted.is_none_or(|accepted| run["run"] == accepted), "{case}: the key began another run");
        self.runs += 1;
        self.finish(&case, &id, &run).await;
        self.check_state(&case).await;
        self.counts.faults += u32::from(has_failed);
        has_failed
    }

    /// Waits until the run is done, or until a lasting fault holds it up. The server must answer meanwhile.
    async fn follow(&self, case: &str, fault: Fault, run: &str) {
        until(&format!("{case}: the run is done"), async || {
            let run = self.post("run/wait", None, json!({ "id": run, "wait_seconds": 1 })).await.data();
            assert!(["queued", "running", "done"].contains(&text(&run["status"])), "{case}: {run}");
            run["status"] == "done" || (fault.lasts && self.disk.has_failed())
        })
        .await;
    }

    /// An unknown outcome is not tried again, so a write that is made twice can only be Murre's doing.
    async fn finish(&mut self, case: &str, id: &str, run: &Value) {
        let mut run = self.murre.settled(run).await;
        let is_unknown = run["status"] == "waiting";
        if is_unknown {
            run = self.murre.decide(&run, "deny").await;
            self.counts.unknown_outcomes += 1;
        }
        assert_eq!(run["text"], "all done", "{case}: {run}");
        let records = self.murre.records(json!({ "run": run["run"], "tool": "shop/refund" })).await;
        assert_eq!(column(&records.into(), "outcome"), [if is_unknown { "unknown" } else { "ok" }], "{case}");
        let writes = self.writes(id);
        assert!(writes == 1 || (writes == 0 && is_unknown), "{case}: the write was made {writes} times");
    }

    async fn check_state(&self, case: &str) {
        let murre = &self.murre;
        assert_eq!(self.stored_runs(), self.runs, "{case}");
        assert_eq!(self.unrecorded.lock().unwrap().first(), None, "{case}: a call had no stored intent");
        assert_eq!(murre.database.cells("PRAGMA integrity_check"), ["ok"], "{case}");
        assert_eq!(murre.database.cells("PRAGMA foreign_key_check").first(), None, "{case}");
        assert_eq!(murre.ok("audit/verify", json!({})).await["ok"], true, "{case}");
        assert!(!murre.log().contains("panicked"), "{case}: {}", murre.log());
    }

    async fn ask(&self, id: &str) -> Reply {
        let message = json!({ "agent": "clerk", "prompt": call("refund", id) + "say all done", "wait_seconds": 0 });
        self.post("agent/ask", Some(id), message).await
    }

    async fn post(&self, operation: &str, key: Option<&str>, input: Value) -> Reply {
        let request = self.murre.request(OWNER, operation).timeout(HANGS_AFTER).json(&input);
        Reply::of(key.into_iter().fold(request, |request, key| request.header("idempotency-key", key))).await
    }

    fn stored_runs(&self) -> usize {
        self.murre.database.cells("SELECT id FROM runs").len()
    }

    fn writes(&self, id: &str) -> usize {
        self.murre.shop.ledger().iter().filter(|entry| entry.strip_prefix("refund ") == Some(id)).count()
    }
}
