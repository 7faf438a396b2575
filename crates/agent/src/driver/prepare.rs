//! What comes before a model call: the run's limits, its budgets, and what the model is shown.

use std::sync::Arc;
use std::time::Duration;

use murre_base::db::Tx;
use murre_base::{Error, Result};
use murre_billing::Tokens;
use murre_billing::budgets::Allowance;
use murre_gate::ActingRun;

use super::action::{Action, Current, Driver, Stop};
use super::think::{ModelRequest, out_of_time};
use super::transcribe::TranscriptionRequest;
use crate::agents::Agent;
use crate::model::{Backend, Model};
use crate::prompt::window::Window;
use crate::prompt::{self, Budget, PromptInputs, times};
use crate::runs::delegation;
use crate::runs::history::{Excess, History, history};

impl Driver {
    /// The inner error ends the run. None means that the journal has changed, and is to be looked at again.
    pub(super) fn prepare(
        &self,
        tx: &mut Tx,
        current: &mut Current,
        acting: &ActingRun,
        agent: &Agent,
    ) -> Result<Result<Option<Stop>>> {
        let state = &current.journal.state;
        let perform = |action| Ok(Ok(Some(Stop::Perform(action))));
        let time_left =
            Duration::from_secs(agent.max_seconds.into()).saturating_sub(Duration::from_millis(state.worked_ms));
        if state.counted_steps().len() >= agent.max_steps as usize {
            let error = Error::invalid(format!("it reached its limit of {} steps without an answer", agent.max_steps));
            return Ok(Err(error.hint("ask for less at once, or raise the agent's `max_steps`")));
        } else if let Some(error) = prompt::repeats::dead_end(state) {
            return Ok(Err(error));
        } else if time_left.is_zero() {
            return Ok(Err(out_of_time()));
        }
        if let Some(recording) = state.recordings.first() {
            let used = delegation::used_in_all(tx, &acting.run, state)?;
            return match TranscriptionRequest::prepare(&self.runtime, tx, (acting, used), recording, time_left)? {
                Err(error) | Ok((_, Allowance::Refused(error))) => Ok(Err(error)),
                Ok((_, Allowance::Later(settled))) => perform(Action::Wait(settled)),
                Ok((request, Allowance::Granted { has_reserved })) => {
                    current.may_have_reserved |= has_reserved;
                    perform(Action::Transcribe(request))
                }
            };
        }
        let unfrozen = self.gate.unfrozen(tx, acting)?;
        if !unfrozen.is_empty() && !std::mem::replace(&mut current.has_connected, true) {
            return perform(Action::Connect(unfrozen));
        }
        let at_work = current.engine.clone().filter(|engine| engine.fault().is_none());
        let backend =
            at_work.map_or_else(|| self.runtime.models.find(agent.model.as_deref()), |it| Ok(Backend::Engine(it)));
        let oversight = self.gate.oversight(tx, &acting.account, acting.revision)?;
        let backend = backend.and_then(|backend| oversight.check_model(backend.name()).map(|()| backend));
        let fallback = self.runtime.models.fallback(agent.fallback.as_deref());
        let fallback = fallback.filter(|fallback| oversight.allows_model(fallback.name()));
        let (model, has_fallback, engine) = match (backend, fallback) {
            (Err(error), _) => return Ok(Err(error)),
            (Ok(Backend::Engine(engine)), _) => (engine.clone() as Arc<dyn Model>, false, Some(engine)),
            (Ok(_), Some(fallback)) if state.fell_back => (fallback, false, None),
            (Ok(Backend::Model(model)), other) => {
                (model.clone(), other.is_some_and(|it| it.name() != model.name()), None)
            }
        };
        let history = match &current.history {
            Some(history) => Ok(history.clone()),
            None => {
                let room = Window::new(model.known_window(), model.most_output()).room_for_prompt();
                let excess = match (&engine, state.has_tried_summary) {
                    (Some(_), _) => Excess::Drop,
                    (None, true) => Excess::Postpone,
                    (None, false) => Excess::Summarize,
                };
                match history(tx, (&acting.thread, state.place), &acting.zone, Budget::of(agent, room), excess)? {
                    History::Fits(past) => Ok(current.history.insert(Arc::new(past)).clone()),
                    History::Overflow(folding) => Err(Arc::new(folding)),
                }
            }
        };
        let sent = current.journal.run.created;
        let inputs = PromptInputs {
            history: history.clone().unwrap_or_default(),
            since: times::since(sent, tx.now(), &acting.zone),
            shows_all: engine.is_some(),
            ..PromptInputs::gather((&self.runtime, &self.gate), tx, (agent, acting), state, sent)?
        };
        let folding = history.err();
        let has_fallback = has_fallback && folding.is_none();
        let request = ModelRequest { model, has_fallback, is_engine: engine.is_some(), inputs, folding, time_left };
        let bytes = || request.prompt(state, None).bytes().try_into().unwrap_or(u32::MAX);
        let most = || Tokens::new(bytes(), request.model.most_output());
        let used = delegation::used_in_all(tx, &acting.run, state)?;
        let allowance = self.runtime.billing.allow_model_call(tx, acting, request.model.name(), used, most)?;
        current.may_have_reserved |= matches!(allowance, Allowance::Granted { has_reserved: true });
        match (allowance, engine) {
            (Allowance::Refused(error), _) => Ok(Err(error)),
            (Allowance::Later(settled), _) => perform(Action::Wait(settled)),
            (Allowance::Granted { .. }, None) if state.prompting.is_none() => perform(Action::Think(request.into())),
            (Allowance::Granted { .. }, engine) => self.hand_to_engine(tx, current, acting, (engine, request)),
        }
    }
}
