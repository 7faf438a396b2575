//! Following a run: its text as it streams, and the moment that it settles.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use murre_base::db::{Db, Dialect, Tx};
use murre_base::wake::{Hub, Listener};
use murre_base::{Kind, Result, RunId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Run, get};
use crate::threads::Viewer;

/// What a stream says of a run before its result. None of it is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Live {
    /// The run as the stream found it.
    Run(Box<Run>),
    /// More of the model's reply, of which `offset` bytes came before.
    Text {
        text: String,
        offset: usize,
    },
    /// The reply so far is void, and the model is asked again.
    Retry {
        cause: String,
    },
    Call {
        tool: String,
    },
    /// What a tool says of how far it has got.
    Progress {
        progress: Option<f64>,
        total: Option<f64>,
        message: Option<String>,
    },
    Returned {
        tool: String,
        ok: bool,
    },
}

#[derive(Clone, Default)]
pub struct Watchers {
    settled: Hub<RunId, Run>,
    live: Hub<RunId, Live>,
    /// Replies as far as they have come, for listeners who are late.
    drafts: Arc<Mutex<HashMap<RunId, String>>>,
}

/// A reply that is under way.
pub struct Draft<'a>(&'a Watchers, &'a RunId);

impl Draft<'_> {
    /// Returns how many bytes it has now.
    pub fn add(&self, more: &str) -> usize {
        let mut drafts = self.0.drafts.lock();
        let draft = drafts.entry(self.1.clone()).or_default();
        self.0.tell(self.1, || Live::Text { text: more.into(), offset: draft.len() });
        *draft += more;
        draft.len()
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.0.drafts.lock().remove(self.1);
    }
}

impl Watchers {
    pub fn watch(&self, db: &Db, viewer: Viewer, run: &RunId) -> Watch {
        Watch { db: db.clone(), viewer, run: run.clone(), settled: self.settled.listen(run) }
    }

    /// Also returns the text that came before.
    pub fn listen(&self, run: &RunId) -> (Listener<RunId, Live>, Option<Live>) {
        let drafts = self.drafts.lock();
        (self.live.listen(run), drafts.get(run).map(|text| Live::Text { text: text.clone(), offset: 0 }))
    }

    pub fn draft<'a>(&'a self, run: &'a RunId) -> Draft<'a> {
        Draft(self, run)
    }

    pub fn tell(&self, run: &RunId, event: impl FnOnce() -> Live) {
        self.live.tell(run, event);
    }

    pub fn settle(&self, tx: &mut Tx, run: Run) {
        let settled = self.settled.clone();
        tx.after_commit(move || settled.tell(&run.run.clone(), || run));
    }
}

pub struct Watch {
    db: Db,
    viewer: Viewer,
    run: RunId,
    settled: Listener<RunId, Run>,
}

impl Watch {
    pub async fn read(&self) -> Result<Run> {
        let (viewer, run) = (self.viewer.clone(), self.run.clone());
        self.db.read(move |conn| get(conn, &viewer, &run)).await
    }

    /// Waits until the run is waiting or over. Fails if it is deleted.
    pub async fn settled(&mut self) -> Result<Run> {
        // What another node does is only seen by looking.
        let look_every = Duration::from_secs(if self.db.dialect() == Dialect::Postgres { 1 } else { 10 });
        loop {
            if let Ok(run) = tokio::time::timeout(look_every, self.settled.next()).await {
                return Ok(run);
            }
            match self.read().await {
                Ok(run) if run.status.is_settled() => return Ok(run),
                Err(error) if error.kind == Kind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    /// Does `work`, or drops it when the run is ended from outside.
    pub async fn unless_over<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let over = async { while self.settled().await.is_ok_and(|run| !run.status.is_over()) {} };
        tokio::select! { biased; () = over => None, done = work => Some(done) }
    }
}
