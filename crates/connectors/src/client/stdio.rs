//! The stdio transport: a message a line, to and from a program.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use murre_sandbox::Pipes;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};

use super::peer::{MESSAGE_BYTES, Peer};
use super::process::Process;
use super::{Fault, Target};
use crate::launch::Program;

/// Far more than is shown, so that a secret at the edge of what is shown is still whole when it is masked.
const STDERR_BYTES: usize = 48 << 10;

pub type Stderr = Arc<Mutex<VecDeque<u8>>>;

pub struct Stdio {
    peer: Arc<Peer>,
    lines: mpsc::UnboundedSender<Line>,
}

struct Line {
    text: String,
    written: oneshot::Sender<()>,
}

impl Stdio {
    /// The program runs until `peer` is closed. Its task among the target's ends when nothing of it is left.
    pub async fn start(program: &Program, peer: &Arc<Peer>, target: &Target) -> Result<Self, Fault> {
        let started = Process::start(program, &target.sandbox).await.map_err(Fault::Unsent)?;
        let (mut process, Pipes { input, output, errors }) = started;
        let stderr = target.stderr.clone();
        let (lines, to_write) = mpsc::unbounded_channel();
        let serving = peer.clone();
        target.tasks.spawn(async move {
            let draining = tokio::spawn(keep_tail(errors, stderr));
            let mut reading = std::pin::pin!(read(output, &serving));
            let cause = tokio::select! {
                cause = &mut reading => cause,
                () = write(input, to_write) => None,
                // A child of its own may hold the pipe open. What it wrote last is still to be read.
                _ = process.wait() => tokio::time::timeout(Duration::from_millis(100), &mut reading).await.ok().flatten(),
                () = serving.closed.cancelled() => Some(String::new()),
            };
            serving.finish_receiving().await;
            let cause = if cause.is_some() { cause } else { process.exit().await };
            serving.close(cause.as_deref().unwrap_or("it closed its input or output"));
            process.end().await;
            let stop_draining = draining.abort_handle();
            let _ = tokio::time::timeout(Duration::from_millis(100), draining).await;
            stop_draining.abort();
        });
        Ok(Self { peer: peer.clone(), lines })
    }

    /// A line is written whole or not at all, even if this is dropped.
    pub async fn send(&self, message: &Value) -> Result<(), Fault> {
        let (written, done) = oneshot::channel();
        let _ = self.lines.send(Line { text: murre_base::json::to_string(&message) + "\n", written });
        if done.await.is_err() {
            self.peer.closed.cancelled().await;
            return Err(Fault::Stale(self.peer.cause()));
        }
        Ok(())
    }
}

async fn write(mut input: pipe::Sender, mut lines: mpsc::UnboundedReceiver<Line>) {
    while let Some(Line { text, written }) = lines.recv().await {
        if !written.is_closed() {
            if input.write_all(text.as_bytes()).await.is_err() {
                return;
            }
            let _ = written.send(());
        }
    }
}

/// Returns a cause if it is not simply the end.
async fn read(output: pipe::Receiver, peer: &Arc<Peer>) -> Option<String> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        match (&mut output).take(MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return None,
            Ok(MESSAGE_BYTES) => return Some("it sent a message of over 32 MiB".into()),
            Ok(_) => peer.receive(line).await,
        }
    }
}

async fn keep_tail(mut errors: pipe::Receiver, tail: Stderr) {
    let mut chunk = vec![0; 8192];
    while let Ok(read @ 1..) = errors.read(&mut chunk).await {
        let mut tail = tail.lock();
        tail.extend(&chunk[..read]);
        let excess = tail.len().saturating_sub(STDERR_BYTES);
        tail.drain(..excess);
    }
}
