//! Services: built-in groups of operations on an account's own data. Each is a folder, and none imports another.
//!
//! It knows nothing of agents, models or HTTP. What a marked run stores is kept as `untrusted`, and marks its readers.

mod files;
mod notes;
mod tasks;

mod deletion;
mod limits;
mod moment;

use murre_base::db::Migration;
use murre_base::settings::Setting;
use murre_gate::Operations;

pub use files::SHARED_PATH;

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "notes", version: 1, sql: include_str!("notes/1.sql") },
    Migration { feature: "tasks", version: 1, sql: include_str!("tasks/1.sql") },
    Migration { feature: "files", version: 1, sql: include_str!("files/1.sql") },
];

pub const SETTINGS: &[&Setting] = &[&files::QUOTA];

/// The services, for a person to pick among.
pub const NAMES: [&str; 4] = ["files", "notes", "recall", "tasks"];

pub fn operations() -> Operations<()> {
    notes::operations().and(tasks::operations()).and(files::operations())
}
