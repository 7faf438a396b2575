//! Other people's MCP software. `scripts/test` installs it, and runs these tests with it on PATH.

mod clients;
mod servers;

use std::path::PathBuf;

use crate::*;

/// A file of `tests/peers`, where it was installed.
pub fn peer(file: &str) -> PathBuf {
    PathBuf::from(std::env::var("MURRE_TEST_PEERS").expect("scripts/test sets MURRE_TEST_PEERS")).join(file)
}
