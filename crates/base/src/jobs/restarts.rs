//! Counting restarts against the jobs that were running when a process died.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Job, Jobs};
use crate::Result;
use crate::blame::{self, Slots};

const LONGEST_PAUSE_SECONDS: u32 = 4;

impl Jobs {
    /// Counts a restart against the jobs that were running when the last process died, clears those that waited, and
    /// keeps this process's slots at `path`. Call it before the dispatcher runs.
    pub async fn assign_blame(&self, path: PathBuf) {
        if let Ok(slots) = std::fs::read(&path) {
            // First, so that a kill during this start cannot have the same stop counted twice.
            let _ = std::fs::remove_file(&path);
            // A node must start on a full disk too.
            if let Err(error) = self.count_restarts(slots).await {
                tracing::warn!("the last stop could not be counted: {error}");
            }
        }
        self.0.slots.get_or_init(|| Arc::new(Slots::new(path)));
    }

    async fn count_restarts(&self, slots: Vec<u8>) -> Result<()> {
        let counting = self.0.db.write(move |tx| {
            for (kind, subject, was_running) in blame::read(&slots) {
                if was_running {
                    tracing::warn!(job = kind, subject, "it was running when Murre last died");
                }
                let restarts = if was_running { "restarts + 1" } else { "0" };
                let sql = format!("UPDATE jobs SET restarts = {restarts} WHERE kind = $1 AND subject = $2");
                tx.execute(&sql, &[&kind, &subject])?;
            }
            Ok(())
        });
        counting.await
    }

    /// Does the `work` of a job that was taken over.
    pub(super) async fn watch<T>(&self, job: &Job, restarts: u32, work: impl Future<Output = T>) -> T {
        // At random, so that a job that was running beside the one at fault is not beside it again.
        let pause = Duration::from_secs(restarts.min(LONGEST_PAUSE_SECONDS).into()).mul_f64(rand::random());
        tokio::time::sleep(pause).await;
        match self.0.slots.get() {
            Some(slots) => slots.watch(&job.kind, &job.subject, work).await,
            None => work.await,
        }
    }
}
