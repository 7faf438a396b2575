//! One account's rows. A service reads and writes through these, and so cannot reach another account's.
//!
//! A query names a [`Table`], its columns, and the rest of the statement from `WHERE` on. It is run on a view of the
//! table that has only the account's rows. `$1` is the account, so its own parameters begin at `$2`.
//!
//! A [`Writer`] keeps what each change to a tracked table replaced, so [`undo`] needs nothing of a handler.

mod bounds;
pub mod changes;
pub mod erasure;
mod kind;
pub mod quota;
mod reader;
mod snapshot;
mod table;
pub mod undo;
mod writer;

use murre_base::db::Migration;
use murre_base::settings::Setting;

pub use changes::Author;
pub use kind::{Description, Kind, Kinds, Remaining};
pub use reader::{BY_IDS, Reader};
pub use snapshot::Snapshot;
pub use table::{Key, Table};
pub use writer::{Columns, Writer};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "history", version: 1, sql: include_str!("1.sql") },
    Migration { feature: "history", version: 2, sql: include_str!("2.sql") },
];

pub const SETTINGS: &[&Setting] = &[&quota::QUOTA, &erasure::KEEP];
