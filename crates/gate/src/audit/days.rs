//! The number of calls on each day, added up as their records are sealed. It is for charts, and no part of the chain.

use std::ops::RangeInclusive;

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Result, Time};

const COUNTS: &str = "time / 86400000, tool, COUNT(*), COUNT(agent) FROM audit
    WHERE account = $1 AND decision = 'allowed' AND digest IS NOT NULL";
const BY_DAY: &str = "GROUP BY account, time / 86400000, tool";

/// Counts the records that have just been sealed, and have these places in the chain.
pub(super) fn add_sealed(tx: &mut Tx, account: &AccountId, seqs: RangeInclusive<u64>) -> Result<()> {
    let sql = format!(
        "INSERT INTO audit_days SELECT account, {COUNTS} AND seq BETWEEN $2 AND $3 {BY_DAY}
         ON CONFLICT (account, day, tool) DO UPDATE
         SET calls = audit_days.calls + excluded.calls, by_agents = audit_days.by_agents + excluded.by_agents"
    );
    tx.execute(&sql, &[account, seqs.start(), seqs.end()]).map(drop)
}

/// Of the days that were over at `time`.
pub(super) fn drop_before(tx: &mut Tx, account: &AccountId, time: Time) -> Result<()> {
    let sql = "DELETE FROM audit_days WHERE account = $1 AND day < CAST($2 AS BIGINT) / 86400000";
    tx.execute(sql, &[account, &time]).map(drop)
}

/// From the day of `time` on: a day's beginning, a tool, its calls, and those of them by agents. A day and a tool may
/// come twice.
pub(super) fn since(conn: &mut Conn, account: &AccountId, time: Time) -> Result<Vec<(Time, String, u64, u64)>> {
    let sql = format!(
        "SELECT day * 86400000, tool, calls, by_agents FROM (
             SELECT day, tool, calls, by_agents FROM audit_days WHERE account = $1
             UNION ALL SELECT {COUNTS} AND seq IS NULL {BY_DAY}
         ) AS days WHERE day >= CAST($2 AS BIGINT) / 86400000"
    );
    conn.all(&sql, &[account, &time])
}
