//! The account of a person whom the provider vouches for, and what becomes of it when that ends.

use std::time::Duration;

use murre_agent::channel::MAIL;
use murre_base::db::{Conn, Tx};
use murre_base::jobs::{Job, Worker, in_one_transaction};
use murre_base::secrets::{Secret, random_hex};
use murre_base::{AccountId, Error, Kind, Result, Time};
use murre_channels::senders;
use murre_gate::audit::{self, Entry, Outcome};
use murre_gate::groups::Given;
use murre_gate::{Gate, Name, RootGate, accounts, tokens};
use serde_json::{Value, json};

use crate::flow::required;
use crate::person::Person;
use crate::{ALLOW, RENEW_DAYS, Sso, is_on};

const PURPOSE: &str = "in";
const JOB: &str = "sso-lapse";
const DAY: Duration = Duration::from_secs(24 * 3600);

/// One browser's sign-in. The browser keeps the secret, so a link that another began does not sign it in.
pub struct Attempt(pub Secret);

impl Attempt {
    /// With where to send the browser.
    pub async fn begin(sso: &Sso, gate: &Gate) -> Result<(Self, String)> {
        let secret = Secret::new(random_hex());
        let link = sso.link(gate, PURPOSE, secret.expose()).await?;
        Ok((Self(secret), link))
    }

    /// Whether the browser came back from signing in, and not from linking an account.
    pub fn returns_at(address: &str) -> bool {
        murre_oauth::Callback::parse(address).state().split('.').next() == Some(PURPOSE)
    }

    /// The person's account, which is made if they have none.
    pub async fn finish(&self, sso: &Sso, root: &RootGate, address: &str) -> Result<AccountId> {
        let person = sso.person(root, PURPOSE, self.0.expose(), address).await?;
        if let Err(refusal) = check_allowed(root, &person) {
            let gate = Gate::clone(root);
            let ending = root.db.write(move |tx| {
                linked_to(tx, &person)?
                    .map_or(Ok(()), |account| lapse(&gate, tx, &account, "it is no longer allowed in"))
            });
            return ending.await.and(Err(refusal));
        }
        let mut admitted = Err(Error::internal("no name was tried"));
        for name in person.account_names() {
            let gate = Gate::clone(root);
            let person = person.clone();
            admitted = root.db.write(move |tx| admit(&gate, tx, &person, &name)).await;
            if !admitted.as_ref().is_err_and(|error| error.kind == Kind::Conflict) {
                break;
            }
        }
        admitted
    }
}

pub(crate) fn check_allowed(gate: &Gate, person: &Person) -> Result<()> {
    if person.is_among(&required(gate, &ALLOW)?) {
        return Ok(());
    }
    let groups = person.groups.iter().take(20).map(|group| &**group).collect::<Vec<_>>().join(", ");
    let groups = if groups.is_empty() { "no group".into() } else { format!("the groups {groups}") };
    let address = person.verified_address.as_deref().unwrap_or("no verified address");
    Err(Error::forbidden(format!("the provider gives you {address} and {groups}, which {} does not list", ALLOW.name))
        .hint("ask an admin"))
}

fn admit(gate: &Gate, tx: &mut Tx, person: &Person, name: &Name) -> Result<AccountId> {
    let account = match linked_to(tx, person)? {
        Some(account) => account,
        None => {
            let (account, why) = match with_address(tx, person)? {
                Some(account) => (account, "the provider has verified an address that is linked to this account"),
                None => (murre_accounts::create(gate, tx, name, false)?, "it is their first sign-in"),
            };
            link(tx, &account, person)?;
            record(gate, tx, &account, "sso/link", json!({ "issuer": person.issuer, "subject": person.subject }), why)?;
            account
        }
    };
    renew(gate, tx, &account, person).map(|()| account)
}

fn linked_to(conn: &mut Conn, person: &Person) -> Result<Option<AccountId>> {
    let sql = "SELECT account FROM sso_identities WHERE issuer = $1 AND subject = $2";
    conn.get(sql, &[&person.issuer, &person.subject])
}

/// An address can pass to a new colleague, so an account that is someone's at the provider stays theirs.
fn with_address(conn: &mut Conn, person: &Person) -> Result<Option<AccountId>> {
    let Some(address) = &person.verified_address else { return Ok(None) };
    let Some(account) = senders::account_of(conn, MAIL, address)? else { return Ok(None) };
    let sql = "SELECT COUNT(*) FROM sso_identities WHERE account = $1 AND issuer = $2";
    let is_taken: bool = conn.one(sql, &[&account, &person.issuer])?;
    Ok((!is_taken).then_some(account))
}

/// It replaces a link to an earlier provider, and to no other person at this one.
pub(crate) fn link(tx: &mut Tx, account: &AccountId, person: &Person) -> Result<()> {
    lock(tx, account)?;
    if linked_to(tx, person)?.as_ref() == Some(account) {
        return Ok(());
    }
    tx.execute("DELETE FROM sso_identities WHERE account = $1 AND issuer <> $2", &[account, &person.issuer])?;
    let sql = "INSERT INTO sso_identities VALUES ($1, $2, $3, '', 0) ON CONFLICT DO NOTHING";
    if tx.execute(sql, &[&person.issuer, &person.subject, account])? == 0 {
        return Err(Error::conflict("this account or that person at the provider is linked already")
            .hint("an admin can end a link with `murre account unlink-sso`"));
    }
    Ok(())
}

/// The provider has just vouched for them.
pub(crate) fn renew(gate: &Gate, tx: &mut Tx, account: &AccountId, person: &Person) -> Result<()> {
    lock(tx, account)?;
    if accounts::set_lapsed(tx, account, false)? {
        accounts::revise_all(tx)?;
        gate.jobs.release(tx, account)?;
    }
    let now = tx.now();
    let shown = person.verified_address.as_ref().unwrap_or(&person.nickname);
    let sql = "UPDATE sso_identities SET shown = $2, signed_in = $3 WHERE account = $1";
    tx.execute(sql, &[account, shown, &now])?;
    gate.set_groups(tx, account, Given::Provider, &person.groups)?;
    set_alarm(tx, account, Some(due(gate, now)))
}

pub(crate) fn unlink(gate: &Gate, tx: &mut Tx, account: &AccountId) -> Result<()> {
    lock(tx, account)?;
    if tx.execute("DELETE FROM sso_identities WHERE account = $1", &[account])? == 0 {
        return Err(Error::conflict("this account is not linked to a provider"));
    }
    gate.set_groups(tx, account, Given::Provider, &[])?;
    set_alarm(tx, account, None)
}

pub fn workers(gate: &RootGate) -> [(&'static str, Worker); 1] {
    let gate = Gate::clone(gate);
    [(JOB, in_one_transaction(move |tx, lease| lapse_if_due(&gate, tx, &lease.account)))]
}

/// A provider tells nobody when it removes a person, whose tokens and schedules would otherwise work for good.
fn lapse_if_due(gate: &Gate, tx: &mut Tx, account: &AccountId) -> Result<()> {
    lock(tx, account)?;
    let signed_in = tx.get("SELECT signed_in FROM sso_identities WHERE account = $1", &[account])?;
    match signed_in.filter(|_| is_on(gate)).map(|signed_in| due(gate, signed_in)) {
        None => Ok(()),
        Some(due) if due > tx.now() => set_alarm(tx, account, Some(due)),
        Some(_) => lapse(gate, tx, account, &format!("it has not signed in there within {}", RENEW_DAYS.name)),
    }
}

/// An admin only loses the provider's groups, so that the instance is never left without one.
fn lapse(gate: &Gate, tx: &mut Tx, account: &AccountId, why: &str) -> Result<()> {
    lock(tx, account)?;
    gate.set_groups(tx, account, Given::Provider, &[])?;
    // For the case that an admin enables it.
    let again = due(gate, tx.now());
    set_alarm(tx, account, Some(again))?;
    if accounts::is_admin(tx, account)? || !accounts::set_lapsed(tx, account, true)? {
        return Ok(());
    }
    accounts::revise_all(tx)?;
    tokens::announce_voided(tx, account);
    record(gate, tx, account, "sso/lapse", Value::Null, why)
}

/// A change to its groups or its standing goes on to lock others.
fn lock(tx: &mut Tx, account: &AccountId) -> Result<()> {
    accounts::lock_several(tx)?;
    accounts::lock(tx, account)
}

fn due(gate: &Gate, signed_in: Time) -> Time {
    signed_in + DAY * gate.settings.number(&RENEW_DAYS)
}

fn set_alarm(tx: &mut Tx, account: &AccountId, due: Option<Time>) -> Result<()> {
    Job { kind: JOB.into(), subject: account.as_str().into() }.set_alarm(tx, account, due)
}

fn record(gate: &Gate, tx: &mut Tx, account: &AccountId, what: &str, details: Value, why: &str) -> Result<()> {
    let entry = Entry::bare(account.clone(), "single sign-on".into(), what, details).because(why);
    audit::report(&gate.key, tx, &entry, None, Outcome::Ok, Duration::ZERO)
}
