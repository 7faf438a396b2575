//! The log of `murre serve`: text for a person, or JSON for a collector.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use murre_base::text::shorten;
use murre_base::{Error, Result};
use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::environment;

const LOG_LINES: usize = 500;
const LINE_CHARS: usize = 2000;

/// Writes to stderr, and keeps the newest lines.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<String>>>);

impl Log {
    /// From now on, the process logs here. JSON also has a line for each model call, tool call and settled run.
    pub fn install(&self) -> Result<()> {
        let log = self.clone();
        let lines =
            tracing_subscriber::fmt().with_writer(move || log.clone()).with_target(false).log_internal_errors(false);
        match environment::text("MURRE_LOG_FORMAT").map(|format| format.to_lowercase()).as_deref() {
            None | Some("text") => lines.init(),
            Some("json") => {
                // Libraries' debug lines can quote requests.
                let own = Targets::new().with_default(Level::INFO).with_target("murre_agent", Level::DEBUG);
                lines.json().flatten_event(true).with_max_level(Level::DEBUG).finish().with(own).init();
            }
            Some(_) => return Err(Error::invalid("MURRE_LOG_FORMAT: expected text or json")),
        }
        Ok(())
    }

    pub fn lines(&self) -> VecDeque<String> {
        self.0.lock().clone()
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = self.0.lock();
        if lines.len() == LOG_LINES {
            lines.pop_front();
        }
        lines.push_back(shorten(String::from_utf8_lossy(line).trim_end(), LINE_CHARS).into());
        io::stderr().write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
