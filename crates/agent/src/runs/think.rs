//! A model call: its retries, its time limit, and what it cost.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use murre_base::{Error, Kind, Result};
use murre_gate::budgets::Tokens;

use super::fold::State;
use super::journal::Journal;
use super::live::Live;
use super::prepare::out_of_time;
use crate::model::{Prompt, Said};
use crate::prompt::Setting;
use crate::{Model, Runtime};

/// Limit: Tries of one model call.
const TRIES: u32 = 5;
/// When another model can take over, waiting long for this one gains nothing.
const TRIES_BEFORE_FALLBACK: u32 = 2;
/// Each try that ends in silence takes minutes.
const SILENT_TRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE_SECONDS: u32 = 60;
/// For counting what a provider does not report. It is about right for English and for JSON.
const BYTES_IN_A_TOKEN: usize = 4;

pub struct Request {
    pub model: Arc<dyn Model>,
    pub has_fallback: bool,
    pub is_engine: bool,
    pub setting: Setting,
    pub time_left: Duration,
}

/// It is kept up to date as the call goes, so that a call that is dropped is still paid for.
pub struct Thought {
    pub model: String,
    pub tokens: Tokens,
    /// None if the call was given up for now.
    pub said: Option<Result<Said>>,
    /// It failed, and the fallback model is to take over.
    pub falls_back: bool,
}

impl Thought {
    pub fn of(request: &Request) -> Self {
        Self { model: request.model.name().into(), tokens: Tokens::default(), said: None, falls_back: false }
    }
}

impl Request {
    pub async fn think(&self, runtime: &Runtime, journal: &Journal, thought: &mut Thought) {
        let prompt = self.setting.prompt(&journal.state);
        let trying = tokio::time::timeout(self.time_left, self.keep_trying(runtime, journal, &prompt, thought));
        let said = trying.await.unwrap_or_else(|_| Some(Err(out_of_time())));
        thought.said = said.map(|said| said.map(|said| with_unique_ids(said, &self.setting, &journal.state)));
    }

    async fn keep_trying(
        &self,
        runtime: &Runtime,
        journal: &Journal,
        prompt: &Prompt,
        thought: &mut Thought,
    ) -> Option<Result<Said>> {
        let mut tries = 0;
        loop {
            tries += 1;
            let error = match self.try_once(runtime, journal, prompt, &mut thought.tokens).await {
                Ok(said) => return Some(Ok(said)),
                // The next step finds the engine gone, and asks the person.
                Err(error) if self.is_engine && error.kind == Kind::OutcomeUnknown => return None,
                Err(error) => error,
            };
            let (most, longest_pause) = match (error.kind == Kind::OutcomeUnknown, self.has_fallback) {
                (true, true) => (1, 0),
                (false, true) => (TRIES_BEFORE_FALLBACK, 2),
                (true, false) => (SILENT_TRIES, LONGEST_PAUSE_SECONDS),
                (false, false) => (TRIES, LONGEST_PAUSE_SECONDS),
            };
            let Some(asked) =
                error.retry_after.filter(|seconds| *seconds <= longest_pause && tries < most && !self.is_engine)
            else {
                // What one provider withholds is not taken to another.
                thought.falls_back = self.has_fallback && error.kind != Kind::Forbidden;
                if thought.falls_back {
                    tracing::warn!(run = %journal.run.run, "a run goes on with its fallback model: {error}");
                    runtime.watchers.live.tell(&journal.run.run, || Live::Retry { cause: error.message.clone() });
                }
                let message =
                    if tries > 1 { format!("{} (tried {tries} times)", error.message) } else { error.message };
                return Some(Err(Error {
                    kind: Kind::UpstreamError,
                    message,
                    retry_after: error.retry_after.filter(|s| *s > 0),
                    ..error
                }));
            };
            runtime.watchers.live.tell(&journal.run.run, || Live::Retry { cause: error.message.clone() });
            let backoff = (FIRST_PAUSE * (1 << (tries - 1))).mul_f32(rand::random_range(1.0..1.5));
            runtime
                .stopping
                .run_until_cancelled(tokio::time::sleep(backoff.max(Duration::from_secs(asked.into()))))
                .await?;
        }
    }

    async fn try_once(
        &self,
        runtime: &Runtime,
        journal: &Journal,
        prompt: &Prompt,
        tokens: &mut Tokens,
    ) -> Result<Said> {
        let (before, draft) = (*tokens, runtime.watchers.live.draft(&journal.run.run));
        let plus = |more: Tokens| Tokens {
            input: before.input.saturating_add(more.input),
            output: before.output.saturating_add(more.output),
        };
        let count = |bytes: usize| u32::try_from(bytes.div_ceil(BYTES_IN_A_TOKEN)).unwrap_or(u32::MAX);
        let mut input = None;
        let mut estimate =
            |bytes| Tokens { input: *input.get_or_insert_with(|| count(prompt.bytes())), output: count(bytes) };
        let mut heard = |text: &str| *tokens = plus(estimate(draft.add(text)));
        let reply = self.model.reply(prompt, &mut heard).await?;
        *tokens = plus(reply.tokens.unwrap_or_else(|| estimate(reply.said.texts().map(String::len).sum())));
        Ok(reply.said)
    }
}

/// Some providers give no ids, or the same ones in every reply. Others refuse a prompt in which an id comes twice.
fn with_unique_ids(mut said: Said, setting: &Setting, state: &State) -> Said {
    let earlier = setting.replies().chain(state.steps.iter().map(|step| &step.said));
    let mut taken: HashSet<String> = earlier.flat_map(|said| &said.calls).map(|call| call.id.clone()).collect();
    for call in &mut said.calls {
        if call.id.is_empty() || !taken.insert(call.id.clone()) {
            call.id = format!("call_{:016x}", rand::random::<u64>());
        }
    }
    said
}
