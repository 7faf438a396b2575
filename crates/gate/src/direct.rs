//! A call with no agent: a token's holder names an operation.

use std::sync::Arc;
use std::time::Instant;

use murre_base::http::Bytes;
use murre_base::jobs::Place;
use murre_base::text::quote;
use murre_base::{Error, Kind, Result, traces};
use murre_policy::{Verdict, decide};
use serde_json::Value;

use crate::approvals::Approval;
use crate::audit::{self, Entry, Outcome};
use crate::context::{AuditState, CallState, masked};
use crate::monitoring::{self, DirectCall};
use crate::outcomes::{self, Unrecorded};
use crate::permit::{Asker, Precedent};
use crate::replies::{KeyLock, Receipt, Reply};
use crate::tokens::Bearer;
use crate::typed::OutputSlot;
use crate::{
    Admission, Caller, Context, Declaration, Effect, Gate, Hangup, Permit, Precheck, Prechecked, Reach, Surface, Tool,
    Unfrozen, api_only, approvals, name_of, presumption,
};

pub struct Request {
    /// As `group/verb`, or over MCP as its alias.
    pub name: String,
    /// A body that could not be read is passed as its error, so that the refusal goes on record.
    pub arguments: Result<Value>,
    pub idempotency_key: Option<String>,
    pub events: Option<crate::Events>,
    pub hangup: Option<Hangup>,
    /// Bytes that a protocol carries beside the arguments, such as a message. They are not put on record.
    pub payload: Bytes,
}

impl Request {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self {
            name: name.into(),
            arguments: Ok(arguments),
            idempotency_key: None,
            events: None,
            hangup: None,
            payload: Bytes::new(),
        }
    }
}

impl Gate {
    /// The operations that the caller can reach.
    pub async fn reachable(&self, caller: Caller) -> Vec<Declaration> {
        let Caller { bearer, granted, .. } = &self.with_frozen(caller, None).await;
        let built_in = self.0.catalogue.all().filter(|tool| granted.get(&tool.name).is_none());
        let tools = built_in.filter(|tool| bearer.is_person() || !granted.displaces(tool)).chain(&granted.tools);
        let is_offered = |tool: &Tool| bearer.surface != Surface::Mcp || tool.fault(&self.settings).is_none();
        tools
            .filter(|tool| reach(bearer, tool).is_some() && is_offered(tool))
            .map(|tool| tool.on(bearer.surface))
            .collect()
    }

    /// Of those, the tools of the account's servers.
    pub async fn reachable_grants(&self, caller: Caller) -> Vec<Arc<Tool>> {
        let Caller { bearer, granted, .. } = &self.with_frozen(caller, None).await;
        granted.tools.iter().filter(|tool| reach(bearer, tool).is_some()).cloned().collect()
    }

    /// One operation, if the caller can reach it.
    pub fn reached(&self, caller: &Caller, name: &str) -> Option<Arc<Tool>> {
        self.look_up(caller, name).filter(|tool| reach(&caller.bearer, tool).is_some())
    }

    /// A tool of the caller's account as it was frozen, for one who may decide on calls to it.
    pub fn granted(&self, caller: &Caller, name: &str) -> Option<Arc<Tool>> {
        self.reached(caller, name_of::<approvals::Decide, _>()).and(caller.granted.get(name).cloned())
    }

    /// Runs a request to its end. Dropping the future leaves its record open, so give it a task of its own.
    pub async fn call(&self, caller: Caller, request: Request) -> Result<Value> {
        self.call_into(caller, request, None).await
    }

    /// With a `slot`, it calls a built-in operation, whose result goes there.
    pub(crate) async fn call_into(&self, caller: Caller, request: Request, slot: Option<OutputSlot>) -> Result<Value> {
        let span = self.request_span(&caller, &request.name, slot.is_some());
        let parent = span.context().or_else(traces::current);
        let passing = async {
            match caller.presumption.clone() {
                Some(presumption) => self.pass_presumed(caller, &presumption, request).await,
                None => self.pass(caller, request, slot).await,
            }
        };
        let result = traces::within(parent, passing).await;
        monitoring::end_request(span, &result);
        self.0.requests.add(result.as_ref().map_or_else(|error| error.kind.to_string(), |_| "ok".into()), 1);
        result
    }

    /// The steps before and after the handler are boxed, so that a call that waits in it keeps no room for them.
    pub(crate) async fn pass(&self, caller: Caller, request: Request, slot: Option<OutputSlot>) -> Result<Value> {
        let Request { name, arguments, idempotency_key, events, hangup, payload } = request;
        let caller = self.with_frozen(caller, Some(&name)).await;
        let bearer = caller.bearer.clone();
        let asker = Asker::Bearer(&caller.bearer);
        let tool = if slot.is_some() { self.0.catalogue.get(&name).cloned() } else { self.look_up(&caller, &name) };
        let shown = arguments.as_ref().ok().filter(|_| tool.is_some() || !self.is_built_in_group(&name));
        let entry = asker.entry(&name, tool.as_deref(), shown.cloned().unwrap_or_default());

        let checked = async {
            let tool = tool.ok_or_else(|| no_such_operation(&name, bearer.surface))?;
            let reach = reach(&bearer, &tool).ok_or_else(|| {
                Error::forbidden(format!("this token does not reach {}", tool.name)).hint(tool.area.needs(tool.place()))
            })?;
            let arguments = arguments?;
            let is_hidden = |name: &&String| api_only::is_marked(&tool.input["properties"][name]) && tool.is_built_in();
            let mut given = arguments.as_object().into_iter().flatten().map(|(name, _)| name);
            if let Some(name) = given.find(is_hidden).filter(|_| bearer.surface == Surface::Mcp) {
                return Err(Error::forbidden(format!("`{name}` cannot be given over MCP")));
            }
            let receipt = idempotency_key.map(|key| Receipt::for_request(self, &bearer, &key, &tool.name, &arguments));
            let receipt = receipt.transpose()?;
            let (lock, first) = match &receipt {
                Some(receipt) => {
                    let mut lock = self.0.key_locks.take(receipt).await;
                    outcomes::catch_up(&mut lock).await?;
                    (Some(lock), receipt.find(&self.db).await?)
                }
                None => (None, None),
            };
            let place = (first.is_none() && !tool.stays_inside()).then(|| self.jobs.place(&bearer.account));
            Ok((tool, reach, arguments, receipt, (lock, place.transpose()?), first))
        };
        let (tool, reach, mut arguments, mut receipt, held, first) = match Box::pin(checked).await {
            Ok(checked) => checked,
            Err(error) if caller.presumption.is_some() => return Err(error),
            Err(error) => {
                Box::pin(self.record_refusal(entry, &error)).await;
                return Err(error);
            }
        };

        // A change to Murre's own data needs no intent on record: it commits with its record or not at all.
        // No fact about it is in the database either, so it is decided here.
        let is_simple = tool.stays_inside() && tool.effect.is_repeatable();
        let state = match (first, is_simple.then(|| decide(&asker.facts(&tool)))) {
            (Some(Reply::Finished(result)), _) => return result,
            (Some(Reply::Committed(first)), _) => CallState { replay: Some(first), ..CallState::default() },
            (Some(Reply::Begun), _) => return Err(unknown_outcome(&tool)),
            (None, Some(Verdict::Runs(ground))) if !self.is_paid_for(&bearer, &tool).await? => CallState {
                audit_state: AuditState::Unwritten(Arc::new(entry.because(ground)), None),
                receipt,
                presumption: caller.presumption.clone(),
                ..CallState::default()
            },
            (None, _) if caller.presumption.is_some() => return Err(presumption::unconfirmed()),
            (None, _) => {
                let permit;
                (permit, receipt) = Box::pin(self.admit_direct(&caller, &tool, arguments, receipt, entry)).await?;
                arguments = permit.arguments;
                let audit_state = AuditState::Open(permit.record);
                let is_approved = permit.is_approved;
                CallState { audit_state, receipt, is_approved, pins: permit.pins, ..CallState::default() }
            }
        };
        let begun = Instant::now();
        let cx = Context::for_bearer(self, (bearer.clone(), reach), tool.clone(), state, (events, hangup));
        let call = DirectCall::begin(self, &tool, &arguments, slot.is_some());
        let (mut result, state) = traces::within(call.context(), cx.carrying(payload, slot).run(&arguments)).await;
        call.end(self, &bearer, &tool, &result, begun.elapsed());
        if let (Ok(data), Surface::Mcp, true) = (&mut result, bearer.surface, tool.is_built_in()) {
            api_only::strip(data, tool.output_schema());
        }
        let result = result.map_err(|error| match error.kind {
            Kind::OutcomeUnknown if tool.effect == Effect::Read => Error { kind: Kind::UpstreamError, ..error },
            Kind::OutcomeUnknown => error.hint("the call may have happened; check before you make it again"),
            _ => error,
        });
        if !caller.presumption.as_ref().is_some_and(|presumption| presumption.is_open()) {
            Box::pin(self.write_down(&bearer, tool, state, (&result, begun), held)).await;
        }
        result
    }

    async fn is_paid_for(&self, bearer: &Bearer, tool: &Arc<Tool>) -> Result<bool> {
        if bearer.admin || !self.0.meter.is_on() {
            return Ok(false);
        }
        let meter = self.0.meter.clone();
        let account = bearer.account.clone();
        let tool = tool.clone();
        Ok(self.db.of(&account).read(move |conn| meter.price(conn, &account, &tool)).await?.is_some())
    }

    /// Makes the first connection to the servers that the caller reaches, or to the one that `name` may be a tool of.
    async fn with_frozen(&self, caller: Caller, name: Option<&str>) -> Caller {
        let is_wanted = |it: &&Unfrozen| {
            let names_it = |name: &str| name.strip_prefix(&it.group).is_some_and(|rest| rest.starts_with(['/', '_']));
            caller.bearer.scopes.touch(&it.group) && name.is_none_or(names_it)
        };
        let wanted: Vec<_> = caller.granted.unfrozen.iter().filter(is_wanted).cloned().collect();
        if wanted.is_empty() {
            return caller;
        }
        Box::pin(Unfrozen::freeze_all(&wanted)).await;
        let gate = self.clone();
        let account = caller.bearer.account.clone();
        let db = self.db.of(&account);
        let granted = db.read(move |conn| gate.0.toolsets.now(conn, &account));
        Caller { granted: granted.await.unwrap_or(caller.granted), ..caller }
    }

    fn look_up(&self, caller: &Caller, name: &str) -> Option<Arc<Tool>> {
        if caller.bearer.surface == Surface::Mcp {
            let built_in = || self.0.catalogue.by_alias(name).filter(|tool| caller.is_offered(tool));
            return caller.granted.get(name).filter(|tool| tool.alias == name).or_else(built_in).cloned();
        }
        let (group, _) = name.split_once('/')?;
        let by_alias = || caller.granted.get(&name.replacen('/', "_", 1)).filter(|tool| tool.group() == group);
        let built_in = || self.0.catalogue.get(name).filter(|tool| caller.is_offered(tool));
        caller.granted.get(name).or_else(built_in).or_else(by_alias).cloned()
    }

    /// The arguments to a misspelt built-in operation may hold secrets that no schema points out.
    fn is_built_in_group(&self, name: &str) -> bool {
        self.0.catalogue.all().any(|tool| name.starts_with(tool.group()))
    }

    async fn admit_direct(
        &self,
        Caller { bearer, granted, .. }: &Caller,
        tool: &Arc<Tool>,
        arguments: Value,
        mut receipt: Option<Receipt>,
        entry: Entry,
    ) -> Result<(Permit, Option<Receipt>)> {
        let mut prechecked = Prechecked::default();
        prechecked.add(&bearer.account, Precheck::of(tool, &arguments, None)).await;
        let gate = self.clone();
        let bearer = bearer.clone();
        let tool = tool.clone();
        let oversight = granted.oversight.clone();
        let db = self.db.of(&bearer.account);
        let parent = traces::current();
        // Admins see a call that waits, and a no to it, once. Each try is on the account's own record alone.
        let entry = Entry { is_shared: false, ..entry };
        let admitted = db.write(move |tx| {
            let yes =
                approvals::given_to(&gate, tx, &bearer, (&tool, oversight.covers(&tool)), (&arguments, &prechecked))?;
            if let Some(error) = yes.as_ref().map(|given| approvals::take_no(tx, given)).transpose()?.flatten() {
                return audit::refuse(&gate.key, tx, &entry, None, &error).map(|()| Err(error));
            }
            let precedent = yes.as_ref().map_or(Precedent::None, Precedent::Yes);
            let admission = gate.trace_decision(tx, parent, (&bearer.account, Some(tool.name.as_str())), |tx| {
                gate.admit_call(tx, Asker::Bearer(&bearer), (&tool, &oversight), (arguments, &prechecked), precedent)
            });
            Ok(match admission? {
                Admission::Runs(permit, _) => {
                    if let Some(receipt) = receipt.as_mut().filter(|_| !tool.effect.is_repeatable()) {
                        receipt.begin(tx, &bearer.account)?;
                    }
                    Ok((permit, receipt))
                }
                Admission::Waits(id, _) => {
                    let error = must_wait(&approvals::get(tx, &bearer.account, &id)?, bearer.surface);
                    audit::refuse(&gate.key, tx, &entry, None, &error)?;
                    Err(error)
                }
                Admission::Refused(error) | Admission::HandsOver(error) => Err(error),
                Admission::Happened | Admission::Mended(_) => Err(unknown_outcome(&tool)),
            })
        });
        admitted.await?
    }

    /// Completes what the handler's commit has not. The call is over, so a failure here cannot change its result.
    async fn write_down(
        &self,
        bearer: &Bearer,
        tool: Arc<Tool>,
        state: CallState,
        (result, begun): (&Result<Value>, Instant),
        (lock, place): (Option<KeyLock>, Option<Place>),
    ) {
        let CallState { mut audit_state, receipt, .. } = state;
        // Reading one's own data in Murre is neither a tool call nor a change.
        if result.is_ok() && tool.effect == Effect::Read && matches!(audit_state, AuditState::Unwritten(..)) {
            audit_state = AuditState::Done;
        }
        if matches!(audit_state, AuditState::Done) && receipt.is_none() {
            return;
        }
        let outcome = Outcome::of(&tool, result);
        let failed =
            |error: &&Error| matches!(error.kind, Kind::InternalError | Kind::UpstreamError | Kind::OutcomeUnknown);
        let refusal = result.as_ref().err().filter(|error| !failed(error)).cloned();
        let reply = receipt.map(|receipt| match result {
            Ok(data) => (receipt, Some(Reply::Finished(Ok(masked(&tool, data.clone()))))),
            Err(error) if failed(&error) && error.retry_after.is_none() && !tool.effect.is_repeatable() => {
                (receipt, Some(Reply::Finished(Err(error.clone()))))
            }
            Err(_) => (receipt, None),
        });
        let gate = self.clone();
        let account = bearer.account.clone();
        let db = self.db.of(&account);
        let has_intent = matches!(audit_state, AuditState::Open(_));
        let took = begun.elapsed();
        let transaction = move |tx: &mut murre_base::db::Tx| {
            // The wait for the database is no part of the call's duration.
            let begun = Instant::now().checked_sub(took).unwrap_or(begun);
            audit_state.clone().finish(&gate, tx, &account, outcome, refusal.as_ref(), begun)?;
            match &reply {
                Some((receipt, Some(reply))) => receipt.keep(tx, &account, reply),
                Some((receipt, None)) => receipt.forget(tx),
                None => Ok(()),
            }
        };
        let unrecorded = Unrecorded { db, tool: tool.name.clone(), transaction: Arc::new(transaction) };
        if let Err(error) = unrecorded.record().await {
            tracing::warn!("the outcome of {} could not be recorded just now: {error}", tool.name);
            // No intent is written while the database is away, so these cannot pile up.
            if has_intent {
                unrecorded.keep_trying(lock, place);
            }
        }
    }
}

fn reach(bearer: &Bearer, tool: &Tool) -> Option<Reach> {
    bearer.scopes.reach(tool.place(), bearer.admin).filter(|_| tool.surfaces.contains(&bearer.surface))
}

/// Says whose yes the call needs, and how to go on.
fn must_wait(Approval { id, tool, reason, second_person, .. }: &Approval, surface: Surface) -> Error {
    let (whose, hint) = match (second_person, surface) {
        (Some(_), _) => ("a", "they have been told; once one of them has said yes, repeat the same call".into()),
        (None, Surface::Mcp) => ("the person's", "ask them to decide it in Murre, then repeat the call".into()),
        (None, _) => {
            ("the person's", format!("repeat the call after: murre approval decide --id {id} --decision allow"))
        }
    };
    let error = Error::new(Kind::ApprovalRequired, format!("{tool} needs {whose} yes: {reason}")).hint(hint);
    Error { approval: (surface != Surface::Mcp).then(|| id.to_string()), ..error }
}

fn no_such_operation(name: &str, surface: Surface) -> Error {
    let list = if surface == Surface::Mcp { "tools/list" } else { "GET /api/v1" };
    Error::new(Kind::NotFound, format!("there is no operation {}", quote(name)))
        .hint(format!("{list} lists what this token reaches; a server's tool must be allowed, and the server on"))
}

fn unknown_outcome(tool: &Tool) -> Error {
    Error::new(Kind::OutcomeUnknown, format!("{} was begun with this Idempotency-Key, and has not answered", tool.name))
        .hint("the call may have happened; check, then use a new key to make it again")
}
