//! Writing down what came of a model call or of tools' calls, and what a crash cut short.

use murre_base::db::Tx;
use murre_base::{Error, Kind, Result};
use murre_billing::{Tokens, Usage};
use murre_gate::audit::Outcome;
use murre_gate::{ActingRun, Area};
use serde::Deserialize;

use super::action::{ActionResult, Called, Driver, Performed};
use super::engine;
use super::think::ModelCall;
use crate::fold::{CallResult, Ending, Event, Intent, Progress};
use crate::prompt::summary::Folding;
use crate::runs::delegation::Begun;
use crate::runs::journal::Journal;
use crate::threads::summary::Summary;
use crate::{runs, threads};

impl Driver {
    /// A call can commit after its run was cancelled, and nothing would ever drop its receipt.
    pub(super) fn forget_cancelled_calls(&self, tx: &mut Tx, performed: &Performed) -> Result<()> {
        if performed.local_calls.is_empty() || runs::is_unfinished(tx, &self.lease.account, &performed.run)? {
            return Ok(());
        }
        performed.local_calls.iter().try_for_each(|place| self.gate.forget_call(tx, place))
    }

    /// A reply that the person stopped stays in its thread, as far as it had come.
    pub(super) fn keep_stopped_reply(&self, tx: &mut Tx, performed: &Performed) -> Result<()> {
        let ActionResult::Model(call) = &performed.result else { return Ok(()) };
        if call.said.is_some() || call.folding.is_some() || call.draft.trim().is_empty() {
            return Ok(());
        }
        runs::keep_stopped_reply(tx, &self.lease.account, &performed.run, &call.draft)
    }

    /// A model call costs money even if its run was cancelled meanwhile.
    pub(super) fn count_usage(&self, tx: &mut Tx, performed: &Performed, revision: i64) -> Result<Usage> {
        let Performed { run, agent, askers, result, may_have_reserved, .. } = performed;
        let account = &self.lease.account;
        let billing = &self.runtime.billing;
        let (model, tokens) = match result {
            // An engine tells what it used only when its turn ends, and some models never do.
            ActionResult::Model(call) => (&call.model, Some(call.tokens).filter(|used| *used != Tokens::default())),
            ActionResult::Transcription(call) => (&call.model, call.tokens()),
            ActionResult::Calls(_) => return Ok(Usage::default()),
        };
        let count = |tokens| billing.count_model_call(tx, (account, revision), (agent, askers), model, tokens);
        let usage = tokens.map(count).transpose()?.unwrap_or_default();
        if *may_have_reserved {
            billing.unreserve(tx, account, run)?;
        }
        Ok(usage)
    }

    pub(super) fn write_down(
        &self,
        tx: &mut Tx,
        journal: &mut Journal,
        acting: &mut ActingRun,
        performed: &Performed,
        usage: Usage,
    ) -> Result<()> {
        let mut ms = performed.took.as_millis() as u64;
        let calls = match &performed.result {
            ActionResult::Calls(calls) => calls,
            ActionResult::Transcription(call) => {
                return call.write_down((&self.runtime, &self.gate), tx, journal, acting, (usage, ms));
            }
            ActionResult::Model(model_call) => {
                let ModelCall { model, said, falls_back, folding, .. } = &**model_call;
                if let Some(folding) = folding {
                    return write_down_summary(tx, journal, model_call, folding, usage, ms);
                }
                engine::write_down(&self.gate, tx, journal, said.as_ref())?;
                return match said.clone() {
                    Some(Ok(said)) => {
                        let sources = (!said.calls.is_empty()).then(|| acting.sources.clone());
                        journal.append(tx, Event::Replied { model: model.clone(), said, usage, ms, sources })
                    }
                    Some(Err(cause)) if *falls_back => journal.append(tx, Event::FellBack { cause, usage, ms }),
                    Some(Err(error)) => {
                        journal.end_having_used(&self.runtime, &self.gate, tx, Ending::Failed(error), usage)
                    }
                    None => Ok(()),
                };
            }
        };
        for Called { call, tool, returned } in calls {
            let Some(intent) = intents(journal).into_iter().find_map(|(at, intent)| (at == *call).then_some(intent))
            else {
                continue;
            };
            // Calls made side by side took their time once.
            let call = *call;
            let ms = std::mem::take(&mut ms);
            let sources =
                matches!(tool.area, Area::Service | Area::Work | Area::Given).then(|| returned.sources.clone());
            let event = match returned.result.clone() {
                Err(error) if error.kind == Kind::OutcomeUnknown && !intent.effect.is_repeatable() => {
                    self.record_unknown_outcome(tx, journal, acting, (call, &intent), &error.message, ms)?;
                    continue;
                }
                Err(error) => Event::Returned { call, result: CallResult::Failed(error), ms, sources },
                Ok(data) if tool.area == Area::Delegation => {
                    Event::Delegated { call, run: Begun::deserialize(data)?.run, ms }
                }
                Ok(data) if tool.is_built_in() => Event::Returned { call, result: CallResult::Data(data), ms, sources },
                Ok(result) => Event::Returned { call, result: CallResult::Tool(result), ms, sources },
            };
            self.gate.close(tx, &acting.account, &intent.record, returned.outcome, Some(returned.took))?;
            journal.append(tx, event)?;
            returned.settle(tx)?;
            threads::add_to_known(tx, &acting.thread, &mut acting.sources, &returned.sources)?;
        }
        Ok(())
    }

    /// No call is under way now, so an intent that is still open was cut short. If it was a write, a person must say.
    pub(super) fn recover(&self, tx: &mut Tx, journal: &mut Journal, acting: &ActingRun) -> Result<()> {
        for (call, intent) in intents(journal) {
            if intent.effect.is_repeatable() {
                self.gate.close(tx, &acting.account, &intent.record, Outcome::Unknown, None)?;
            } else {
                self.record_unknown_outcome(
                    tx,
                    journal,
                    acting,
                    (call, &intent),
                    "Murre stopped while the call was under way",
                    0,
                )?;
            }
        }
        Ok(())
    }

    fn record_unknown_outcome(
        &self,
        tx: &mut Tx,
        journal: &mut Journal,
        acting: &ActingRun,
        (call, intent): (usize, &Intent),
        cause: &str,
        ms: u64,
    ) -> Result<()> {
        let approval =
            self.gate.record_unknown_outcome(tx, acting, &intent.record, (&intent.tool_hash, intent.effect), cause)?;
        journal.append(tx, Event::Asked { call, approval, ms, facts: None })
    }
}

/// A summary that fails leaves its turns for the next run's try.
fn write_down_summary(
    tx: &mut Tx,
    journal: &mut Journal,
    ModelCall { model, said, .. }: &ModelCall,
    folding: &Folding,
    usage: Usage,
    ms: u64,
) -> Result<()> {
    let thread = &journal.run.thread;
    let until = folding.until;
    let cause = match said {
        None => return Ok(()),
        Some(Ok(said)) if !said.text.trim().is_empty() => {
            let text = folding.summary_in(&said.text);
            Summary::replace(tx, thread, text.clone(), folding.called(), until)?;
            return journal.append(tx, Event::Summarized { model: model.clone(), text, until, usage, ms });
        }
        Some(Ok(_)) => Error::upstream("the model wrote no summary"),
        Some(Err(error)) => error.clone(),
    };
    tracing::warn!(%thread, "a thread's older turns are not summarized: {cause}");
    if folding.is_last_try {
        Summary::replace(tx, thread, folding.with_gap(), folding.called(), until)?;
    }
    journal.append(tx, Event::NotSummarized { cause, usage, ms })
}

fn intents(journal: &Journal) -> Vec<(usize, Intent)> {
    let open = journal.state.open_calls().filter(|_| journal.state.ending.is_none());
    open.filter_map(
        |(call, progress)| if let Progress::Intended(intent) = progress { Some((call, intent.clone())) } else { None },
    )
    .collect()
}
