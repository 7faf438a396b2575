//! The outer end of a sandbox's pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use rustix::process::{Signal, kill_process_group};
use rustix::termios::{Winsize, tcgetpgrp, tcsetwinsize};
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

impl Size {
    pub(crate) fn apply(self, terminal: impl AsFd) -> io::Result<()> {
        Ok(tcsetwinsize(terminal, Winsize { ws_row: self.rows, ws_col: self.columns, ws_xpixel: 0, ws_ypixel: 0 })?)
    }
}

pub struct Terminal(AsyncFd<File>);

impl Terminal {
    pub(crate) fn new(master: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        #[expect(deprecated, reason = "it is unsound only for a handle that does not own its file")]
        AsyncFd::new(master.into()).map(Self)
    }

    /// 0 once no program has it open.
    pub async fn read(&self, into: &mut [u8]) -> usize {
        self.0.async_io(Interest::READABLE, |mut file| file.read(into)).await.unwrap_or(0)
    }

    pub async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.writable().await?;
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            } else if let Ok(written) = ready.try_io(|file| file.get_ref().write(bytes)) {
                bytes = &bytes[written?..];
            }
        }
        Ok(())
    }

    pub fn resize(&self, size: Size) {
        let _ = size.apply(self.0.get_ref());
    }

    /// Sends the signal of this name, without `SIG`, to the job in the foreground.
    pub fn signal(&self, name: &str) {
        let known = [
            ("HUP", Signal::HUP),
            ("INT", Signal::INT),
            ("QUIT", Signal::QUIT),
            ("KILL", Signal::KILL),
            ("USR1", Signal::USR1),
            ("USR2", Signal::USR2),
            ("TERM", Signal::TERM),
        ];
        let signal = known.into_iter().find_map(|(known, signal)| (known == name).then_some(signal));
        if let (Some(signal), Ok(group)) = (signal, tcgetpgrp(self.0.get_ref())) {
            let _ = kill_process_group(group, signal);
        }
    }
}
