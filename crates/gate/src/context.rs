//! What a handler works with. Only the gate makes one, so nothing is called around it.

use std::sync::Arc;
use std::time::Instant;

use murre_base::db::{Conn, Db, Tx};
use murre_base::http::Bytes;
use murre_base::{AccountId, Error, Kind, Result, ThreadId, traces};
use murre_store::{Author, Reader, Writer, quota};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::accounts::Standing;
use crate::audit::{self, Entry, Outcome, RecordId};
use crate::enclosures::Pins;
use crate::presumption::{self, Presumption};
use crate::replies::{Receipt, Reply};
use crate::tokens::{self, Bearer, TokenId};
use crate::typed::{self, OutputSlot};
use crate::{ActingRun, Area, Effect, Gate, Hangup, Name, Operation, Reach, Sources, Surface, Tool, accounts, masking};

/// Takes what a call says ahead of its result. It must not block.
pub type Events = Box<dyn Fn(Value) + Send + Sync>;

pub struct Context {
    gate: Gate,
    account: AccountId,
    /// None for an agent's call.
    bearer: Option<Arc<Bearer>>,
    acting: Option<Box<ActingRun>>,
    reach: Reach,
    tool: Arc<Tool>,
    events: Option<Events>,
    hangup: Option<Hangup>,
    payload: Bytes,
    slot: Option<OutputSlot>,
    begun: Instant,
    state: Mutex<CallState>,
}

/// What is still to be written down about the call.
#[derive(Clone, Default)]
pub(crate) struct CallState {
    pub audit_state: AuditState,
    /// That of an agent's call. Whoever takes its run over or ends it closes this first, which fences the commit.
    pub intent: Option<RecordId>,
    /// Where to keep the result, if the call may be repeated.
    pub receipt: Option<Receipt>,
    /// What this same call committed before.
    pub replay: Option<Value>,
    /// The person said yes to this very call.
    pub is_approved: bool,
    /// What it sends along, as that was when the call was let through.
    pub pins: Pins,
    /// Its token is still to be checked, by its commit.
    pub presumption: Option<Arc<Presumption>>,
    /// Of its result.
    pub sources: Sources,
}

#[derive(Clone, Default)]
pub(crate) enum AuditState {
    /// Nothing is on record yet.
    Unwritten(Arc<Entry>, Option<ThreadId>),
    /// The intent is.
    Open(RecordId),
    /// The record is whole, or is the run's to finish.
    #[default]
    Done,
}

impl Context {
    pub(crate) fn for_agent(
        gate: &Gate,
        (account, acting): (AccountId, Option<Box<ActingRun>>),
        tool: Arc<Tool>,
        state: CallState,
        events: Option<Events>,
    ) -> Self {
        let gate = gate.clone();
        let state = Mutex::new(state);
        Self {
            gate,
            account,
            bearer: None,
            acting,
            reach: Reach::Whole,
            tool,
            events,
            hangup: None,
            payload: Bytes::new(),
            slot: None,
            begun: Instant::now(),
            state,
        }
    }

    pub(crate) fn for_bearer(
        gate: &Gate,
        (bearer, reach): (Arc<Bearer>, Reach),
        tool: Arc<Tool>,
        state: CallState,
        (events, hangup): (Option<Events>, Option<Hangup>),
    ) -> Self {
        Self {
            reach,
            hangup,
            bearer: Some(bearer.clone()),
            ..Self::for_agent(gate, (bearer.account.clone(), None), tool, state, events)
        }
    }

    pub(crate) fn carrying(self, payload: Bytes, slot: Option<OutputSlot>) -> Self {
        Self { payload, slot, ..self }
    }

    /// A result as JSON, unless the caller takes it as it is.
    pub(crate) fn deliver<T: Serialize + Send + 'static>(&self, output: T) -> Result<Value> {
        match &self.slot {
            Some(slot) => {
                slot.put(Box::new(output));
                Ok(Value::Null)
            }
            None => Ok(serde_json::to_value(output)?),
        }
    }

    /// See [`Request::payload`](crate::Request::payload).
    pub fn payload(&self) -> Bytes {
        self.payload.clone()
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// The account that every query must be confined to.
    pub fn account(&self) -> &AccountId {
        &self.account
    }

    /// Whether the caller has all of the person's powers, such as widening an agent's.
    pub fn is_person(&self) -> bool {
        self.bearer.as_ref().is_some_and(|bearer| bearer.is_person())
    }

    /// Whether it is the person or their paired device, and no model.
    pub fn is_owner(&self) -> bool {
        !self.is_over_mcp() && self.may_call(crate::name_of::<crate::approvals::Decide, _>()).is_ok()
    }

    pub fn is_over_mcp(&self) -> bool {
        self.bearer.as_ref().is_some_and(|bearer| bearer.surface == Surface::Mcp)
    }

    /// Ends when the caller wants a result that is only waited for as it is now.
    pub async fn waits_no_more(&self) {
        match &self.hangup {
            Some(hangup) => hangup.waits_no_more().await,
            None => std::future::pending().await,
        }
    }

    /// Ends when an MCP client cancels the call. An agent's call is dropped instead.
    pub async fn cancelled(&self) {
        match &self.hangup {
            Some(hangup) => hangup.stops(false).await,
            None => std::future::pending().await,
        }
    }

    /// Ends when the caller's token stops working. Whatever waits for long must give up then.
    pub async fn shut_out(&self) -> Error {
        match &self.bearer {
            Some(bearer) => tokens::until_void(&self.gate.db, bearer).await,
            None => std::future::pending().await,
        }
    }

    pub fn is_admin(&self) -> bool {
        self.is_person() && self.bearer.as_ref().is_some_and(|bearer| bearer.admin)
    }

    /// The holder of the token, for operations that no agent is offered.
    pub fn bearer(&self) -> Result<&Arc<Bearer>> {
        self.bearer.as_ref().ok_or_else(|| Error::forbidden("this is not for agents to call"))
    }

    /// The run that makes the call, for operations that only models are offered.
    pub fn acting(&self) -> Result<&ActingRun> {
        self.acting.as_deref().ok_or_else(|| Error::forbidden("this is only for agents to call"))
    }

    /// Those of all that the calling run's model had read. What it stores carries them to whoever reads that.
    pub fn sources(&self) -> Sources {
        self.acting.as_ref().map(|acting| acting.sources.clone()).unwrap_or_default()
    }

    /// Whether the arguments are the person's, or have their yes, or come from a run that nothing untrusted has steered.
    pub fn is_persons_will(&self) -> bool {
        let is_unsteered = |acting: &ActingRun| !acting.sources.is_marked() && acting.outsider.is_none();
        self.is_person() || self.state.lock().is_approved || self.acting.as_deref().is_some_and(is_unsteered)
    }

    /// Whether the calling run goes back to a token for certain agents, whose holder need not be the person.
    pub async fn serves_agents_token(&self) -> Result<bool> {
        let Some(acting) = &self.acting else { return Ok(false) };
        let may_reach_others = self.gate.0.lookups.may_reach_others;
        let thread = acting.thread.clone();
        // A schedule's thread is Murre's own, but its runs name whoever made the schedule.
        let token = Bearer::token_in(&acting.begun_by).to_owned();
        self.read(move |conn, _| Ok(may_reach_others(conn, &thread)? || tokens::is_for_agents(conn, &token)?)).await
    }

    /// Refuses one of the operation's [enclosures](Operation::enclosures) that is no longer what was judged.
    pub fn check_enclosure(&self, name: &str, version: i64) -> Result<()> {
        if self.state.lock().pins.allows(name, Some(version)) {
            return Ok(());
        }
        Err(Error::conflict(format!("{} has just been changed, so nothing was done", murre_base::text::quote(name))))
    }

    /// The token, if it reaches only the threads that it began.
    pub fn confined_to(&self) -> Option<TokenId> {
        self.bearer.as_ref().filter(|_| self.reach == Reach::Own).map(|bearer| bearer.token.clone())
    }

    /// The agents that the token may ask, if not all.
    pub fn only_agents(&self) -> Option<Vec<Name>> {
        self.bearer
            .as_ref()
            .filter(|_| self.reach == Reach::Own)
            .map(|bearer| bearer.scopes.agents().cloned().collect())
    }

    /// Whether the caller asked for events.
    pub fn is_streaming(&self) -> bool {
        self.events.is_some()
    }

    /// Sends an event ahead of the result. It must be an object with a `type`.
    pub fn emit(&self, event: &impl Serialize) {
        if let (Some(events), Ok(event)) = (&self.events, serde_json::to_value(event)) {
            events(event);
        }
    }

    /// Says that the arguments belong to a thread, so that they are erased from the record with it.
    pub fn concerns(&self, thread: &ThreadId) {
        if let AuditState::Unwritten(_, concerned) = &mut self.state.lock().audit_state {
            *concerned = Some(thread.clone());
        }
    }

    /// Says more of the call in its record, in place of the bare reason that let it through.
    pub(crate) fn explain(&self, reason: String) {
        if let AuditState::Unwritten(entry, _) = &mut self.state.lock().audit_state {
            Arc::make_mut(entry).ground = Some(reason);
        }
    }

    pub async fn read<T, F>(&self, queries: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Conn, &AccountId) -> Result<T> + Send + 'static,
    {
        let account = self.account.clone();
        self.db()?.read(move |conn| queries(conn, &account)).await
    }

    fn db(&self) -> Result<Db> {
        let is_checked = self.state.lock().presumption.is_none();
        is_checked.then(|| self.gate.db.of(&self.account)).ok_or_else(presumption::unconfirmed)
    }

    /// Stores what is not the operation's change itself, such as a refreshed token or one part of a large file.
    pub async fn write_aside<T, F>(&self, change: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx, &AccountId) -> Result<T> + Send + 'static,
    {
        let account = self.account.clone();
        self.db()?.write(move |tx| change(tx, &account)).await
    }

    /// Calls another feature's `read` operation as the same token's holder.
    pub async fn look_up<State: Sync, O: Operation<State> + Serialize>(&self, input: O) -> Result<O::Output> {
        const { assert!(matches!(O::SPEC.effect, Effect::Read), "only a read can be looked up") };
        self.db()?;
        let (tool, reach) = self.reached(O::SPEC.name)?;
        let arguments = typed::arguments_of(&input)?;
        let slot = OutputSlot::default();
        let cx =
            Self::for_bearer(&self.gate, (self.bearer()?.clone(), reach), tool, CallState::default(), (None, None));
        cx.carrying(Bytes::new(), Some(slot.clone())).run(&arguments).await.0?;
        slot.take()
    }

    /// As [`read`](Self::read), with a store that shows only the account's rows.
    pub async fn view<T, F>(&self, queries: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Reader) -> Result<T> + Send + 'static,
    {
        self.read(move |conn, account| queries(&mut Reader::new(conn, account))).await
    }

    /// As [`commit`](Self::commit), with a store that changes only the account's rows, and keeps what it replaces.
    pub async fn change<T, F>(&self, change: F) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    {
        let author = self.author();
        // A delete may edit what referred to the item, and is still never refused for room.
        let quota = (self.tool.effect != Effect::Irreversible).then(|| quota::of(&self.gate.settings));
        self.commit(move |tx, account| {
            // One change at a time, so that each item's history is in order.
            accounts::lock(tx, account)?;
            let mut store = Writer::new(tx, account, author);
            let result = change(&mut store)?;
            quota.map_or(Ok(()), |quota| store.check_quota(quota)).map(|()| result)
        })
        .await
    }

    /// As [`write_aside`](Self::write_aside), with such a store.
    pub async fn change_aside<T, F>(&self, change: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    {
        let author = self.author();
        self.write_aside(move |tx, account| {
            accounts::lock(tx, account)?;
            change(&mut Writer::new(tx, account, author))
        })
        .await
    }

    fn author(&self) -> Author {
        match &self.acting {
            Some(acting) => Author {
                agent: Some(acting.agent.to_string()),
                run: Some(acting.run.clone()),
                thread: Some(acting.thread.clone()),
                root: acting.root.clone(),
                ..Author::new(&self.tool.name, &acting.begun_by)
            },
            None => {
                Author::new(&self.tool.name, &self.bearer.as_ref().map(|bearer| bearer.label()).unwrap_or_default())
            }
        }
    }

    /// One of the account's tools: a service's, or a server's that is granted.
    pub async fn service(&self, name: &str) -> Result<Arc<Tool>> {
        let gate = self.gate.clone();
        let wanted = name.to_owned();
        let tool = self.read(move |conn, account| gate.tool(conn, account, &wanted)).await?;
        tool.filter(|it| it.area == Area::Service).ok_or_else(|| Error::missing("tool of a service or server", name))
    }

    /// Refuses a caller who may not call `name`, for an operation that does the same on the side.
    pub fn may_call(&self, name: &str) -> Result<()> {
        self.reached(name).map(drop)
    }

    fn reached(&self, name: &str) -> Result<(Arc<Tool>, Reach)> {
        let tool = self.gate.0.catalogue.get(name).ok_or_else(|| Error::missing("operation", name))?;
        let (who, reach) = match &self.bearer {
            Some(bearer) => ("token", bearer.scopes.reach(tool.place(), bearer.admin)),
            None => ("agent", self.acting()?.may_use(tool).then_some(Reach::Whole)),
        };
        Ok((tool.clone(), reach.ok_or_else(|| Error::forbidden(format!("this {who} does not reach {name}")))?))
    }

    /// Makes the operation's change. The change, its audit record and what a repeat will return are one transaction.
    pub async fn commit<T, F>(&self, change: F) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: FnOnce(&mut Tx, &AccountId) -> Result<T> + Send + 'static,
    {
        self.transact(|tx, account, _| change(tx, account)).await
    }

    /// The same, with the account's [standing](accounts::standing).
    pub async fn commit_with_standing<T, F>(&self, change: F) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: FnOnce(&mut Tx, Standing) -> Result<T> + Send + 'static,
    {
        self.transact(|tx, account, known| {
            let standing = known.map_or_else(|| accounts::standing(tx, account), Ok)?;
            change(tx, standing)
        })
        .await
    }

    /// `change` is given the account's standing, if checking the token has read that.
    async fn transact<T, F>(&self, change: F) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: FnOnce(&mut Tx, &AccountId, Option<Standing>) -> Result<T> + Send + 'static,
    {
        let CallState { audit_state, intent, receipt, replay, presumption, .. } = self.state.lock().clone();
        if let Some(first) = replay {
            return Ok(serde_json::from_value(first)?);
        }
        let gate = self.gate.clone();
        let account = self.account.clone();
        let tool = self.tool.clone();
        let begun = self.begun;
        let db = gate.db.of(&account);
        let repeatable = receipt.clone();
        // A run that the change begins is part of this call's trace.
        let parent = traces::current();
        let result = db.write(move |tx| {
            let standing = presumption.map(|presumption| presumption.confirm(tx)).transpose()?;
            let result = traces::within_sync(parent, || change(tx, &account, standing))?;
            // Last, since a step too locks the account and the thread before its records.
            intent.iter().try_for_each(|intent| audit::hold_open(tx, &account, intent))?;
            audit_state.finish(&gate, tx, &account, Outcome::Ok, None, begun)?;
            if let Some(receipt) = receipt {
                receipt.keep(tx, &account, &Reply::Committed(masked(&tool, serde_json::to_value(&result)?)))?;
            }
            Ok(result)
        });
        let result = match (result.await, repeatable) {
            // The same request may have committed on another node meanwhile, and so be why this one fails.
            (Err(error), Some(receipt)) if error.kind != Kind::InternalError => match receipt.find(&db).await? {
                Some(Reply::Committed(first)) => serde_json::from_value(first)?,
                _ => return Err(error),
            },
            (result, _) => result?,
        };
        *self.state.lock() = CallState::default();
        Ok(result)
    }

    /// Runs the handler, and returns what it left to be written down.
    pub(crate) async fn run(self, arguments: &Value) -> (Result<Value>, CallState) {
        if let Some(fault) = self.tool.fault(&self.gate.settings) {
            return (Err(fault), self.state.into_inner());
        }
        let has_intent = matches!(
            *self.state.lock(),
            CallState { intent: Some(_), .. } | CallState { audit_state: AuditState::Open(_), .. }
        );
        let calling = self.tool.call(&self, arguments);
        let (result, sources) = match self.hangup.as_ref().filter(|_| !self.tool.is_built_in()) {
            None => calling.await,
            Some(hangup) => tokio::select! {
                biased;
                () = hangup.stops(self.tool.effect == Effect::Read) => {
                    (Err(Error::new(Kind::OutcomeUnknown, "the call was cancelled")), Sources::NONE)
                }
                called = calling => called,
            },
        };
        // The database may have failed after the mail left, or after it took the commit.
        let may_have_written = has_intent && self.tool.is_built_in() && !self.tool.effect.is_repeatable();
        let result = result.map_err(|error| match may_have_written && error.is_outage() {
            true => Error::new(Kind::OutcomeUnknown, error.message),
            false => error,
        });
        (result, CallState { sources, ..self.state.into_inner() })
    }
}

impl AuditState {
    /// Completes the record. Without an intent on record, a `refusal` means that nothing ran.
    pub fn finish(
        self,
        gate: &Gate,
        tx: &mut Tx,
        account: &AccountId,
        outcome: Outcome,
        refusal: Option<&Error>,
        begun: Instant,
    ) -> Result<()> {
        match (self, refusal) {
            (AuditState::Unwritten(entry, thread), Some(error)) => {
                audit::refuse(&gate.key, tx, &entry, thread.as_ref(), error)
            }
            (AuditState::Unwritten(entry, thread), None) => {
                audit::report(&gate.key, tx, &entry, thread.as_ref(), outcome, begun.elapsed())
            }
            (AuditState::Open(record), _) => gate.close(tx, account, &record, outcome, Some(begun.elapsed())),
            (AuditState::Done, _) => Ok(()),
        }
    }
}

/// A result as it may be stored.
pub(crate) fn masked(tool: &Tool, result: Value) -> Value {
    masking::mask(result, tool.output_schema())
}
