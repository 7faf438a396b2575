//! Transcribing a message's recordings. Each is a model call of the run, ahead of its first reply.

use std::sync::Arc;
use std::time::Duration;

use murre_base::db::Tx;
use murre_base::text::shorten;
use murre_base::{Error, Kind, Result};
use murre_billing::budgets::Allowance;
use murre_billing::{Tokens, Usage};
use murre_gate::{ActingRun, Gate};

use super::think::out_of_time;
use crate::Runtime;
use crate::fold::{Ending, Event};
use crate::runs::journal::Journal;
use crate::threads::messages;
use crate::voice::{self, AudioFormat, Recording, Transcriber, Transcript};

/// Limit: Tries of one transcription.
const TRIES: u32 = 3;
/// Limit: The transcript of one recording.
const TRANSCRIPT_CHARS: usize = 100_000;
const PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE_SECONDS: u32 = 60;
/// Of speech that is packed tightly, for what a call reserves of a budget.
const BYTES_IN_A_TOKEN: usize = 100;

pub struct TranscriptionRequest {
    transcriber: Arc<dyn Transcriber>,
    format: AudioFormat,
    sound: Vec<u8>,
    time_left: Duration,
}

pub struct Transcription {
    pub model: String,
    /// None if the call was given up for now.
    pub heard: Option<Result<Transcript>>,
}

impl TranscriptionRequest {
    /// For the first `recording` of the run that is not transcribed. The inner error ends the run.
    pub fn prepare(
        runtime: &Runtime,
        tx: &mut Tx,
        (acting, used): (&ActingRun, Usage),
        recording: &Recording,
        time_left: Duration,
    ) -> Result<Result<(Self, Allowance)>> {
        let transcriber = match runtime.models.transcriber() {
            Ok(transcriber) => transcriber,
            Err(error) => return Ok(Err(not_transcribed(error))),
        };
        let sound = voice::next_sound(tx, &acting.run)?;
        let most = Tokens::new(u32::try_from(sound.len() / BYTES_IN_A_TOKEN).unwrap_or(u32::MAX), 0);
        let allowance = runtime.billing.allow_model_call(tx, acting, transcriber.name(), used, || most)?;
        Ok(Ok((Self { transcriber, format: recording.format, sound, time_left }, allowance)))
    }

    pub fn model(&self) -> String {
        self.transcriber.name().into()
    }

    /// None if this node is stopping.
    pub async fn send(&self, runtime: &Runtime) -> Option<Result<Transcript>> {
        let trying = tokio::time::timeout(self.time_left, self.keep_trying(runtime));
        trying.await.unwrap_or_else(|_| Some(Err(out_of_time())))
    }

    async fn keep_trying(&self, runtime: &Runtime) -> Option<Result<Transcript>> {
        let mut tries = 0;
        loop {
            tries += 1;
            let error = match self.transcriber.transcribe(self.format, &self.sound).await {
                Ok(transcript) => return Some(Ok(transcript)),
                Err(error) => error,
            };
            let Some(asked) = error.retry_after.filter(|seconds| *seconds <= LONGEST_PAUSE_SECONDS && tries < TRIES)
            else {
                return Some(Err(Error { kind: Kind::UpstreamError, retry_after: None, ..error }));
            };
            let pause = (PAUSE * tries).max(Duration::from_secs(asked.into()));
            runtime.stopping.run_until_cancelled(tokio::time::sleep(pause)).await?;
        }
    }
}

impl Transcription {
    pub fn tokens(&self) -> Option<Tokens> {
        Some(self.heard.as_ref()?.as_ref().ok()?.tokens)
    }

    /// A failure ends the run and keeps the sound, so that the run can be tried again.
    pub fn write_down(
        &self,
        (runtime, gate): (&Runtime, &Gate),
        tx: &mut Tx,
        journal: &mut Journal,
        acting: &ActingRun,
        (usage, ms): (Usage, u64),
    ) -> Result<()> {
        let (Some(heard), Some(recording)) = (&self.heard, journal.state.recordings.first()) else { return Ok(()) };
        let text = heard.as_ref().map_err(Error::clone).and_then(|transcript| match transcript.text.trim() {
            "" => Err(Error::invalid("no speech was heard in it").hint("check the microphone, and record it again")),
            text => Ok(shorten(text, TRANSCRIPT_CHARS).replace('\0', "")),
        });
        let text = match text {
            Ok(text) => text,
            Err(error) => {
                return journal.end_having_used(runtime, gate, tx, Ending::Failed(not_transcribed(error)), usage);
            }
        };
        let is_persons = recording.is_senders && acting.outsider.is_none();
        let shown =
            if recording.is_senders { text.clone() } else { format!("Heard in “{}”:\n{text}", recording.name) };
        messages::add_transcript(tx, &acting.account, (&acting.thread, &acting.run), &shown)?;
        voice::drop_next_sound(tx, &acting.run)?;
        journal.append(tx, Event::Transcribed { model: self.model.clone(), text, is_persons, usage, ms })
    }
}

fn not_transcribed(error: Error) -> Error {
    error.during("the recording was not transcribed")
}
