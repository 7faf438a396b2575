//! An SSH key as a token. It is found by its fingerprint, hashed apart from all tokens: anyone may know a public key.

use std::net::IpAddr;

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Error, Result};

use super::{Shown, Terms, TokenId, look_up, store_hash};
use crate::{Caller, Gate, Scopes, Surface};

fn hash(gate: &Gate, fingerprint: &str) -> String {
    gate.key.sign(&["ssh key", fingerprint])
}

/// It is listed and revoked like any other token.
pub fn for_key(gate: &Gate, tx: &mut Tx, account: &AccountId, name: &str, fingerprint: &str) -> Result<TokenId> {
    let hash = hash(gate, fingerprint);
    tx.execute("UPDATE tokens SET hash = id WHERE hash = $1 AND revoked IS NOT NULL", &[&hash])?;
    if look_up(tx, &Shown::Hash(hash.clone()))?.is_some() {
        return Err(Error::conflict("that key is registered already").hint("a key opens one account"));
    }
    store_hash(tx, account, Terms { scopes: Scopes::ssh(), ..Terms::full(name)? }, &hash)
}

/// Whether it would be let in. Clients offer each of their keys in turn, so a no is not on record.
pub fn is_key(gate: &Gate, conn: &mut Conn, fingerprint: &str) -> Result<bool> {
    Ok(look_up(conn, &Shown::Hash(hash(gate, fingerprint)))?.is_some_and(|found| found.fault.is_none()))
}

impl Gate {
    /// For a client that has proved that it has the private key.
    pub async fn identify_key(&self, fingerprint: &str, peer: IpAddr, wanted: &str) -> Result<Caller> {
        self.identify_by(Some(Shown::Hash(hash(self, fingerprint))), peer, Surface::Ssh, wanted).await
    }
}
