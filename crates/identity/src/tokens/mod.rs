//! Tokens: making them, and finding out who holds one.

pub mod access;
pub mod connections;
mod listing;
pub mod pairings;
mod subjects;

use std::time::Duration;

use murre_base::db::{Conn, Db, Json, Tx};
use murre_base::secrets::{Key, Secret, random_hex};
use murre_base::text::shorten;
use murre_base::{AccountId, Error, Kind, Result, Time, define_id};
use murre_policy::{Name, Outsider, Scopes};
use serde::{Deserialize, Serialize};

pub use listing::{Token, account_of, get, is_revoked, list, unrevoked};
pub use subjects::{forget_agent, forget_server};

use crate::Surface;
use crate::accounts::Standing;

define_id!(TokenId, TokenKind, "tok");

/// Limit: Tokens of an account.
const LIVE_TOKENS: u32 = 1000;
/// Limit: Downloads a minute by a shared link.
const LINK_USES_A_MINUTE: u32 = 60;
/// Limit: An invitation lasts.
const INVITATION_LASTS: Duration = Duration::from_secs(7 * 24 * 3600);
/// Limit: A revoked or expired token stays listed for.
const ENDED_KEPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// Noting every use would make each read a write.
const LAST_USE_GRAIN: Duration = Duration::from_secs(60);

/// For a request that waits, in case word of a revocation was lost.
const CHECK_EVERY: Duration = Duration::from_secs(30);
/// The one fault of a token that a new token does not mend.
pub const DISABLED: &str = "the token's account is disabled";

/// The holder of a valid token.
#[derive(PartialEq)]
pub struct Bearer {
    pub account: AccountId,
    pub token: TokenId,
    name: Name,
    pub admin: bool,
    pub scopes: Scopes,
    pub per_minute: Option<u32>,
    /// The outside caller whom it was made for.
    pub caller: Option<Outsider>,
    /// Their account is.
    is_paused: bool,
    /// The road that this request came by.
    pub surface: Surface,
}

impl Bearer {
    /// At a terminal it is the person's own hands, which the pause is not meant to hold.
    pub fn is_paused(&self) -> bool {
        self.is_paused && self.surface != Surface::Ssh
    }

    /// As the record names them.
    pub fn label(&self) -> String {
        format!("{} ({}){}", self.name, self.token, if self.surface == Surface::Mcp { " over MCP" } else { "" })
    }

    /// The token's id in a [`label`](Self::label). Empty for any other caller's.
    pub fn token_in(label: &str) -> &str {
        label.rsplit_once(" (").and_then(|(_, rest)| rest.split_once(')')).map_or("", |(id, _)| id)
    }

    /// Over MCP it is a model that holds the token, whatever its scopes. By mail or SSH it is the person.
    pub fn is_person(&self) -> bool {
        (self.scopes.is_full() && self.surface == Surface::Api) || matches!(self.surface, Surface::Mail | Surface::Ssh)
    }
}

pub struct NewToken {
    pub name: Name,
    pub scopes: Scopes,
    pub expires: Option<Time>,
    pub per_minute: Option<u32>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Api,
    Link,
    Password,
    Pairing,
    Provider,
    /// An MCP client's, and no browser's.
    Oauth,
}
murre_base::stored_as_word!(Origin);

impl NewToken {
    pub fn browser(name: Name, origin: Origin, now: Time) -> Self {
        let (scopes, days) = if origin == Origin::Pairing { (Scopes::device(), 365) } else { (Scopes::full(), 90) };
        Self { name, scopes, expires: Some(now + Duration::from_secs(days * 24 * 3600)), per_minute: None, origin }
    }

    pub fn full(name: &str) -> Result<Self> {
        Ok(Self {
            name: name.to_owned().try_into()?,
            scopes: Scopes::full(),
            expires: None,
            per_minute: None,
            origin: Origin::Api,
        })
    }

    pub fn bridge() -> Result<Self> {
        Ok(Self { scopes: Scopes::bridge(), ..Self::full("local MCP bridge")? })
    }
}

pub fn mint(key: &Key, tx: &mut Tx, account: &AccountId, new: NewToken) -> Result<(TokenId, Secret)> {
    let token = Secret::new(format!("murre_{}", random_hex()));
    Ok((store(key, tx, account, new, &token)?, token))
}

pub fn store(key: &Key, tx: &mut Tx, account: &AccountId, new: NewToken, token: &Secret) -> Result<TokenId> {
    store_hash(tx, account, new, &key.sign(&["token", token.expose()]))
}

fn store_hash(tx: &mut Tx, account: &AccountId, new: NewToken, hash: &str) -> Result<TokenId> {
    let sql =
        "SELECT COUNT(*) FROM tokens WHERE account = $1 AND revoked IS NULL AND (expires IS NULL OR expires > $2)";
    let now = tx.now();
    if tx.one::<u32>(sql, &[account, &now])? >= LIVE_TOKENS {
        return Err(Error::invalid(format!("an account has at most {LIVE_TOKENS} tokens")).hint("revoke some first"));
    }
    let id = TokenId::generate();
    tx.execute(
        "INSERT INTO tokens (id, account, hash, name, scopes, per_minute, created, expires, origin)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        &[&id, account, &hash, &new.name, &Json(new.scopes), &new.per_minute, &tx.now(), &new.expires, &new.origin],
    )?;
    Ok(id)
}

/// An invitation is a token that can only be traded for another. It replaces any earlier one.
pub fn invite(key: &Key, tx: &mut Tx, account: &AccountId) -> Result<Secret> {
    let sql = "UPDATE tokens SET revoked = $3 WHERE account = $1 AND scopes = $2 AND revoked IS NULL";
    tx.execute(sql, &[account, &Json(Scopes::invitation()), &tx.now()])?;
    let new = NewToken {
        scopes: Scopes::invitation(),
        expires: Some(tx.now() + INVITATION_LASTS),
        ..NewToken::full("invitation")?
    };
    mint(key, tx, account, new).map(|(_, code)| code)
}

/// A token that reaches only what one link shares. It is listed and revoked like any other.
pub fn for_link(key: &Key, tx: &mut Tx, account: &AccountId, name: &str, expires: Time) -> Result<(TokenId, Secret)> {
    let new = NewToken {
        scopes: Scopes::link(),
        expires: Some(expires),
        per_minute: Some(LINK_USES_A_MINUTE),
        ..NewToken::full(&shorten(name, 64))?
    };
    mint(key, tx, account, new)
}

/// A token that reads from a tool's service, and that nobody holds: Murre shows its [`Proof::Id`] for a buyer.
pub fn for_sale(key: &Key, tx: &mut Tx, account: &AccountId, tool: &str) -> Result<TokenId> {
    let group = tool.split_once('/').map_or(tool, |(group, _)| group);
    let new = NewToken { scopes: Scopes::service(group), ..NewToken::full(&shorten(&format!("x402 {tool}"), 64))? };
    mint(key, tx, account, new).map(|(id, _)| id)
}

/// An SSH key as a token. It is listed and revoked like any other.
pub fn for_key(key: &Key, tx: &mut Tx, account: &AccountId, name: &str, fingerprint: &str) -> Result<TokenId> {
    let hash = hash_of_key(key, fingerprint);
    tx.execute("UPDATE tokens SET hash = id WHERE hash = $1 AND revoked IS NOT NULL", &[&hash])?;
    if look_up(tx, &Proof::Hash(hash.clone()))?.is_some() {
        return Err(Error::conflict("that key is registered already").hint("a key opens one account"));
    }
    store_hash(tx, account, NewToken { scopes: Scopes::ssh(), ..NewToken::full(name)? }, &hash)
}

/// It is hashed apart from all tokens, since anyone may know a public key.
fn hash_of_key(key: &Key, fingerprint: &str) -> String {
    key.sign(&["ssh key", fingerprint])
}

/// For a token that was made in this same transaction.
pub fn set_caller(tx: &mut Tx, id: &TokenId, caller: &Outsider) -> Result<()> {
    tx.execute("UPDATE tokens SET caller = $2 WHERE id = $1", &[id, &Json(caller)]).map(drop)
}

/// How and when the token was made.
pub fn origin(conn: &mut Conn, id: &TokenId) -> Result<(Origin, Time)> {
    conn.one("SELECT origin, created FROM tokens WHERE id = $1", &[id])
}

pub fn sign_out_other_browsers(tx: &mut Tx, account: &AccountId, kept: &TokenId) -> Result<()> {
    let sql = "UPDATE tokens SET revoked = $3
               WHERE account = $1 AND id <> $2 AND origin NOT IN ('api', 'oauth') AND revoked IS NULL";
    announce_voided(tx, account);
    tx.execute(sql, &[account, kept, &tx.now()]).map(drop)
}

/// Says whether the token was still unrevoked.
pub fn revoke(tx: &mut Tx, account: &AccountId, id: &TokenId) -> Result<bool> {
    let sql = "UPDATE tokens SET revoked = $3 WHERE account = $1 AND id = $2 AND revoked IS NULL";
    announce_voided(tx, account);
    Ok(tx.execute(sql, &[account, id, &tx.now()])? > 0)
}

pub async fn drop_ended(db: &Db) -> Result<()> {
    let sql = "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE revoked < $1 OR expires < $1 LIMIT 1000)";
    while db.write(|tx| tx.execute(sql, &[&(tx.now() - ENDED_KEPT)])).await? > 0 {}
    Ok(())
}

/// Has the account's waiting requests check their tokens again, on every node.
pub fn announce_voided(tx: &mut Tx, account: &AccountId) {
    tx.announce(voided(account));
}

/// It hears when one of the account's tokens may have stopped working.
pub fn hear_of_voiding(db: &Db, account: &AccountId) -> murre_base::wake::Subscriber {
    db.signals().listen(voided(account))
}

fn voided(account: &AccountId) -> String {
    format!("tokens {account}")
}

pub async fn until_void(db: &Db, bearer: &Bearer) -> Error {
    let mut voidings = hear_of_voiding(db, &bearer.account);
    let db = db.of(&bearer.account);
    loop {
        let _ = tokio::time::timeout(CHECK_EVERY, voidings.next()).await;
        voidings.skip_all();
        let token = bearer.token.clone();
        if db.read(move |conn| is_live(conn, &token)).await == Ok(false) {
            return Error::new(Kind::Unauthenticated, "the token stopped working while this request waited");
        }
    }
}

pub fn works(conn: &mut Conn, proof: &Proof) -> Result<bool> {
    Ok(look_up(conn, proof)?.is_some_and(|found| found.fault.is_none()))
}

/// Whether it was made for asking certain agents, as one for a shop's site is.
pub fn is_for_agents(conn: &mut Conn, id: &str) -> Result<bool> {
    let found: Option<(Json<Scopes>, bool)> =
        conn.get("SELECT scopes, had_agents FROM tokens WHERE id = $1", &[&id])?;
    Ok(found.is_some_and(|(Json(scopes), had_agents)| had_agents || scopes.agents().next().is_some()))
}

pub fn is_live(conn: &mut Conn, id: &TokenId) -> Result<bool> {
    works(conn, &Proof::Id(id.to_string()))
}

/// What a token is found by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Proof {
    Hash(String),
    /// From a voucher, or from Murre itself.
    Id(String),
}

impl Proof {
    pub fn token(key: &Key, token: &str) -> Self {
        Self::Hash(key.sign(&["token", token]))
    }

    /// Show it only for a client that has proved that it has the private key.
    pub fn ssh_key(key: &Key, fingerprint: &str) -> Self {
        Self::Hash(hash_of_key(key, fingerprint))
    }
}

pub struct Found {
    pub bearer: Bearer,
    pub standing: Standing,
    /// Why it no longer works.
    pub fault: Option<&'static str>,
    last_used: Option<Time>,
}

impl Found {
    pub async fn note_use(&self, db: &Db) {
        if self.last_used.is_none_or(|used| db.now().since(used) >= LAST_USE_GRAIN) {
            let id = self.bearer.token.clone();
            let sql = "UPDATE tokens SET last_used = $2 WHERE id = $1";
            // With a full disk, reading must still work.
            let _ = db.of(&self.bearer.account).write(move |tx| tx.execute(sql, &[&id, &tx.now()])).await;
        }
    }
}

pub fn look_up(conn: &mut Conn, proof: &Proof) -> Result<Option<Found>> {
    select(conn, proof, "")
}

/// Locks the account as [`standing`](crate::accounts::standing) does.
pub fn look_up_and_lock(tx: &mut Tx, proof: &Proof) -> Result<Option<Found>> {
    select(tx, proof, "FOR SHARE OF accounts")
}

fn select(conn: &mut Conn, proof: &Proof, lock: &str) -> Result<Option<Found>> {
    let (column, value) = match proof {
        Proof::Hash(hash) => ("hash", hash),
        Proof::Id(id) => ("tokens.id", id),
    };
    let sql = format!(
        "SELECT account, tokens.id, tokens.name, admin, scopes, per_minute, {}, last_used, revoked, expires, disabled,
             paused, caller
         FROM tokens JOIN accounts ON accounts.id = account WHERE {column} = $1 {lock}",
        Standing::COLUMNS
    );
    let Some((holder, (standing, last_used, revoked, expires, disabled, is_paused), caller)) =
        conn.get(&sql, &[value])?
    else {
        return Ok(None);
    };
    let (account, token, name, admin, Json(scopes), per_minute) = holder;
    let fault = match (revoked, expires, disabled) {
        (Some::<Time>(_), _, _) => Some("the token has been revoked or used up"),
        (_, Some::<Time>(expires), _) if expires <= conn.now() => Some("the token has expired"),
        (_, _, true) => Some(DISABLED),
        _ => None,
    };
    let caller = Option::map(caller, |Json(caller)| caller);
    let bearer = Bearer { account, token, name, admin, scopes, per_minute, caller, is_paused, surface: Surface::Api };
    Ok(Some(Found { bearer, standing, last_used, fault }))
}
