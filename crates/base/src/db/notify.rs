//! Signals between nodes, by PostgreSQL's `LISTEN` and `NOTIFY`.
//!
//! They are sent after the commit that they tell of, and many at a time: a transaction that notifies holds a lock
//! on the whole server while it commits, so notifying inside each would make all commits take turns.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use postgres::Client;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;
use serde_json::Value;

use super::postgres::Server;
use super::spawn;
use crate::Result;
use crate::secrets::random_hex;
use crate::wake::{Hub, Signals};

/// Signals that wait to be sent. Further ones are dropped.
const BACKLOG: usize = 16_384;
/// PostgreSQL takes less than 8,000.
const PAYLOAD_BYTES: usize = 7900;
/// A signal goes at once, and those that follow within this time go together.
const GATHER: Duration = Duration::from_millis(10);
const LOOK_UP_EVERY: Duration = Duration::from_secs(1);

/// A payload is the sender's mark, and then a line for each signal.
pub fn start(server: &Server) -> Result<Signals> {
    let (others, outgoing) = flume::bounded(BACKLOG);
    let local = Hub::default();
    let mark = random_hex();
    let sending = (server.clone(), mark.clone(), outgoing.clone());
    let listening = (server.clone(), local.clone());
    spawn("db-notify", move || send(&sending.0, &sending.1, &sending.2))?;
    spawn("db-listen", move || {
        let is_open = || !outgoing.is_disconnected();
        while is_open() {
            // Whoever needs the database meanwhile reports that it is away.
            let _ = listen(&listening.0, &mark, &listening.1, is_open);
            sleep(LOOK_UP_EVERY);
        }
    })?;
    Ok(Signals { local, others: Some(others) })
}

fn send(server: &Server, mark: &str, outgoing: &flume::Receiver<String>) {
    let mut kept: Option<Client> = None;
    for first in outgoing {
        for payload in pack(mark, [first].into_iter().chain(outgoing.drain())) {
            let notify = |mut client: Client| {
                client.query_typed("SELECT pg_notify('murre', $1)", &[(&payload, Type::TEXT)]).ok().map(|_| client)
            };
            kept = kept.and_then(notify).or_else(|| notify(server.connect("SET synchronous_commit = off").ok()?));
            if kept.is_none() {
                break;
            }
        }
        sleep(GATHER);
    }
}

fn pack(mark: &str, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut payloads: Vec<String> = Vec::new();
    for line in lines.filter(|line| mark.len() + line.len() < PAYLOAD_BYTES) {
        match payloads.last_mut().filter(|last| last.len() + line.len() < PAYLOAD_BYTES) {
            Some(last) => last.extend(["\n", &line]),
            None => payloads.push(format!("{mark}\n{line}")),
        }
    }
    payloads
}

fn listen(server: &Server, mark: &str, local: &Hub<String, Arc<Value>>, is_open: impl Fn() -> bool) -> Result<()> {
    let mut client = server.connect("LISTEN murre")?;
    local.wake_all();
    let mut asked: Option<Instant> = None;
    while is_open() && !client.is_closed() {
        // This connection is never at a long statement, so it shows whether the server answers at all.
        if asked.is_none_or(|asked| asked.elapsed() >= LOOK_UP_EVERY) {
            client.batch_execute("SELECT 1")?;
            server.liveness.record_answer();
            asked = Some(Instant::now());
        }
        let heard = client.notifications().timeout_iter(LOOK_UP_EVERY).next()?;
        let of_others = heard.iter().map(|heard| heard.payload()).filter(|payload| !payload.starts_with(mark));
        for line in of_others.flat_map(|payload| payload.lines().skip(1)) {
            if let Ok((topic, message)) = serde_json::from_str(line) {
                local.tell(&topic, || Arc::new(message));
            }
        }
    }
    Ok(())
}
