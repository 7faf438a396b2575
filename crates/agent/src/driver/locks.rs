//! What a step locks and reads before anything else.
//!
//! Locks are taken in the order account, thread, approval, rule, budget, job, here and wherever else runs are changed.

use murre_base::db::Tx;
use murre_base::{Kind, Result, ThreadId};
use murre_gate::accounts::{self, Standing};

use super::action::{Current, Driver, Performed};
use crate::runs::{First, unchanged};
use crate::threads::{Thread, Viewer};

pub struct Locked {
    pub standing: Standing,
    pub thread: Thread,
    /// The run that the driver is at, if that is as it was left and the lease stands.
    pub first: Option<First>,
}

impl Driver {
    /// None if the thread has been deleted.
    pub(super) fn lock(
        &self,
        tx: &mut Tx,
        cached_run: Option<&Current>,
        performed: Option<&Performed>,
    ) -> Result<Option<Locked>> {
        // A run that has waited may no longer be the first in an outside caller's thread.
        if let Some(Current { journal, is_alone, .. }) = cached_run.filter(|it| it.journal.approval().is_none()) {
            let id = journal.run.run.clone();
            if let Some((standing, thread, may_ask)) = unchanged::lock(tx, &self.lease, &id, journal.row_seq)? {
                let first = First { id, seq: journal.row_seq, may_ask, is_alone: *is_alone };
                return Ok(Some(Locked { standing, thread, first: Some(first) }));
            }
        }
        let standing = accounts::standing(tx, &self.lease.account)?;
        performed.iter().try_for_each(|performed| self.forget_cancelled_calls(tx, performed))?;
        match Viewer::whole(&self.lease.account).lock(tx, &ThreadId::from(self.lease.job.subject.as_str())) {
            Err(error) if error.kind == Kind::NotFound => Ok(None),
            locked => Ok(Some(Locked { standing, thread: locked?, first: None })),
        }
    }
}
