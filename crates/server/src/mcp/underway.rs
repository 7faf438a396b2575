//! What this node remembers of its MCP clients: calls that can still be cancelled, and how much log each wants.

use std::collections::HashMap;
use std::sync::Arc;

use murre_gate::Hangup;
use parking_lot::Mutex;
use serde_json::Value;

/// Past this many, all are forgotten. It costs them only log lines.
const LEVELS: usize = 4096;

/// A `sender` is a token and a session id.
#[derive(Clone, Default)]
pub struct Underway(Arc<Mutex<Books>>);

#[derive(Default)]
struct Books {
    calls: HashMap<String, Hangup>,
    levels: HashMap<String, usize>,
}

/// Held while the client waits for its answer.
pub struct Present {
    underway: Underway,
    key: String,
    pub hangup: Hangup,
}

impl Underway {
    pub fn begin(&self, sender: String, id: &Value) -> Present {
        let present = Present { underway: self.clone(), key: format!("{sender} {id}"), hangup: Hangup::default() };
        self.0.lock().calls.insert(present.key.clone(), present.hangup.clone());
        present
    }

    pub fn cancel(&self, sender: &str, id: &Value) {
        self.0.lock().calls.get(&format!("{sender} {id}")).inspect(|hangup| hangup.cancel());
    }

    pub fn set_level(&self, sender: String, level: usize) {
        let levels = &mut self.0.lock().levels;
        if levels.len() >= LEVELS {
            levels.clear();
        }
        levels.insert(sender, level);
    }

    pub fn level(&self, sender: &str) -> Option<usize> {
        self.0.lock().levels.get(sender).copied()
    }
}

impl Drop for Present {
    fn drop(&mut self) {
        self.hangup.leave();
        self.underway.0.lock().calls.remove(&self.key);
    }
}
