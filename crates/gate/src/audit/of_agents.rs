//! Finding the calls that agents made to some tools, without reading those to the others.

use murre_base::db::Conn;
use murre_base::{AccountId, Result, Time};

use super::{COLUMNS, Record};

/// As the index `audit_by_tool` has it.
const LET_THROUGH: &str = "account = $1 AND run IS NOT NULL AND decision = 'allowed'";

/// The newest `most` that were let through from `since` on, with an id `before` that one, to a tool that `is_wanted`.
pub fn of_agents(
    conn: &mut Conn,
    account: &AccountId,
    (since, before): (Time, &str),
    most: u32,
    mut is_wanted: impl FnMut(&mut Conn, &str) -> Result<bool>,
) -> Result<Vec<Record>> {
    let sql = format!("SELECT DISTINCT tool FROM audit WHERE {LET_THROUGH} AND seq IS NULL");
    let unsealed = conn.all::<String>(&sql, &[account])?.into_iter().map(|tool| (tool, UNSEALED));
    let sealed = tools_in_sealed(conn, account)?.into_iter().map(|tool| (tool, SEALED));
    let mut records: Vec<Record> = Vec::new();
    // What is older than this can no longer be among them.
    let mut after = String::new();
    for (tool, rest) in unsealed.chain(sealed) {
        if !is_wanted(conn, &tool)? {
            continue;
        }
        let sql = format!("SELECT {COLUMNS} FROM audit WHERE {LET_THROUGH} AND {rest} LIMIT $5");
        records.extend(conn.all::<Record>(&sql, &[account, &tool, &after, &before, &most])?);
        records.sort_by(|one, other| other.id.as_str().cmp(one.id.as_str()));
        let kept = records.iter().take(most as usize).take_while(|record| record.time >= since).count();
        if let Some(first_left_out) = records.drain(kept..).next() {
            after = first_left_out.id.to_string();
        }
    }
    Ok(records)
}

const UNSEALED: &str = "seq IS NULL AND tool = $2 AND id > $3 AND id < $4 ORDER BY id DESC";
/// With `tool = $2`, PostgreSQL may walk through all of the account's records.
const SEALED: &str = "seq IS NOT NULL AND (tool, id) > ($2, $3) AND (tool, id) < ($2, $4) ORDER BY tool DESC, id DESC";

/// It leaps from each name to the next in the index.
fn tools_in_sealed(conn: &mut Conn, account: &AccountId) -> Result<Vec<String>> {
    let next = format!("SELECT MIN(tool) FROM audit WHERE {LET_THROUGH} AND seq IS NOT NULL");
    let sql = format!(
        "WITH RECURSIVE called (name) AS (
             {next} UNION ALL SELECT ({next} AND tool > name) FROM called WHERE name IS NOT NULL
         ) SELECT name FROM called WHERE name IS NOT NULL"
    );
    conn.all(&sql, &[account])
}
