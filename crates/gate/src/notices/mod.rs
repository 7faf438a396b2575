//! Notices: what the person should know of, shown in the inbox until its cause is gone.

use murre_base::db::{Conn, Json, Tx};
use murre_base::{AccountId, Result, Time};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize, JsonSchema)]
pub struct Notice {
    text: String,
    details: Value,
    since: Time,
}

/// Replaces the notice about `subject`.
pub fn post(tx: &mut Tx, account: &AccountId, subject: &str, text: &str, details: &impl Serialize) -> Result<()> {
    let sql = "INSERT INTO notices VALUES ($1, $2, $3, $4, $5) ON CONFLICT (account, subject) DO UPDATE SET text = $3, details = $4";
    tx.execute(sql, &[account, &subject, &text, &Json(details), &tx.now()]).map(drop)
}

pub fn withdraw(tx: &mut Tx, account: &AccountId, subject: &str) -> Result<()> {
    tx.execute("DELETE FROM notices WHERE account = $1 AND subject = $2", &[account, &subject]).map(drop)
}

/// Newest first.
pub fn of_account(conn: &mut Conn, account: &AccountId) -> Result<Vec<Notice>> {
    let rows =
        conn.all("SELECT text, details, since FROM notices WHERE account = $1 ORDER BY since DESC", &[account])?;
    Ok(rows.into_iter().map(|(text, Json(details), since)| Notice { text, details, since }).collect())
}

pub fn details(conn: &mut Conn, account: &AccountId, subject: &str) -> Result<Option<Value>> {
    let found = conn.get("SELECT details FROM notices WHERE account = $1 AND subject = $2", &[account, &subject])?;
    Ok(found.map(|Json(details)| details))
}
