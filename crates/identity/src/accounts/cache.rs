//! What is read once of an account's setup, and kept until that changes.

use std::collections::HashMap;
use std::hash::Hash;

use murre_base::{AccountId, Result};
use parking_lot::Mutex;

const ENTRIES: usize = 1024;

/// It is never stale on any node, since its users read the account's revision from the database in each transaction.
/// So whoever changes what it holds must [`revise`](super::revise) the account, in the same transaction.
pub struct Cache<K, T>(Mutex<HashMap<(AccountId, K), (i64, T)>>);

impl<K, T> Default for Cache<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, T: Clone> Cache<K, T> {
    pub fn at(&self, (account, revision): (&AccountId, i64), key: K, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let key = (account.clone(), key);
        if let Some((_, known)) = self.0.lock().get(&key).filter(|(of, _)| *of == revision) {
            return Ok(known.clone());
        }
        let value = read()?;
        let mut all = self.0.lock();
        if all.len() >= ENTRIES {
            all.clear();
        }
        all.insert(key, (revision, value.clone()));
        Ok(value)
    }

    /// The one that was read last, which may be out of date.
    pub fn latest(&self, account: &AccountId, key: K) -> Option<T> {
        self.0.lock().get(&(account.clone(), key)).map(|(_, known)| known.clone())
    }
}
