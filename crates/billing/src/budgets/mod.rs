//! Budgets of tokens and money, checked before every model call.
//!
//! Under a daily budget a call first reserves the most that it can come to, and starts only while what is spent and
//! reserved is short of the budget. So however many runs are under way, they overshoot by less than one call.

mod money;
pub(crate) mod operations;

use murre_base::db::{Conn, FromRow, Row, Tx};
use murre_base::text::quote;
use murre_base::wake::{Hub, Listener};
use murre_base::{AccountId, Error, Kind, Result, RunId};
use murre_gate::accounts::{self, Cache};
use murre_gate::{ActingRun, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Billing, credits};
use money::Price;

pub use money::{Money, Tokens, Usage};
pub use operations::{
    Dimension, Line, ListBudgets, ListPrices, RemovePrice, Report, SetBudget, SetPrice, imposed, own, remove,
};

pub(crate) type Settled = Hub<AccountId, ()>;

#[derive(Default)]
pub(crate) struct Kept {
    has_budgets: Cache<(), bool>,
    prices: Cache<String, Option<Price>>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// Null for the whole account.
    pub agent: Option<Name>,
    /// Set by an admin.
    pub imposed: bool,
    pub run_tokens: Option<u64>,
    pub run_cost: Option<Money>,
    pub day_tokens: Option<u64>,
    pub day_cost: Option<Money>,
}

const COLUMNS: &str = "NULLIF(agent, ''), imposed, run_tokens, run_cost, day_tokens, day_cost";
const DAY: &str = "a day";

impl FromRow for Budget {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (agent, imposed, run_tokens, run_cost, day_tokens, day_cost) = FromRow::from_row(row)?;
        Ok(Self { agent, imposed, run_tokens, run_cost, day_tokens, day_cost })
    }
}

pub enum Allowance {
    /// What is reserved must be [freed](Billing::unreserve) when the call has ended.
    Granted {
        has_reserved: bool,
    },
    /// Calls under way may use up what is left. Ask again when this hears that one has ended.
    Later(Listener<AccountId, ()>),
    Refused(Error),
}

impl Billing {
    /// Decides whether a run that has `used` so much may call `model`, for a call that can come to `most`.
    pub fn allow_model_call(
        &self,
        tx: &mut Tx,
        acting: &ActingRun,
        model: &str,
        used: Usage,
        most: impl FnOnce() -> Tokens,
    ) -> Result<Allowance> {
        let ActingRun { account, run, revision, .. } = acting;
        let is_billed = self.bills(tx, account)?;
        let count = || tx.one("SELECT COUNT(*) FROM budgets WHERE account = $1", &[account]);
        if !is_billed && !self.kept.has_budgets.at((account, *revision), (), count)? {
            return Ok(Allowance::Granted { has_reserved: false });
        }
        let payers = payers(&acting.agent, &acting.askers);
        let sql = format!(
            "SELECT {COLUMNS} FROM budgets
             WHERE account = $1 AND (agent = '' OR REPLACE($2, $3 || agent || $3, '') <> $2)
             ORDER BY agent, imposed FOR UPDATE"
        );
        let budgets: Vec<Budget> = tx.all(&sql, &[account, &payers, &"\n"])?;
        let price = self.price_at(tx, (account, *revision), model)?;
        if price.is_none() && (is_billed || budgets.iter().any(|budget| budget.run_cost.or(budget.day_cost).is_some()))
        {
            return Ok(Allowance::Refused(unpriced(
                if is_billed { "billing is on" } else { "there is a budget of money" },
                model,
            )));
        }
        let mut reserves = false;
        let mut crowded = false;
        if is_billed && price != Some(Default::default()) {
            let funds = credits::funds(tx, account, Some(run))?;
            if funds.balance <= 0 {
                return Ok(Allowance::Refused(credits::too_few(model, funds.balance)));
            }
            reserves = true;
            crowded = funds.free <= 0;
        }
        for budget in &budgets {
            if let Some(error) = budget.spent("a run", (budget.run_tokens, budget.run_cost), (used.tokens(), used.cost))
            {
                return Ok(Allowance::Refused(error));
            }
            let limits = (budget.day_tokens, budget.day_cost);
            if limits == (None, None) {
                continue;
            }
            let ((tokens, cost), (reserved_tokens, reserved_cost)) = today(tx, account, budget.agent.as_ref(), run)?;
            if let Some(error) = budget.spent(DAY, limits, (tokens, cost)) {
                return Ok(Allowance::Refused(error));
            }
            reserves = true;
            crowded |= budget.spent(DAY, limits, (tokens + reserved_tokens, Money(cost.0 + reserved_cost.0))).is_some();
        }
        if reserves {
            release(tx, account, run)?;
        }
        if crowded {
            return Ok(Allowance::Later(self.settled.listen(account)));
        } else if reserves {
            let most = Usage::priced(most(), price.map(Price::at_most));
            tx.send(
                "INSERT INTO reservations VALUES ($1, $2, $3, $4, $5)",
                &[account, run, &payers, &most.tokens(), &most.cost],
            )?;
        }
        Ok(Allowance::Granted { has_reserved: reserves })
    }

    fn price_at(&self, conn: &mut Conn, of: (&AccountId, i64), model: &str) -> Result<Option<Price>> {
        self.kept.prices.at(of, model.into(), || price(conn, model))
    }

    /// Refuses a message at once whose first model call the account could not pay for.
    pub fn check_credit(&self, conn: &mut Conn, account: &AccountId, model: &str) -> Result<()> {
        if !self.bills(conn, account)? {
            return Ok(());
        }
        match (price(conn, model)?, credits::balance(conn, account)?) {
            (None, _) => Err(unpriced("billing is on", model)),
            (Some(price), balance) if price != Default::default() && balance <= 0 => {
                Err(credits::too_few(model, balance))
            }
            _ => Ok(()),
        }
    }

    /// Counts a model call. Free what it had reserved in the same transaction.
    pub fn count_model_call(
        &self,
        tx: &mut Tx,
        (account, revision): (&AccountId, i64),
        (agent, askers): (&Name, &[Name]),
        model: &str,
        tokens: Tokens,
    ) -> Result<Usage> {
        // Members pay the admin's prices, whatever the provider charges.
        let is_billed = self.bills(tx, account)?;
        let price = self.price_at(tx, (account, revision), model)?;
        let used = Usage::priced(Tokens { cost: tokens.cost.filter(|_| !is_billed), ..tokens }, price);
        if used.cost.0 > 0 && is_billed {
            credits::post(tx, account, (credits::Reason::Model, -(used.cost.0 as i64)), model, None)?;
        }
        let sql = format!(
            "INSERT INTO usage VALUES ($1, $2, $3, $4, $8, 1, $5, $6, $7, $9, $10, {})
             ON CONFLICT (account, day, agent, model, payers, shard) DO UPDATE SET
                 calls = usage.calls + 1, input_tokens = usage.input_tokens + $5,
                 output_tokens = usage.output_tokens + $6, cost = usage.cost + $7,
                 cache_read_tokens = usage.cache_read_tokens + $9, cache_write_tokens = usage.cache_write_tokens + $10",
            tx.dialect().shard()
        );
        tx.send(
            &sql,
            &[
                account,
                &tx.now().day(),
                agent,
                &model,
                &used.input_tokens,
                &used.output_tokens,
                &used.cost,
                &payers(agent, askers),
                &used.cache_read_tokens,
                &used.cache_write_tokens,
            ],
        )?;
        Ok(used)
    }

    /// Frees what a run had reserved for a call.
    pub fn unreserve(&self, tx: &mut Tx, account: &AccountId, run: &RunId) -> Result<()> {
        if release(tx, account, run)? {
            let settled = self.settled.clone();
            let account = account.clone();
            tx.after_commit(move || settled.tell(&account, || ()));
        }
        Ok(())
    }
}

impl Budget {
    fn spent(&self, span: &str, limits: (Option<u64>, Option<Money>), (tokens, cost): (u64, Money)) -> Option<Error> {
        const REPLACES: &str = "replaces it, so give every limit that is to stay";
        let limit = match limits {
            (Some(most), _) if tokens >= most => format!("{most} tokens"),
            (_, Some(most)) if cost.0 >= most.0 => most.to_string(),
            _ => return None,
        };
        let whose = self.agent.as_ref().map_or("the account".into(), |agent| format!("agent {}", quote(agent)));
        let hint = match (self.imposed, &self.agent) {
            (true, _) => "an admin can raise it".into(),
            (false, None) => format!("`murre usage set-budget` {REPLACES}"),
            (false, Some(agent)) => format!("`murre usage set-budget --agent {agent}` {REPLACES}"),
        };
        let error = Error::new(Kind::PaymentRequired, format!("the budget of {whose}, {limit} {span}, is spent"));
        Some(error.hint(if span == DAY { format!("{hint}; a day's budget starts anew at 00:00 UTC") } else { hint }))
    }
}

fn unpriced(why: &str, model: &str) -> Error {
    Error::new(Kind::PaymentRequired, format!("{why}, and {} has no price", quote(model)))
        .hint(format!("an admin sets one: murre usage set-price --model {model} --input DOLLARS --output DOLLARS"))
}

type Sum = (u64, Money);

/// What is spent today, and what other runs have reserved.
/// One statement, so that a call that ends is in one or the other.
fn today(conn: &mut Conn, account: &AccountId, agent: Option<&Name>, run: &RunId) -> Result<(Sum, Sum)> {
    conn.one(
        "SELECT * FROM
         (SELECT CAST(COALESCE(SUM(input_tokens + output_tokens - cache_read_tokens * 9 / 10), 0) AS BIGINT),
                 CAST(COALESCE(SUM(cost), 0) AS BIGINT)
          FROM usage WHERE account = $1 AND day = $2 AND REPLACE(payers, $3, '') <> payers) AS spent,
         (SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT), CAST(COALESCE(SUM(cost), 0) AS BIGINT)
          FROM reservations WHERE account = $1 AND run <> $4 AND REPLACE(payers, $3, '') <> payers) AS reserved",
        &[account, &conn.now().day(), &agent.map_or("\n".into(), |agent| payers(agent, &[])), run],
    )
}

fn payers(agent: &Name, askers: &[Name]) -> String {
    askers.iter().chain([agent]).fold("\n".into(), |payers, name| format!("{payers}{name}\n"))
}

fn price(conn: &mut Conn, model: &str) -> Result<Option<Price>> {
    conn.get(&format!("SELECT {} FROM prices WHERE model = $1", Price::COLUMNS), &[&model])
}

fn release(tx: &mut Tx, account: &AccountId, run: &RunId) -> Result<bool> {
    Ok(tx.execute("DELETE FROM reservations WHERE account = $1 AND run = $2", &[account, run])? > 0)
}

/// Drops the budget of an agent that is being deleted.
pub fn forget_agent(tx: &mut Tx, account: &AccountId, agent: &Name) -> Result<()> {
    tx.execute("DELETE FROM budgets WHERE account = $1 AND agent = $2", &[account, agent]).map(drop)
}

/// Whether the agent has a budget of its own for a day.
pub fn has_daily(conn: &mut Conn, account: &AccountId, agent: &Name) -> Result<bool> {
    let sql = "SELECT COUNT(COALESCE(day_tokens, day_cost)) FROM budgets WHERE account = $1 AND agent = $2";
    conn.one(sql, &[account, agent])
}

/// Leaves the rest of the agent's budget as it is.
pub fn set_day_tokens(tx: &mut Tx, account: &AccountId, agent: &Name, tokens: u64) -> Result<()> {
    accounts::revise(tx, account)?;
    let sql = "INSERT INTO budgets (account, agent, imposed, day_tokens) VALUES ($1, $2, 0, $3)
               ON CONFLICT (account, agent, imposed) DO UPDATE SET day_tokens = $3";
    tx.execute(sql, &[account, agent, &tokens]).map(drop)
}
