//! Open connections: one for each server and account, made at the first call and ended when idle.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use murre_base::http::Outbound;
use murre_base::{AccountId, Error, Kind, Result, RunId};
use parking_lot::Mutex;

use crate::client::{Client, Fault, Target, TokenSource};
use crate::launch::Launch;
use crate::listing::Listing;
use crate::oauth::TokenRefresher;
use crate::servers::{self, Route, ServerId};
use crate::variables::Filled;
use crate::{Connectors, IDLE, TEST_TIMEOUT};

/// Limit: A server's start.
/// For a call, unless a test may take longer.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const LIST_TIMEOUT: Duration = Duration::from_secs(8);
/// Not every server says when its tools change.
const LIST_AGAIN_AFTER: Duration = Duration::from_secs(300);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// When a session has served this many runs, it forgets those that are over.
const RUNS_KEPT: usize = 1024;
const RETIRED: &str = "server retired";

#[derive(Default)]
pub struct Pool(Mutex<HashMap<(ServerId, AccountId), Arc<Slot>>>);

struct Slot {
    /// That it was made for.
    route: Route,
    used: Mutex<Instant>,
    /// A first connection was tried, and did not freeze its tools.
    is_suspect: AtomicBool,
    state: tokio::sync::Mutex<State>,
}

enum State {
    Down,
    Up(Arc<Session>),
    Failing { times: u32, until: Instant, error: Error },
}

/// Dropping the last one ends the connection, and its program.
pub struct Session {
    pub client: Client,
    pub filled: Filled,
    /// Those that it has answered, and that may count on what it remembers.
    pub runs: Mutex<HashSet<RunId>>,
    /// When it was last asked for its tools, and what it said.
    listed: tokio::sync::Mutex<Option<(Instant, Option<Arc<Listing>>)>>,
}

impl Slot {
    /// None while it is connecting, too.
    fn open_session(&self) -> Option<Arc<Session>> {
        match &*self.state.try_lock().ok()? {
            State::Up(session) if session.client.is_open() => Some(session.clone()),
            _ => None,
        }
    }
}

impl Pool {
    fn slot(&self, route: &Route) -> Arc<Slot> {
        let mut slots = self.0.lock();
        let key = (route.server.clone(), route.account.clone());
        let is_current = |Slot { route: it, .. }: &Slot| {
            (&it.sealed_launch, it.of_admin, it.signed_in) == (&route.sealed_launch, route.of_admin, route.signed_in)
        };
        if let Some(slot) = slots.get(&key).filter(|slot| is_current(slot)) {
            *slot.used.lock() = Instant::now();
            return slot.clone();
        }
        let used = Mutex::new(Instant::now());
        let is_suspect = false.into();
        let state = State::Down.into();
        let slot = Arc::new(Slot { route: route.clone(), used, is_suspect, state });
        slots.insert(key, slot.clone());
        slot
    }

    /// Lets a server that has been seen to work start again at once.
    pub fn clear_backoff(&self, server: &ServerId) {
        let is_failing = |slot: &Slot| slot.state.try_lock().is_ok_and(|state| matches!(*state, State::Failing { .. }));
        self.0.lock().retain(|(id, _), slot| id != server || !is_failing(slot));
    }

    fn retire(&self, server: &ServerId) {
        self.0.lock().retain(|(id, _), _| id != server);
    }
}

impl Connectors {
    /// The open session, or a new one. After a failed start the next waits a second, then two, and so on.
    pub(crate) async fn session(&self, route: &Arc<Route>) -> Result<Arc<Session>> {
        let slot = self.0.pool.slot(route);
        let mut state = slot.state.lock().await;
        let times = match &*state {
            State::Up(session) if session.client.is_open() => return Ok(session.clone()),
            State::Failing { until, error, .. } if Instant::now() < *until => return Err(error.clone()),
            State::Failing { times, .. } => *times,
            State::Up(_) | State::Down => 0,
        };
        *state = State::Down;
        let patience = self.settings.seconds(&TEST_TIMEOUT).max(START_TIMEOUT);
        match self.connect(route, patience, false, false).await {
            Ok((session, _)) => {
                let session = Arc::new(session);
                self.follow_changes(route, &session);
                *state = State::Up(session.clone());
                Ok(session)
            }
            Err(error) => {
                let pause = Duration::from_secs(1 << times.min(5)).min(LONGEST_BACKOFF);
                let error = Error { kind: Kind::UpstreamError, ..error }.retry_after(pause.as_secs() as u32);
                tracing::warn!("{error}");
                *state = State::Failing { times: times + 1, until: Instant::now() + pause, error: error.clone() };
                Err(error)
            }
        }
    }

    /// The first connection to a server of config.json. One that has failed holds runs up for only a moment more.
    pub(crate) async fn freeze(self, route: Arc<Route>) {
        let slot = self.0.pool.slot(&route);
        let is_suspect = slot.is_suspect.load(Ordering::Relaxed);
        if is_suspect && slot.state.try_lock().is_err() {
            return;
        }
        let freezing = tokio::spawn(async move {
            let cause = match self.session(&route).await {
                Ok(session) if self.current_listing(&route, &session).await.is_some() => return,
                Ok(session) => {
                    session.client.close().await;
                    Error::upstream("it started, but gave no list")
                }
                Err(error) => error,
            };
            slot.is_suspect.store(true, Ordering::Relaxed);
            let _ = self.db.write(move |tx| servers::note_unreached(tx, &route.server, &cause)).await;
        });
        let _ = tokio::time::timeout(if is_suspect { Duration::from_secs(1) } else { Duration::MAX }, freezing).await;
    }

    /// Connects, and perhaps lists the tools, within `patience`. On failure no process is left.
    pub(crate) async fn connect(
        &self,
        route: &Route,
        patience: Duration,
        show_stderr: bool,
        with_listing: bool,
    ) -> Result<(Session, Option<Listing>)> {
        let failed = |error: Error| error.during(format!("server {:?} did not start", route.name));
        let launch = servers::open_launch(&self.key, &route.server, &route.sealed_launch)?;
        let filled = self.0.variables.fill(&launch, route.of_admin).map_err(failed)?;
        let tokens: Option<Arc<dyn TokenSource>> = match &filled.launch {
            Launch::Remote(remote) if !remote.has_key() => Some(Arc::new(TokenRefresher::new(self, route).await?)),
            _ => None,
        };
        let target =
            Target::new(&filled.launch, Outbound::new(&self.settings, route.of_admin), tokens, self.0.sandbox.clone());
        let connecting = async {
            let client = Client::connect(&target, route.protocol).await?;
            if route.has_readables {
                client.list_readables_too();
            }
            let listing = if with_listing { Some(client.list_tools().await?) } else { None };
            Ok((client, listing))
        };
        let fault = match tokio::time::timeout(patience, connecting).await {
            Ok(Ok((client, done))) => {
                return Ok((Session { client, filled, runs: Mutex::default(), listed: Default::default() }, done));
            }
            Ok(Err(fault)) => fault,
            Err(_) => Fault::Unsent(
                Error::upstream(format!("it did not answer within {} seconds", patience.as_secs()))
                    .hint("a first download can take longer: murre server test --name NAME --timeout-seconds 120"),
            ),
        };
        target.ended().await;
        let mut error = fault.masked(|text| filled.mask(text)).into_error();
        let said = filled.mask(target.stderr());
        if show_stderr && !said.trim().is_empty() {
            error.message += &format!("\nIt wrote:\n{}", murre_base::text::tail(said.trim(), 2000));
        }
        Err(failed(error))
    }

    /// What the server offers now, or None if it would not say. Asks it if that is not known, and notes any drift.
    pub(crate) async fn current_listing(&self, route: &Route, session: &Session) -> Option<Arc<Listing>> {
        let mut listed = session.listed.lock().await;
        if route.has_readables {
            session.client.list_readables_too();
        }
        let is_fresh = |(at, listing): &&(Instant, Option<_>)| {
            at.elapsed() < LIST_AGAIN_AFTER && (listing.is_some() || !route.hold)
        };
        if let (false, Some((_, listing))) = (session.client.take_tools_changed(), listed.as_ref().filter(is_fresh)) {
            return listing.clone();
        }
        *listed = None;
        let listing = tokio::time::timeout(LIST_TIMEOUT, session.client.list_tools())
            .await
            .ok()
            .and_then(Result::ok)
            .map(Arc::new);
        if let Some(listing) = listing.clone() {
            let noted = servers::note_listing(&self.db, route, listing, session.client.protocol());
            if let Err(error) = noted.await {
                tracing::warn!("the tools of server {:?} could not be noted: {error}", route.name);
            }
        }
        listed.insert((Instant::now(), listing)).1.clone()
    }

    fn follow_changes(&self, route: &Arc<Route>, session: &Arc<Session>) {
        let connectors = self.clone();
        let route = route.clone();
        let mut changes = session.client.changes();
        let session = Arc::downgrade(session);
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                let Some(session) = session.upgrade() else { break };
                connectors.current_listing(&route, &session).await;
                drop(session);
                // A server may announce a change after every listing.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
    }

    /// Ends a server's connections on every node, each once its calls under way are over.
    pub(crate) fn retire(&self, server: &ServerId) {
        self.0.pool.retire(server);
        self.db.signals().tell_others(RETIRED, server);
    }

    /// Ends the connections that are idle, or that another node retires. Runs until dropped.
    pub async fn maintain(&self) {
        tokio::join!(self.end_idle(), self.withdraw_abandoned_questions());
    }

    async fn end_idle(&self) {
        let mut retired = self.db.signals().listen(RETIRED);
        loop {
            if let Ok(server) = tokio::time::timeout(Duration::from_secs(1), retired.next()).await {
                self.0.pool.retire(&server.as_str().unwrap_or_default().into());
            }
            let idle = self.settings.seconds(&IDLE);
            let now = Instant::now();
            self.keep_for_runs(now, idle).await;
            self.0.pool.0.lock().retain(|_, slot| {
                let is_busy = |state: tokio::sync::MutexGuard<State>| matches!(&*state, State::Up(session) if Arc::strong_count(session) > 1);
                if slot.state.try_lock().map_or(true, is_busy) {
                    *slot.used.lock() = Instant::now();
                }
                now.duration_since(*slot.used.lock()) < idle
            });
        }
    }

    /// Gives more time to each idle connection that an unfinished run has used, such as one that waits for a yes.
    async fn keep_for_runs(&self, now: Instant, idle: Duration) {
        let slots: Vec<_> = self.0.pool.0.lock().values().cloned().collect();
        for slot in slots {
            let Some(session) = slot.open_session().filter(|session| session.client.may_have_state()) else { continue };
            let is_idle = now.duration_since(*slot.used.lock()) >= idle;
            if !is_idle && session.runs.lock().len() < RUNS_KEPT {
                continue;
            }
            let mut over = session.runs.lock().clone();
            let account = slot.route.account.clone();
            let unfinished_among = self.0.unfinished_among;
            let db = self.db.of(&account);
            let finding = db.read(move |conn| {
                for run in unfinished_among(conn, &account, &Vec::from_iter(over.iter().cloned()))? {
                    over.remove(&run);
                }
                Ok(over)
            });
            // While the database is away, none is known to be over.
            let over = finding.await.unwrap_or_default();
            let mut runs = session.runs.lock();
            runs.retain(|run| !over.contains(run));
            if is_idle && !runs.is_empty() {
                *slot.used.lock() = Instant::now();
            }
        }
    }

    /// Ends every connection, and waits for the programs to end.
    pub async fn close(&self) {
        let slots: Vec<_> = self.0.pool.0.lock().drain().map(|(_, slot)| slot).collect();
        let closing = slots.iter().filter_map(|slot| slot.state.try_lock().ok()).map(async |state| {
            if let State::Up(session) = &*state {
                session.client.close().await;
            }
        });
        futures_util::future::join_all(closing).await;
    }
}
