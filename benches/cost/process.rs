//! What Linux says of a server's process.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{DirEntry, read_dir, read_to_string};

use murre_testkit::Murre;

/// A whole process's CPU time is counted in ticks of this length.
const TICK_MS: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn of(murre: &Murre) -> Self {
        Self(murre.pid().as_raw_nonzero().get().unsigned_abs())
    }

    pub fn cpu(self) -> Cpu {
        let of_thread = |thread: DirEntry| {
            let line = read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), line.split(' ').next()?.parse::<f64>().ok()? / 1e6))
        };
        Cpu {
            by_thread: read_dir(self.path("task")).unwrap().flatten().filter_map(of_thread).collect(),
            in_all: stat(&self.path("stat"))[11..13].iter().map(|ticks| ticks.parse::<f64>().unwrap() * TICK_MS).sum(),
        }
    }

    pub fn field(self, file: &str, name: &str) -> f64 {
        let all = read_to_string(self.path(file)).unwrap();
        all.split_once(&format!("{name}:")).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Without pages of the program and its libraries, which the kernel can drop.
    pub fn own_mb(self) -> f64 {
        self.field("status", "RssAnon") / 1024.0
    }

    /// The largest that its resident set has been.
    pub fn peak_mb(self) -> f64 {
        self.field("status", "VmHWM") / 1024.0
    }

    pub fn open_files(self) -> usize {
        read_dir(self.path("fd")).unwrap().count()
    }

    /// Its children, and theirs. Those that are dead and not reaped count too.
    pub fn descendants(self) -> usize {
        let pids = read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let parents: Vec<_> =
            pids.filter_map(|pid| Some((stat(&format!("/proc/{pid}/stat")).get(1)?.clone(), pid))).collect();
        let mut found = vec![self.0.to_string()];
        let mut looked_at = 0;
        while let Some(next) = found.get(looked_at).cloned() {
            found.extend(parents.iter().filter(|(parent, _)| *parent == next).map(|(_, pid)| pid.clone()));
            looked_at += 1;
        }
        found.len() - 1
    }

    fn path(self, file: &str) -> String {
        format!("/proc/{}/{file}", self.0)
    }
}

/// Milliseconds so far, in the kernel and out of it, without child processes.
pub struct Cpu {
    /// Exact, but a thread that has ended is not among them.
    by_thread: HashMap<OsString, f64>,
    /// The sum of two counts of whole ticks.
    in_all: f64,
}

impl Cpu {
    pub fn ms_since(&self, earlier: &Self) -> f64 {
        let by_threads = self.by_thread.iter().map(|(thread, ms)| ms - earlier.by_thread.get(thread).unwrap_or(&0.0));
        by_threads.sum::<f64>().max(self.in_all - earlier.in_all - 2.0 * TICK_MS)
    }
}

/// The fields of a process's `stat` after its name.
fn stat(path: &str) -> Vec<String> {
    let line = read_to_string(path).unwrap_or_default();
    line.rsplit_once(") ").unwrap_or_default().1.split(' ').map(String::from).collect()
}
