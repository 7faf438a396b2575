//! `agent/ask`: one transaction stores the message and takes its run's first step.

use base64::prelude::{BASE64_STANDARD, Engine};
use murre_base::secrets::Secret;
use murre_base::{Error, Result, RunId, ThreadId};
use murre_gate::{Area, Context, Effect, Name, Operation, Outsider, Sources, Spec};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fold::files;
use crate::runs::accept::{self, Message, Sender, check_prompt};
use crate::runs::operations::{Following, patience};
use crate::runs::{Run, Wait};
use crate::threads::model::ModelChoice;
use crate::voice::Recording;
use crate::{Runtime, driver};

/// Sends a message to an agent or a room, and waits until its run is over or needs a person. If it is still
/// running after the wait, `run/wait` picks it up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// At most 100,000 characters.
    prompt: String,
    /// Up to 8 documents, text files, images or audio files, each as {"name", "base64"}. They mark the thread as holding untrusted content.
    #[serde(default)]
    #[schemars(extend("x-api-only" = true))]
    files: Vec<files::Given>,
    /// A recording of yourself, in base64. Its transcript counts as your own words, and `prompt` may be empty.
    #[schemars(extend("x-api-only" = true))]
    voice: Option<Secret>,
    /// The thread's agent, or `assistant`, unless given.
    agent: Option<Name>,
    /// In place of `agent`. An @mention in the prompt says which members answer.
    room: Option<Name>,
    /// The thread's model from now on, as `inbox/set_model` takes it.
    #[schemars(extend("x-api-only" = true))]
    model: Option<String>,
    /// A thread to go on with.
    thread: Option<ThreadId>,
    /// The outsider that the thread is for, such as {"order": "A17"}. Give the same with every message.
    #[schemars(extend("x-api-only" = true))]
    caller: Option<Outsider>,
    /// How long to wait: 120 unless given (25 over MCP), 3,600 at most. With 0 it returns at once.
    wait_seconds: Option<u32>,
}

impl Operation<Runtime> for Ask {
    const SPEC: Spec = Spec::api_and_mcp("agent/ask", Effect::Local, Area::Chat).commits_first();
    type Output = Run;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Run> {
        let Self { prompt, files, voice, agent, room, model, thread, caller, wait_seconds } = self;
        let is_new_thread = thread.is_none();
        let thread = thread.unwrap_or_else(ThreadId::generate);
        cx.concerns(&thread);
        if voice.is_none() || !prompt.is_empty() {
            check_prompt(&prompt)?;
        }
        let files = Box::pin(files::read(cx.account(), files)).await?;
        let files = with_voice_note(runtime, files, voice)?;
        let patience = patience(cx, wait_seconds)?;
        let id = RunId::generate();
        let sender = Sender::of(cx)?;
        let model = model.map(|name| ModelChoice::of(cx, name));
        let run = id.clone();
        let sources = Sources::NONE;
        let is_senders = true;
        let message = Message {
            run,
            thread,
            is_new_thread,
            prompt,
            is_senders,
            files,
            sources,
            agent,
            room,
            model,
            caller,
            sender,
        };
        let open = (!patience.is_zero()).then(|| cx.begin_waiting()).transpose()?;
        let following = Following::begin(runtime, cx, &id);
        let accepting = runtime.clone();
        let gate = cx.gate().clone();
        let committing = cx.commit_with_standing(move |tx, standing| {
            let stored = accept::store(&accepting, &gate, tx, &standing, message)?;
            let run = stored.journal.run.clone();
            driver::begin(accepting, gate, tx, standing, stored).map(|()| run)
        });
        let run = committing.await?;
        if run.run == id {
            return following.from(run, patience).await;
        }
        // A repeated request: its run began earlier.
        drop(open);
        Box::pin(Wait { id: run.run, wait_seconds }.call(runtime, cx)).await
    }
}

/// With no model to transcribe them, recordings are refused here, while the sender still has them.
fn with_voice_note(runtime: &Runtime, mut files: Vec<files::File>, voice: Option<Secret>) -> Result<Vec<files::File>> {
    if let Some(base64) = voice {
        let bytes = BASE64_STANDARD.decode(base64.expose()).map_err(|_| Error::invalid("`voice` is not base64"))?;
        let recording = Recording::of_voice_note(&bytes, true)
            .ok_or_else(|| Error::invalid("`voice` is not audio").hint("record Ogg, WebM, MP3, M4A, WAV or FLAC"))?;
        files.insert(0, files::File::Recording(recording));
    }
    if files.iter().any(|file| file.recording().is_some()) {
        runtime.check_transcriber()?;
    }
    Ok(files)
}
