//! Telling a job that brings the process down from one that was only under way when it died.
//!
//! A job that was taken over has a slot in a file, which says whether its code is running at this very moment: on its
//! task, in a transaction or on the pool. A job that waits for a model, a tool or PostgreSQL, or for a commit, is not
//! running. The file outlasts the process without a sync, and the next start counts a restart against those that were.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;

/// A slot is its state, and then the job's kind and subject, filled up with spaces.
const SLOT_BYTES: usize = 128;
const FREE: u8 = b' ';
const WAITING: u8 = b'w';
const RUNNING: u8 = b'r';

tokio::task_local! {
    static CURRENT: Arc<Slot>;
}

pub struct Slots {
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    file: Option<Arc<File>>,
    length: u64,
    free: Vec<u64>,
}

struct Slot {
    slots: Arc<Slots>,
    file: Arc<File>,
    offset: u64,
    /// On how many threads the job is running.
    threads: Mutex<u32>,
}

/// The watched job that hands work to another thread, if any.
pub struct Blame(Option<Arc<Slot>>);

impl Blame {
    pub fn current() -> Self {
        Self(CURRENT.try_with(Arc::clone).ok())
    }

    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(slot) => CURRENT.sync_scope(slot.clone(), || slot.run(work)),
            None => work(),
        }
    }
}

/// For a future that a job's thread blocks on until it ends. The job is not running while that waits.
pub async fn except_waits<T>(work: impl Future<Output = T>) -> T {
    let Blame(Some(slot)) = Blame::current() else { return work.await };
    let mut work = pin!(work);
    let mut has_waited = false;
    let polling = std::future::poll_fn(|cx| {
        if has_waited {
            slot.count(1);
        }
        let polled = work.as_mut().poll(cx);
        has_waited = polled.is_pending();
        if has_waited {
            slot.count(-1);
        }
        polled
    });
    polling.await
}

/// The jobs in a file of slots: the kind and subject of each, and whether it was running.
pub fn read(slots: &[u8]) -> impl Iterator<Item = (String, String, bool)> {
    slots.chunks_exact(SLOT_BYTES).filter(|slot| slot[0] != FREE).map(|slot| {
        let job = String::from_utf8_lossy(&slot[1..]);
        let (kind, subject) = job.trim_end().split_once('\n').unwrap_or_default();
        (kind.to_owned(), subject.to_owned(), slot[0] == RUNNING)
    })
}

impl Slots {
    pub fn new(path: PathBuf) -> Self {
        Self { path, state: Mutex::default() }
    }

    /// Does a job's `work`, and keeps its slot up to date meanwhile.
    pub async fn watch<T>(self: &Arc<Self>, kind: &str, subject: &str, work: impl Future<Output = T>) -> T {
        let Some(slot) = self.take(kind, subject) else { return work.await };
        let mut work = pin!(work);
        CURRENT.scope(slot.clone(), std::future::poll_fn(|cx| slot.run(|| work.as_mut().poll(cx)))).await
    }

    /// None if the file cannot be written. The job then goes unwatched.
    fn take(self: &Arc<Self>, kind: &str, subject: &str) -> Option<Arc<Slot>> {
        let mut bytes = format!("{}{kind}\n{subject}", char::from(WAITING)).into_bytes();
        if bytes.len() > SLOT_BYTES {
            return None;
        }
        bytes.resize(SLOT_BYTES, b' ');
        let mut state = self.state.lock();
        if state.file.is_none() {
            let opened = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&self.path);
            state.file = opened.ok().map(Arc::new);
        }
        let file = state.file.clone()?;
        let offset = state.free.pop().unwrap_or(state.length);
        file.write_all_at(&bytes, offset).ok()?;
        state.length = state.length.max(offset + SLOT_BYTES as u64);
        Some(Arc::new(Slot { slots: self.clone(), file, offset, threads: Mutex::new(0) }))
    }
}

impl Slot {
    fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        self.count(1);
        let _running = Running(self);
        work()
    }

    fn count(&self, change: i32) {
        let mut threads = self.threads.lock();
        *threads = threads.saturating_add_signed(change);
        self.mark(if *threads > 0 { RUNNING } else { WAITING });
    }

    fn mark(&self, state: u8) {
        let _ = self.file.write_all_at(&[state], self.offset);
    }
}

struct Running<'a>(&'a Slot);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.count(-1);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.mark(FREE);
        self.slots.state.lock().free.push(self.offset);
    }
}
