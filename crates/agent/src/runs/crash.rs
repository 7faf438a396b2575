//! In a debug build, `MURRE_CRASH_AT=N` ends the process at the Nth journal boundary, for the crash tests.
//! Each commit to a journal has two: just before it, and just after.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};

use murre_base::db::Tx;

static LEFT: LazyLock<Option<AtomicI64>> =
    LazyLock::new(|| std::env::var("MURRE_CRASH_AT").ok()?.parse().ok().map(AtomicI64::new));

pub fn around_commit(tx: &mut Tx) {
    if cfg!(debug_assertions) {
        boundary();
        tx.after_commit(boundary);
    }
}

fn boundary() {
    if LEFT.as_ref().is_some_and(|left| left.fetch_sub(1, Ordering::Relaxed) == 1) {
        std::process::exit(137);
    }
}
