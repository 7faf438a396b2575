//! Model providers: each wire format, and which settings make a model of a name.
//!
//! It knows nothing of runs, threads or the gate's decisions. It makes one request at a time; the run retries.

mod anthropic;
mod chat;
mod endpoint;
mod gemini;
mod listing;
mod model;
mod operations;
mod providers;
mod schema;

pub use operations::operations;
pub use providers::{PROVIDERS, Provider, Providers, settings};
