//! An agent's calls. Its run admits each inside its own transaction, so that the journal and the record agree.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use murre_base::db::{Conn, Tx};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId};
use murre_policy::{AgentTerms, Ground, OnLimit, Verdict, Why};
use serde_json::{Value, json};

use crate::approvals::{self, Answer, Approval, ApprovalId, Question};
use crate::audit::{self, Outcome, RecordId};
use crate::context::CallState;
use crate::facts::{Checked, Judgement};
use crate::permit::{Asker, Precedent};
use crate::replies::{Receipt, Reply};
use crate::rules::RuleId;
use crate::toolset::Toolset;
use crate::{
    Admission, Area, Context, Effect, Facts, Gate, Hazard, Level, Name, Outsider, Permit, Prechecked, Sources, Surface,
    Terms, Tool, ToolPattern, Unfrozen, api_only, caps,
};

/// An agent's own terms, by the names of their tools.
pub type TermsByTool = Arc<BTreeMap<String, AgentTerms>>;

/// A run, as the gate needs to know it. Read it afresh in the transaction that uses it.
#[derive(Clone)]
pub struct ActingRun {
    pub account: AccountId,
    /// From [`crate::accounts::standing`].
    pub revision: i64,
    pub zone: TimeZone,
    /// Who sent the message, as the record names them.
    pub begun_by: String,
    pub agent: Name,
    pub tools: Vec<ToolPattern>,
    pub terms: TermsByTool,
    /// The names of the tools that features have given to this agent.
    pub given: Vec<&'static str>,
    /// In a rehearsal, these take the place of the tools of the same names.
    pub redefined: Vec<Arc<Tool>>,
    /// The strictest of its own and those of the agents that handed this on.
    pub level: Level,
    /// Those agents, the first one first. Their budgets hold too.
    pub askers: Vec<Name>,
    pub may_delegate: bool,
    pub may_hand_over: bool,
    /// An engine does its thinking.
    pub has_engine: bool,
    pub run: RunId,
    /// For a delegate: the run that began it all.
    pub root: Option<RunId>,
    pub thread: ThreadId,
    pub outsider: Option<Outsider>,
    /// The address of the verified sender who began the thread.
    pub sender: Option<String>,
    /// Of all that its model has been shown.
    pub sources: Sources,
    /// One for each of its calls that a rule has covered.
    pub rule_uses: Vec<RuleId>,
    /// The aliases of the servers' tools that have given it a result.
    pub answered_by: Vec<String>,
    /// False once the person has passed over one of the run's questions.
    pub may_ask: bool,
    /// It, or a run that handed work to it, is back from a backup, and may have gone on since that was taken.
    pub was_restored: bool,
    pub prechecked: Prechecked,
}

/// What a feature adds to the prompts of an account's own runs. It is kept until the account's revision changes.
#[derive(Clone)]
pub struct PromptSection {
    pub text: String,
    /// Only an agent that may use this tool, as `group/verb`, is shown it.
    pub for_tool: Option<&'static str>,
    /// It is for this agent alone, whoever asks it, and gives it that tool.
    pub for_agent: Option<Name>,
    /// The service whose items it lists after its text. With nothing to say of them, it is left out.
    pub list_of: Option<&'static str>,
    pub lines: Arc<[PromptLine]>,
}

/// One of a service's items, which a model knows if it is still shown the result of the call that saved it.
pub struct PromptLine {
    pub text: String,
    /// The `id` and the `version` that such a result has.
    pub id: i64,
    pub version: i64,
}

impl PromptSection {
    pub fn new(text: impl Into<String>, for_tool: Option<&'static str>) -> Self {
        Self { text: text.into(), for_tool, for_agent: None, list_of: None, lines: Arc::default() }
    }
}

/// A call as the model wrote it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub alias: &'a str,
    pub arguments: &'a str,
}

impl Call<'_> {
    pub(crate) fn parsed(self) -> serde_json::Result<Value> {
        if self.arguments.trim().is_empty() { Ok(json!({})) } else { murre_base::json::parse(self.arguments) }
    }
}

/// What the journal already says of a call.
pub enum Earlier<'a> {
    Nothing,
    Asked(&'a ApprovalId),
    /// It was admitted for the tool with this hash and cut short, and it is safe to repeat.
    CutShort(&'a str),
}

/// How a call ended.
pub struct Returned {
    /// A built-in operation's `data`, or MCP's result of a tool call.
    pub result: Result<Value>,
    pub outcome: Outcome,
    pub took: Duration,
    pub sources: Sources,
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
    pub fn offered(&self, conn: &mut Conn, acting: &ActingRun) -> Result<Vec<Arc<Tool>>> {
        let mut tools = self.permitted(conn, acting)?;
        tools.retain(|tool| tool.checks().is_none_or(|checks| checks.fault(acting.outsider.as_ref()).is_none()));
        Ok(tools)
    }

    /// With those that take a field which this run's caller lacks.
    pub fn permitted(&self, conn: &mut Conn, acting: &ActingRun) -> Result<Vec<Arc<Tool>>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        let built_in = self
            .0
            .catalogue
            .for_models
            .iter()
            .filter(|tool| tool.area != Area::Engine && acting.may_use(tool) && granted.get(&tool.alias).is_none())
            .filter(|tool| tool.fault(&self.settings).is_none() && !granted.displaces(tool));
        let of_servers = granted.tools.iter().map(|tool| acting.own(tool)).filter(|tool| acting.may_use(tool));
        Ok(built_in.cloned().chain(of_servers).collect())
    }

    /// Whether MCP clients of the account know a built-in operation or a server's tool by this name.
    pub fn is_alias(&self, conn: &mut Conn, account: &AccountId, name: &str) -> Result<bool> {
        Ok(self.0.catalogue.by_alias(name).is_some() || self.0.toolsets.now(conn, account)?.get(name).is_some())
    }

    /// A sentence for each of an agent's `tools` that matches none of the account's.
    pub fn warnings_of(&self, conn: &mut Conn, account: &AccountId, patterns: &[ToolPattern]) -> Result<Vec<String>> {
        let granted = self.0.toolsets.now(conn, account)?;
        let tools = || self.0.catalogue.for_models.iter().chain(&granted.tools);
        let mut known: HashSet<&str> = tools().flat_map(|tool| [tool.name.as_str(), tool.group()]).collect();
        known.insert("*");
        let is_unknown = |pattern: &&ToolPattern| {
            !known.contains(pattern.as_str()) && !granted.unfrozen.iter().any(|server| pattern.touches(&server.group))
        };
        let warning = |pattern: &ToolPattern| {
            let meant = granted.get(pattern.as_str()).or_else(|| self.0.catalogue.by_alias(pattern.as_str()));
            let hint = match meant.filter(|tool| known.contains(tool.name.as_str())) {
                Some(tool) => format!("write it as {}", quote(&tool.name)),
                None => "check its spelling, and that its server is on and has it allowed".into(),
            };
            format!("{} matches no tool that an agent can use; {hint}", quote(pattern.as_str()))
        };
        Ok(patterns.iter().filter(is_unknown).map(warning).collect())
    }

    /// The groups to connect to before the model is shown its tools.
    pub fn unfrozen(&self, conn: &mut Conn, acting: &ActingRun) -> Result<Vec<Unfrozen>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        let may_use = |it: &&Unfrozen| acting.tools.iter().any(|pattern| pattern.touches(&it.group));
        Ok(granted.unfrozen.iter().filter(may_use).cloned().collect())
    }

    /// The effect of the tool that the model calls `alias`, if there is one.
    pub fn effect_of(&self, conn: &mut Conn, acting: &ActingRun, alias: &str) -> Result<Option<Effect>> {
        Ok(self.find(conn, acting, alias)?.map(|tool| tool.effect))
    }

    /// Decides on a call, and puts the intent, question or refusal on record.
    pub fn admit(&self, tx: &mut Tx, acting: &ActingRun, call: Call, earlier: Earlier) -> Result<Admission> {
        let asker = Asker::Agent(acting);
        let approval = match earlier {
            Earlier::Asked(id) => self.answer_to(tx, acting, call, id)?,
            _ => None,
        };
        let precedent = match (&approval, earlier) {
            (Some(approval), _) => match (approval.decision, &approval.mended) {
                (None, _) => return Ok(Admission::Waits(approval.id.clone(), None)),
                (Some(Answer::Allow), Some(mended)) if mended != call.arguments => {
                    return Ok(Admission::Mended(mended.clone()));
                }
                (Some(Answer::Allow | Answer::Retry), _) => Precedent::Yes(approval),
                (Some(Answer::Happened), _) => return Ok(Admission::Happened),
                // The no went on record when it was given.
                (Some(_), _) => return Ok(Admission::Refused(approval.refusal())),
            },
            (None, Earlier::CutShort(tool_hash)) => Precedent::Repeat(tool_hash),
            (None, _) => Precedent::None,
        };
        let tool = self.find(tx, acting, call.alias)?;
        let (arguments, error) = match (&tool, call.parsed()) {
            (Some(tool), Ok(parsed)) if acting.may_use(tool) => {
                let oversight = self.oversight(tx, &acting.account, acting.revision)?;
                return self.admit_call(tx, asker, (tool, &oversight), (parsed, &acting.prechecked), precedent);
            }
            (Some(tool), Err(error)) if acting.may_use(tool) => {
                (call.arguments.into(), Error::invalid(format!("the arguments are not JSON: {error}")))
            }
            // The model learns nothing about tools that are not its own.
            (_, parsed) => (parsed.unwrap_or_else(|_| call.arguments.into()), no_such_tool(call.alias)),
        };
        self.refuse(tx, &asker.entry(&call.alias.replacen('_', "/", 1), tool.as_deref(), arguments), error)
    }

    /// Puts a later call of a step to the person together with the `first`, if it would ask. Nothing else is done.
    pub fn ask_ahead(
        &self,
        tx: &mut Tx,
        acting: &ActingRun,
        call: Call,
        first: &ApprovalId,
    ) -> Result<Option<(ApprovalId, Box<Facts>)>> {
        let asked = self.foresee(tx, acting, call, |tx, call, judgement| {
            let entry = call.asker.entry(&call.tool.name, Some(call.tool), call.arguments.clone());
            let is_asking = matches!(&judgement.verdict, Verdict::Asks(why, _) if !acting.hands_over(call.tool, why))
                && !approvals::waits_already(tx, call)?
                && (judgement.is_for_second_person()
                    || approvals::get(tx, &acting.account, first)?.second_person.is_none());
            match is_asking.then(|| Question::call(self, tx, call, &judgement, entry)) {
                Some(Ok(question)) => {
                    let approval = approvals::ask(self, tx, call.asker, question, Some(first))?;
                    Ok(Some((approval, judgement.facts.into())))
                }
                Some(Err(error)) if error.kind == Kind::InternalError => Err(error),
                _ => Ok(None),
            }
        });
        asked.map(Option::flatten)
    }

    /// The approval as it stands. None if it is needed no more, since a rule that was made meanwhile covers the call.
    fn answer_to(&self, tx: &mut Tx, acting: &ActingRun, call: Call, id: &ApprovalId) -> Result<Option<Approval>> {
        let approval = approvals::get(tx, &acting.account, id)?;
        if approval.decision.is_some() || approval.kind != approvals::Kind::Call {
            return Ok(Some(approval));
        }
        if !acting.may_ask {
            approvals::settle(self, tx, id, Answer::Declined, None)?;
        } else if let Some(Verdict::Runs(Ground::Rule(rule))) =
            self.foresee(tx, acting, call, |_, _, it| Ok(it.verdict))?
            && approvals::settle(self, tx, id, Answer::Allow, Some(format!("the rule {rule}")))?.is_some()
        {
            return Ok(None);
        }
        approvals::get(tx, &acting.account, id).map(Some)
    }

    /// Judges a call without making it. None if it would be refused before that.
    fn foresee<T>(
        &self,
        tx: &mut Tx,
        acting: &ActingRun,
        call: Call,
        then: impl FnOnce(&mut Tx, &Checked, Judgement) -> Result<T>,
    ) -> Result<Option<T>> {
        let tool = self.find(tx, acting, call.alias)?.filter(|tool| acting.may_use(tool));
        let (Some(tool), Ok(mut arguments)) = (tool, call.parsed()) else { return Ok(None) };
        let Ok(input) = tool.prepare(&mut arguments, acting.outsider.as_ref(), &acting.prechecked) else {
            return Ok(None);
        };
        let charge = caps::weigh(tx, &acting.account, (&tool, Some(&acting.agent)), &arguments)?;
        if charge.refusal.is_some() {
            return Ok(None);
        }
        let is_past_cap = charge.is_past_cap;
        let oversight = self.oversight(tx, &acting.account, acting.revision)?;
        let asker = Asker::Agent(acting);
        let call = Checked { asker, tool: &tool, arguments: &arguments, input, is_past_cap, oversight: &oversight };
        let judgement = call.judge(self, tx)?;
        then(tx, &call, judgement).map(Some)
    }

    /// Makes an admitted call. `place` names it within its run, so that a `local` change is made only once.
    /// Dropping the future cancels the call.
    pub async fn perform(&self, permit: Permit, place: String, events: crate::Events) -> Returned {
        let Permit { account, acting, tool, arguments, record, is_approved, pins, .. } = permit;
        let begun = Instant::now();
        let receipt = (tool.effect == Effect::Local).then(|| Receipt::new(&self.key, &place, &tool.name, &arguments));
        let mut sources = Sources::NONE;
        let result = async {
            let mut state = CallState { intent: Some(record), is_approved, pins, ..CallState::default() };
            if let Some(receipt) = receipt.clone() {
                if let Some(Reply::Committed(first)) = receipt.find(&self.db).await? {
                    state.replay = Some(first);
                }
                state.receipt = Some(receipt);
            }
            let cx = Context::for_agent(self, (account, acting), tool.clone(), state, Some(events));
            let (result, state) = cx.run(&arguments).await;
            sources = state.sources;
            result
        };
        let mut result = result.await;
        if let (Ok(data), true) = (&mut result, tool.is_built_in()) {
            api_only::strip(data, tool.output_schema());
        }
        let is_refused = tool.is_built_in() && result.as_ref().is_err_and(|error| error.kind == Kind::Forbidden);
        let outcome = if is_refused { Outcome::Refused } else { Outcome::of(&tool, &result) };
        Returned { outcome, result, took: begun.elapsed(), sources, receipt }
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
        let has_failed = audit::close(&self.key, tx, account, record, outcome, took)?;
        if has_failed { self.0.meter.refund(tx, account, record) } else { Ok(()) }
    }

    /// Asks the person about a call that may or may not have happened.
    pub fn record_unknown_outcome(
        &self,
        tx: &mut Tx,
        acting: &ActingRun,
        record: &RecordId,
        (tool_hash, effect): (&str, Effect),
        cause: &str,
    ) -> Result<ApprovalId> {
        audit::close(&self.key, tx, &acting.account, record, Outcome::Unknown, None)?;
        let intent = audit::get(tx, &acting.account, record)?;
        approvals::ask(
            self,
            tx,
            Asker::Agent(acting),
            Question::unknown_outcome(self, (record, intent), tool_hash, effect, cause),
            None,
        )
    }

    /// By its name, and not its alias.
    pub fn tool(&self, conn: &mut Conn, account: &AccountId, name: &str) -> Result<Option<Arc<Tool>>> {
        let granted = self.0.toolsets.now(conn, account)?;
        Ok(granted.get(name).or(self.0.catalogue.get(name)).filter(|tool| tool.name == name).cloned())
    }

    /// The same, under an agent's own terms.
    pub fn tool_of(
        &self,
        conn: &mut Conn,
        account: &AccountId,
        agent: Option<&Name>,
        name: &str,
    ) -> Result<Option<Arc<Tool>>> {
        let terms = agent.map(|agent| (self.0.lookups.terms_of)(conn, account, agent)).transpose()?.unwrap_or_default();
        Ok(self.tool(conn, account, name)?.map(|tool| tool.under(terms.get(name))))
    }

    /// The tool that the model calls `alias`, whether or not the run may use it.
    pub fn find(&self, conn: &mut Conn, acting: &ActingRun, alias: &str) -> Result<Option<Arc<Tool>>> {
        let granted = self.0.toolsets.at(conn, &acting.account, acting.revision)?;
        Ok(self.find_in(&granted, acting, alias))
    }

    pub(crate) fn find_in(&self, granted: &Toolset, acting: &ActingRun, alias: &str) -> Option<Arc<Tool>> {
        let built_in = || self.0.catalogue.by_alias(alias).filter(|tool| !granted.displaces(tool));
        granted.get(alias).or_else(built_in).map(|tool| acting.own(tool))
    }
}

impl ActingRun {
    /// The tool as this run has it.
    fn own(&self, tool: &Arc<Tool>) -> Arc<Tool> {
        self.redefined.iter().find(|other| other.name == tool.name).unwrap_or(tool).under(self.terms.get(&tool.name))
    }

    /// Whether a call that would ask for this reason calls for a person instead.
    pub(crate) fn hands_over(&self, tool: &Tool, why: &Why) -> bool {
        let is_wanted = tool.added_terms().is_some_and(|terms| terms.on_limit == OnLimit::HandOver);
        self.may_hand_over && is_wanted && matches!(why, Why::Limit | Why::Cap)
    }

    pub(crate) fn may_use(&self, tool: &Tool) -> bool {
        // A tool that is neither bound nor public reaches data that is not the outsider's, as every built-in service does.
        let is_permitted = || {
            (self.outsider.is_none() || tool.terms().is_some_and(Terms::is_for_outsiders))
                && self.tools.iter().any(|pattern| pattern.matches(&tool.name))
        };
        tool.surfaces.contains(&Surface::Model)
            && match tool.area {
                Area::Prompt => self.outsider.is_none() || tool.traits.hazard != Some(Hazard::Proposes),
                Area::Delegation => self.may_delegate,
                Area::Handover => self.may_hand_over,
                Area::Given => self.given.contains(&tool.name.as_str()),
                Area::Engine => self.has_engine,
                _ => is_permitted(),
            }
    }
}

pub(crate) fn no_such_tool(alias: &str) -> Error {
    Error::new(Kind::NotFound, format!("this agent has no tool {}", quote(alias)))
}
