//! Servers as other apps write them down: importing a pasted configuration, exporting one, and config.json.

pub mod document;
mod entry;
mod export;
mod file;
mod import;

pub use export::Export;
pub use file::problems;
pub use import::Import;
