//! The MCP client: an account's servers, the tools that are granted of them, and the connections that calls go over.
//!
//! It knows nothing of agents or models. The gate decides whether a call is made; this crate makes it.

#[doc(hidden)]
pub mod fuzz;

mod client;
mod config;
mod confine;
mod drift;
mod grants;
mod launch;
mod listing;
mod oauth;
mod pool;
mod questions;
mod readable;
mod redaction;
mod reserved;
mod secrets;
mod servers;
mod shell;
mod source;
mod uri_template;
mod variables;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use murre_base::db::{Conn, Migration, Tx};
use murre_base::rotation::Sealed;
use murre_base::settings::{Form, Setting};
use murre_base::{AccountId, Result, RunId};
use murre_gate::{Operations, Resources};
use murre_sandbox::Sandbox;

pub use client::{HANDSHAKES, STATELESS, mirror};
pub use oauth::{CALLBACK_PATH, DOCUMENT_PATH, client_document};
pub use readable::Readable;
pub use reserved::{RESERVED, YIELDING};
pub use servers::{check_exists as check_server, declared};
pub use uri_template::UriTemplate;

/// The `server` group, for other features to call.
pub mod server {
    pub use crate::config::{Export, Import, Imported};
    pub use crate::confine::Confine;
    pub use crate::drift::{Change, Difference, Kind as ChangeKind};
    pub use crate::listing::Definition;
    pub use crate::oauth::{FinishSignIn, SignIn, SignOut};
    pub use crate::questions::{Answer, Question, Questions};
    pub use crate::servers::{
        Add, Allow, Allowed, Check, Disable, Enable, Get, List, Pending, Remove, Share, Test, Tested, Update, View,
        Vouch,
    };
}

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "servers", version: 1, sql: include_str!("servers/1.sql") },
    Migration { feature: "servers", version: 2, sql: include_str!("servers/2.sql") },
    Migration { feature: "shared servers", version: 1, sql: include_str!("servers/shares.sql") },
    Migration { feature: "oauth", version: 1, sql: include_str!("oauth/1.sql") },
];

pub const SEALED: &[Sealed] = &[
    Sealed { table: "servers", column: "sealed_launch", place: "'server ' || id" },
    Sealed::at("sign_ins", "'sign-in to ' || server"),
];

pub const SETTINGS: &[&Setting] = &[&TEST_TIMEOUT, &TOOL_TIMEOUT, &IDLE, &questions::PATIENCE, &oauth::CLIENT_URL];

const TEST_TIMEOUT: Setting = Setting {
    name: "MURRE_SERVER_TEST_SECONDS",
    doc: "How long server/test waits for a server to start and list its tools.",
    form: Form::Number { default: 8, min: 1, max: 600 },
};

const TOOL_TIMEOUT: Setting = Setting {
    name: "MURRE_TOOL_TIMEOUT_SECONDS",
    doc: "How long a tool may give neither its result nor word of progress. No call lasts over 50 minutes.",
    form: Form::Number { default: 60, min: 1, max: 3000 },
};

const IDLE: Setting = Setting {
    name: "MURRE_SERVER_IDLE_SECONDS",
    doc: "How long a server stays up, or connected, after its last call. It stays for as long as a run that used it is not over.",
    form: Form::Number { default: 600, min: 1, max: 30 * 24 * 3600 },
};

/// The `server` group.
pub fn operations() -> Operations<Connectors> {
    servers::operations().and(config::operations()).and(oauth::operations()).and(questions::operations())
}

/// Takes a server's tools from an account's agents, in the transaction that removes the server.
pub type ForgetServer = fn(&mut Tx, &AccountId, &str) -> Result<()>;

/// Which of these runs are still working or waiting.
pub type UnfinishedAmong = fn(&mut Conn, &AccountId, &[RunId]) -> Result<Vec<RunId>>;

#[derive(Clone)]
pub struct Connectors(Arc<Parts>);

struct Parts {
    resources: Resources,
    variables: variables::Variables,
    pool: pool::Pool,
    sandbox: Sandbox,
    forget_in_agents: ForgetServer,
    unfinished_among: UnfinishedAmong,
}

impl Connectors {
    /// `environment` is what `${NAME}` can stand for in an admin's server. It must not hold Murre's own settings.
    pub fn new(
        resources: Resources,
        sandbox: Sandbox,
        environment: HashMap<String, String>,
        forget_in_agents: ForgetServer,
        unfinished_among: UnfinishedAmong,
    ) -> Self {
        let variables = variables::Variables(environment);
        let pool = pool::Pool::default();
        Self(Arc::new(Parts { resources, variables, pool, sandbox, forget_in_agents, unfinished_among }))
    }
}

impl Deref for Connectors {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        &self.0.resources
    }
}
