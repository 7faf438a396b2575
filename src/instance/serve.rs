//! Working, answering requests, and stopping without cutting a call short. `murre serve` is all three.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use futures_util::future::{OptionFuture, join, join3};
use murre_api::admin::{Control, Shutdown};
use murre_api::{App, Options, Profile};
use murre_base::secrets::Secret;
use murre_base::{Error, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::settings::GRACE;
use super::{Claim, Instance, Listener};
use crate::folder::{self, Folder};

/// What macOS takes, where the hard limit is "unlimited".
const OPEN_MAX: u64 = 10_240;

/// Each run under way has a socket or two, and shells start programs with room for 1,024. Call it before any thread is started.
pub fn make_room_for_sockets() {
    let files = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.or(Some(OPEN_MAX)), maximum: files });
    // Linux grows its table of them on demand. Once there are threads, each doubling stops all that open one for 10 ms.
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), OPEN_MAX as i32 - 1);
}

pub async fn serve(listen: Option<&str>) -> Result<()> {
    let (orders, mut ordered) = mpsc::unbounded_channel();
    let control = Control::new(Some(orders));
    super::log::install(&control.log)?;
    let listen_for =
        |kind| signal(kind).map_err(|error| Error::internal(format!("signals cannot be handled: {error}")));
    let mut terminate = listen_for(SignalKind::terminate())?;
    let mut interrupt = listen_for(SignalKind::interrupt())?;
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let claim = Claim::take(Folder::find()?)?;
    let listener = Listener::bind(listen).await?;
    let mut instance = Instance::open(claim, listener.address.clone(), control, None).await?;
    let address = listener.address.clone();
    let socket =
        listener.socket.local_addr().map_err(|error| Error::internal(format!("Murre cannot listen: {error}")))?;
    instance.work().await?;
    if instance.claim.lock.is_some() {
        let keeping = keep_cli_token(instance.gate.clone(), instance.folder().clone(), instance.cli_token.clone());
        tokio::spawn(instance.stopping.clone().run_until_cancelled_owned(keeping));
    }
    let server = instance.answer(listener, Profile::default(), instance.stopping.clone())?;
    tracing::info!("listening on {address}, with the data folder {}", instance.claim.folder);
    if let Some(link) = &instance.invitation {
        crate::cli::say(format_args!("To sign in, open this link. It works once: {}", link.expose()));
    }
    let order = tokio::select! { () = signalled() => None, order = ordered.recv() => order };
    let grace = instance.gate.settings.seconds(&GRACE).as_secs();
    tracing::info!("stopping: calls under way have {grace} seconds, or until a second signal");
    instance.stop(Some(server), signalled()).await;
    if order != Some(Shutdown::Restart) {
        return Ok(());
    }
    // By the name that it was started with, so that a restart picks up a newer binary.
    let mut again = Command::new(std::env::args_os().next().unwrap_or_default());
    let error = again.args(["serve", "--listen", &socket.to_string()]).exec();
    Err(Error::internal(format!("Murre has stopped, and cannot be started again: {error}")))
}

impl Instance {
    /// Takes up the runs that are not over, and does upkeep, until the instance stops. A second call does nothing.
    pub async fn work(&mut self) -> Result<()> {
        if self.dispatcher.is_some() {
            self.gate.recover().await?;
            self.connectors.configure(self.claim.folder.read_typed(folder::CONFIG)).await?;
        }
        if let Some(dispatcher) = self.dispatcher.take() {
            let gate = self.gate.clone();
            let connectors = self.connectors.clone();
            let workers = &self.workers;
            let kinds = self
                .runtime
                .workers(&gate)
                .into_iter()
                .chain(murre_services::workers(&gate, murre_agent::work::send_reminder));
            let kinds = kinds
                .chain(self.history.workers())
                .chain(murre_web::workers(&gate))
                .chain(murre_sso::workers(&gate))
                .chain(self.mailer.workers(&gate))
                .chain(self.chats.workers(&gate))
                .chain(murre_webhooks::workers(&gate))
                .collect();
            workers.spawn(dispatcher.run(kinds, workers.clone(), self.stopping.clone()));
            let computers = self.computers.clone();
            let accounts = self.accounts.clone();
            let retention =
                keep_dropping(self.runtime.clone(), self.history.clone(), gate.clone(), self.claim.location()?);
            let mut indexed = super::searched();
            indexed.0.extend([&murre_mail::CORPUS, &murre_services::knowledge::CORPUS]);
            let indexing = murre_gate::search::keep_indexing(gate.clone(), indexed);
            workers.spawn(self.stopping.clone().run_until_cancelled_owned(indexing));
            let upkeep = async move {
                tokio::join!(
                    gate.maintain(),
                    accounts.keep_erasing(),
                    connectors.maintain(),
                    computers.maintain(),
                    retention
                )
            };
            workers.spawn(self.stopping.clone().run_until_cancelled_owned(upkeep));
            // Calls that finish while the node stops still need their leases, and may be followed.
            let gate = self.gate.clone();
            let runtime = self.runtime.clone();
            let in_touch = async move {
                tokio::join!(gate.jobs.keep_alive(), gate.settings.maintain(&gate.db), runtime.maintain())
            };
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(in_touch));
        }
        Ok(())
    }

    /// Answers requests until `stop`, and tells the CLI where.
    pub fn answer(&self, listener: Listener, mcp: Profile, stop: CancellationToken) -> Result<JoinHandle<()>> {
        let Listener { socket, port, address } = listener;
        let listening =
            join3(self.mailer.listen(&self.gate), self.chats.listen(&self.gate), self.ssh.listen(&self.gate));
        tokio::spawn(stop.clone().run_until_cancelled_owned(listening));
        if self.claim.lock.is_some() {
            self.claim.folder.write(folder::ADDRESS, &address)?;
        }
        let options = Options { mcp, bridge_token: self.bridge_token.clone(), port };
        let app = App::new(self.gate.clone(), options, stop);
        let routes = self.routes(app.clone());
        Ok(tokio::spawn(app.serve(socket, routes)))
    }

    pub fn folder(&self) -> &Folder {
        &self.claim.folder
    }

    /// Lets calls under way finish, for a bounded time or until `hurry`.
    pub async fn stop(self, mut server: Option<JoinHandle<()>>, hurry: impl Future<Output = ()>) {
        self.stopping.cancel();
        self.workers.close();
        let finishing = async {
            self.workers.wait().await;
            self.stopped.cancel();
            OptionFuture::from(server.as_mut()).await;
        };
        let finishing = timeout(self.gate.settings.seconds(&GRACE), finishing);
        if tokio::select! { finished = finishing => finished.is_ok(), () = hurry => false } {
            let _ = timeout(Duration::from_secs(3), join(self.gate.jobs.leave(), self.connectors.close())).await;
        } else {
            // Left as a crash would leave them. Disconnecting would turn a read that can be repeated into a failure.
            tracing::warn!("some calls were still under way; their runs go on at the next start");
            self.stopped.cancel();
            let _ = timeout(Duration::from_millis(500), OptionFuture::from(server)).await;
        }
        let flushing = OptionFuture::from(self.exporter.as_ref().map(|exporter| exporter.flush()));
        let _ = join(timeout(Duration::from_secs(3), self.gate.extend_chains()), flushing).await;
        // If this fails, the log stays beside the file, as it does after a crash.
        if let Ok(location) = self.claim.location() {
            let _ = tokio::task::spawn_blocking(move || location.settle()).await;
        }
    }
}

/// Whoever can read the data folder has the key too, so revoking the CLI's token is there to end its copies.
async fn keep_cli_token(gate: murre_gate::RootGate, folder: Folder, mut token: Secret) {
    loop {
        let next = murre_accounts::next_cli_token(&gate, &token).await;
        match next.and_then(|next| folder.write(folder::TOKEN, next.expose()).map(|()| next)) {
            Ok(next) => token = next,
            Err(error) => {
                tracing::warn!("the local CLI's token could not be renewed: {error}");
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
        }
    }
}

/// Drops what is past its time of keeping, at the start and then each hour, and clears away what was erased.
async fn keep_dropping(
    runtime: murre_agent::Runtime,
    history: murre_history::History,
    gate: murre_gate::RootGate,
    location: murre_base::db::Location,
) {
    for minute in 0_u64.. {
        let mut results = Vec::new();
        if minute % 60 == 0 {
            results.extend([runtime.drop_old(&gate).await, history.drop_old(&gate).await, gate.drop_old().await]);
            results.push(murre_channels::senders::drop_taken(&gate.db).await);
            results.push(murre_webhooks::drop_deliveries(&gate.db).await);
            results.push(murre_base::search::drop_deleted_words(&gate.db).await);
        }
        let location = location.clone();
        results.push(murre_base::pool::blocking(move || location.empty_log()).await);
        if let Some(error) = results.into_iter().find_map(Result::err) {
            tracing::warn!("what is old or erased could not be dropped: {error}");
        }
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.stopping.cancel();
        self.stopped.cancel();
    }
}
