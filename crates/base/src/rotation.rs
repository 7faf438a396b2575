//! Putting a new key in the place of the instance's.
//!
//! Every secret is encrypted anew. Tokens and the audit chain were signed, which cannot be done anew, so the first
//! signing key stays in use, and is kept as one more secret.

use serde_json::Value;

use crate::Result;
use crate::db::{Conn, Tx};
use crate::secrets::Key;

const SIGNING_KEY: &str = "signing key";

/// A column of secrets.
#[derive(Clone, Copy)]
pub struct Sealed {
    pub table: &'static str,
    pub column: &'static str,
    /// In SQL: the place that a row's secret is [sealed](Key::seal) for. No two rows have the same.
    pub place: &'static str,
}

impl Sealed {
    /// In the column `sealed`.
    pub const fn at(table: &'static str, place: &'static str) -> Self {
        Self { table, column: "sealed", place }
    }
}

pub(crate) const SEALED: [Sealed; 2] =
    [Sealed::at("settings", "'setting ' || name"), Sealed::at("signing_key", "'signing key'")];

impl Key {
    /// The key as it is used on this database. It fails if it is another's.
    pub fn for_database(self, conn: &mut Conn) -> Result<Self> {
        let stored: Option<Vec<u8>> = conn.get("SELECT sealed FROM signing_key", &[])?;
        let first = stored.map(|sealed| self.open(SIGNING_KEY, &sealed)).transpose()?;
        Ok(self.clone().signing_with(first.unwrap_or(self.first_signing_key())))
    }

    /// Fails unless the database's secrets are this key's.
    pub fn check(&self, conn: &mut Conn) -> Result<()> {
        let sql = "SELECT 'setting ' || name, sealed FROM settings LIMIT 1";
        conn.get::<(String, Vec<u8>)>(sql, &[])?
            .map_or(Ok(()), |(place, sealed)| self.open::<Value>(&place, &sealed).map(drop))
    }

    /// Returns how many secrets there are. No node may be running.
    pub fn rotate(&self, tx: &mut Tx, new: &Key, all: &[Sealed]) -> Result<usize> {
        let first = self.seal(SIGNING_KEY, &self.first_signing_key())?;
        tx.execute("INSERT INTO signing_key VALUES (1, $1) ON CONFLICT DO NOTHING", &[&first])?;
        let mut count = 0;
        for Sealed { table, column, place } in SEALED.iter().chain(all) {
            let rows: Vec<(String, Vec<u8>)> =
                tx.all(&format!("SELECT {place}, {column} FROM {table} WHERE length({column}) > 0"), &[])?;
            for (at, sealed) in rows {
                let anew = new.seal(&at, &self.open::<Value>(&at, &sealed)?)?;
                count += tx.execute(&format!("UPDATE {table} SET {column} = $2 WHERE {place} = $1"), &[&at, &anew])?
                    as usize;
            }
        }
        Ok(count)
    }
}
