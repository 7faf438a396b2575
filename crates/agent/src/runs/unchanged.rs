//! The one query that a step needs when nothing has happened since the step before.

use std::sync::LazyLock;

use murre_base::db::Tx;
use murre_base::jobs::Lease;
use murre_base::{Result, RunId};
use murre_gate::accounts::Standing;

use crate::threads::{self, Thread};

/// The lease needs no lock of its own here: whoever takes the job over must wait for the thread's. The run's row is
/// locked so that PostgreSQL reads it as it is after any wait for the thread.
static SQL: LazyLock<String> = LazyLock::new(|| {
    let of_thread: Vec<_> = threads::COLUMNS.split(", ").map(|column| format!("threads.{column}")).collect();
    format!(
        "SELECT {}, {}, may_ask FROM threads JOIN accounts ON accounts.id = threads.account JOIN runs ON runs.id = $4
         WHERE threads.id = $2 AND runs.seq = $5 AND {} FOR SHARE OF accounts FOR UPDATE OF threads FOR UPDATE OF runs",
        Standing::COLUMNS,
        of_thread.join(", "),
        Lease::STANDS
    )
});

/// Locks the account, the lease's thread and the run, and says whether the run may ask. None unless the lease stands
/// and the run's row is still at `seq`.
pub fn lock(tx: &mut Tx, lease: &Lease, run: &RunId, seq: u32) -> Result<Option<(Standing, Thread, bool)>> {
    let [kind, subject, fence] = lease.params();
    tx.get(&SQL, &[kind, subject, fence, run, &seq])
}
