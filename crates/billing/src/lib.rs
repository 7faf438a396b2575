//! Money and tokens: what model calls used, the budgets that limit them, and members' credits.
//!
//! The gate knows it as a [`Meter`](murre_gate::Meter). Payment providers are above it.

pub mod budgets;
pub mod credits;

use std::sync::Arc;

use murre_base::db::Migration;
use murre_base::settings::{Setting, Settings};
use murre_gate::Operations;

pub use budgets::{Money, Tokens, Usage};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "budgets", version: 1, sql: include_str!("budgets/1.sql") },
    Migration { feature: "budgets", version: 2, sql: include_str!("budgets/2.sql") },
    Migration { feature: "budgets", version: 3, sql: include_str!("budgets/3.sql") },
    Migration { feature: "credits", version: 1, sql: include_str!("credits/1.sql") },
];

pub const SETTINGS: &[&Setting] = &[&credits::BILLING];

pub fn operations() -> Operations<Billing> {
    budgets::operations::operations().and(credits::operations::operations())
}

#[derive(Clone)]
pub struct Billing {
    settings: Settings,
    settled: budgets::Settled,
    kept: Arc<budgets::Kept>,
}

impl Billing {
    pub fn new(settings: Settings) -> Self {
        Self { settings, settled: Default::default(), kept: Arc::default() }
    }
}
