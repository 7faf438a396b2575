//! Deleting one of an account's numbered rows.

use murre_base::{Error, Result};
use murre_gate::Context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    deleted: i64,
}

/// `thing` is what a row of `table` is called.
pub async fn delete(cx: &Context, table: &'static str, thing: &'static str, id: i64) -> Result<Deleted> {
    cx.commit(move |tx, account| {
        let deleted =
            tx.get(&format!("DELETE FROM {table} WHERE account = $1 AND id = $2 RETURNING id"), &[account, &id])?;
        deleted.map(|deleted| Deleted { deleted }).ok_or_else(|| Error::missing(thing, id))
    })
    .await
}
