//! The work between two transactions: a model call, tools' calls, or a check that is too much for a transaction.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use murre_base::db::Db;
use murre_base::{Error, pool, traces};
use murre_gate::audit::Outcome;
use murre_gate::{Effect, Permit, Unfrozen};
use serde::Deserialize;

use super::action::{Action, ActionResult, Called, Current, Driver, Performed};
use super::answer;
use super::think::ModelCall;
use super::transaction::RETRY_EVERY;
use super::transcribe::Transcription;
use crate::runs::journal::Journal;
use crate::runs::spans::ModelSpan;
use crate::runs::{Live, Watch, origins};

const LINGER: Duration = Duration::from_millis(200);
/// Limit: Tries of an agent's call that the database fails, though it takes the run's steps.
const TRIES: u32 = 5;

impl Driver {
    /// A cancellation drops the calls under way, which is what stops them.
    /// `outages` counts the tries in a row that the database broke off.
    pub(super) async fn perform(
        &self,
        db: &Db,
        current: &mut Current,
        action: Action,
        mut watch: Watch,
        outages: &mut u32,
    ) -> Option<Performed> {
        let journal = &current.journal;
        let runtime = &self.runtime;
        let begun = Instant::now();
        let mut local_calls = Vec::new();
        let result = match action {
            Action::Check(checks) => {
                watch.unless_over(Box::pin(current.prechecked.add(&journal.account, checks))).await;
                return None;
            }
            Action::Trace(sought) => {
                let tracing = origins::trace_on_pool(db, &journal.account, journal.run.thread.clone(), sought.clone());
                let found = watch.unless_over(Box::pin(tracing)).await?.unwrap_or_default();
                current.prechecked.note_origins(sought.into_iter().zip(found));
                return None;
            }
            Action::CheckAnswer(schema) => {
                let text = journal.state.latest_text().to_owned();
                let checking = pool::run(&journal.account, move || answer::fit(&text, schema));
                let fit = watch.unless_over(Box::pin(checking)).await?;
                current.fit = Some(fit.unwrap_or_else(|error| Err(error.message)));
                return None;
            }
            Action::Think(request) => {
                current.prechecked = Default::default();
                let mut model_call = ModelCall::of(&request);
                // Pinned here, it is held once and not twice.
                watch
                    .unless_over(std::pin::pin!(request.think(
                        runtime,
                        (&journal.run.run, &journal.state),
                        &mut model_call
                    )))
                    .await;
                runtime.telemetry.model_call(&journal.run.run, &model_call.model, model_call.tokens, begun.elapsed());
                let span = ModelSpan {
                    operation: "chat",
                    model: &model_call.model,
                    tokens: model_call.tokens,
                    result: model_call.said.as_ref().map(|said| said.as_ref().map(|_| ())),
                    took: begun.elapsed(),
                };
                span.record(&self.gate, journal.span(&self.gate), &journal.run);
                ActionResult::Model(model_call.into())
            }
            Action::Call(permits) => {
                let local = permits.iter().filter(|(_, permit)| permit.tool().effect == Effect::Local);
                local_calls.extend(local.map(|(call, _)| journal.place_of(*call)));
                let calls = permits.into_iter().map(|(call, permit)| self.call(journal, call, permit));
                let called = watch.unless_over(join_all(calls)).await.unwrap_or_default();
                ActionResult::Calls(without_broken_off(called, outages).await)
            }
            Action::Transcribe(request) => {
                let heard = watch.unless_over(Box::pin(request.send(runtime))).await.flatten();
                let transcription = Transcription { model: request.model(), heard };
                let tokens = transcription.tokens().unwrap_or_default();
                runtime.telemetry.model_call(&journal.run.run, &transcription.model, tokens, begun.elapsed());
                let span = ModelSpan {
                    operation: "transcribe",
                    model: &transcription.model,
                    tokens,
                    result: transcription.heard.as_ref().map(|heard| heard.as_ref().map(|_| ())),
                    took: begun.elapsed(),
                };
                span.record(&self.gate, journal.span(&self.gate), &journal.run);
                ActionResult::Transcription(transcription.into())
            }
            Action::Connect(groups) => {
                watch.unless_over(Box::pin(Unfrozen::freeze_all(&groups))).await;
                return None;
            }
            Action::Linger(engine) => {
                while engine.fault().is_none() && !runtime.stopping.is_cancelled() && !self.lease.is_wanted().await {
                    tokio::time::sleep(LINGER).await;
                }
                return None;
            }
            Action::Wait(mut settled) => {
                // Another node's calls end unheard.
                let _ = watch.unless_over(tokio::time::timeout(Duration::from_secs(1), settled.next())).await;
                return None;
            }
        };
        let run = journal.run.run.clone();
        let agent = journal.run.agent.clone();
        Some(Performed {
            run,
            agent,
            askers: journal.state.askers().into(),
            seq: journal.state.seq,
            took: begun.elapsed(),
            result,
            local_calls,
            may_have_reserved: current.may_have_reserved,
        })
    }

    async fn call(&self, journal: &Journal, call: usize, permit: Permit) -> Called {
        let Self { runtime, gate, .. } = self;
        let run = &journal.run.run;
        let tool = permit.tool().clone();
        runtime.watchers.live.tell(run, || Live::Call { tool: tool.name.clone() });
        let telling = runtime.clone();
        let watched = run.clone();
        let pass_on = move |event| {
            Live::deserialize(event).iter().for_each(|event| telling.watchers.live.tell(&watched, || event.clone()))
        };
        let mut span = gate.permitted_span(journal.span(gate).as_deref(), &permit);
        if let Some(written) = journal.state.steps.last().and_then(|step| step.said.calls.get(call)) {
            span.set("gen_ai.tool.call.id", &written.id);
        }
        let returned =
            traces::within(span.context(), gate.perform(permit, journal.place_of(call), Box::new(pass_on))).await;
        gate.end_call(span, &tool, &returned.result, returned.outcome, returned.took);
        runtime
            .watchers
            .live
            .tell(run, || Live::Returned { tool: tool.name.clone(), ok: returned.outcome == Outcome::Ok });
        runtime.telemetry.called(run, &tool.name, &returned);
        Called { call, tool, returned }
    }
}

/// A repeatable call that the database broke off is left open, like one that a crash cut short. So it is made again
/// only by a step, which has waited for the database and checked that the run is still this node's.
async fn without_broken_off(mut called: Vec<Called>, outages: &mut u32) -> Vec<Called> {
    let is_broken_off =
        |it: &Called| it.tool.effect.is_repeatable() && it.returned.result.as_ref().is_err_and(Error::is_outage);
    *outages = if called.iter().any(is_broken_off) { (*outages + 1) % TRIES } else { 0 };
    if *outages > 0 {
        called.retain(|it| !is_broken_off(it));
        tokio::time::sleep(RETRY_EVERY * (1 << (*outages - 1))).await;
    }
    called
}
