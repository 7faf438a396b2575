//! The gate: who may do what, and the record of it.
//!
//! A token ([`Gate::call`]), a run ([`Gate::admit`] and [`Gate::perform`]) and a channel's sender ([`Gate::arrive`])
//! take the same path: the gate gathers the facts, `murre_policy` decides, and the gate applies the verdict.
//!
//! `call_path.rs` is that path. The gate knows nothing of HTTP, MCP, models or money, and of agents only what a run tells it.

pub mod approvals;
pub mod audit;
pub mod held;
pub mod notices;
pub mod oversight;
pub mod paging;
pub mod rehearsal;
pub mod rules;
pub mod search;
pub mod subjects;

mod acting;
mod allowed;
mod api_only;
mod arrivals;
mod call_path;
mod callers;
mod caps;
mod catalogue;
mod context;
mod direct;
mod enclosures;
mod facts;
mod hangup;
mod masking;
mod meter;
mod monitoring;
mod operation;
mod outcomes;
mod permit;
mod precheck;
mod presumption;
mod replies;
mod sharing;
mod tool;
mod toolset;
mod typed;
mod upkeep;
mod vouchers;
mod waits;

use std::ops::Deref;
use std::sync::Arc;

use murre_base::db::{Db, Migration};
use murre_base::jobs::Jobs;
use murre_base::metrics::{Counters, Metrics};
use murre_base::rotation::Signed;
use murre_base::secrets::Key;
use murre_base::settings::{Form, Setting, Settings};
use murre_base::traces::Tracer;
use murre_identity::rates;

pub use acting::{ActingRun, Call, Earlier, PromptLine, PromptSection, Returned, TermsByTool};
pub use allowed::AllowedTools;
pub use arrivals::{Arrival, ChannelAction, ChannelPermit};
pub use callers::{Caller, Credential};
pub use catalogue::{Catalogue, Declaration, Operations, schema_of};
pub use context::{Context, Events};
pub use direct::Request;
pub use enclosures::Enclosure;
pub use facts::{Lookups, Provenance, Sought};
pub use hangup::Hangup;
pub use meter::Meter;
pub use murre_identity::rates::network;
pub use murre_identity::{Surface, accounts, groups, shares, tokens};
pub use murre_policy::{
    AgentTerms, Area, Daily, Effect, Facts, Hazard, Label, Level, Name, OnLimit, Outsider, Reach, Role, Roles, Schema,
    Scopes, Source, Sources, Terms, ToolPattern, is_group, links_in,
};
pub use operation::{Labelled, Needs, Operation, Preview, Spec, Traits};
pub use permit::{Admission, Permit};
pub use precheck::{Precheck, Prechecked};
pub use tool::{Granted, Handler, Offer, Tool, ToolSource, Unfrozen};
pub use typed::{TypedRequest, alias_of, name_of};
pub use waits::{Counts, OpenRequest};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "audit", version: 1, sql: include_str!("audit/1.sql") },
    Migration { feature: "audit", version: 2, sql: include_str!("audit/2.sql") },
    Migration { feature: "audit", version: 3, sql: include_str!("audit/3.sql") },
    Migration { feature: "audit", version: 4, sql: include_str!("audit/4.sql") },
    Migration { feature: "approvals", version: 1, sql: include_str!("approvals/1.sql") },
    Migration { feature: "approvals", version: 2, sql: include_str!("approvals/2.sql") },
    Migration { feature: "approvals", version: 3, sql: include_str!("approvals/3.sql") },
    Migration { feature: "approvals", version: 4, sql: include_str!("approvals/4.sql") },
    Migration { feature: "approvals", version: 5, sql: include_str!("approvals/5.sql") },
    Migration { feature: "oversight", version: 1, sql: include_str!("oversight/1.sql") },
    Migration { feature: "rules", version: 1, sql: include_str!("rules/1.sql") },
    Migration { feature: "caps", version: 1, sql: include_str!("caps/1.sql") },
    Migration { feature: "notices", version: 1, sql: include_str!("notices/1.sql") },
    Migration { feature: "replies", version: 1, sql: include_str!("replies/1.sql") },
    Migration { feature: "held", version: 1, sql: include_str!("held/1.sql") },
    Migration { feature: "search", version: 1, sql: include_str!("search/1.sql") },
];

pub const SIGNED: &[Signed] = &[
    Signed { table: "approvals", column: "fingerprint", row: "id" },
    Signed { table: "replies", column: "fingerprint", row: "id" },
    Signed { table: "replies", column: "id", row: "id" },
];

pub const SETTINGS: &[&Setting] = &[&PUBLIC_URL, &approvals::EXPIRY, &rates::MEMBER_RATE, &audit::KEEP];

pub const PUBLIC_URL: Setting = Setting {
    name: "MURRE_PUBLIC_URL",
    doc: "The address that people reach, behind a proxy or tunnel. Links are made from it.",
    form: Form::Address,
};

/// The gate's own operations.
pub fn operations() -> Operations<()> {
    approvals::operations().and(rules::operations()).and(audit::operations()).and(oversight::operations())
}

/// What every part of an instance shares.
#[derive(Clone)]
pub struct Resources {
    pub db: Db,
    pub key: Key,
    pub settings: Settings,
    pub jobs: Jobs,
    pub metrics: Metrics,
    pub tracer: Tracer,
}

/// The gate, and the database behind it. The ways in and the workers hold one. A handler's context has no way to it.
#[derive(Clone)]
pub struct RootGate {
    gate: Gate,
    pub db: Db,
}

#[derive(Clone)]
pub struct Gate(Arc<Parts>);

pub struct Parts {
    pub key: Key,
    pub settings: Settings,
    pub jobs: Jobs,
    pub metrics: Metrics,
    pub tracer: Tracer,
    call_metrics: monitoring::CallMetrics,
    db: Db,
    address: String,
    catalogue: Catalogue,
    toolsets: toolset::Toolsets,
    lookups: Lookups,
    rates: rates::Rates,
    holders: callers::Holders,
    recent: presumption::Recent,
    rules: rules::Indexes,
    key_locks: replies::KeyLocks,
    waits: waits::Waits,
    meter: Arc<dyn Meter>,
    requests: Counters,
}

impl RootGate {
    /// `address` is where this process listens, for links when no public address is set.
    /// Of two `sources` with a tool of one name, the first has it.
    pub fn new(
        resources: Resources,
        catalogue: Catalogue,
        sources: Vec<Arc<dyn ToolSource>>,
        lookups: Lookups,
        meter: Arc<dyn Meter>,
        address: String,
    ) -> Self {
        let Resources { db, key, settings, jobs, metrics, tracer } = resources;
        let parts = Parts {
            requests: metrics.counters("requests", "code", "Requests at the gate, by `ok` or their error"),
            call_metrics: monitoring::CallMetrics::new(&metrics),
            tracer,
            key,
            settings,
            jobs,
            metrics,
            db: db.clone(),
            address,
            catalogue,
            toolsets: toolset::Toolsets::new(sources),
            lookups,
            rates: Default::default(),
            holders: Default::default(),
            recent: Default::default(),
            rules: Default::default(),
            key_locks: Default::default(),
            waits: Default::default(),
            meter,
        };
        Self { gate: Gate(Arc::new(parts)), db }
    }
}

impl Gate {
    /// The operations that are off, each with the settings that would turn it on.
    pub fn lacking(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.catalogue.all().filter_map(|tool| Some((tool.name.as_str(), tool.traits.lacks(&self.settings)?)))
    }

    pub fn now(&self) -> murre_base::Time {
        self.db.now()
    }

    /// The address at which people reach `path`.
    pub fn link(&self, path: &str) -> String {
        let base = self.settings.text(&PUBLIC_URL).unwrap_or_else(|| self.0.address.clone());
        format!("{}/{path}", base.trim().trim_end_matches('/'))
    }
}

impl Deref for RootGate {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl Deref for Gate {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
