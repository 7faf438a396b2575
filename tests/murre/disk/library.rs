//! Building `faults.c`, loading it into a server, and giving it orders.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use murre_testkit::until;
use rustix::io::Errno;

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Write = 1,
    Sync = 2,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub kind: Kind,
    pub error: Errno,
    /// Every later write and sync fails too.
    pub lasts: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {}, {}", self.kind, self.error, if self.lasts { "until a restart" } else { "once" })
    }
}

/// Returns the library's path.
pub fn build(folder: &Path) -> PathBuf {
    let library = folder.join("faults.so");
    let mut cc = std::process::Command::new("cc");
    cc.args(["-shared", "-fPIC", "tests/murre/disk/faults.c", "-ldl", "-o"]).arg(&library);
    assert!(cc.status().unwrap().success());
    library
}

/// The file of orders that the library maps.
pub struct Disk(File);

const FAILURES_AT: u64 = 24;
const KIND_AT: u64 = 32;
const CALLS_AT: u64 = 40;
const ORDERS_BYTES: u64 = 48;
const QUIET: Duration = Duration::from_millis(100);

impl Disk {
    /// From the server's next start on.
    pub fn under(murre: &mut Murre, library: &Path) -> Self {
        let path = murre.home.path().join("disk");
        std::fs::DirBuilder::new().mode(0o700).create(murre.data()).unwrap();
        murre.set("LD_PRELOAD", library.display()).set("DISK_FAULTS_FILE", path.display());
        let file = File::options().read(true).write(true).create_new(true).open(path).unwrap();
        file.set_len(ORDERS_BYTES).unwrap();
        Self(file)
    }

    /// Waits until the upkeep that follows a start has stopped writing, so that the next calls are a turn's own.
    pub async fn quiet(&self) {
        until("the disk is quiet", async || {
            let calls = self.number_at(CALLS_AT);
            tokio::time::sleep(QUIET).await;
            self.number_at(CALLS_AT) == calls
        })
        .await;
    }

    /// Fails the call of that kind at this `place` from now, where the next one is 1.
    pub fn fail(&self, fault: Fault, place: u32) {
        let orders: [i64; 4] = [place.into(), fault.error.raw_os_error().into(), fault.lasts.into(), 0];
        self.0.write_all_at(orders.map(i64::to_ne_bytes).as_flattened(), 0).unwrap();
        self.0.write_all_at(&(fault.kind as i64).to_ne_bytes(), KIND_AT).unwrap();
    }

    pub fn mend(&self) {
        self.0.write_all_at(&0_i64.to_ne_bytes(), KIND_AT).unwrap();
    }

    pub fn has_failed(&self) -> bool {
        self.number_at(FAILURES_AT) > 0
    }

    fn number_at(&self, offset: u64) -> i64 {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, offset).unwrap();
        i64::from_ne_bytes(bytes)
    }
}
