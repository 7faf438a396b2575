//! Agents, their threads, and the runs that answer a message.
//!
//! It knows nothing of HTTP, MCP or any provider: models come through [`Models`], and tools through the gate.

pub mod channel;
pub mod model;

mod acting;
mod agents;
mod ask;
mod driver;
mod fold;
pub mod inbox;
pub mod profiles;
mod prompt;
pub mod rehearsal;
mod rooms;
pub mod runs;
pub mod schedules;
mod second_person;
mod threads;
pub mod voice;
pub mod work;

use std::ops::Deref;
use std::sync::Arc;

use murre_base::db::{Conn, Migration, Tx};
use murre_base::jobs::{Worker, in_one_transaction};
use murre_base::settings::Settings;
use murre_base::{AccountId, Result};
use murre_billing::Billing;
use murre_gate::accounts::ZONE_JOB;
use murre_gate::approvals::{SECOND_JOB, THREAD_JOB};
use murre_gate::{Name, Operations, PromptSection, Resources, RootGate};
use murre_store::Kind;
use tokio_util::sync::CancellationToken;

pub use agents::enrolments::{Enrolment, Enrolments};
pub use agents::{Agent, count_using, enrolments, exists as has_agent, forget_server, terms_of};
pub use ask::Ask;
pub use inbox::retention::KEEP as KEEP_THREADS;
pub use inbox::search::CORPORA;
pub use model::{Model, Models};
pub use rooms::Room;
pub use runs::{Live, Run, Status, pause_unfinished, trace};
pub use schedules::held::FIRINGS as HELD_FIRINGS;
pub use threads::may_reach_others;
pub use threads::{Role, Thread, ThreadState};
pub use work::{HELD_RESULTS, hand_over};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "agents", version: 1, sql: include_str!("agents/1.sql") },
    Migration { feature: "agents", version: 2, sql: include_str!("agents/2.sql") },
    Migration { feature: "agents", version: 3, sql: include_str!("agents/3.sql") },
    Migration { feature: "rooms", version: 1, sql: include_str!("rooms/1.sql") },
    Migration { feature: "threads", version: 1, sql: include_str!("threads/1.sql") },
    Migration { feature: "threads", version: 2, sql: include_str!("threads/2.sql") },
    Migration { feature: "threads", version: 3, sql: include_str!("threads/3.sql") },
    Migration { feature: "threads", version: 4, sql: include_str!("threads/4.sql") },
    Migration { feature: "threads", version: 5, sql: include_str!("threads/5.sql") },
    Migration { feature: "threads", version: 6, sql: include_str!("threads/6.sql") },
    Migration { feature: "threads", version: 7, sql: include_str!("threads/7.sql") },
    Migration { feature: "runs", version: 1, sql: include_str!("runs/1.sql") },
    Migration { feature: "runs", version: 2, sql: include_str!("runs/2.sql") },
    Migration { feature: "runs", version: 3, sql: include_str!("runs/3.sql") },
    Migration { feature: "runs", version: 4, sql: include_str!("runs/4.sql") },
    Migration { feature: "runs", version: 5, sql: include_str!("runs/5.sql") },
    Migration { feature: "voice", version: 1, sql: include_str!("voice/1.sql") },
    Migration { feature: "work", version: 1, sql: include_str!("work/1.sql") },
    Migration { feature: "work", version: 2, sql: include_str!("work/2.sql") },
    Migration { feature: "schedules", version: 1, sql: include_str!("schedules/1.sql") },
    Migration { feature: "schedules", version: 2, sql: include_str!("schedules/2.sql") },
];

pub fn operations() -> Operations<Runtime> {
    let profiles =
        profiles::agents::operations().and(profiles::versions::operations()).and(profiles::rooms::operations());
    let talk = inbox::operations::operations()
        .with::<Ask>()
        .and(runs::operations())
        .with::<runs::Regenerate>()
        .with::<runs::converse::Converse>()
        .with::<runs::converse::Available>()
        .with_tool::<prompt::tools::Find>();
    profiles.and(talk).and(work::operations()).and(schedules::operations()).and(rehearsal::operations())
}

/// What this crate needs of the channels, which are above it.
pub struct Hooks {
    /// Drops what they keep for an agent's name, in the transaction that ends the agent. It is given the cause.
    pub forget_agent: fn(&mut Tx, &AccountId, &Name, &str) -> Result<()>,
    /// What the services add to prompts.
    pub sections: &'static [SectionsOf],
    /// Whether the person has linked that channel.
    pub reaches: fn(&mut Conn, &Settings, &AccountId, work::Destination) -> Result<bool>,
    /// The addresses of the mailboxes that their agents can read.
    pub mailboxes: fn(&mut Conn, &Settings, &AccountId) -> Result<Vec<String>>,
}

pub type SectionsOf = fn(&mut Conn, &AccountId) -> Result<Vec<PromptSection>>;

/// What this crate keeps in memory. None of it is needed to go on after a crash.
#[derive(Clone)]
pub struct Runtime(Arc<Parts>);

#[doc(hidden)]
pub struct Parts {
    models: Arc<dyn Models>,
    billing: Billing,
    hooks: Hooks,
    agents: agents::Kept,
    sections: prompt::Sections,
    watchers: runs::Watchers,
    telemetry: runs::Telemetry,
    rehearsals: murre_gate::Counts,
    /// From then on no new call is made.
    stopping: CancellationToken,
    /// From then on nobody is kept waiting for a run.
    stopped: CancellationToken,
}

impl Runtime {
    pub fn new(
        resources: &Resources,
        models: Arc<dyn Models>,
        billing: Billing,
        hooks: Hooks,
        stopping: CancellationToken,
        stopped: CancellationToken,
    ) -> Self {
        let watchers = runs::Watchers::new(resources.db.clone());
        let telemetry = runs::Telemetry::new(&resources.metrics);
        let sections = prompt::Sections::new(hooks.sections);
        let rehearsals = Default::default();
        let agents = agents::Kept::default();
        Self(Arc::new(Parts {
            models,
            billing,
            hooks,
            agents,
            sections,
            watchers,
            telemetry,
            rehearsals,
            stopping,
            stopped,
        }))
    }

    /// Passes runs' events on to those who follow them at other nodes. Runs until dropped.
    pub async fn maintain(&self) {
        self.watchers.live.serve_followers().await;
    }

    /// Says why recordings cannot be transcribed, if they cannot.
    pub fn check_transcriber(&self) -> Result<()> {
        self.models.transcriber().map(drop)
    }

    /// Refuses a `provider/model` whose provider is unknown. The name may end in `*`.
    pub fn check_provider(&self, model: &str) -> Result<()> {
        if model.starts_with(model::ENGINE) && model.ends_with('*') { Ok(()) } else { self.models.check(model) }
    }

    /// That of the agents which name none, if it is set up.
    pub fn default_model(&self) -> Option<String> {
        self.models.find(None).ok().map(|backend| backend.name().into())
    }

    /// What this crate stores that history keeps.
    pub fn kinds(&self) -> [Box<dyn Kind>; 2] {
        [Box::new(schedules::history::ScheduleHistory), Box::new(profiles::history::AgentHistory(self.clone()))]
    }

    /// Each with the kind of job that it does.
    pub fn workers(&self, gate: &RootGate) -> [(&'static str, Worker); 5] {
        let runtime = self.clone();
        let driving = gate.clone();
        let posting = gate.clone();
        let firing = (self.clone(), gate.clone());
        let following = gate.clone();
        let telling = (self.clone(), gate.clone());
        [
            (SECOND_JOB, in_one_transaction(move |tx, lease| second_person::tell(&telling.0, &telling.1, tx, lease))),
            (THREAD_JOB, Box::new(move |lease| Box::pin(driver::drive(runtime.clone(), driving.clone(), lease)))),
            (
                runs::notifications::ENDED_JOB,
                in_one_transaction(move |tx, lease| work::post_result(&posting, tx, lease)),
            ),
            (schedules::DUE_JOB, Box::new(move |lease| Box::pin(schedules::fire(firing.clone(), lease)))),
            (ZONE_JOB, Box::new(move |lease| Box::pin(schedules::follow_zone(following.clone(), lease)))),
        ]
    }
}

impl Deref for Runtime {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
