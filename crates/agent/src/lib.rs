//! Agents, their threads, and the runs that answer a message.
//!
//! It knows nothing of HTTP, MCP or any provider: models come through [`Models`], and tools through the gate.

pub mod model;

mod agents;
mod prompt;
mod rooms;
mod runs;
mod threads;

use std::ops::Deref;
use std::sync::Arc;

use murre_base::db::Migration;
use murre_base::jobs::Worker;
use murre_gate::{Gate, Operations, Resources};
use tokio_util::sync::CancellationToken;

pub use agents::enrolments::{Enrolment, Enrolments};
pub use model::{Model, Models};
pub use murre_gate::approvals::THREAD_JOB;
pub use runs::{Live, Run, Status};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "agents", version: 1, sql: include_str!("agents/1.sql") },
    Migration { feature: "rooms", version: 1, sql: include_str!("rooms/1.sql") },
    Migration { feature: "threads", version: 1, sql: include_str!("threads/1.sql") },
    Migration { feature: "runs", version: 1, sql: include_str!("runs/1.sql") },
];

pub fn operations() -> Operations<Runtime> {
    agents::operations().and(rooms::operations()).and(threads::operations()).and(runs::operations())
}

/// What this crate keeps in memory. None of it is needed to go on after a crash.
#[derive(Clone)]
pub struct Runtime(Arc<Parts>);

#[doc(hidden)]
pub struct Parts {
    models: Arc<dyn Models>,
    watchers: runs::Watchers,
    reports: runs::Reports,
    /// From then on no new call is made.
    stopping: CancellationToken,
    /// From then on nobody is kept waiting for a run.
    stopped: CancellationToken,
}

impl Runtime {
    pub fn new(
        resources: &Resources,
        models: Arc<dyn Models>,
        stopping: CancellationToken,
        stopped: CancellationToken,
    ) -> Self {
        let (watchers, reports) = (runs::Watchers::new(resources.db.clone()), runs::Reports::new(&resources.metrics));
        Self(Arc::new(Parts { models, watchers, reports, stopping, stopped }))
    }

    /// Passes runs' events on to those who follow them at other nodes. Runs until dropped.
    pub async fn keep_up(&self) {
        self.watchers.live.serve_followers().await;
    }

    /// Does the jobs of the kind [`THREAD_JOB`].
    pub fn worker(&self, gate: &Gate) -> Worker {
        let (runtime, gate) = (self.clone(), gate.clone());
        Box::new(move |lease| Box::pin(runs::drive(runtime.clone(), gate.clone(), lease)))
    }
}

impl Deref for Runtime {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
