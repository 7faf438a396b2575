//! What comes by a channel, with no token: the channel says who sent it, and the gate keeps the record.

use std::time::Duration;

use murre_base::db::Tx;
use murre_base::{AccountId, Error, Result, ThreadId};
use serde_json::Value;

use crate::Gate;
use crate::audit::{self, Entry, Outcome};

pub struct Arrival<'a> {
    pub account: &'a AccountId,
    /// As the record names them.
    pub sender: &'a str,
    /// As `group/verb`.
    pub deed: &'a str,
    /// They are erased with the `thread`.
    pub arguments: Value,
    pub thread: Option<&'a ThreadId>,
}

impl Gate {
    /// In the transaction that stores it. With a `refusal`, it was kept from the agent that it was for.
    pub fn record_arrival(&self, tx: &mut Tx, arrival: Arrival, refusal: Option<&Error>) -> Result<()> {
        let Arrival { account, sender, deed, arguments, thread } = arrival;
        let entry = Entry::bare(account.clone(), sender.into(), deed, arguments);
        match refusal {
            Some(error) => audit::refuse(&self.key, tx, &entry, thread, error),
            None => audit::report(&self.key, tx, &entry, thread, Outcome::Ok, Duration::ZERO),
        }
    }
}
