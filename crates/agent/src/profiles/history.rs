//! Agents, as history shows them and puts them back.

use jiff::tz::TimeZone;
use murre_base::text::quote;
use murre_base::{Error, Result};
use murre_store::{Description, Kind, Snapshot, Table, Writer};
use serde_json::Value;

use super::agents::{AGENTS, check_deletable, forget};
use crate::agents::{self, Agent, FIELDS, TABLE, in_words, versions};
use crate::{Runtime, schedules};

pub struct AgentHistory(pub Runtime);

impl Kind for AgentHistory {
    fn table(&self) -> &'static Table {
        &TABLE
    }

    fn describe(&self, row: &Snapshot, _: &TimeZone) -> Result<Description> {
        let profile: Value = serde_json::to_value(row.json::<Agent>("profile")?)?;
        let fields = FIELDS.into_iter().map(|name| (name, in_words(&profile[name]))).collect();
        Ok(Description { title: row.get("name")?, fields })
    }

    /// An earlier version may be a wider one.
    fn is_persons_alone(&self) -> bool {
        true
    }

    fn check(&self, store: &mut Writer, from: Option<&Snapshot>, to: Option<&Snapshot>) -> Result<()> {
        if let Some(row) = to {
            for name in row.json::<Agent>("profile")?.delegates {
                if !store.ask(|conn, account| agents::exists(conn, account, &name))? {
                    return Err(Error::conflict(format!(
                        "it hands work to the agent {}, which was deleted later",
                        quote(&name)
                    ))
                    .hint("nothing was undone; bring that one back first"));
                }
            }
        } else if let Some(row) = from {
            let agent: Agent = row.json("profile")?;
            check_deletable(store, &agent)?;
            let is_delegate = store.ask(agents::stored)?.iter().any(|other| other.delegates.contains(&agent.name));
            if is_delegate || store.ask(|conn, account| schedules::has_any_on(conn, account, &agent.name))? {
                return Err(Error::conflict(format!(
                    "another agent or a schedule gives work to the agent {}",
                    quote(&agent.name)
                ))
                .hint("end that first, or delete the agent"));
            }
        }
        Ok(())
    }

    fn follow(&self, store: &mut Writer, from: Option<&Snapshot>, to: Option<&Snapshot>) -> Result<()> {
        store.apply(murre_gate::accounts::revise)?;
        match (from, to) {
            (Some(gone), None) => {
                let name = gone.get("name")?;
                forget(&self.0, store, &name, &super::agents::deleted(&name))?;
                super::sharing::follow(&self.0, store, &name)
            }
            (_, Some(row)) => {
                let name = row.get("name")?;
                super::sharing::follow(&self.0, store, &name)?;
                let now = store.now();
                store.apply(|tx, account| versions::keep_present(tx, account, &name, Some(now)))
            }
            (None, None) => Ok(()),
        }
    }

    fn check_count(&self, store: &mut Writer, more: u32) -> Result<()> {
        store.check_room(&TABLE, AGENTS, more)
    }
}
