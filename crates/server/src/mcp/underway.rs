//! What the nodes remember of MCP clients: calls that can still be cancelled, and how much log each wants.

use std::collections::HashMap;
use std::sync::Arc;

use murre_base::wake::Signals;
use murre_gate::Hangup;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Past this many, all are forgotten. It costs them only log lines.
const LEVELS: usize = 4096;
const TOPIC: &str = "mcp";

/// A `sender` is a token and a session id.
#[derive(Clone)]
pub struct Underway(Arc<Mutex<Books>>, Signals);

/// A client's word, which may come to another node than the one that it concerns.
#[derive(Serialize, Deserialize)]
enum Wish {
    Cancel(String),
    Level(String, usize),
}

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
    pub fn new(signals: Signals) -> Self {
        Self(Arc::default(), signals)
    }

    pub fn begin(&self, sender: String, id: &Value) -> Present {
        let present = Present { underway: self.clone(), key: format!("{sender} {id}"), hangup: Hangup::default() };
        self.0.lock().calls.insert(present.key.clone(), present.hangup.clone());
        present
    }

    pub fn cancel(&self, sender: &str, id: &Value) {
        self.spread(Wish::Cancel(format!("{sender} {id}")));
    }

    pub fn set_level(&self, sender: String, level: usize) {
        self.spread(Wish::Level(sender, level));
    }

    /// Follows what clients tell the other nodes. Runs until dropped.
    pub async fn keep_up(&self) {
        let mut wishes = self.1.listen(TOPIC);
        loop {
            Wish::deserialize(&*wishes.next().await).into_iter().for_each(|wish| self.grant(wish));
        }
    }

    fn spread(&self, wish: Wish) {
        self.1.tell_others(TOPIC, &wish);
        self.grant(wish);
    }

    fn grant(&self, wish: Wish) {
        let Books { calls, levels } = &mut *self.0.lock();
        match wish {
            Wish::Cancel(key) => calls.get(&key).into_iter().for_each(Hangup::cancel),
            Wish::Level(sender, level) => {
                if levels.len() >= LEVELS {
                    levels.clear();
                }
                levels.insert(sender, level);
            }
        }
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
