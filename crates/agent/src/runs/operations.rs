//! The `run` group.

use std::time::Duration;

use murre_base::{Error, Result, RunId};
use murre_gate::{Area, Context, Effect, Operation, Operations, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::live::Feed;
use super::watch::Watch;
use super::{Live, Run, cancel, delegation, get, results, retry, working};
use crate::Runtime;
use crate::threads::Viewer;

pub fn operations() -> Operations<Runtime> {
    Operations::default()
        .with::<Get>()
        .with::<Wait>()
        .with::<Cancel>()
        .with::<Retry>()
        .with::<working::Check>()
        .with::<super::costs::List>()
        .with_tool::<delegation::Delegate>()
        .with::<results::List>()
        .with::<results::Get>()
        .with::<results::Fetch>()
        .with_tool::<results::ReadOn>()
}

/// Shows a run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    id: RunId,
}

impl Operation<Runtime> for Get {
    const SPEC: Spec = Spec::api_and_mcp("run/get", Effect::Read, Area::Runs);
    type Output = Run;

    async fn call(self, _: &Runtime, cx: &Context) -> Result<Run> {
        let viewer = Viewer::of(cx);
        cx.read(move |conn, _| get(conn, &viewer, &self.id)).await
    }
}

/// Waits until a run is over or needs a person.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub id: RunId,
    /// How long to wait: 120 unless given (25 over MCP), 3,600 at most.
    pub wait_seconds: Option<u32>,
}

impl Operation<Runtime> for Wait {
    const SPEC: Spec = Spec::api_and_mcp("run/wait", Effect::Read, Area::Runs);
    type Output = Run;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Run> {
        let patience = patience(cx, self.wait_seconds)?;
        let following = Following::begin(runtime, cx, &self.id);
        let _open = (!patience.is_zero()).then(|| cx.begin_waiting()).transpose()?;
        let run = following.watch.read().await?;
        following.from(run, patience).await
    }
}

/// Stops a run, with its model call or tool call. A run that is already over stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    id: RunId,
}

impl Operation<Runtime> for Cancel {
    const SPEC: Spec = Spec::api_and_mcp("run/cancel", Effect::Local, Area::Runs);
    type Output = Run;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Run> {
        let runtime = runtime.clone();
        let gate = cx.gate().clone();
        let viewer = Viewer::of(cx);
        cx.commit(move |tx, _| cancel(&runtime, &gate, tx, &viewer, &self.id)).await
    }
}

/// Goes on with a failed run from where it stopped, if it is its thread's newest. No call that it made is made again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    id: RunId,
    /// How long to wait: 120 unless given, 3,600 at most.
    wait_seconds: Option<u32>,
}

impl Operation<Runtime> for Retry {
    const SPEC: Spec = Spec::api("run/retry", Effect::Local, Area::Chat);
    type Output = Run;

    async fn call(self, runtime: &Runtime, cx: &Context) -> Result<Run> {
        patience(cx, self.wait_seconds)?;
        let retrying = runtime.clone();
        let gate = cx.gate().clone();
        let viewer = Viewer::of(cx);
        let run = cx.commit(move |tx, _| retry(&retrying, &gate, tx, &viewer, &self.id)).await?;
        Wait { id: run.run, wait_seconds: self.wait_seconds }.call(runtime, cx).await
    }
}

/// MCP clients give up after half a minute or a minute.
pub(crate) fn patience(cx: &Context, wait_seconds: Option<u32>) -> Result<Duration> {
    let seconds =
        Some(wait_seconds.unwrap_or(if cx.is_over_mcp() { 25 } else { 120 })).filter(|seconds| *seconds <= 3600);
    seconds
        .map(|seconds| Duration::from_secs(seconds.into()))
        .ok_or_else(|| Error::invalid("`wait_seconds` is at most 3,600"))
}

/// Begun before the run is read, so that nothing is missed in between.
pub(crate) struct Following<'a> {
    runtime: &'a Runtime,
    cx: &'a Context,
    pub watch: Watch,
    feed: Option<Feed>,
}

impl<'a> Following<'a> {
    pub fn begin(runtime: &'a Runtime, cx: &'a Context, run: &RunId) -> Self {
        let feed = cx.is_streaming().then(|| runtime.watchers.live.follow(run));
        Self { runtime, cx, watch: runtime.watchers.watch(Viewer::of(cx), run), feed }
    }

    pub async fn from(self, run: Run, patience: Duration) -> Result<Run> {
        let cx = self.cx;
        self.telling(run, patience, |event| cx.emit(&event)).await
    }

    /// `tell` takes what the run says as it goes.
    pub async fn telling(self, run: Run, patience: Duration, mut tell: impl FnMut(Live) + Send) -> Result<Run> {
        let Self { runtime, cx, mut watch, mut feed } = self;
        if cx.is_streaming() {
            tell(Live::Run(Box::new(run.clone())));
        }
        if run.status.is_settled() || patience.is_zero() {
            return Ok(run);
        }
        let passing_on = async {
            while let Some(feed) = &mut feed {
                tell(feed.next().await);
            }
            std::future::pending().await
        };
        let waiting = runtime.stopped.run_until_cancelled(tokio::time::timeout(patience, watch.settled()));
        let settled = tokio::select! {
            biased;
            () = passing_on => None,
            error = cx.shut_out() => return Err(error),
            settled = waiting => settled,
            () = cx.waits_no_more() => None,
        };
        match settled {
            Some(Ok(settled)) => settled,
            // The message is accepted, so the caller must get its run, even if the database is away just now.
            _ => Ok(watch.read().await.unwrap_or(run)),
        }
    }
}
