//! What passes between a transaction and the work outside it.

use std::sync::Arc;
use std::time::Duration;

use murre_base::jobs::Lease;
use murre_base::wake::Listener;
use murre_base::{AccountId, RunId};
use murre_gate::{Gate, Name, Permit, Precheck, Prechecked, Returned, Sought, Tool, Unfrozen};
use serde_json::{Map, Value};

use super::answer;
use super::think::{ModelCall, ModelRequest};
use super::transcribe::{Transcription, TranscriptionRequest};
use crate::Runtime;
use crate::model::Engine;
use crate::prompt::Past;
use crate::runs::journal::Journal;

/// One thread's job, with all that it works with.
pub struct Driver {
    pub runtime: Runtime,
    pub gate: Gate,
    pub lease: Lease,
}

/// What the driver did, for the run that had `seq` events.
pub struct Performed {
    pub run: RunId,
    pub agent: Name,
    pub askers: Vec<Name>,
    pub seq: u32,
    pub took: Duration,
    pub result: ActionResult,
    /// The places of its `local` calls, which keep their results for a repeat.
    pub local_calls: Vec<String>,
    pub may_have_reserved: bool,
}

pub enum ActionResult {
    Model(Box<ModelCall>),
    Calls(Vec<Called>),
    Transcription(Box<Transcription>),
}

pub struct Called {
    pub call: usize,
    pub tool: Arc<Tool>,
    pub returned: Returned,
}

/// What the driver is to do.
pub enum Action {
    Think(Box<ModelRequest>),
    Call(Vec<(usize, Permit)>),
    Transcribe(TranscriptionRequest),
    /// Check calls' arguments, or an answer, which is too much work for a transaction.
    Check(Vec<Precheck>),
    CheckAnswer(Map<String, Value>),
    /// Look for these values' origins in a long thread.
    Trace(Vec<Sought>),
    /// Make the first connection to servers whose tools are not frozen yet.
    Connect(Vec<Unfrozen>),
    /// Wait until other runs' model calls have ended.
    Wait(Listener<AccountId, ()>),
    /// Wait for a person or for delegates, and keep the job: the run's engine is on this node.
    Linger(Arc<dyn Engine>),
}

/// The run that a driver is at. But for an engine, it only saves reading the journal again.
pub struct Current {
    pub journal: Journal,
    pub history: Option<Arc<Past>>,
    pub has_connected: bool,
    /// Some of a budget, for a model call. A process before this one may have, for a run that is read from its journal.
    pub may_have_reserved: bool,
    /// Its thread had no other run to do. One that comes later queues the job again.
    pub is_alone: bool,
    /// An outside caller waits for its answer.
    pub serves_caller: bool,
    /// Of the latest reply's calls, or of its answer.
    pub prechecked: Prechecked,
    pub fit: Option<answer::Fit>,
    /// It ends with this.
    pub engine: Option<Arc<dyn Engine>>,
}

impl From<Journal> for Current {
    fn from(journal: Journal) -> Self {
        Self {
            journal,
            history: None,
            has_connected: false,
            may_have_reserved: true,
            is_alone: false,
            serves_caller: false,
            prechecked: Prechecked::default(),
            fit: None,
            engine: None,
        }
    }
}

/// Why a transaction goes no further with a run.
pub enum Stop {
    Perform(Action),
    /// For a person, or for its delegates.
    Wait,
    /// Another member of its room takes over.
    NextSpeaker,
    /// The account is paused, or this node is stopping.
    Hold,
    Over,
}
