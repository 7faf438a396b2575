//! Checking the limit on an account's rows without counting them each time.
//!
//! A stored bound goes up with each new row and never down, so no way of deleting has to know of it. The rows are
//! counted only when the bound says that they might not fit.

use murre_base::Result;

use crate::{Table, Writer};

pub(crate) fn holds_at_most(store: &mut Writer, table: &Table, most: u32) -> Result<bool> {
    if !table.is_numerous {
        return Ok(store.count(table)? <= most);
    }
    let sql = "SELECT bound FROM row_bounds WHERE account = $1 AND kind = $2";
    let bound: Option<i64> = store.ask(|conn, account| conn.get(sql, &[account, &table.noun]))?;
    if bound.is_some_and(|bound| bound <= i64::from(most)) {
        return Ok(true);
    }
    let rows = store.count(table)?;
    let sql = "INSERT INTO row_bounds VALUES ($1, $2, $3) ON CONFLICT (account, kind) DO UPDATE SET bound = $3";
    store.apply(|tx, account| tx.execute(sql, &[account, &table.noun, &rows]))?;
    Ok(rows <= most)
}

pub(crate) fn add_row(store: &mut Writer, table: &Table) -> Result<()> {
    let sql = "UPDATE row_bounds SET bound = bound + 1 WHERE account = $1 AND kind = $2";
    if table.is_numerous {
        store.apply(|tx, account| tx.execute(sql, &[account, &table.noun]))?;
    }
    Ok(())
}
