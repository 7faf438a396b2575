//! Finding out who a request is from. The database is asked every time, so a revocation holds at once on every node.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use murre_base::{AccountId, Error, Kind, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::audit::{self, Entry};
use crate::permit::Asker;
use crate::presumption::Presumption;
use crate::tokens::{self, Bearer, Proof, TokenId};
use crate::toolset::Toolset;
use crate::{Gate, Surface, Tool, accounts};

const REMEMBERED_TOKENS: usize = 4096;

/// Whose tokens worked lately. Such a token is checked in its account's turn, so it waits behind no other's.
#[derive(Default)]
pub(crate) struct Holders(Mutex<HashMap<Proof, AccountId>>);

impl Holders {
    fn of(&self, proof: &Proof) -> Option<AccountId> {
        self.0.lock().get(proof).cloned()
    }

    fn remember(&self, proof: Proof, account: AccountId) {
        let mut holders = self.0.lock();
        if holders.len() >= REMEMBERED_TOKENS {
            holders.clear();
        }
        holders.insert(proof, account);
    }
}

/// What a request shows to say who it is from.
pub struct Credential<'a> {
    pub token: Option<&'a str>,
    pub peer: IpAddr,
    pub surface: Surface,
}

/// A token's holder, with the tools that their account had when the token was checked.
#[derive(Clone)]
pub struct Caller {
    pub(crate) bearer: Arc<Bearer>,
    pub(crate) granted: Arc<Toolset>,
    pub(crate) presumption: Option<Arc<Presumption>>,
}

impl Caller {
    pub fn account(&self) -> &AccountId {
        &self.bearer.account
    }

    pub(crate) fn bearer(&self) -> &Bearer {
        &self.bearer
    }

    /// Whether a built-in operation is there for it at all, whatever its scopes.
    pub(crate) fn is_offered(&self, built_in: &Tool) -> bool {
        built_in.surfaces.contains(&self.bearer.surface)
            && (self.bearer.is_person() || !self.granted.displaces(built_in))
    }

    pub fn token(&self) -> &TokenId {
        &self.bearer.token
    }
}

impl Gate {
    /// Checks who is calling, for one request. `wanted` is for the record of a refusal.
    pub async fn identify(&self, credential: Credential<'_>, wanted: &str) -> Result<Caller> {
        let Credential { token, peer, surface } = credential;
        self.identify_by(token.map(|token| Proof::token(&self.key, token)), peer, surface, wanted).await
    }

    pub async fn identify_by(
        &self,
        proof: Option<Proof>,
        peer: IpAddr,
        surface: Surface,
        wanted: &str,
    ) -> Result<Caller> {
        let (mut bearer, granted) =
            self.authenticate(proof, peer, wanted).await.inspect_err(|error| self.0.requests.add(error.kind, 1))?;
        bearer.surface = surface;
        self.count_request(&bearer, wanted).await?;
        Ok(Caller { bearer: Arc::new(bearer), granted, presumption: None })
    }

    /// Refuses one that is past its token's rate.
    pub(crate) async fn count_request(&self, bearer: &Bearer, wanted: &str) -> Result<()> {
        let Err((error, first)) = self.0.rates.admit(&self.settings, bearer, self.now()) else { return Ok(()) };
        if first {
            self.record_refusal(Asker::Bearer(bearer).entry(wanted, None, Value::Null), &error).await;
        }
        self.0.requests.add(error.kind, 1);
        Err(error)
    }

    pub(crate) async fn authenticate(
        &self,
        proof: Option<Proof>,
        peer: IpAddr,
        wanted: &str,
    ) -> Result<(Bearer, Arc<Toolset>)> {
        let Some(proof) = proof else {
            return Err(self.turn_away(peer, wanted, None, "the request has no token").await);
        };
        let gate = self.clone();
        let holder = self.0.holders.of(&proof);
        let new_proof = holder.is_none().then(|| proof.clone());
        let db = holder.map_or_else(|| self.db.clone(), |account| self.db.of(&account));
        let looking = db.read(move |conn| {
            let Some(found) = tokens::look_up(conn, &proof)? else { return Ok(None) };
            Ok(Some((gate.0.toolsets.at(conn, &found.bearer.account, found.standing.revision)?, found)))
        });
        let Some((granted, found)) = looking.await? else {
            return Err(self.turn_away(peer, wanted, None, "the token is not one of this instance").await);
        };
        if let Some(fault) = found.fault {
            let holder = (found.bearer.account.clone(), found.bearer.label());
            return Err(self.turn_away(peer, wanted, Some(holder), fault).await);
        }
        if let Some(proof) = new_proof {
            self.0.holders.remember(proof, found.bearer.account.clone());
        }
        found.note_use(&self.db).await;
        Ok((found.bearer, granted))
    }

    /// A stranger's refusal goes on the first admin's record.
    pub async fn turn_away(
        &self,
        peer: IpAddr,
        wanted: &str,
        known: Option<(AccountId, String)>,
        fault: &str,
    ) -> Error {
        let error = match self.0.rates.count_failure(peer, self.db.now()) {
            Ok(()) if fault == tokens::DISABLED => {
                Error::new(Kind::Unauthenticated, fault).hint("an admin can enable it again")
            }
            Ok(()) => Error::new(Kind::Unauthenticated, fault)
                .hint("send `Authorization: Bearer TOKEN`; `murre token create` makes a token"),
            Err((error, true)) => error,
            Err((error, false)) => return error,
        };
        let (account, caller) = match known {
            Some((account, caller)) => (Some(account), caller),
            None => (self.db.read(accounts::first_admin).await.ok().flatten(), "a stranger".into()),
        };
        if let Some(account) = account {
            let caller = format!("{caller} at {peer}");
            self.record_refusal(Entry::bare(account, caller, wanted, Value::Null), &error).await;
        }
        error
    }

    pub(crate) async fn record_refusal(&self, entry: Entry, error: &Error) {
        let db = self.db.of(&entry.account);
        let key = self.key.clone();
        let error = error.clone();
        if let Err(error) = db.write(move |tx| audit::refuse(&key, tx, &entry, None, &error)).await {
            tracing::warn!("a refusal could not be recorded: {error}");
        }
    }
}
