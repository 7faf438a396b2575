//! The child process. It sets its limits, reads a document from its input, and writes the outcome as JSON.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use murre_base::{Error, Result};
use rustix::process::{self, Resource, Rlimit};

use crate::output::{Extent, Output, Part};
use crate::{office, pdf};

/// The argument with which `murre` is started to [`parse`] a document.
pub const PARSE: &str = "--parse-document";

/// Limit: The processor time to parse a document.
pub const PARSE_SECONDS: u64 = 30;
/// Limit: The memory to parse a document.
pub const MEMORY_BYTES: u64 = 512 << 20;

/// `extent` is the argument after [`PARSE`].
pub fn parse(extent: &OsStr) -> ExitCode {
    let outcome = prepare(extent).map_err(|error| Error::internal(format!("its parser could not begin: {error}")));
    let outcome = outcome.and_then(|(bytes, extent)| text_of(bytes, extent));
    let reply = serde_json::to_vec(&outcome).unwrap_or_default();
    let mut output = io::stdout().lock();
    output.write_all(&reply).and_then(|()| output.flush()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn prepare(extent: &OsStr) -> io::Result<(Vec<u8>, Extent)> {
    // When the machine runs out of memory or time, Murre comes first.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = process::setpriority_process(None, 5);
    let limits = [
        // The soft limit ends it with a signal of its own, which tells time from memory.
        (Resource::Cpu, PARSE_SECONDS, PARSE_SECONDS + 5),
        (Resource::Core, 0, 0),
        // It has its pipes, and can open no file or socket.
        (Resource::Nofile, 0, 0),
        #[cfg(target_os = "linux")]
        (Resource::Data, MEMORY_BYTES, MEMORY_BYTES),
    ];
    for (resource, soft, hard) in limits {
        let already = process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        process::setrlimit(resource, Rlimit { current: Some(soft.min(already)), maximum: Some(hard.min(already)) })?;
    }
    let mut bytes = Vec::new();
    io::stdin().lock().read_to_end(&mut bytes)?;
    Ok((bytes, serde_json::from_slice(extent.as_encoded_bytes())?))
}

fn text_of(bytes: Vec<u8>, extent: Extent) -> Result<Part> {
    let mut output = Output::new(extent);
    if office::is_container(&bytes) {
        office::read(&bytes, &mut output)?;
    } else {
        pdf::read(bytes, &mut output)?;
    }
    Ok(output.finish())
}
