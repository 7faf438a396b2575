//! Services: built-in groups of operations. Each is a folder, and none imports another.
//!
//! It knows nothing of agents or models. What a run stores keeps that run's sources, for whoever reads it.

#[doc(hidden)]
pub mod fuzz;

pub mod calendar;
pub mod contacts;
pub mod files;
pub mod google;
pub mod knowledge;
pub mod memory;
pub mod notes;
mod shell;
pub mod skills;
pub mod tasks;
mod video;
mod weather;
pub mod web;

mod alternatives;
mod batches;
mod content_lines;
mod deletion;
mod download;
mod exchange;
mod history;
mod html;
mod imports;
mod limits;
mod providers;
mod vouching;

use murre_base::db::{Migration, Tx};
use murre_base::jobs::{Worker, in_one_transaction};
use murre_base::rotation::Sealed;
use murre_base::settings::Setting;
use murre_base::{Result, ThreadId};
use murre_gate::search::Corpus;
use murre_gate::{Context, Name, Operations, RootGate, Sources};
use murre_store::Kind;

use files::streams as stored;
use notes::Read as ReadNote;
use skills::mounts as skill_mounts;

pub use alternatives::is_placeholder;
pub use calendar::held::REMINDERS as HELD_REMINDERS;
pub use contacts::is_contact;
pub use exchange::{Exported, Imported};
pub use files::{SHARED_PATH, keep as keep_file};
pub use google::{CALLBACK_PATH as GOOGLE_CALLBACK_PATH, SignIn as GoogleSignIn};
pub use html::readable;
pub use limits::{Part, Text};
pub use shell::{computer, computer_operations, operations as shell_operations};

pub const MIGRATIONS: &[Migration] = &[
    Migration { feature: "notes", version: 1, sql: include_str!("notes/1.sql") },
    Migration { feature: "notes", version: 2, sql: include_str!("notes/2.sql") },
    Migration { feature: "notes", version: 3, sql: include_str!("notes/3.sql") },
    Migration { feature: "notes", version: 4, sql: include_str!("notes/4.sql") },
    Migration { feature: "memory", version: 1, sql: include_str!("memory/1.sql") },
    Migration { feature: "tasks", version: 1, sql: include_str!("tasks/1.sql") },
    Migration { feature: "tasks", version: 2, sql: include_str!("tasks/2.sql") },
    Migration { feature: "tasks", version: 3, sql: include_str!("tasks/3.sql") },
    Migration { feature: "tasks", version: 4, sql: include_str!("tasks/4.sql") },
    Migration { feature: "files", version: 1, sql: include_str!("files/1.sql") },
    Migration { feature: "files", version: 2, sql: include_str!("files/2.sql") },
    Migration { feature: "files", version: 3, sql: include_str!("files/3.sql") },
    Migration { feature: "files", version: 4, sql: include_str!("files/4.sql") },
    Migration { feature: "files", version: 5, sql: include_str!("files/5.sql") },
    Migration { feature: "contacts", version: 1, sql: include_str!("contacts/1.sql") },
    Migration { feature: "contacts", version: 2, sql: include_str!("contacts/2.sql") },
    Migration { feature: "contacts", version: 3, sql: include_str!("contacts/3.sql") },
    Migration { feature: "contacts", version: 4, sql: include_str!("contacts/4.sql") },
    Migration { feature: "calendar", version: 1, sql: include_str!("calendar/1.sql") },
    Migration { feature: "calendar", version: 2, sql: include_str!("calendar/2.sql") },
    Migration { feature: "calendar", version: 3, sql: include_str!("calendar/3.sql") },
    Migration { feature: "calendar", version: 4, sql: include_str!("calendar/4.sql") },
    Migration { feature: "calendar", version: 5, sql: include_str!("calendar/5.sql") },
    Migration { feature: "calendar", version: 6, sql: include_str!("calendar/6.sql") },
    Migration { feature: "imports", version: 1, sql: include_str!("imports/1.sql") },
    Migration { feature: "skills", version: 1, sql: include_str!("skills/1.sql") },
    Migration { feature: "knowledge", version: 1, sql: include_str!("knowledge/1.sql") },
    Migration { feature: "google", version: 1, sql: include_str!("google/1.sql") },
];

pub const SEALED: &[Sealed] = &[Sealed::at("google_connections", "'Google connection of ' || account")];

pub const SETTINGS: &[&Setting] = &[
    &web::BRAVE_KEY,
    &web::BRAVE_URL,
    &web::SEARXNG_URL,
    &weather::URL,
    &video::KEY,
    &google::CLIENT_ID,
    &google::CLIENT_SECRET,
    &providers::GOOGLE_URL,
];

/// The groups of built-in tools, for a person to pick among.
pub const NAMES: [&str; 17] = [
    "calendar", "contacts", "files", "google", "mail", "memory", "notes", "recall", "schedule", "shell", "skill",
    "sms", "tasks", "video", "weather", "web", "work",
];

/// What the services store that a search covers.
pub const CORPORA: [&Corpus; 5] = [
    &notes::search::CORPUS,
    &tasks::search::CORPUS,
    &contacts::search::CORPUS,
    &calendar::search::CORPUS,
    &files::search::CORPUS,
];

/// Sets an agent to work in the transaction, with a prompt and its sources. Returns the work's thread.
pub type Begin = Box<dyn FnOnce(&mut Tx, String, &Sources) -> Result<ThreadId> + Send>;

/// What the services keep in memory.
pub struct Services {
    hand_over: fn(&Context, Name) -> Result<Begin>,
    clients: providers::Clients,
}

impl Services {
    /// `hand_over` refuses a caller who may not give that agent work.
    pub fn new(hand_over: fn(&Context, Name) -> Result<Begin>) -> Self {
        Self { hand_over, clients: providers::Clients::default() }
    }
}

pub fn operations() -> Operations<Services> {
    let own = [
        notes::operations,
        tasks::operations,
        files::operations,
        contacts::operations,
        calendar::operations,
        skills::operations,
        knowledge::operations,
    ];
    let outside = [web::operations, weather::operations, video::operations, google::operations];
    own.into_iter().chain(outside).fold(memory::operations(), |all, more| all.and(more()))
}

/// What the services store that history keeps.
pub fn kinds() -> [Box<dyn Kind>; 8] {
    [
        Box::new(notes::history::NoteHistory),
        Box::new(memory::history::FactHistory),
        Box::new(tasks::history::TaskHistory),
        Box::new(calendar::history::EventHistory),
        Box::new(contacts::history::ContactHistory),
        Box::new(files::history::FileHistory),
        Box::new(skills::history::SkillHistory),
        Box::new(skills::history::ProposalHistory),
    ]
}

/// Each with the kind of job that it does.
pub fn workers(gate: &RootGate, send_reminder: calendar::SendReminder) -> [(&'static str, Worker); 5] {
    let gate = gate.clone();
    let for_documents = gate.clone();
    let for_sites = gate.clone();
    [
        (knowledge::JOB, Box::new(move |lease| Box::pin(knowledge::read_site(for_sites.clone(), lease)))),
        (
            files::documents::JOB,
            Box::new(move |lease| Box::pin(files::documents::read_next(for_documents.clone(), lease))),
        ),
        (calendar::REMINDER_JOB, Box::new(move |lease| Box::pin(calendar::remind(gate.clone(), send_reminder, lease)))),
        (<calendar::Incoming as imports::Entry>::JOB, in_one_transaction(imports::resume::<calendar::Incoming>)),
        (<contacts::Incoming as imports::Entry>::JOB, in_one_transaction(imports::resume::<contacts::Incoming>)),
    ]
}
