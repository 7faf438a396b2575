//! The check that both roads end in: do the arguments fit, must a person say yes, and the intent on record.

use std::sync::Arc;

use murre_base::db::Tx;
use murre_base::{AccountId, Error, Result};
use serde_json::Value;

use crate::approvals::{self, Approval, ApprovalId, Question};
use crate::audit::{self, Entry, RecordId};
use crate::decision::{Situation, Verdict, decide};
use crate::tokens::Bearer;
use crate::{Acting, Area, Gate, Level, Tool, caps, credits, masking};

pub enum Admission {
    /// The intent is on record. Make the call once the transaction has committed.
    Runs(Permit),
    Waits(ApprovalId),
    /// The refusal is on record.
    Refused(Error),
    /// The person says that the call, whose outcome was unknown, has already happened.
    Happened,
}

/// The right to make one call, once.
pub struct Permit {
    pub(crate) account: AccountId,
    /// For an agent's call of a built-in operation.
    pub(crate) acting: Option<Box<Acting>>,
    pub(crate) tool: Arc<Tool>,
    pub(crate) arguments: Value,
    pub(crate) record: RecordId,
}

impl Permit {
    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    pub fn record(&self) -> &RecordId {
        &self.record
    }

    pub fn seal(&self) -> &str {
        &self.tool.seal
    }

    /// Whether what it returns marks the thread.
    pub fn is_untrusted(&self) -> bool {
        self.tool.terms().is_some_and(|terms| terms.untrusted)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Asker<'a> {
    Bearer(&'a Bearer),
    Agent(&'a Acting),
}

/// Why a call may need no new decision.
pub(crate) enum Warrant<'a> {
    None,
    /// A person's yes. It counts only for the very call that was shown.
    Yes(&'a Approval),
    /// It was admitted under this seal, and cut short before it could change anything.
    Repeat(&'a str),
}

impl<'a> Asker<'a> {
    pub fn account(self) -> &'a AccountId {
        match self {
            Asker::Bearer(bearer) => &bearer.account,
            Asker::Agent(acting) => &acting.account,
        }
    }

    pub fn acting(self) -> Option<&'a Acting> {
        if let Asker::Agent(acting) = self { Some(acting) } else { None }
    }

    /// The record of a call to `name`, which may be no tool at all.
    pub fn entry(self, name: &str, tool: Option<&Tool>, arguments: Value) -> Entry {
        let acting = self.acting();
        let built_in = tool.filter(|tool| tool.terms().is_none());
        Entry {
            account: self.account().clone(),
            caller: match self {
                Asker::Bearer(bearer) => bearer.label(),
                Asker::Agent(acting) => acting.begun_by.clone(),
            },
            on_behalf_of: acting.and_then(|acting| acting.outsider.clone()),
            agent: acting.map(|acting| acting.agent.clone()),
            run: acting.map(|acting| acting.run.clone()),
            thread: acting.map(|acting| acting.thread.clone()),
            tool: tool.map_or(name, |tool| &tool.name).into(),
            digest: tool.map(|tool| tool.digest.clone()),
            arguments: if let Some(tool) = built_in { masking::mask(arguments, &tool.input) } else { arguments },
            approver: None,
        }
    }
}

impl Gate {
    pub(crate) fn judge(
        &self,
        tx: &mut Tx,
        asker: Asker,
        tool: &Arc<Tool>,
        mut arguments: Value,
        (warrant, is_hazard): (Warrant, bool),
    ) -> Result<Admission> {
        let (account, acting) = (asker.account(), asker.acting());
        let fits = tool.prepare(&mut arguments, acting.and_then(|acting| acting.outsider.as_ref()));
        let mut entry = asker.entry(&tool.name, Some(tool), arguments.clone());
        if let Err(error) = fits {
            return self.refuse(tx, &entry, error);
        }
        let repeated = matches!(warrant, Warrant::Repeat(seal) if seal == tool.seal);
        let charge = tool.terms().and_then(|terms| terms.daily.as_ref()).filter(|_| !repeated);
        let charge = charge.map(|daily| caps::weigh(tx, account, &tool.name, daily, &arguments)).transpose()?;
        let price = self.price_of(tx, account, tool)?.filter(|_| !repeated);
        if let Some(price) = price
            && let free = credits::purse(tx, account, acting.map(|acting| &acting.run))?.free
            && free < price
        {
            return self.refuse(tx, &entry, credits::too_few(&tool.name, free));
        }
        match warrant {
            Warrant::Yes(approval) if approvals::spend(self, tx, approval, tool, &arguments)? => {
                entry.approver = approval.approver.clone();
            }
            _ if repeated => {}
            _ => {
                let mut situation = situation(asker, tool, charge.as_ref().is_some_and(|charge| charge.past_cap));
                situation.effect = tool.effect_with(&arguments, tx, account)?;
                situation.hazard = tool.traits.hazard.filter(|_| is_hazard);
                let mut remembered = None;
                if let (Some(acting), Verdict::Asks(_)) = (acting, decide(situation)) {
                    remembered = approvals::remembered::approver(tx, acting, tool)?;
                    situation.remembered = remembered.is_some();
                }
                match decide(situation) {
                    Verdict::Runs => {}
                    Verdict::RunsAsRemembered => entry.approver = remembered.map(|who| format!("{who}, remembered")),
                    Verdict::Asks(_) if acting.is_some_and(|acting| !acting.may_ask) => {
                        let error =
                            Error::forbidden("the call needs a yes, and the person has sent a new message instead");
                        return self.refuse(tx, &entry, error);
                    }
                    Verdict::Asks(why) => {
                        let question =
                            Question::call(self, entry, (tool, situation.effect), &arguments, why.explain(situation));
                        return approvals::ask(self, tx, asker, question).map(Admission::Waits);
                    }
                }
            }
        }
        charge.map_or(Ok(()), |charge| charge.count(tx))?;
        let record = audit::open(&self.key, tx, &entry)?;
        if let Some(price) = price {
            credits::post(tx, account, (credits::Reason::Operation, -price), &tool.name, Some(&record))?;
        }
        let acting = acting.filter(|_| tool.is_built_in()).cloned().map(Box::new);
        Ok(Admission::Runs(Permit { account: account.clone(), acting, tool: tool.clone(), arguments, record }))
    }

    pub(crate) fn refuse(&self, tx: &mut Tx, entry: &Entry, error: Error) -> Result<Admission> {
        audit::refuse(&self.key, tx, entry, None, &error)?;
        Ok(Admission::Refused(error))
    }
}

fn situation(asker: Asker, tool: &Tool, past_cap: bool) -> Situation {
    let acting = asker.acting();
    Situation {
        effect: tool.effect,
        level: acting
            .filter(|_| tool.area != Area::Prompt && !tool.traits.is_thinking)
            .map_or(Level::Full, |acting| acting.level),
        by_person: matches!(asker, Asker::Bearer(bearer) if bearer.is_person()),
        marked: acting.is_some_and(|acting| acting.marked),
        outsider: acting.is_some_and(|acting| acting.outsider.is_some()),
        bound: tool.terms().is_some_and(|terms| !terms.bind.is_empty()),
        hazard: None,
        remembered: false,
        past_cap,
    }
}
