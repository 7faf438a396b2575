//! Wiring: opening the database, and putting the crates together behind one gate.

mod admin;
mod listen;
mod log;
mod metrics;
mod serve;
mod settings;
mod test_clock;

use std::net::Ipv4Addr;
use std::sync::Arc;

use murre_agent::Runtime;
use murre_base::db::{Db, Location};
use murre_base::jobs::{Dispatcher, Jobs};
use murre_base::metrics::Metrics;
use murre_base::secrets::{Key, Secret, random_hex};
use murre_base::settings::Settings;
use murre_base::{AccountId, Error, Result};
use murre_channels::Channels;
use murre_connectors::Connectors;
use murre_engines::{Engines, Providers};
use murre_gate::accounts::Access;
use murre_gate::{Catalogue, Credential, Declaration, Gate, Request, Resources, Source, Surface};
use murre_sandbox::{Computers, Sandbox};
use murre_services::Services;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use admin::Control;
pub use listen::{Listener, PORTS};
pub use serve::serve;

use crate::environment;
use crate::folder::{self, Folder, Lock};

const OWNER_TOKEN_CHARS: usize = 16;

/// Every built-in operation. The CLI's commands are made from these, with no instance running.
pub fn declarations() -> impl Iterator<Item = Declaration> {
    (murre_gate::operations().and(settings::operations()).and(murre_server::operations()).declarations())
        .chain(murre_agent::operations().declarations())
        .chain(murre_services::operations().declarations())
        .chain(murre_services::shell_operations().and(murre_services::computer_operations()).declarations())
        .chain(murre_engines::engine_operations().declarations())
        .chain(murre_channels::operations().declarations())
        .chain(murre_connectors::operations().declarations())
        .chain(murre_engines::operations().declarations())
        .chain(admin::operations().declarations())
        .chain(metrics::operations().declarations())
}

/// The right to use a data folder.
pub struct Claim {
    folder: Folder,
    /// None for a further node on PostgreSQL that shares the first one's folder.
    lock: Option<Lock>,
    database_url: Option<Secret>,
}

pub struct Instance {
    pub gate: Gate,
    pub first_admin: AccountId,
    pub cli_token: Secret,
    pub bridge_token: Secret,
    /// A sign-in link for the first admin, who was made just now.
    pub invitation: Option<Secret>,
    runtime: Runtime,
    connectors: Connectors,
    channels: Channels,
    computers: Computers,
    /// Until its workers are started.
    dispatcher: Option<Dispatcher>,
    workers: TaskTracker,
    stopping: CancellationToken,
    stopped: CancellationToken,
    claim: Claim,
}

impl Claim {
    pub fn take(folder: Folder) -> Result<Self> {
        let database_url = environment::secret("MURRE_DATABASE_URL");
        if database_url
            .as_ref()
            .is_some_and(|url| !["postgres://", "postgresql://"].iter().any(|scheme| url.expose().starts_with(scheme)))
        {
            return Err(Error::invalid("MURRE_DATABASE_URL is not a postgres:// address")
                .hint("leave it unset for SQLite in the data folder"));
        }
        folder.create()?;
        let lock = folder.lock()?;
        if lock.is_none() && database_url.is_none() {
            let at = folder.read(folder::ADDRESS)?.map(|address| format!(", at {address}")).unwrap_or_default();
            return Err(Error::conflict(format!("Murre is already running on the data folder {folder}{at}"))
                .hint("stop that one, or give this one its own MURRE_DATA; several nodes need PostgreSQL"));
        }
        Ok(Self { folder, lock, database_url })
    }

    fn key(&self) -> Result<Key> {
        let Self { folder, database_url, .. } = self;
        if let Some(digits) = environment::secret("MURRE_SECRET_KEY") {
            return Key::parse(digits.expose()).map_err(|error| error.during("MURRE_SECRET_KEY"));
        }
        let file = folder.path(folder::KEY);
        if folder.read(folder::KEY)?.is_none() && database_url.is_none() && folder.path(folder::DATABASE).exists() {
            return Err(Error::conflict(format!("there is a database, but its key {} is missing", file.display()))
                .hint("put the file back, or set MURRE_SECRET_KEY"));
        }
        Key::parse(&self.kept(folder::KEY)?)
            .map_err(|error| error.during(file.display()).hint("put back the key that the database was made with"))
    }

    /// A node that starts under its old name takes its runs up at once, without waiting for their leases to lapse.
    fn node(&self) -> Result<String> {
        match (&self.database_url, &self.lock) {
            (None, _) => Ok("only".into()),
            (Some(_), Some(_)) => self.kept(folder::NODE),
            (Some(_), None) => Ok(random_hex()),
        }
    }

    /// A random value, drawn once.
    fn kept(&self, file: &str) -> Result<String> {
        let fresh = random_hex();
        self.folder.read(file)?.map_or_else(|| self.folder.write(file, &fresh).map(|()| fresh), Ok)
    }
}

impl Instance {
    /// Nothing runs and nothing listens yet.
    /// `address` is for links, and `own` has the tools of a program that embeds Murre.
    pub async fn open(claim: Claim, address: String, control: Control, own: Option<Arc<dyn Source>>) -> Result<Self> {
        let (overrides, owner_token) = (settings::from_environment()?, owner_token()?);
        let key = claim.key()?;
        let location = match &claim.database_url {
            Some(url) => Location::Postgres(url.clone()),
            None => Location::Sqlite(claim.folder.touch(folder::DATABASE)?),
        };
        let migrations = [
            murre_base::MIGRATIONS,
            murre_gate::MIGRATIONS,
            murre_agent::MIGRATIONS,
            murre_connectors::MIGRATIONS,
            murre_server::MIGRATIONS,
            murre_services::MIGRATIONS,
            murre_channels::MIGRATIONS,
            murre_sandbox::MIGRATIONS,
            murre_engines::MIGRATIONS,
        ];
        let metrics = Metrics::default();
        let db = Db::open(location, migrations.concat(), test_clock::clock(), &metrics).await?;
        let settings = Settings::load(&db, &key, overrides).await?;
        let (jobs, dispatcher) = Jobs::start(db.clone(), claim.node()?, settings.clone(), &metrics).await?;
        let resources = Resources { db, key, settings: settings.clone(), jobs, metrics };

        // A sandbox is finished from the inside by the `murre` command, which a program that embeds Murre is not.
        let sandbox =
            Sandbox::new(&claim.folder.0, std::env::current_exe().ok().filter(|_| own.is_none()), settings.clone())?;
        let computers = Computers::new(sandbox.clone(), resources.db.clone());
        let engines = Engines::new(resources.clone(), computers.clone());
        let (stopping, stopped, providers) =
            (CancellationToken::new(), CancellationToken::new(), Providers::new(settings, engines.clone()));
        let runtime = Runtime::new(&resources, Arc::new(providers.clone()), stopping.clone(), stopped.clone());
        let connectors = Connectors::new(resources.clone(), sandbox, settings::rest_of_environment());
        let channels = Channels::new(runtime.clone(), computers.clone());
        let catalogue = Catalogue::default()
            .mount((), murre_gate::operations().and(settings::operations()).and(murre_server::operations()))
            .mount(runtime.clone(), murre_agent::operations())
            .mount(
                Services::new(|cx, agent| Ok(Box::new(murre_agent::hand_over(cx, agent)?))),
                murre_services::operations(),
            )
            .mount_unless(Computers::fault, computers.clone(), murre_services::shell_operations())
            .mount(computers.clone(), murre_services::computer_operations())
            .mount(engines, murre_engines::engine_operations())
            .mount(connectors.clone(), murre_connectors::operations())
            .mount(channels.clone(), murre_channels::operations())
            .mount(providers, murre_engines::operations())
            .mount(control, admin::operations())
            .mount(metrics::Process::new(&resources.metrics), metrics::operations());
        let gate = Gate::new(
            resources,
            catalogue,
            own.into_iter().chain([Arc::new(connectors.clone()) as _]).collect(),
            address,
        );

        let files = [folder::TOKEN, folder::BRIDGE_TOKEN];
        let had = [claim.folder.read(files[0])?, claim.folder.read(files[1])?].map(|token| token.map(Secret::new));
        let Access { cli_token, bridge_token, first_admin, invitation } =
            gate.bootstrap(owner_token, had.clone()).await?;
        for ((file, had), token) in files.into_iter().zip(had).zip([&cli_token, &bridge_token]) {
            if had.as_ref() != Some(token) {
                claim.folder.write(file, token.expose())?;
            }
        }
        let (dispatcher, workers) = (Some(dispatcher), TaskTracker::new());
        Ok(Self {
            gate,
            first_admin,
            cli_token,
            bridge_token,
            invitation,
            runtime,
            connectors,
            channels,
            computers,
            dispatcher,
            workers,
            stopping,
            stopped,
            claim,
        })
    }

    /// Calls an operation as the person at this machine.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Value> {
        let credential = Credential {
            token: Some(self.cli_token.expose()),
            peer: Ipv4Addr::LOCALHOST.into(),
            surface: Surface::Api,
        };
        self.gate.call(self.gate.identify(credential, name).await?, Request::new(name, arguments)).await
    }
}

fn owner_token() -> Result<Option<Secret>> {
    match environment::secret("MURRE_OWNER_TOKEN") {
        Some(token)
            if token.expose().len() < OWNER_TOKEN_CHARS
                || !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) =>
        {
            Err(Error::invalid(format!(
                "MURRE_OWNER_TOKEN needs at least {OWNER_TOKEN_CHARS} ASCII characters, and no spaces"
            ))
            .hint("make one with: openssl rand -hex 32"))
        }
        token => Ok(token),
    }
}

#[cfg(test)]
mod tests {
    /// A change to who can reach what must show in review. `UPDATE_SNAPSHOT=1` rewrites the file.
    #[test]
    fn the_catalogue_is_as_it_was_reviewed() {
        let line = |it: murre_gate::Declaration| {
            let surfaces: Vec<_> = it.surfaces.iter().map(ToString::to_string).collect();
            format!("{:22}{:14}{:12}{}\n", it.name, it.effect.to_string(), it.area.to_string(), surfaces.join(" "))
        };
        let mut lines: Vec<_> = super::declarations().map(line).collect();
        lines.sort();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/catalogue.txt");
        if std::env::var_os("UPDATE_SNAPSHOT").is_some() {
            std::fs::write(path, lines.concat()).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap().split_inclusive('\n').collect::<Vec<_>>(), lines);
    }

    #[test]
    fn no_server_can_take_the_name_of_a_built_in_group() {
        assert!(super::declarations().all(|it| murre_connectors::RESERVED.contains(&it.group())));
    }
}
