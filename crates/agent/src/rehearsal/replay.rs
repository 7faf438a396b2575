//! Putting a recorded conversation to an agent again.
//!
//! Each message is answered after the turns that really came before it. The run is a fold in memory, with no journal
//! and no thread of its own. The only calls that are ever made are reads, in [`Rehearsal::read`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use murre_base::{Error, Kind, Result, RunId, ThreadId, pool};
use murre_billing::budgets::Allowance;
use murre_billing::{Tokens, Usage};
use murre_gate::audit::{self, Entry};
use murre_gate::rehearsal::Foreseen;
use murre_gate::{ActingRun, Admission, Area, Context, Earlier, Effect, Operation, Source, Sources, Spec, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cases::failures;
use super::sides::{Exchange, Outcome, ShownCall, Side, arguments_of};
use crate::Runtime;
use crate::agents::{self, Agent, versions};
use crate::driver::{ModelCall, ModelRequest};
use crate::fold::{CallResult, EarlierWrite, Ending, Event, Next, State};
use crate::inbox::expectations;
use crate::model::{Backend, Call, Model};
use crate::prompt::{Budget, Past, PromptInputs};
use crate::runs::recorded::{self, RecordedCall, RecordedRun};
use crate::runs::{history, origins};
use crate::threads::Viewer;

/// Limit: Messages of a conversation that is rehearsed.
const MESSAGES: u32 = 50;
/// Limit: Rehearsals of one account at once, on one node.
const AT_ONCE: usize = 2;
const NOT_MADE: &str = "This call is left out of a rehearsal. Go on as if it had succeeded.";

/// Puts a conversation's messages to its agent again, and shows old and new side by side. Recorded results answer the
/// same calls. No write is made and no message is sent. The model calls count towards the budgets.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    thread: ThreadId,
    /// Uses the agent as it is published, also if it has a draft.
    #[serde(default)]
    published: bool,
    /// In place of the agent's, as `provider/model`.
    model: Option<String>,
    /// From a server's tool to its changed definition, with `description` or `inputSchema` as MCP has them.
    #[serde(default)]
    definitions: BTreeMap<String, Definition>,
    /// Really makes the reads that are not in the record, if they need no yes.
    #[serde(default)]
    allow_reads: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Definition {
    description: Option<String>,
    #[serde(rename = "inputSchema")]
    input_schema: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rehearsed {
    pub thread: ThreadId,
    pub title: String,
    /// Whether the agent's draft was used.
    pub draft: bool,
    pub model: String,
    pub exchanges: Vec<Exchange>,
    /// A sentence for each expectation that is not met, and for each message that got no answer.
    pub failures: Vec<String>,
}

struct Rehearsal<'a> {
    runtime: &'a Runtime,
    cx: &'a Context,
    agent: Arc<Agent>,
    acting: ActingRun,
    model: Arc<dyn Model>,
    allows_reads: bool,
    /// The recorded events of the runs before the present one, and then the present one's new events.
    events: Vec<Event>,
    /// Of all runs so far. A read may be answered by any of them.
    earlier_calls: Vec<RecordedCall>,
}

impl Operation<Runtime> for Replay {
    const SPEC: Spec = Spec::api("rehearsal/run", Effect::Read, Area::Account).outside();
    type Output = Rehearsed;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Rehearsed> {
        let busy = || Error::new(Kind::RateLimited, "two rehearsals of this account are under way").retry_after(5);
        let _turn = runtime.rehearsals.take(cx.account(), AT_ONCE).ok_or_else(busy)?;
        let Self { thread, published, model, definitions, allow_reads } = self;
        let reading = runtime.clone();
        let beginning = cx.read(move |conn, account| {
            let thread = Viewer::whole(account).get(conn, &thread)?;
            let present = agents::get(conn, account, &thread.agent)?;
            let draft = versions::draft(conn, account, &present)?.filter(|_| !published);
            let is_draft = draft.is_some();
            let agent = draft.unwrap_or(present);
            let acting = agent.acting_now(&reading, conn, account, thread.caller.clone())?;
            let runs = recorded::of_thread(conn, &thread.id, MESSAGES + 1)?;
            Ok((expectations::of(conn, &thread.id)?, thread, runs, (agent, is_draft), acting))
        });
        let (expects, thread, runs, (agent, draft), acting) = beginning.await?;
        if thread.room.is_some() || !(1..=MESSAGES as usize).contains(&runs.len()) {
            return Err(Error::invalid("a rehearsal takes a conversation of 1 to 50 messages, with one agent"));
        }
        let Backend::Model(model) = runtime.models.find(model.as_deref().or(agent.model.as_deref()))? else {
            return Err(Error::invalid("an engine acts by itself, so it cannot be rehearsed").hint("give a `model`"));
        };
        let mut redefined = Vec::new();
        for (name, Definition { description, input_schema }) in definitions {
            redefined.push(cx.service(&name).await?.redefined(description, input_schema)?);
        }
        let begun_by = format!("a rehearsal by {}", cx.bearer()?.label());
        let acting = ActingRun { begun_by, thread: thread.id.clone(), sender: thread.sender, redefined, ..acting };
        let name = model.name().to_owned();
        let (events, earlier_calls) = Default::default();
        let mut rehearsal = Rehearsal {
            runtime,
            cx,
            agent: agent.into(),
            acting,
            model,
            allows_reads: allow_reads,
            events,
            earlier_calls,
        };
        let mut exchanges = Vec::new();
        for run in runs {
            exchanges.extend(Box::pin(rehearsal.exchange(run)).await?);
        }
        let failures = failures(&expects.unwrap_or_default(), &exchanges);
        Ok(Rehearsed { thread: thread.id, title: thread.title, draft, model: name, exchanges, failures })
    }
}

impl Rehearsal<'_> {
    async fn exchange(&mut self, id: RunId) -> Result<Option<Exchange>> {
        let Some(run) = self.cx.read(move |conn, _| RecordedRun::read(conn, id)).await? else { return Ok(None) };
        let (run, recorded) =
            pool::run(self.cx.account(), move || Ok(run.events()).map(|events| (run, events))).await?;
        let Some(Event::Accepted { prompt: message, files, .. }) = recorded.first() else { return Ok(None) };
        let calls = recorded::calls_in(&recorded);
        let mut old_calls = Vec::new();
        for found in &calls {
            old_calls.push(self.shown(&found.call, Outcome::recorded(found), "").await?);
        }
        let old = Side::of(&recorded.iter().cloned().fold(State::at(run.place), State::apply), old_calls);

        let upload = || Sources::from_iter((!files.is_empty()).then(|| Source::untrusted(Source::UPLOAD)));
        self.acting.sources.add(&calls.first().and_then(|first| first.sources.clone()).unwrap_or_else(upload));
        let sources_before = self.acting.sources.clone();
        let events_before = self.events.len();
        let is_of_message = |event: &&Event| matches!(event, Event::Accepted { .. } | Event::Transcribed { .. });
        let mut state = State::at(run.place);
        recorded.iter().filter(is_of_message).for_each(|event| self.add(&mut state, event.clone()));
        state.usage = Usage::default();
        let new = self.answer(&run, state, &calls).await?;
        let exchange = Exchange { run: run.id, message: message.clone(), old, new };

        self.acting.sources =
            calls.iter().filter_map(|call| call.result.as_ref()?.1.clone()).collect::<Sources>().and(&sources_before);
        self.events.truncate(events_before);
        self.events.extend(recorded);
        self.earlier_calls.extend(calls);
        Ok(Some(exchange))
    }

    fn add(&mut self, state: &mut State, event: Event) {
        self.events.push(event.clone());
        *state = std::mem::take(state).apply(event);
    }

    /// The loop of a run, with calls that are judged and answered but not made.
    async fn answer(&mut self, run: &RecordedRun, mut state: State, recorded: &[RecordedCall]) -> Result<Side> {
        self.acting.run = RunId::generate();
        self.acting.level = self.agent.approval.min(state.ceiling());
        let request = self.request(run, &state).await?;
        let mut unused: Vec<_> = recorded.iter().collect();
        let mut calls = Vec::new();
        let ending = loop {
            match state.next() {
                Next::Think if state.steps.len() >= self.agent.max_steps as usize => {
                    break Ending::Failed(Error::invalid("it reached its limit of steps without an answer"));
                }
                Next::Think => match self.think(&request, &state).await? {
                    (Ok(said), usage) => {
                        let sources = Some(self.acting.sources.clone());
                        self.add(
                            &mut state,
                            Event::Replied { model: self.model.name().into(), said, usage, ms: 0, sources },
                        );
                    }
                    (Err(error), usage) => {
                        state.usage += usage;
                        break Ending::Failed(error);
                    }
                },
                Next::Call(open) => {
                    let said = state.steps.last().map(|step| step.said.calls.clone()).unwrap_or_default();
                    let mut read = Sources::NONE;
                    for place in open {
                        let (shown, result, sources) = self.result_of(&said[place], &mut unused).await?;
                        calls.push(shown);
                        read.add(sources.as_ref().unwrap_or(&Sources::NONE));
                        self.add(&mut state, Event::Returned { call: place, result, ms: 0, sources });
                    }
                    self.acting.sources.add(&read);
                }
                Next::Answer | Next::Nothing => break Ending::Done,
            }
        };
        Ok(Side::of(&state.apply(Event::Ended { ending, usage: Usage::default() }), calls))
    }

    async fn request(&self, run: &RecordedRun, state: &State) -> Result<ModelRequest> {
        let runtime = self.runtime.clone();
        let gate = self.cx.gate().clone();
        let agent = self.agent.clone();
        let acting = self.acting.clone();
        let state = state.clone();
        let sent = run.created;
        let inputs = self.cx.read(move |conn, _| {
            let earlier =
                history::as_it_was(conn, (&acting.thread, state.place), &acting.zone, Budget::of(&agent, None))?;
            Ok(PromptInputs {
                history: Past { turns: earlier, called: Vec::new() }.into(),
                ..PromptInputs::gather((&runtime, &gate), conn, (&agent, &acting), &state, sent)?
            })
        });
        Ok(ModelRequest {
            model: self.model.clone(),
            has_fallback: false,
            is_engine: false,
            inputs: inputs.await?,
            folding: None,
            time_left: Duration::from_secs(self.agent.max_seconds.into()),
        })
    }

    /// A spent budget ends the whole rehearsal, and any other failure only this message's run.
    async fn think(
        &self,
        request: &ModelRequest,
        state: &State,
    ) -> Result<(Result<crate::model::ModelMessage>, Usage)> {
        let billing = self.runtime.billing.clone();
        let acting = self.acting.clone();
        let model = self.model.name().to_owned();
        let used = state.usage;
        let gate = self.cx.gate().clone();
        let allowing = self.cx.write_aside(move |tx, account| {
            let revision = murre_gate::accounts::revision(tx, account)?;
            gate.oversight(tx, account, revision)?.check_model(&model)?;
            let acting = ActingRun { revision, ..acting };
            let allowance = billing.allow_model_call(tx, &acting, &model, used, Tokens::default)?;
            // Nothing would free a reservation after a crash.
            billing.unreserve(tx, account, &acting.run)?;
            Ok((allowance, billing, acting, model))
        });
        let (billing, acting, model) = match allowing.await? {
            (Allowance::Granted { .. }, billing, acting, model) => (billing, acting, model),
            (Allowance::Refused(error), ..) => return Err(error),
            (Allowance::Later(_), ..) => {
                return Err(Error::new(Kind::PaymentRequired, "runs under way may use up the rest of the budget"));
            }
        };
        let begun = Instant::now();
        let mut call = ModelCall::of(request);
        Box::pin(request.think(self.runtime, (&acting.run, state), &mut call)).await;
        let ModelCall { tokens, said, .. } = call;
        let said = said.ok_or_else(|| Error::conflict("Murre is stopping"))?;
        let outcome = if said.is_ok() { audit::Outcome::Ok } else { audit::Outcome::Failed };
        let gate = self.cx.gate().clone();
        let counting = self.cx.write_aside(move |tx, account| {
            let revision = murre_gate::accounts::revision(tx, account)?;
            let usage = billing.count_model_call(tx, (account, revision), (&acting.agent, &[]), &model, tokens)?;
            let arguments = serde_json::json!({ "model": model, "usage": usage });
            let entry =
                Entry::bare(account.clone(), acting.begun_by, <Replay as Operation<Runtime>>::SPEC.name, arguments);
            audit::report(
                &gate.key,
                tx,
                &Entry { agent: Some(acting.agent), ..entry },
                None,
                outcome,
                begun.elapsed(),
            )?;
            Ok(usage)
        });
        Ok((said, counting.await?))
    }

    /// A recorded write answers one call, since a second one would be another write.
    async fn result_of(
        &self,
        call: &Call,
        unused: &mut Vec<&RecordedCall>,
    ) -> Result<(ShownCall, CallResult, Option<Sources>)> {
        let (acting, foreseen) = self.judge(call).await?;
        let (outcome, reason) = Outcome::of(&foreseen);
        let tool = self.tool(call).await?;
        let (Some(tool), false) = (tool, outcome == Outcome::Refused) else {
            return Ok((
                self.shown(call, Outcome::Refused, reason).await?,
                CallResult::Failed(Error::forbidden(reason)),
                None,
            ));
        };
        let digest = EarlierWrite::digest(&call.name, &call.arguments);
        let is_same = |known: &RecordedCall| {
            // A no is the answer to a question alone.
            let is_fitting = known.was_made || (known.was_asked && outcome == Outcome::Asks);
            is_fitting
                && known.result.is_some()
                && EarlierWrite::digest(&known.call.name, &known.call.arguments) == digest
        };
        let is_read = tool.effect == Effect::Read;
        let own = unused
            .iter()
            .position(|known| is_same(known))
            .map(|place| if is_read { unused[place] } else { unused.remove(place) });
        let known = own.or_else(|| self.earlier_calls.iter().rev().find(|known| is_read && is_same(known)));
        let may_read = outcome == Outcome::Runs && (self.allows_reads || tool.area == Area::Prompt);
        let (note, (result, sources)) = match known.and_then(|known| known.result.clone()) {
            Some(recorded) => ("from the record", recorded),
            None if is_read && may_read => ("read anew", self.read(acting, call).await?),
            None if is_read => (
                "not in the record, and not read",
                (CallResult::Failed(Error::upstream("this cannot be looked up just now")), None),
            ),
            None => {
                let sources = tool.terms().map(|terms| terms.source(&tool.name).into());
                ("not made", (CallResult::MadeBefore(NOT_MADE.into()), sources))
            }
        };
        Ok((self.shown(call, outcome, note).await?, result, sources))
    }

    /// With the run as it was judged.
    async fn judge(&self, call: &Call) -> Result<(ActingRun, Foreseen)> {
        let gate = self.cx.gate().clone();
        let acting = self.acting.clone();
        let call = call.clone();
        let looking = self.cx.read(move |conn, _| {
            let checks = gate.prechecks(conn, &acting, std::iter::once(at_gate(&call)))?;
            let sought = gate.sought(conn, &acting, std::iter::once(at_gate(&call)))?;
            Ok((checks, sought, gate, acting, call))
        });
        let (checks, sought, gate, mut acting, call) = looking.await?;
        acting.prechecked.add(self.cx.account(), checks).await;
        let events = if sought.is_empty() { Vec::new() } else { self.events.clone() };
        let tracing = pool::run(self.cx.account(), move || Ok((origins::find_in(events.into_iter(), &sought), sought)));
        let (found, sought) = tracing.await?;
        acting.prechecked.note_origins(sought.into_iter().zip(found));
        self.cx
            .read(move |conn, _| gate.rehearse(conn, &acting, at_gate(&call)).map(|foreseen| (acting, foreseen)))
            .await
    }

    /// It passes the gate, and goes on record, like any run's call.
    async fn read(&self, acting: ActingRun, call: &Call) -> Result<(CallResult, Option<Sources>)> {
        let gate = self.cx.gate().clone();
        let call = call.clone();
        let admitting = self.cx.write_aside(move |tx, _| {
            let acting = ActingRun { may_ask: false, may_hand_over: false, ..acting };
            if gate.effect_of(tx, &acting, &call.name)? != Some(Effect::Read) {
                return Err(Error::conflict("a tool was changed during the rehearsal"));
            }
            gate.admit(tx, &acting, at_gate(&call), Earlier::Nothing)
        });
        let Admission::Runs(permit, _) = admitting.await? else {
            return Ok((CallResult::Failed(Error::forbidden("the call was not let through")), None));
        };
        let gate = self.cx.gate().clone();
        let record = permit.record().clone();
        let wrap = if permit.tool().is_built_in() { CallResult::Data } else { CallResult::Tool };
        let murre_gate::Returned { result, outcome, took, sources, .. } =
            gate.perform(permit, String::new(), Box::new(drop)).await;
        self.cx.write_aside(move |tx, account| gate.close(tx, account, &record, outcome, Some(took))).await?;
        Ok((result.map_or_else(CallResult::Failed, wrap), Some(sources)))
    }

    async fn tool(&self, call: &Call) -> Result<Option<Arc<Tool>>> {
        let gate = self.cx.gate().clone();
        let acting = self.acting.clone();
        let alias = call.name.clone();
        self.cx.read(move |conn, _| gate.find(conn, &acting, &alias)).await
    }

    async fn shown(&self, call: &Call, outcome: Outcome, note: &str) -> Result<ShownCall> {
        let tool = self.tool(call).await?.map_or(call.name.clone(), |tool| tool.name.clone());
        Ok(ShownCall { tool, arguments: arguments_of(call), outcome, note: note.into() })
    }
}

fn at_gate(call: &Call) -> murre_gate::Call<'_> {
    murre_gate::Call { alias: &call.name, arguments: &call.arguments }
}
