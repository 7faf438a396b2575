//! Wiring: opening the database, and putting the crates together behind one gate.

mod claim;
mod engines;
mod listen;
mod log;
mod routes;
mod serve;
mod settings;
pub mod storage;
mod test_clock;
#[cfg(test)]
mod tests;
mod traces;

use std::net::Ipv4Addr;
use std::sync::Arc;

use murre_accounts::{Access, Accounts};
use murre_agent::work::Destination;
use murre_agent::{Hooks, Runtime};
use murre_api::{admin, metrics};
use murre_base::db::{Db, Tx};
use murre_base::jobs::{Dispatcher, Jobs};
use murre_base::metrics::Metrics;
use murre_base::secrets::Secret;
use murre_base::settings::Settings;
use murre_base::{AccountId, Error, Result};
use murre_billing::Billing;
use murre_chat::Chats;
use murre_connectors::Connectors;
use murre_engines::Engines;
use murre_gate::search::{self, Corpora};
use murre_gate::{
    Catalogue, Credential, Declaration, Lookups, Name, Resources, RootGate, Surface, ToolSource, TypedRequest,
};
use murre_history::History;
use murre_mail::Mailer;
use murre_payments::Payments;
use murre_providers::Providers;
use murre_sandbox::{Computers, Sandbox};
use murre_services::Services;
use murre_ssh::Ssh;
use murre_web::ways;
use murre_webhooks::Webhooks;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{environment, folder};

pub use claim::Claim;
pub use listen::{Listener, PORTS};
pub use murre_api::admin::Control;
pub use serve::{make_room_for_sockets, serve};

const OWNER_TOKEN_CHARS: usize = 16;

/// Every built-in operation. The CLI's commands are made from these, with no instance running.
pub fn declarations() -> impl Iterator<Item = Declaration> {
    (murre_gate::operations().declarations())
        .chain(murre_api::settings::operations().declarations())
        .chain(murre_web::operations().declarations())
        .chain(murre_accounts::operations().declarations())
        .chain(murre_sso::operations().declarations())
        .chain(murre_billing::operations().declarations())
        .chain(murre_history::operations().declarations())
        .chain(murre_agent::operations().declarations())
        .chain(murre_services::operations().declarations())
        .chain(murre_services::shell_operations().and(murre_services::computer_operations()).declarations())
        .chain(murre_engines::operations().declarations())
        .chain(murre_mail::operations().declarations())
        .chain(murre_chat::operations().declarations())
        .chain(murre_webhooks::operations().declarations())
        .chain(murre_ssh::operations().declarations())
        .chain(ways::operations().declarations())
        .chain(murre_connectors::operations().declarations())
        .chain(murre_apply::operations().declarations())
        .chain(murre_providers::operations().declarations())
        .chain(murre_payments::operations().declarations())
        .chain(murre_gate::held::operations().declarations())
        .chain(search::operations().declarations())
        .chain(admin::operations().declarations())
        .chain(metrics::operations().declarations())
}

pub struct Instance {
    pub gate: RootGate,
    pub first_admin: AccountId,
    pub cli_token: Secret,
    pub bridge_token: Secret,
    /// A sign-in link for the first admin, who was made just now.
    pub invitation: Option<Secret>,
    accounts: Accounts,
    history: History,
    runtime: Runtime,
    connectors: Connectors,
    mailer: Mailer,
    chats: Chats,
    webhooks: Webhooks,
    ssh: Ssh,
    computers: Computers,
    payments: Payments,
    /// Until its workers are started.
    dispatcher: Option<Dispatcher>,
    workers: TaskTracker,
    stopping: CancellationToken,
    stopped: CancellationToken,
    exporter: Option<traces::Exporter>,
    claim: Claim,
}

impl Instance {
    /// Nothing runs and nothing listens yet.
    /// `address` is for links, and `own` has the tools of a program that embeds Murre.
    pub async fn open(
        claim: Claim,
        address: String,
        control: Control,
        own: Option<Arc<dyn ToolSource>>,
    ) -> Result<Self> {
        let overrides = settings::from_environment()?;
        let owner_token = owner_token()?;
        let key = claim.key()?;
        let metrics = Metrics::default();
        // In a program that embeds Murre, the variables are meant for that program's own traces.
        let (tracer, exporter) = if own.is_none() { traces::Exporter::start(&metrics)? } else { None }.unzip();
        let db = Db::open(claim.location()?, storage::migrations(), test_clock::clock(), &metrics).await?;
        let key = claim.signing_key(&db, key).await?;
        let settings = Settings::load(&db, &key, overrides).await?;
        let (jobs, dispatcher) = Jobs::start(db.clone(), claim.node()?, settings.clone(), &metrics).await?;
        jobs.assign_blame(claim.folder.path("resumed")).await;
        let resources =
            Resources { db, key, settings: settings.clone(), jobs, metrics, tracer: tracer.unwrap_or_default() };

        // A sandbox is finished from the inside by the `murre` command, which a program that embeds Murre is not.
        let sandbox = Sandbox::new(
            &claim.folder.0,
            std::env::current_exe().ok().filter(|_| own.is_none()),
            settings.clone(),
            &murre_channels::net::tls::SETTINGS,
        )?;
        let computers = Computers::new(sandbox.clone(), resources.db.clone());
        let engines = Engines::new(resources.clone(), computers.clone());
        let stopping = CancellationToken::new();
        let stopped = CancellationToken::new();
        let accounts = Accounts::new(&resources);
        let billing = Billing::new(settings.clone());
        let hooks = Hooks {
            forget_agent,
            reaches,
            mailboxes: murre_mail::mailboxes,
            sections: &[
                murre_services::memory::sections,
                murre_services::skills::sections,
                murre_services::knowledge::sections,
            ],
        };
        let providers = Providers::new(settings, Arc::new(engines::Acp(engines.clone())));
        let runtime = Runtime::new(
            &resources,
            Arc::new(providers.clone()),
            billing.clone(),
            hooks,
            stopping.clone(),
            stopped.clone(),
        );
        let connectors = Connectors::new(
            resources.clone(),
            sandbox,
            settings::rest_of_environment(),
            murre_agent::forget_server,
            murre_agent::runs::unfinished_among,
        );
        let mailer = Mailer::new(resources.db.clone(), runtime.clone());
        let history = History::new(
            murre_services::kinds().into_iter().chain(runtime.kinds()).chain(murre_mail::kinds()).collect(),
        );
        let chats = Chats::new(runtime.clone(), history.clone());
        let webhooks = Webhooks::new(runtime.clone());
        let ssh = Ssh::new(resources.db.clone(), computers.clone());
        let payments = Payments::default();
        let catalogue = Catalogue::default()
            .mount((), murre_gate::operations().and(murre_web::operations()))
            .mount(murre_api::settings::Known(settings::all().collect()), murre_api::settings::operations())
            .mount(accounts.clone(), murre_accounts::operations())
            .mount(murre_sso::Sso::default(), murre_sso::operations())
            .mount(billing.clone(), murre_billing::operations())
            .mount(history.clone(), murre_history::operations())
            .mount(runtime.clone(), murre_agent::operations())
            .mount(
                Services::new(|cx, agent| Ok(Box::new(murre_agent::hand_over(cx, agent)?))),
                murre_services::operations(),
            )
            .mount_unless(Computers::fault, computers.clone(), murre_services::shell_operations())
            .mount(computers.clone(), murre_services::computer_operations())
            .mount(engines, murre_engines::operations())
            .mount(connectors.clone(), murre_connectors::operations())
            .mount(
                murre_apply::Features { runtime: runtime.clone(), connectors: connectors.clone() },
                murre_apply::operations(),
            )
            .mount(mailer.clone(), murre_mail::operations())
            .mount(chats.clone(), murre_chat::operations().and(ways::operations()))
            .mount(webhooks.clone(), murre_webhooks::operations())
            .mount(ssh.clone(), murre_ssh::operations())
            .mount(providers, murre_providers::operations())
            .mount(payments.clone(), murre_payments::operations())
            .mount(storage::HOLDS, murre_gate::held::operations())
            .mount(searched(), search::operations())
            .mount(control, admin::operations())
            .mount(metrics::Process::new(&resources.metrics), metrics::operations());
        let gate = RootGate::new(
            resources,
            catalogue,
            own.into_iter().chain([Arc::new(connectors.clone()) as _]).collect(),
            Lookups {
                trace: murre_agent::trace,
                is_contact: murre_services::is_contact,
                is_own_address: murre_mail::is_own_address,
                keepers: vec![
                    Box::new(connectors.clone()),
                    Box::new(runtime.clone()),
                    Box::new(murre_services::skills::SkillKeeper),
                ],
                has_agent: murre_agent::has_agent,
                terms_of: murre_agent::terms_of,
                may_reach_others: murre_agent::may_reach_others,
                check_server: murre_connectors::check_server,
            },
            Arc::new(billing),
            address,
        );

        let files = [folder::TOKEN, folder::BRIDGE_TOKEN];
        let had = [claim.folder.read(files[0])?, claim.folder.read(files[1])?].map(|token| token.map(Secret::new));
        let Access { cli_token, bridge_token, first_admin, invitation } =
            murre_accounts::bootstrap(&gate, owner_token, had.clone()).await?;
        for ((file, had), token) in files.into_iter().zip(had).zip([&cli_token, &bridge_token]) {
            if had.as_ref() != Some(token) {
                claim.folder.write(file, token.expose())?;
            }
        }
        let dispatcher = Some(dispatcher);
        let workers = TaskTracker::new();
        Ok(Self {
            gate,
            first_admin,
            cli_token,
            bridge_token,
            invitation,
            accounts,
            history,
            runtime,
            connectors,
            mailer,
            chats,
            webhooks,
            ssh,
            computers,
            payments,
            dispatcher,
            workers,
            stopping,
            stopped,
            exporter,
            claim,
        })
    }

    /// Calls an operation as the person at this machine.
    pub async fn call<T: 'static>(&self, typed: TypedRequest<T>) -> Result<T> {
        let credential = Credential {
            token: Some(self.cli_token.expose()),
            peer: Ipv4Addr::LOCALHOST.into(),
            surface: Surface::Api,
        };
        let caller = self.gate.identify(credential, &typed.request.name).await?;
        self.gate.call_typed(caller, typed).await
    }
}

/// What one search covers.
fn searched() -> Corpora {
    Corpora(murre_services::CORPORA.into_iter().chain(murre_agent::CORPORA).collect())
}

/// What the channels do when an agent is deleted.
fn forget_agent(tx: &mut Tx, account: &AccountId, agent: &Name, cause: &str) -> Result<()> {
    murre_web::widget::check_closed(tx, account, agent)?;
    murre_webhooks::forget_agent(tx, account, agent)?;
    murre_mail::triggers::forget_agent(tx, account, agent, cause)?;
    murre_services::knowledge::forget_agent(tx, account, agent)?;
    murre_chat::forget_agent(tx, account, agent)
}

fn reaches(
    conn: &mut murre_base::db::Conn,
    settings: &Settings,
    account: &AccountId,
    channel: Destination,
) -> Result<bool> {
    match channel {
        Destination::Mail => murre_mail::has_linked_address(conn, account),
        chat => murre_chat::reaches(conn, settings, account, &chat.to_string()),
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
