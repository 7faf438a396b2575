//! Starts the child that parses one document, and says in words how it ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use murre_base::{Error, Kind, Result, pool};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::child::{MEMORY_BYTES, PARSE, PARSE_SECONDS};
use crate::output::{Extent, Part};
use crate::{damaged, too_large};

/// More than the longest text and the most images that are ever asked for.
const REPLY_BYTES: u64 = 40 << 20;
/// Limit: The wait for a document's parser on a busy machine.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

static IS_MURRE: AtomicBool = AtomicBool::new(false);

/// Says that this program calls [`parse`](crate::parse) when it is started with [`PARSE`]. A program that embeds
/// Murre does not, and is never started a second time.
pub fn allow_child_processes() {
    IS_MURRE.store(true, Ordering::Relaxed);
}

/// Dropping this future ends the child.
pub async fn run(bytes: Vec<u8>, extent: Extent) -> Result<Part> {
    if !IS_MURRE.load(Ordering::Relaxed) {
        return Err(Error::conflict("a program that embeds Murre cannot parse documents").hint("send it as text"));
    }
    // Only processor time says something about the file. The child yields to all other work.
    let ended = tokio::time::timeout(PATIENCE, exchange(bytes, extent)).await;
    let (status, reply) = ended
        .map_err(|_| Error::new(Kind::RateLimited, "this machine is too busy to parse it").retry_after(60))?
        .map_err(|error| Error::internal(format!("its parser could not be run: {error}")))?;
    if status.signal() == Some(Signal::XCPU.as_raw()) {
        return Err(too_large(format!("parsing it takes over {PARSE_SECONDS} seconds")));
    }
    // An allocation that fails aborts the process, as a full stack does. A panic is an exit.
    if status.signal().is_some() {
        return Err(too_large(format!(
            "parsing it takes over {} MiB of memory, or it nests too deeply",
            MEMORY_BYTES >> 20
        )));
    }
    pool::blocking(move || serde_json::from_slice::<Result<Part>>(&reply).map_err(|_| damaged("its parser gave up"))?)
        .await
}

async fn exchange(bytes: Vec<u8>, extent: Extent) -> io::Result<(ExitStatus, Vec<u8>)> {
    // On Linux this stays the running program, even once an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut child = Command::new(program)
        .arg0("murre")
        .arg(PARSE)
        .arg(serde_json::to_string(&extent)?)
        .env_clear()
        // The allocator would reserve a gigabyte before the limit is set, and all of that could then be used.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    // The child reads all before it writes. If it ends sooner, its status says why.
    let _ = input.write_all(&bytes).await;
    drop((input, bytes));
    let mut reply = Vec::new();
    output.take(REPLY_BYTES).read_to_end(&mut reply).await?;
    Ok((child.wait().await?, reply))
}
