//! The `usage` group: reports, budgets and prices.

use std::time::Duration;

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Error, Result, Time};
use murre_gate::subjects::{check_agent, only_admins, whose};
use murre_gate::{Area, Context, Effect, Gate, Name, Operation, Operations, Spec, accounts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Budget, COLUMNS, Money, Price, Usage};
use crate::Billing;

/// Limit: Models with a price.
const PRICES: u32 = 2000;
/// Limit: Rows of a usage report.
const REPORT_ROWS: u32 = 10_000;

pub fn operations() -> Operations<Billing> {
    Operations::default()
        .with::<Report>()
        .with::<ListBudgets>()
        .with::<SetBudget>()
        .with::<ListPrices>()
        .with::<SetPrice>()
        .with::<RemovePrice>()
}

/// Reports model calls, tokens and cost by day (UTC), agent and model.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// What to tell apart: all three unless given.
    pub by: Option<Vec<Dimension>>,
    /// The first day, as 2026-03-01: 30 days ago unless given.
    pub from: Option<String>,
    /// The last day.
    pub to: Option<String>,
    /// For admins: another account's id or name.
    pub account: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Day,
    Agent,
    Model,
}

#[derive(Serialize, JsonSchema)]
pub struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub calls: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize, JsonSchema)]
pub struct Reported {
    pub usage: Vec<Line>,
    pub total: Usage,
}

impl Operation<Billing> for Report {
    const SPEC: Spec = Spec::api("usage/report", Effect::Read, Area::Account);
    type Output = Reported;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Reported> {
        only_admins(cx, &self.account)?;
        let now = cx.gate().now();
        let from = self.from.map_or(Ok((now - Duration::from_secs(30 * 24 * 3600)).day()), day)?;
        let to = self.to.map_or(Ok(now.day()), day)?;
        let keys =
            [(Dimension::Day, "day"), (Dimension::Agent, "agent"), (Dimension::Model, "model")].map(|(it, column)| {
                if self.by.as_ref().is_none_or(|by| by.contains(&it)) { column } else { "CAST(NULL AS TEXT)" }
            });
        let sums = ["calls", "input_tokens", "output_tokens", "cost", "cache_read_tokens", "cache_write_tokens"]
            .map(|column| format!("CAST(SUM({column}) AS BIGINT)"));
        let sql = format!(
            "SELECT {}, {} FROM usage
             WHERE account = $1 AND day >= $2 AND day <= $3 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT $4",
            keys.join(", "),
            sums.join(", ")
        );
        let rows = cx.read(move |conn, me| {
            let account = whose(conn, me, &self.account)?;
            conn.all(&sql, &[&account, &from, &to, &(REPORT_ROWS + 1)])
        });
        let line = |(day, agent, model, calls, usage)| Line { day, agent, model, calls, usage };
        let usage: Vec<Line> = rows.await?.into_iter().map(line).collect();
        if usage.len() > REPORT_ROWS as usize {
            return Err(Error::invalid("the report has over 10,000 lines").hint("ask for fewer days, or less in `by`"));
        }
        let mut total = Usage::default();
        usage.iter().for_each(|line| total += line.usage);
        Ok(Reported { usage, total })
    }
}

fn day(text: String) -> Result<String> {
    let midnight = Time::deserialize(json!(format!("{text}T00:00:00Z")));
    midnight.map(Time::day).map_err(|_| Error::invalid("`from` and `to` are dates such as 2026-03-01"))
}

/// Lists the account's budgets.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListBudgets {
    /// For admins: another account's id or name.
    pub account: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Budgets {
    pub budgets: Vec<Budget>,
}

impl Operation<Billing> for ListBudgets {
    const SPEC: Spec = Spec::api("usage/budgets", Effect::Read, Area::Account);
    type Output = Budgets;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Budgets> {
        only_admins(cx, &self.account)?;
        cx.read(move |conn, me| whose(conn, me, &self.account).and_then(|account| budgets(conn, &account))).await
    }
}

/// Replaces the budget of the account or of one agent. With no limit given, removes it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBudget {
    /// The whole account, unless given.
    pub agent: Option<Name>,
    /// For admins: an account to impose the budget on. It holds beside the account's own.
    pub account: Option<String>,
    /// Tokens for each run.
    run_tokens: Option<u64>,
    /// Dollars for each run.
    run_cost: Option<Money>,
    /// Tokens for each day (UTC).
    day_tokens: Option<u64>,
    /// Dollars for each day (UTC).
    day_cost: Option<Money>,
}

impl Operation<Billing> for SetBudget {
    const SPEC: Spec = Spec::api("usage/set_budget", Effect::Local, Area::Account);
    type Output = Budgets;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Budgets> {
        only_admins(cx, &self.account)?;
        let gate = cx.gate().clone();
        cx.commit(move |tx, me| self.store(&gate, tx, me).and_then(|account| budgets(tx, &account))).await
    }
}

impl SetBudget {
    /// Returns the account that it limits. Only an admin may have given `account`.
    pub fn store(&self, gate: &Gate, tx: &mut Tx, me: &AccountId) -> Result<AccountId> {
        let Self { agent, account, run_tokens, run_cost, day_tokens, day_cost } = self;
        let imposed = account.is_some();
        if let Some(agent) = agent {
            if imposed {
                return Err(Error::invalid("an admin imposes a budget on a whole account, not on one of its agents"));
            }
            // A budget for a misspelt agent would limit nothing.
            check_agent(gate, tx, me, agent)?;
        }
        let account = whose(tx, me, account)?;
        accounts::revise(tx, &account)?;
        remove(tx, &account, agent.as_ref(), imposed)?;
        if run_tokens.or(*day_tokens).is_some() || run_cost.or(*day_cost).is_some() {
            let agent = agent.as_deref().unwrap_or("");
            let sql = "INSERT INTO budgets VALUES ($1, $2, $3, $4, $5, $6, $7)";
            tx.execute(sql, &[&account, &agent, &imposed, run_tokens, run_cost, day_tokens, day_cost])?;
        }
        Ok(account)
    }
}

/// With no `agent`, that of the whole account.
pub fn remove(tx: &mut Tx, account: &AccountId, agent: Option<&Name>, imposed: bool) -> Result<()> {
    let sql = "DELETE FROM budgets WHERE account = $1 AND agent = $2 AND imposed = $3";
    tx.execute(sql, &[account, &agent.map_or("", |agent| &**agent), &imposed]).map(drop)
}

/// Those that the account has set for itself and its agents.
pub fn own(conn: &mut Conn, account: &AccountId) -> Result<Vec<Budget>> {
    Ok(budgets(conn, account)?.budgets.into_iter().filter(|budget| !budget.imposed).collect())
}

/// Those that admins have set, each after the account that it limits.
pub fn imposed(conn: &mut Conn) -> Result<Vec<(AccountId, Budget)>> {
    conn.all(&format!("SELECT account, {COLUMNS} FROM budgets WHERE imposed = 1 ORDER BY account"), &[])
}

fn budgets(conn: &mut Conn, account: &AccountId) -> Result<Budgets> {
    let sql = format!("SELECT {COLUMNS} FROM budgets WHERE account = $1 ORDER BY agent, imposed");
    Ok(Budgets { budgets: conn.all(&sql, &[account])? })
}

/// Lists what models cost, in dollars for a million tokens.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPrices {}

#[derive(Serialize, JsonSchema)]
pub struct Prices {
    pub prices: Vec<SetPrice>,
}

impl Operation<Billing> for ListPrices {
    const SPEC: Spec = Spec::api("usage/prices", Effect::Read, Area::Account);
    type Output = Prices;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Prices> {
        let sql = format!("SELECT model, {} FROM prices ORDER BY model", Price::COLUMNS);
        let rows = cx.read(move |conn, _| conn.all(&sql, &[])).await?;
        Ok(Prices { prices: rows.into_iter().map(|(model, price)| SetPrice::of(model, price)).collect() })
    }
}

/// Sets a model's price, for calls from now on.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPrice {
    /// As `provider/model`.
    pub model: String,
    /// Dollars for a million tokens of input.
    pub input: Money,
    /// Dollars for a million tokens of output.
    pub output: Money,
    /// For input that is read from the provider's cache: a tenth of `input` unless given.
    pub cache_read: Option<Money>,
    /// For input that is written to it: a quarter more than `input` unless given.
    pub cache_write: Option<Money>,
}

impl SetPrice {
    fn of(model: String, Price { input, output, cache_read, cache_write }: Price) -> Self {
        Self { model, input, output, cache_read: Some(cache_read), cache_write: Some(cache_write) }
    }
}

impl Operation<Billing> for SetPrice {
    const SPEC: Spec = Spec::api("usage/set_price", Effect::Local, Area::Admin);
    type Output = Self;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Self> {
        if !self.model.contains('/') || self.model.len() > 256 {
            return Err(Error::invalid("`model` is written `provider/model`, in at most 256 bytes"));
        }
        cx.commit(move |tx, _| {
            accounts::revise_all(tx)?;
            let sql = "INSERT INTO prices VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (model) DO UPDATE SET input = $2, output = $3, cache_read = $4, cache_write = $5";
            tx.execute(sql, &[&self.model, &self.input, &self.output, &self.cache_read, &self.cache_write])?;
            if tx.one::<u32>("SELECT COUNT(*) FROM prices", &[])? > PRICES {
                return Err(Error::invalid(format!("the price table holds at most {PRICES} models")));
            }
            Ok(Self::of(self.model, Price::new(self.input, self.output, self.cache_read, self.cache_write)))
        })
        .await
    }
}

/// Takes a model out of the price table.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemovePrice {
    model: String,
}

impl Operation<Billing> for RemovePrice {
    const SPEC: Spec = Spec::api("usage/remove_price", Effect::Local, Area::Admin);
    type Output = Self;

    async fn call(self, _: &Billing, cx: &Context) -> Result<Self> {
        cx.commit(move |tx, _| {
            accounts::revise_all(tx)?;
            match tx.execute("DELETE FROM prices WHERE model = $1", &[&self.model])? {
                0 => Err(Error::missing("price for", &self.model)),
                _ => Ok(self),
            }
        })
        .await
    }
}
