//! Putting a direct call's outcome on record, however long the database is away.

use std::sync::Arc;
use std::time::Duration;

use murre_base::Result;
use murre_base::db::{Db, Tx};
use murre_base::jobs::Place;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::replies::KeyLock;

const RETRY_EVERY: Duration = Duration::from_millis(500);

type Transaction = dyn Fn(&mut Tx) -> Result<()> + Send + Sync;

/// The transaction that records an outcome. It may run again after a commit whose answer was lost.
#[derive(Clone)]
pub struct Unrecorded {
    pub db: Db,
    pub tool: String,
    pub transaction: Arc<Transaction>,
}

impl Unrecorded {
    /// Fails only if the database is away, so that another try may work.
    pub async fn record(&self) -> Result<()> {
        let transaction = self.transaction.clone();
        let Err(error) = self.db.write(move |tx| transaction(tx)).await else { return Ok(()) };
        if error.is_outage() {
            return Err(error);
        }
        tracing::warn!("the outcome of {} could not be recorded: {error}", self.tool);
        Ok(())
    }

    /// Goes on trying in the call's `place`. A repeat of the request finds it in its `turn`, and tries first.
    pub fn keep_trying(self, lock: Option<KeyLock>, place: Option<Place>) {
        let held = match lock {
            Some(mut lock) => {
                *lock = Some(self);
                OwnedMutexGuard::mutex(&lock).clone()
            }
            None => Arc::new(Mutex::new(Some(self))),
        };
        tokio::spawn(async move {
            while catch_up(&mut *held.lock().await).await.is_err() {
                tokio::time::sleep(RETRY_EVERY).await;
            }
            drop(place);
        });
    }
}

pub async fn catch_up(held: &mut Option<Unrecorded>) -> Result<()> {
    if let Some(unrecorded) = held {
        unrecorded.record().await?;
    }
    *held = None;
    Ok(())
}
