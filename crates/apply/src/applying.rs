//! The one transaction that makes an account match a file. A plan is this same transaction, undone.

use std::collections::{HashMap, HashSet};

use murre_agent::profiles::declared as agents;
use murre_agent::schedules::declared as schedules;
use murre_base::db::{Conn, Tx};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result};
use murre_billing::budgets;
use murre_connectors::declared as servers;
use murre_gate::rules::declared as rules;
use murre_gate::{AllowedTools, Gate, TermsByTool, accounts};
use murre_store::{Author, Writer, quota};
use serde::{Deserialize, Serialize};

use crate::differences::{self, Difference};
use crate::file::{AGENTS, BUDGETS, Checked, RULES, SCHEDULES, SERVERS, budget_title};
use crate::items::{self, Item};
use crate::losses::{Before, Losses};
use crate::mistakes::{Failure, Mistakes, Place};
use crate::{Features, oversight, team};

pub struct Applying {
    pub features: Features,
    pub gate: Gate,
    pub file: Checked,
    pub plan: bool,
    pub prune: bool,
    pub by_admin: bool,
    pub author: Author,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub differences: Vec<Difference>,
    pub unlisted: Vec<String>,
    pub warnings: Vec<String>,
}

/// With what the agents' terms are checked against, which is too much work for a transaction.
pub struct Done {
    pub outcome: Outcome,
    pub granted: AllowedTools,
    pub terms_before: HashMap<String, TermsByTool>,
}

/// What the steps of one transaction gather.
pub struct Progress {
    prune: bool,
    pub mistakes: Mistakes,
    pub outcome: Outcome,
}

impl Progress {
    /// For something that the account has, and the file has not.
    pub fn leave_or_delete(
        &mut self,
        section: &'static str,
        title: String,
        delete: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.prune {
            self.outcome.unlisted.push(title);
            return Ok(());
        }
        let deleted =
            delete().map_err(|error| error.during(format!("{title} is not in the file, and cannot be pruned")));
        self.mistakes.note(Place::section(section), deleted).map(drop)
    }

    fn check(&mut self) -> Result<(), Failure> {
        std::mem::take(&mut self.mistakes).check()
    }
}

impl Applying {
    pub fn run(&self, tx: &mut Tx, account: &AccountId) -> Result<Done, Failure> {
        if self.by_admin {
            accounts::lock_several(tx)?;
        }
        accounts::lock(tx, account)?;
        let granted = self.gate.all_tools(tx, account)?;
        let before = self.items(tx, account, &granted)?;
        let held = if self.by_admin { Before::read(tx)? } else { Before::default() };
        let stored_agents = agents::Stored::all(tx, account)?;
        let store = &mut Writer::new(tx, account, self.author.clone());
        let mut progress = Progress { prune: self.prune, mistakes: Mistakes::default(), outcome: Outcome::default() };

        // Agents come first, so that those of the file have let go of a server by the time that it is pruned.
        self.agents(store, &stored_agents, &mut progress)?;
        self.servers(store.tx(), account, &mut progress)?;
        progress.check()?;

        let granted = self.gate.all_tools(store.conn(), account)?;
        self.check_agents(store.conn(), account, &mut progress)?;
        self.rules(store.tx(), account, &granted, &mut progress)?;
        self.schedules(store, &mut progress)?;
        self.budgets(store.tx(), account, &mut progress)?;
        if self.by_admin {
            self.file.team.store(&self.gate, store.tx(), account, &mut progress)?;
            self.warn_admin(store.conn(), &mut progress.outcome)?;
        }
        progress.check()?;
        let losses = Losses::since(store.conn(), held)?;
        self.check_losses(store.conn(), account, &losses, &mut progress)?;
        progress.check()?;

        store.check_quota(quota::of(&self.gate.settings))?;
        let mut outcome = progress.outcome;
        outcome.differences = differences::between(before, self.items(store.conn(), account, &granted)?);
        outcome.differences.extend(losses.into_differences());
        let terms_before = stored_agents.into_iter().map(|agent| (agent.name.to_string(), agent.terms)).collect();
        Ok(Done { outcome, granted, terms_before })
    }

    /// Of what is stored as the file says, and yet is unlikely to do what was meant.
    fn warn_admin(&self, conn: &mut Conn, outcome: &mut Outcome) -> Result<()> {
        let team = &self.file.team;
        // A file without servers is not meant to have those that it guards.
        let unlisted = if self.file.servers.is_empty() { &[][..] } else { &outcome.unlisted[..] };
        let of_requirements = oversight::warnings_of_requirements(&self.gate, conn, unlisted)?;
        outcome.warnings.extend(of_requirements);
        outcome.warnings.extend(team.warnings_of_groups(conn)?);
        for cap in team.caps.iter().flatten() {
            outcome.warnings.extend(oversight::warnings_of_cap(&self.features.runtime, cap));
        }
        Ok(())
    }

    /// A plan shows the losses that an apply would refuse.
    fn check_losses(
        &self,
        conn: &mut Conn,
        account: &AccountId,
        losses: &Losses,
        progress: &mut Progress,
    ) -> Result<()> {
        if self.prune || losses.is_empty() {
            return Ok(());
        } else if self.plan {
            progress.outcome.warnings.push("the file takes shares from members, so applying it needs --prune".into());
            return Ok(());
        }
        for (place, error) in losses.mistakes(conn, &self.file.team, account)? {
            progress.mistakes.add(place, error);
        }
        Ok(())
    }

    fn items(&self, conn: &mut Conn, account: &AccountId, granted: &AllowedTools) -> Result<Vec<Item>> {
        let mut all = items::of_account(&self.features, &self.gate, conn, account, granted)?;
        if self.by_admin {
            all.extend(team::items(&self.gate, conn, account)?);
        }
        Ok(all)
    }

    fn agents(&self, store: &mut Writer, stored: &[agents::Stored], progress: &mut Progress) -> Result<(), Failure> {
        let runtime = &self.features.runtime;
        let listed: HashSet<&str> = self.file.agents.iter().map(|agent| &**agent.name()).collect();
        for agent in stored.iter().filter(|agent| agent.can_be_deleted() && !listed.contains(&*agent.name)) {
            let title = format!("agent {}", agent.name);
            progress.leave_or_delete(AGENTS, title, || agents::delete(runtime, store, &agent.name).map(drop))?;
        }
        for (place, agent) in self.file.agents.iter().enumerate() {
            progress.mistakes.note(Place::of(AGENTS, place), agent.make(runtime, store))?;
        }
        progress.check()?;
        for (place, agent) in self.file.agents.iter().enumerate() {
            progress.mistakes.note(Place::of(AGENTS, place), agent.store(store))?;
        }
        Ok(())
    }

    fn servers(&self, tx: &mut Tx, account: &AccountId, progress: &mut Progress) -> Result<()> {
        let connectors = &self.features.connectors;
        for servers::Stored { name, .. } in servers::Stored::all(connectors, tx, account)? {
            if self.file.servers.iter().all(|server| server.name() != name) {
                let title = format!("server {name}");
                progress.leave_or_delete(SERVERS, title, || servers::delete(connectors, tx, account, &name))?;
            }
        }
        for (place, server) in self.file.servers.iter().enumerate() {
            let stored = server.store(connectors, tx, account, self.by_admin);
            if let Some(servers::Remarks { unlisted, warning }) =
                progress.mistakes.note(Place::of(SERVERS, place), stored)?
            {
                progress.outcome.unlisted.extend(unlisted);
                progress.outcome.warnings.extend(warning.map(|warning| format!("server {}: {warning}", server.name())));
            }
        }
        Ok(())
    }

    /// A server that is deleted is taken out of every agent. If the file still named it, every apply would put it back.
    fn check_agents(&self, conn: &mut Conn, account: &AccountId, progress: &mut Progress) -> Result<()> {
        for (place, agent) in self.file.agents.iter().enumerate() {
            let capped = agent.warnings.iter().map(|warning| format!("agent {}: {warning}", agent.name()));
            progress.outcome.warnings.extend(capped);
            if self.prune && !agent.is_stored(conn, account)? {
                let message = format!("the `tools` or `terms` of {} name a server that is pruned", quote(agent.name()));
                progress.mistakes.add(Place::of(AGENTS, place), Error::invalid(message));
            }
        }
        let mut seen = HashSet::new();
        let patterns = self.file.agents.iter().flat_map(agents::Checked::tools);
        let patterns: Vec<_> = patterns.filter(|pattern| seen.insert(pattern.as_str().to_owned())).cloned().collect();
        progress.outcome.warnings.extend(self.gate.warnings_of(conn, account, &patterns)?);
        Ok(())
    }

    fn rules(&self, tx: &mut Tx, account: &AccountId, granted: &AllowedTools, progress: &mut Progress) -> Result<()> {
        let mut checked = rules::Checked::of(&self.gate, tx, account, granted, &self.file.rules)?;
        for (place, error) in checked.mistakes.drain(..) {
            progress.mistakes.add(Place::of(RULES, place), error);
        }
        let stored = checked.store(tx, account, &self.author.caller);
        for rule in progress.mistakes.note(Place::section(RULES), stored)?.unwrap_or_default() {
            progress.leave_or_delete(RULES, format!("rule of {} ({})", rule.title(), rule.id), || rule.delete(tx))?;
        }
        Ok(())
    }

    fn schedules(&self, store: &mut Writer, progress: &mut Progress) -> Result<()> {
        let listed: HashSet<&str> = self.file.schedules.iter().map(|schedule| &**schedule.name()).collect();
        let mut stored = HashMap::new();
        for schedule in schedules::Stored::lock(store)? {
            if listed.contains(schedule.name.as_str()) {
                stored.insert(schedule.name.clone(), schedule);
            } else {
                progress
                    .leave_or_delete(SCHEDULES, format!("schedule {}", schedule.name), || schedule.delete(store))?;
            }
        }
        for (place, schedule) in self.file.schedules.iter().enumerate() {
            let storing = schedule.store(store, stored.remove(&**schedule.name()));
            progress.mistakes.note(Place::of(SCHEDULES, place), storing)?;
        }
        Ok(())
    }

    fn budgets(&self, tx: &mut Tx, account: &AccountId, progress: &mut Progress) -> Result<()> {
        for stored in budgets::own(tx, account)? {
            if self.file.budgets.iter().all(|budget| budget.agent != stored.agent) {
                let agent = stored.agent.as_ref();
                progress
                    .leave_or_delete(BUDGETS, budget_title(agent), || budgets::remove(tx, account, agent, false))?;
            }
        }
        for (place, budget) in self.file.budgets.iter().enumerate() {
            progress.mistakes.note(Place::of(BUDGETS, place), budget.store(&self.gate, tx, account))?;
        }
        Ok(())
    }
}
