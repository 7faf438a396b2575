//! How much a node takes on at once, and how accounts share that.
//!
//! An account may take a place while it holds fewer than are free. So one alone gets half of them, several busy ones
//! get equal parts, and a part as large as theirs stays free for whoever comes next.

use std::collections::{HashMap, HashSet};

use super::Jobs;
use crate::db::Conn;
use crate::settings::{Form, Setting};
use crate::{AccountId, Error, Kind, Result};

pub const QUEUE_LIMIT: Setting = Setting {
    name: "MURRE_QUEUE_LIMIT",
    doc: "Runs and direct tool calls that a node has under way at once. One account gets at most half.",
    form: Form::Number { default: 12_000, min: 2, max: 1_000_000 },
};

#[derive(Default)]
pub(super) struct Capacity {
    held: HashMap<AccountId, u32>,
    pub in_all: u32,
    /// Of the leases that have a worker here, or wait for one.
    pub fences: HashSet<i64>,
}

impl Capacity {
    pub fn has_place_for(&self, account: &AccountId, limit: u32) -> bool {
        self.held.get(account).unwrap_or(&0) + self.in_all < limit
    }
}

/// Held while the work lasts.
pub struct Place {
    jobs: Jobs,
    account: AccountId,
    fence: Option<i64>,
}

impl Jobs {
    /// Refuses new work for an account that has its share. One that is `held` has its jobs in the database alone.
    pub fn admit(&self, conn: &mut Conn, account: &AccountId, held: bool) -> Result<()> {
        if held && conn.one::<u32>("SELECT COUNT(*) FROM jobs WHERE account = $1", &[account])? >= self.limit() / 2 {
            return Err(self.full());
        }
        self.check_capacity(account)
    }

    /// For work that is no job.
    pub fn place(&self, account: &AccountId) -> Result<Place> {
        self.check_capacity(account).map(|()| self.occupy(account, None))
    }

    pub(super) fn occupy_if_free(&self, account: &AccountId, fence: i64) -> Option<Place> {
        let limit = self.limit();
        let mut capacity = self.0.capacity.lock();
        if !capacity.has_place_for(account, limit) {
            return None;
        }
        capacity.fences.insert(fence);
        drop(capacity);
        Some(self.occupy(account, Some(fence)))
    }

    pub(super) fn occupy(&self, account: &AccountId, fence: Option<i64>) -> Place {
        let mut capacity = self.0.capacity.lock();
        *capacity.held.entry(account.clone()).or_default() += 1;
        capacity.in_all += 1;
        self.0.at_work.inc();
        Place { jobs: self.clone(), account: account.clone(), fence }
    }

    pub(super) fn limit(&self) -> u32 {
        self.0.settings.number(&QUEUE_LIMIT)
    }

    fn check_capacity(&self, account: &AccountId) -> Result<()> {
        let limit = self.limit();
        if self.0.capacity.lock().has_place_for(account, limit) { Ok(()) } else { Err(self.full()) }
    }

    fn full(&self) -> Error {
        self.0.refused.inc();
        Error::new(Kind::RateLimited, "this account has as much under way as there is room for")
            .hint(format!("try again when some of it is over; an admin can raise {}", QUEUE_LIMIT.name))
            .retry_after(2)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let node = &self.jobs.0;
        let mut capacity = node.capacity.lock();
        capacity.in_all -= 1;
        if let Some(held) = capacity.held.remove(&self.account).filter(|held| *held > 1) {
            capacity.held.insert(self.account.clone(), held - 1);
        }
        if let Some(fence) = self.fence {
            capacity.fences.remove(&fence);
        }
        node.at_work.dec();
        node.freed.notify_one();
    }
}
