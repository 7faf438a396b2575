//! Murre in your own program: agents with tools that are Rust functions, served to MCP clients.
//!
//! Every call passes the same gate, and every run has the same journal and audit record, as under `murre serve`. With
//! `MURRE_DATA` set to the program's data folder, the `murre` command works on it: `murre approval list` shows what
//! waits for a person. The model and its key come from the environment, such as `MURRE_MODEL` and `OPENAI_API_KEY`.
//!
//! ```no_run
#![doc = include_str!("../examples/stdio.rs")]
//! ```
#![warn(missing_docs)]

mod bridge;
mod cli;
mod destination;
mod environment;
mod folder;
mod instance;
mod library;
mod typed;

pub use library::{Agent, Effect, Enrolment, Error, Expose, Level, Murre, Serve, Tool};

/// For the binary of this package, and no part of the library.
#[doc(hidden)]
pub use cli::main as command_line;
