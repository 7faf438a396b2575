//! An agent's calls. Its run admits each inside its own transaction, so that the journal and the record agree.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use murre_base::db::{Conn, Tx};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::admission::{Asker, Warrant};
use crate::approvals::{self, Answer, ApprovalId, Question};
use crate::audit::{self, Outcome, RecordId};
use crate::context::Books;
use crate::replies::{Receipt, Reply};
use crate::{
    Admission, Area, Context, Effect, Gate, Hazard, Level, Name, Permit, Surface, Tool, ToolPattern, Unfrozen,
};

/// A run, as the gate needs to know it. Read it afresh in the transaction that uses it.
#[derive(Clone)]
pub struct Acting {
    pub account: AccountId,
    /// From [`crate::accounts::standing`].
    pub revision: i64,
    pub zone: TimeZone,
    /// Who sent the message, as the record names them.
    pub begun_by: String,
    pub agent: Name,
    pub tools: Vec<ToolPattern>,
    /// The strictest of its own and those of the agents that handed this on.
    pub level: Level,
    /// Those agents, the first one first. Their budgets hold too.
    pub askers: Vec<Name>,
    pub may_delegate: bool,
    /// An engine does its thinking.
    pub has_engine: bool,
    pub run: RunId,
    pub thread: ThreadId,
    pub outsider: Option<Outsider>,
    pub marked: bool,
    /// False once the person has passed over one of the run's questions.
    pub may_ask: bool,
}

/// Someone outside the account whom a thread is for, as fields that grants can bind: `{"order": "A17"}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Outsider(BTreeMap<String, Value>);

impl Outsider {
    /// One whom a channel has verified, such as by `email`.
    pub fn known_by(field: &str, value: &str) -> Self {
        Self([(field.into(), value.into())].into())
    }

    /// A blank field counts as missing: sent as a filter, it could match everyone's.
    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }
}

impl TryFrom<BTreeMap<String, Value>> for Outsider {
    type Error = &'static str;

    fn try_from(fields: BTreeMap<String, Value>) -> Result<Self, &'static str> {
        let bytes: usize = fields.iter().map(|(name, value)| name.len() + value.to_string().len()).sum();
        if fields.len() > 32 || bytes > 4096 {
            Err("expected at most 32 fields and 4,096 bytes")
        } else {
            Ok(Self(fields))
        }
    }
}

/// What the journal already says of a call.
pub enum Earlier<'a> {
    Nothing,
    Asked(&'a ApprovalId),
    /// It was admitted under this seal and cut short, and it is safe to repeat.
    CutShort(&'a str),
}

/// Whether the person or an earlier result gave an address, in the run's thread.
pub type WasGiven = fn(&mut Conn, &ThreadId, &str) -> Result<bool>;

/// How a call ended.
pub struct Returned {
    /// A built-in operation's `data`, or MCP's result of a tool call.
    pub result: Result<Value>,
    pub outcome: Outcome,
    pub took: Duration,
    /// A built-in operation says that its result holds what outsiders wrote.
    pub untrusted: bool,
    receipt: Option<Receipt>,
}

impl Returned {
    /// Once the journal has it, nothing is left to repeat.
    pub fn settle(&self, tx: &mut Tx) -> Result<()> {
        self.receipt.as_ref().map_or(Ok(()), |receipt| receipt.delete(tx))
    }
}

impl Gate {
    /// The tools that the model is shown.
    pub fn offered(&self, conn: &mut Conn, acting: &Acting) -> Result<Vec<Arc<Tool>>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        let built_in = self
            .0
            .catalogue
            .for_models
            .iter()
            .filter(|tool| tool.area != Area::Engine && acting.may_use(tool) && granted.get(&tool.alias).is_none())
            .filter(|tool| tool.fault(&self.settings).is_none());
        Ok(built_in.chain(granted.tools.iter().filter(|tool| acting.may_use(tool))).cloned().collect())
    }

    /// Whether MCP clients of the account know a built-in operation or a server's tool by this name.
    pub fn is_alias(&self, conn: &mut Conn, account: &AccountId, name: &str) -> Result<bool> {
        Ok(self.0.catalogue.by_alias(name).is_some() || self.0.toolsets.now(conn, account)?.get(name).is_some())
    }

    /// The groups to connect to before the model is shown its tools.
    pub fn unfrozen(&self, conn: &mut Conn, acting: &Acting) -> Result<Vec<Unfrozen>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        let may_use = |it: &&Unfrozen| acting.tools.iter().any(|pattern| pattern.touches(&it.group));
        Ok(granted.unfrozen.iter().filter(may_use).cloned().collect())
    }

    /// The effect of the tool that the model calls `alias`, if there is one.
    pub fn effect_of(&self, conn: &mut Conn, acting: &Acting, alias: &str) -> Result<Option<Effect>> {
        Ok(self.find(conn, acting, alias)?.map(|tool| tool.effect))
    }

    /// Decides on a call, given as the model wrote it, and puts the intent, question or refusal on record.
    pub fn admit(
        &self,
        tx: &mut Tx,
        acting: &Acting,
        (alias, arguments): (&str, &str),
        earlier: Earlier,
        was_given: WasGiven,
    ) -> Result<Admission> {
        let asker = Asker::Agent(acting);
        let approval =
            if let Earlier::Asked(id) = earlier { Some(approvals::get(tx, &acting.account, id)?) } else { None };
        let warrant = match (&approval, earlier) {
            (Some(approval), _) => match approval.decision {
                None => return Ok(Admission::Waits(approval.id.clone())),
                Some(Answer::Allow | Answer::Retry) => Warrant::Yes(approval),
                Some(Answer::Happened) => return Ok(Admission::Happened),
                // The no went on record when it was given.
                Some(no) => return Ok(Admission::Refused(no.refusal(approval.kind))),
            },
            (None, Earlier::CutShort(seal)) => Warrant::Repeat(seal),
            (None, _) => Warrant::None,
        };
        let tool = self.find(tx, acting, alias)?;
        let parsed = if arguments.trim().is_empty() { Ok(json!({})) } else { serde_json::from_str(arguments) };
        let (arguments, error) = match (&tool, parsed) {
            (Some(tool), Ok(parsed)) if acting.may_use(tool) => {
                let is_hazard = acting.marked
                    && match tool.traits.hazard {
                        Some(Hazard::Address) => {
                            !was_given(tx, &acting.thread, parsed["url"].as_str().unwrap_or_default())?
                        }
                        hazard => hazard.is_some(),
                    };
                return self.judge(tx, asker, tool, parsed, (warrant, is_hazard));
            }
            (Some(tool), Err(error)) if acting.may_use(tool) => {
                (arguments.into(), Error::invalid(format!("the arguments are not JSON: {error}")))
            }
            // The model learns nothing about tools that are not its own.
            (_, parsed) => (
                parsed.unwrap_or_else(|_| arguments.into()),
                Error::new(Kind::NotFound, format!("this agent has no tool {}", quote(alias))),
            ),
        };
        self.refuse(tx, &asker.entry(&alias.replacen('_', "/", 1), tool.as_deref(), arguments), error)
    }

    /// Makes an admitted call. `place` names it within its run, so that a `local` change is made only once.
    /// Dropping the future cancels the call.
    pub async fn perform(&self, permit: Permit, place: String, events: crate::Events) -> Returned {
        let (Permit { account, acting, tool, arguments, .. }, begun) = (permit, Instant::now());
        let receipt = (tool.effect == Effect::Local).then(|| Receipt::new(&self.key, &place, &tool.name, &arguments));
        let mut untrusted = false;
        let result = async {
            let mut books = Books::default();
            if let Some(receipt) = receipt.clone() {
                if let Some(Reply::Committed(first)) = receipt.find(&self.db).await? {
                    books.replay = Some(first);
                }
                books.receipt = Some(receipt);
            }
            let cx = Context::for_agent(self, (account, acting), tool.clone(), books, Some(events));
            let (result, books) = cx.run(&arguments).await;
            untrusted = books.untrusted;
            result
        };
        let result = result.await;
        let is_refused = tool.is_built_in() && result.as_ref().is_err_and(|error| error.kind == Kind::Forbidden);
        let outcome = if is_refused { Outcome::Refused } else { Outcome::of(&tool, &result) };
        Returned { outcome, result, took: begun.elapsed(), untrusted, receipt }
    }

    /// Puts on record how a call ended.
    pub fn close(
        &self,
        tx: &mut Tx,
        account: &AccountId,
        record: &RecordId,
        outcome: Outcome,
        took: Option<Duration>,
    ) -> Result<()> {
        audit::close(&self.key, tx, account, record, outcome, took)
    }

    /// Asks the person about a call that may or may not have happened.
    pub fn doubt(
        &self,
        tx: &mut Tx,
        acting: &Acting,
        record: &RecordId,
        (seal, effect): (&str, Effect),
        cause: &str,
    ) -> Result<ApprovalId> {
        audit::close(&self.key, tx, &acting.account, record, Outcome::Unknown, None)?;
        let intent = audit::get(tx, &acting.account, record)?;
        approvals::ask(self, tx, Asker::Agent(acting), Question::unknown_outcome(self, intent, seal, effect, cause))
    }

    fn find(&self, conn: &mut Conn, acting: &Acting, alias: &str) -> Result<Option<Arc<Tool>>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        Ok(granted.get(alias).or_else(|| self.0.catalogue.by_alias(alias)).cloned())
    }
}

impl Acting {
    pub(crate) fn may_use(&self, tool: &Tool) -> bool {
        // Built-in services reach all of the account's data, which is not an outsider's.
        let is_permitted = || {
            (self.outsider.is_none() || tool.terms().is_some())
                && self.tools.iter().any(|pattern| pattern.matches(tool))
        };
        tool.surfaces.contains(&Surface::Model)
            && match tool.area {
                Area::Prompt => true,
                Area::Delegation => self.may_delegate,
                Area::Engine => self.has_engine,
                _ => is_permitted(),
            }
    }
}
